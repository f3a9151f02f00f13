// OpenGL ES in an X window: under a marker that is not UTF-8, a textured triangle in the top left of 64x32 blue pixels.
#include <EGL/egl.h>
#include <GLES3/gl32.h>
#include <X11/Xlib.h>
#include <unistd.h>

int main() {
  Display* server = XOpenDisplay(nullptr);
  Window window = XCreateSimpleWindow(server, DefaultRootWindow(server), 0, 0, 64, 32, 0, 0, 0);
  XMapWindow(server, window), XSync(server, false);
  EGLDisplay display = eglGetDisplay(server);
  EGLint wanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_RED_SIZE, 8, EGL_DEPTH_SIZE, 24, EGL_STENCIL_SIZE, 8, EGL_NONE};
  EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE}, found;
  EGLConfig config;
  if (!eglInitialize(display, nullptr, nullptr) || !eglChooseConfig(display, wanted, &config, 1, &found) || !found) return 1;
  EGLSurface surface = eglCreateWindowSurface(display, config, window, nullptr);
  eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, nullptr, version));
  const char* sources[] = {
      "#version 310 es\nlayout(location = 0) in vec2 at; layout(location = 1) in ivec2 steps; layout(location = 2) in uint count;\n"
      "layout(location = 3) in float share; void main() { gl_Position = vec4(at, steps.x + steps.y + int(count), 2. * share); }",
      "#version 310 es\nprecision highp float; uniform float gain; uniform sampler2D paint; out vec4 colour;\n"
      "layout(std430, binding = 1) readonly buffer Store { float one; }; void main() { colour = one * gain * texture(paint, vec2(0)); }"};
  GLuint program = glCreateProgram(), buffer, texture;
  for (int i = 0; i < 2; i++) {
    GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
    glShaderSource(shader, 1, sources + i, nullptr), glCompileShader(shader), glAttachShader(program, shader);
  }
  glLinkProgram(program), glUseProgram(program);
  glGenBuffers(1, &buffer), glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glVertexAttribPointer(0, 2, GL_FLOAT, false, 0, nullptr), glEnableVertexAttribArray(0);
  glVertexAttribI4i(1, -7, 2, 0, 0), glVertexAttribI4ui(2, 5, 0, 0, 0), glVertexAttrib1f(3, 0.5);  // These have no buffer.
  float stored[] = {1};
  GLuint store;
  glGenBuffers(1, &store), glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, store);
  glBufferData(GL_SHADER_STORAGE_BUFFER, sizeof stored, stored, GL_STATIC_DRAW);
  glGenTextures(1, &texture), glBindTexture(GL_TEXTURE_2D, texture), glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 1, 1);
  glEnable(GL_DEPTH_TEST), glClearColor(0, 0, 1, 1);
  float corners[] = {-1, 1, -1, 0, 0, 1};
  unsigned char red[] = {255, 0, 0, 255};
  glBufferData(GL_ARRAY_BUFFER, sizeof corners, nullptr, GL_DYNAMIC_DRAW);
  for (;; usleep(10000)) {
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "<b>corner\xff");
    glBufferSubData(GL_ARRAY_BUFFER, 0, sizeof corners, corners);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, red);
    glUniform1f(glGetUniformLocation(program, "gain"), 1);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glPopDebugGroup();
    eglSwapBuffers(display, surface);
  }
}
