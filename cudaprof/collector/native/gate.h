// Decides when GPU work is traced, so that a delay, a range or a kernel limit saves time and disk.
// It errs on the side of recording: cudaprof/trace/cutting.py cuts at the exact edges afterwards.
#pragma once
#include <atomic>
#include <functional>
#include <mutex>

#include "settings.h"
#include "spool.h"

namespace cudaprof {

class Gate {
 public:
  Gate(const Settings& settings, const Spool& spool);

  // `set_tracing` is called now if the gate is open, and then at every change.
  void connect(std::function<void(bool)> set_tracing);

  void enter_range();
  void leave_range();
  void set_profiler_started(bool started);
  // For a collector that sleeps between snapshots. The next tick acts on it.
  void set_awake(bool is_awake) { is_awake_ = is_awake; }
  // Unlike the gate itself, this does not linger.
  bool is_wanted_now();
  // May wait for the GPU, as CUPTI does when it is switched off.
  void tick();

  bool is_open() const { return open_; }
  // Follows `is_open`, once CUPTI has been switched.
  bool is_tracing() const { return is_tracing_; }
  bool is_asleep() const { return settings_.sleeps() && !open_; }
  // Whether something that began at `start_ns`, and ends about now, met an open gate.
  bool covers(int64_t start_ns) const { return open_ || start_ns <= closed_ns_; }

 private:
  bool wanted(int64_t time_ns) const;
  void open_if_wanted();

  const Settings& settings_;
  const Spool& spool_;
  std::mutex mutex_;
  std::function<void(bool)> set_tracing_;
  int open_ranges_ = 0;
  bool profiler_started_ = false;
  int64_t last_wanted_ns_ = 0;
  std::atomic<bool> is_awake_{false}, open_{false}, is_tracing_{false};
  std::atomic<int64_t> closed_ns_{0};
};

}  // namespace cudaprof
