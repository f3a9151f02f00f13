#include "endings.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "guarded.h"
#include "hooks.h"
#include "recording.h"

namespace cudaprof {
namespace {

constexpr int FATAL_SIGNALS[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1,
                                 SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGSYS, SIGXFSZ};
constexpr int64_t EXIT_WAIT_NS = 30'000'000'000;
// The ending thread may hold a lock that flushing needs, so these waits have to give up.
constexpr int64_t ABRUPT_WAIT_NS = 3'000'000'000;
constexpr int64_t INTERRUPTED_WAIT_NS = 300'000'000;
constexpr size_t SIGNAL_STACK_BYTES = 128 << 10;

std::atomic<int> deferred_signal{0};
std::atomic<pid_t> deferred_pid{0};

// By system call, since the preloaded sigaction would put the stand-in back.
void restore_default(int number) {
  uint64_t default_action[4] = {};
  syscall(SYS_rt_sigaction, number, default_action, nullptr, sizeof(uint64_t));
}

void send_later(int number, int64_t delay_ns) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  itimerspec when{{}, {delay_ns / 1'000'000'000, delay_ns % 1'000'000'000}};
  int timer;
  if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0) syscall(SYS_timer_settime, timer, 0, &when, 0);
}

bool came_from_outside(int number, const siginfo_t& info) {
  if (info.si_code == SI_KERNEL) return number != SIGSEGV && number != SIGBUS && number != SIGTRAP;
  return info.si_code == SI_USER && info.si_pid != getpid();
}

void on_fatal_signal(int number, siginfo_t* info, void*) {
  int saved = errno;
  if (Recording* recording = Recording::existing()) {
    deferred_pid = getpid();
    bool outside = info && came_from_outside(number, *info);
    recording->request_finish(true);
    if (!recording->await_finish(outside ? INTERRUPTED_WAIT_NS : ABRUPT_WAIT_NS) && outside) {
      // This thread was probably interrupted inside CUPTI or malloc. Let it go on and release its lock;
      // the recording's thread then ends the process, or else the timer does.
      restore_default(number);
      deferred_signal = number;
      send_later(number, ABRUPT_WAIT_NS);
      errno = saved;
      if (!recording->await_finish(1'000'000)) return;
    }
  }
  restore_default(number);
  syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), number);  // Arrives as this handler returns.
}

void finish(bool last, int64_t timeout_ns) {
  Recording* recording = Recording::existing();
  if (!recording) return;
  recording->request_finish(last);
  recording->await_finish(timeout_ns);
  // Another thread is dying of a signal: do not overtake it with an ordinary exit.
  if (deferred_pid == getpid()) sleep(ABRUPT_WAIT_NS / 1'000'000'000);
}

// Without one, no handler can run after a stack overflow.
void provide_signal_stack() {
  stack_t stack;
  if (sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  stack = {malloc(SIGNAL_STACK_BYTES), 0, SIGNAL_STACK_BYTES};
  if (stack.ss_sp) sigaltstack(&stack, nullptr);
}

}  // namespace

void deliver_deferred_signal() {
  if (deferred_signal && deferred_pid == getpid()) kill(getpid(), deferred_signal);
}

void finish_at_exit() {
  atexit([] { finish(true, EXIT_WAIT_NS); });
}

void stop_sampling_at_exit() {
  atexit([] {
    if (Recording* recording = Recording::existing()) guarded([&] { recording->tracer.stop_sampling(); });
  });
}

void watch_endings() {
  cudaprof_hooks hooks{};
  hooks.finish = [](int last) { finish(last, ABRUPT_WAIT_NS); };
  hooks.stand_in.sa_sigaction = on_fatal_signal;
  hooks.stand_in.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (int number : FATAL_SIGNALS) {
    sigaddset(&hooks.watched, number);
    struct sigaction action;
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
      sigaction(number, &hooks.stand_in, nullptr);
  }
  if (void* shared = dlsym(RTLD_DEFAULT, "cudaprof_hooks")) *static_cast<cudaprof_hooks*>(shared) = hooks;
  provide_signal_stack();
  finish_at_exit();
  at_quick_exit([] { finish(true, EXIT_WAIT_NS); });
}

}  // namespace cudaprof
