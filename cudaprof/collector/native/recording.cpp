#include "recording.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "endings.h"
#include "guarded.h"

namespace cudaprof {
namespace {

// A record waits for up to two ticks: one until its buffer is closed, one until it is returned or read ahead.
constexpr int64_t TICK_NS = 80'000'000;
constexpr int64_t SLEEPING_STACKS_TICK_NS = 40'000'000;

std::atomic<Recording*> recording{nullptr};
std::mutex beginning;

void forget_in_child() {
  if (Recording* parents = recording.exchange(nullptr)) parents->spool.abandon();
  forget_cupti_clock();
  beginning.unlock();
}

// With all signals blocked: the program's signals must go to the program's threads.
template <void (Recording::*work)()>
bool start_thread(Recording* owner) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  auto run = [](void* self) -> void* { return (static_cast<Recording*>(self)->*work)(), nullptr; };
  bool started = pthread_create(&thread, nullptr, run, owner) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  pthread_setname_np(thread, "cudaprof");
  pthread_detach(thread);
  return true;
}

}  // namespace

Recording& Recording::current() {
  if (Recording* begun = recording) return *begun;
  std::lock_guard lock(beginning);
  static const Settings& settings = *new Settings;
  [[maybe_unused]] static int once =
      pthread_atfork([] { beginning.lock(); }, [] { beginning.unlock(); }, forget_in_child);
  if (!recording) {
    recording = new Recording(settings);
    watch_endings();
  }
  return *recording;
}

Recording* Recording::existing() {
  Recording* begun = recording;
  return begun && begun->pid_ == getpid() ? begun : nullptr;  // A vfork child shares its parent's memory.
}

Recording::Recording(const Settings& settings)
    : settings(settings),
      spool(settings),
      gate(settings, spool),
      ranges(settings, spool, gate),
      watchdog(settings),
      tracer(settings, spool, gate, watchdog),
      extra_pass(settings, spool, gate),
      pid_(getpid()) {
  sem_init(&wake_, 0, 0);
  if (settings.stands_by() && !spool.stopped()) standby_.emplace(settings, spool, gate, ranges, watchdog, tracer);
  ended_ = !start_thread<&Recording::keep_spool>(this);
  if (!settings.records_everything()) start_thread<&Recording::keep_gate>(this);
}

void Recording::start_tracing() {
  if (!tracer.start()) return;
  start_thread<&Recording::keep_devices>(this);
  if (tracer.stacks()) start_thread<&Recording::keep_stacks>(this);
}

void Recording::keep_stacks() {
  while (!ended_ && !spool.stopped()) {
    guarded([&] { tracer.stacks()->tick(); });
    usleep((gate.is_asleep() ? SLEEPING_STACKS_TICK_NS : HostSampler::TICK_NS) / 1000);
  }
}

void Recording::keep_devices() {
  for (; !ended_ && !spool.stopped(); usleep(DeviceMonitor::TICK_NS / 1000)) guarded([&] { tracer.sample_devices(); });
}

void Recording::keep_gate() {
  for (; !ended_; usleep(TICK_NS / 1000)) guarded([&] { gate.tick(); });
}

void Recording::keep_spool() {
  while (!ended_) {
    int64_t next_ns = wall_ns() + TICK_NS;
    timespec next{next_ns / 1'000'000'000, next_ns % 1'000'000'000};
    sem_timedwait(&wake_, &next);
    uint64_t requested = finishes_requested_;
    bool last = last_;
    guarded([&] {
      ranges.flush();
      if (requested == finishes_done_) {
        tracer.flush_finished();
        if (standby_) standby_->tick();
      } else {
        tracer.flush_everything();
        if (last) tracer.stop_sampling();
        spool.note_launcher();
        spool.note("ended", "");
        if (!work_was_lost) spool.mark_finished(last);
        if (standby_) standby_->finish();
      }
    });
    ended_ = last && requested != finishes_done_;
    finishes_done_ = requested;
  }
  deliver_deferred_signal();
}

void Recording::request_finish(bool last) {
  if (last) last_ = true;
  finishes_requested_++;
  sem_post(&wake_);
}

bool Recording::await_finish(int64_t timeout_ns) {
  constexpr timespec pause{0, 200'000};
  for (int64_t deadline_ns = wall_ns() + timeout_ns; wall_ns() < deadline_ns; nanosleep(&pause, nullptr))
    if (ended_ || finishes_done_ == finishes_requested_) return true;
  return false;
}

}  // namespace cudaprof

// Called by the CUDA driver as it starts. No CUDA call may be made from here.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace cudaprof;
  guarded([] {
    Recording& recording = Recording::current();
    recording.settings.is_extra_pass() ? recording.extra_pass.start() : recording.start_tracing();
    finish_at_exit();  // Again, so that it runs before the exit handlers that CUPTI has just registered.
  });
  return 1;
}
