// Preloaded beside RenderDoc, which has no setting for where it listens. It keeps RenderDoc's ports on the loopback
// interface, in the captured program and in every program that this starts. frames/ports.py is the other half.
#include <alloca.h>
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

constexpr int FIRST_PORT = 38920;
constexpr int LAST_PORT = 38927;
constexpr char PRELOAD[] = "LD_PRELOAD=";

using Exec = int (*)(const char*, char* const[], char* const[]);
decltype(&::bind) next_bind;
Exec next_execve;
Exec next_execvpe;
const char* library_path;

// dlsym is unsafe after vfork, so this runs at load. RenderDoc's constructor may need it even sooner.
__attribute__((constructor)) void resolve() {
  if (library_path) return;
  next_bind = reinterpret_cast<decltype(next_bind)>(dlsym(RTLD_NEXT, "bind"));
  next_execve = reinterpret_cast<Exec>(dlsym(RTLD_NEXT, "execve"));
  next_execvpe = reinterpret_cast<Exec>(dlsym(RTLD_NEXT, "execvpe"));
  Dl_info library;
  dladdr(&library_path, &library);
  library_path = library.dli_fname;
}

bool is_stream(int fd) {
  int type = 0;
  socklen_t bytes = sizeof type;
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &bytes) == 0 && type == SOCK_STREAM;
}

// RenderDoc puts itself back where a script has replaced LD_PRELOAD, so this library does too.
// It uses only the stack, since after vfork the heap is the parent's.
int exec_with_this_library(Exec exec, const char* path, char* const arguments[], char* const environment[]) {
  size_t count = 0;
  while (environment && environment[count]) count++;
  char** variables = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
  size_t kept = 0;
  const char* preload = PRELOAD;
  for (size_t at = 0; at < count; at++) {
    if (strncmp(environment[at], PRELOAD, strlen(PRELOAD)) == 0) preload = environment[at];
    else variables[kept++] = environment[at];
  }
  if (strstr(preload, library_path)) return exec(path, arguments, environment);

  char* extended = static_cast<char*>(alloca(strlen(preload) + strlen(library_path) + 2));
  strcpy(extended, preload);
  strcat(extended, ":");
  strcat(extended, library_path);
  variables[kept] = extended;
  variables[kept + 1] = nullptr;
  return exec(path, arguments, variables);
}

}  // namespace

EXPORT int bind(int fd, const sockaddr* address, socklen_t bytes) noexcept {
  resolve();
  if (bytes < sizeof(sockaddr_in) || address->sa_family != AF_INET) return next_bind(fd, address, bytes);
  sockaddr_in wanted;
  memcpy(&wanted, address, sizeof wanted);
  int port = ntohs(wanted.sin_port);
  if (port >= FIRST_PORT && port <= LAST_PORT && wanted.sin_addr.s_addr == htonl(INADDR_ANY) && is_stream(fd))
    wanted.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return next_bind(fd, reinterpret_cast<sockaddr*>(&wanted), sizeof wanted);
}

// RenderDoc leads the other forms of exec to these two.
EXPORT int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  resolve();
  return exec_with_this_library(next_execve, path, arguments, environment);
}

EXPORT int execvpe(const char* file, char* const arguments[], char* const environment[]) noexcept {
  resolve();
  return exec_with_this_library(next_execvpe, file, arguments, environment);
}
