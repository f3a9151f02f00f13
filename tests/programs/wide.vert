#version 450
// Stands in for scene.vert, with outputs of 64 bits.
#extension GL_ARB_gpu_shader_int64 : require
layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 uv;
layout(location = 1) flat out int64_t negative;
layout(location = 2) flat out u64vec2 large;
layout(location = 3) flat out double tenth;
layout(location = 4) flat out int last;

void main() {
  uv = corner;
  negative = -5000000000l;
  large = u64vec2(6000000000ul, 7);
  tenth = 0.1lf;
  last = -8;
  gl_Position = vec4(corner, 0, 1);
}
