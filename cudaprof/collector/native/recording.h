// Everything that is recorded in one process, and the thread that keeps its spool up to date.
#pragma once
#include <semaphore.h>

#include "launch_watcher.h"
#include "ranges.h"
#include "standby.h"
#include "tracer.h"

namespace cudaprof {

class Recording {
 public:
  // Begins at first use, and again in a forked child. Never destroyed: other threads outlive exit's destructors.
  static Recording& current();
  // Null if this process has begun none. Safe in a signal handler, as are the two below.
  static Recording* existing();

  // Called as CUDA starts.
  void start_tracing();

  // Asks the thread to write out all there is. With `last`, it stops afterwards.
  void request_finish(bool last);
  bool await_finish(int64_t timeout_ns);

  const Settings& settings;
  Spool spool;
  Gate gate;
  Ranges ranges;
  Watchdog watchdog;
  Tracer tracer;
  LaunchWatcher extra_pass;

 private:
  explicit Recording(const Settings& settings);
  void keep_spool();
  void keep_gate();
  void keep_stacks();
  void keep_devices();

  std::optional<Standby> standby_;
  const pid_t pid_;
  sem_t wake_;
  std::atomic<bool> last_{false}, ended_{false};
  std::atomic<uint64_t> finishes_requested_{0}, finishes_done_{0};
};

}  // namespace cudaprof
