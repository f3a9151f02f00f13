// Preloaded into every process of the recorded tree, to catch the endings that run no exit handlers.
// It needs only libc, and passes everything straight on until the collector fills in the hooks.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "hooks.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

extern "C" {
__attribute__((visibility("default"))) struct cudaprof_hooks cudaprof_hooks;
}

namespace {

#define INTERPOSED(X) X(_exit) X(abort) X(execv) X(execve) X(execvp) X(execvpe) X(raise) X(sigaction) X(signal)
#define X(function) decltype(&::function) next_##function;
INTERPOSED(X)
#undef X

// dlsym is unsafe in a signal handler, so this runs at load; other libraries' constructors may need it sooner.
__attribute__((constructor)) void resolve() {
#define X(function) next_##function = reinterpret_cast<decltype(next_##function)>(dlsym(RTLD_NEXT, #function));
  INTERPOSED(X)
#undef X
}
#define NEXT(function) ((next_##function ? void() : resolve()), next_##function)

void finish(bool last) {
  if (cudaprof_hooks.finish) cudaprof_hooks.finish(last);
}

bool watched(int number) { return cudaprof_hooks.finish && sigismember(&cudaprof_hooks.watched, number) == 1; }

bool is_stand_in(sighandler_t handler) { return handler == cudaprof_hooks.stand_in.sa_handler; }

// The kernel restores the default by itself for a handler installed with SA_RESETHAND.
void stand_in_for_default(int number) {
  struct sigaction action;
  if (watched(number) && NEXT(sigaction)(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
    NEXT(sigaction)(number, &cudaprof_hooks.stand_in, nullptr);
}

}  // namespace

EXPORT void _exit(int status) {
  finish(true);
  NEXT(_exit)(status);
  __builtin_unreachable();
}

EXPORT void _Exit(int status) noexcept { _exit(status); }

// If the program's own handler for SIGABRT returns, libc restores the default behind our back.
EXPORT void abort() noexcept {
  finish(false);
  NEXT(abort)();
  __builtin_unreachable();
}

EXPORT int execv(const char* path, char* const arguments[]) noexcept {
  finish(false);
  return NEXT(execv)(path, arguments);
}

EXPORT int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  finish(false);
  return NEXT(execve)(path, arguments, environment);
}

EXPORT int execvp(const char* file, char* const arguments[]) noexcept {
  finish(false);
  return NEXT(execvp)(file, arguments);
}

EXPORT int execvpe(const char* file, char* const arguments[], char* const environment[]) noexcept {
  finish(false);
  return NEXT(execvpe)(file, arguments, environment);
}

// Programs restore the default and signal themselves, as Python does after Ctrl+C. They get the stand-in,
// and are told that it is the default.
EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* before) noexcept {
  if (!watched(number)) return NEXT(sigaction)(number, action, before);
  if (action && action->sa_handler == SIG_DFL) action = &cudaprof_hooks.stand_in;
  int result = NEXT(sigaction)(number, action, before);
  if (result == 0 && before && is_stand_in(before->sa_handler)) *before = {};
  return result;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  sighandler_t before = NEXT(signal)(number, handler);
  stand_in_for_default(number);
  return watched(number) && is_stand_in(before) ? SIG_DFL : before;
}

EXPORT int raise(int number) noexcept {
  stand_in_for_default(number);
  return NEXT(raise)(number);
}
