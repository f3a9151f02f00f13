// Limits how often something is done: so many times a second, after a first burst. Threads that race may exceed it.
#pragma once
#include <algorithm>
#include <atomic>
#include <cstdint>

namespace cudaprof {

class Allowance {
 public:
  Allowance(int64_t per_second, int64_t burst) : period_ns_(1'000'000'000 / per_second), burst_(burst) {}

  // Returns whether it may be done once more.
  bool take(int64_t time_ns) {
    int64_t next_ns = next_ns_.load(std::memory_order_relaxed);
    if (next_ns > time_ns) return false;
    next_ns_.store(std::max(next_ns, time_ns - burst_ * period_ns_) + period_ns_, std::memory_order_relaxed);
    return true;
  }

 private:
  const int64_t period_ns_, burst_;
  std::atomic<int64_t> next_ns_{0};
};

}  // namespace cudaprof
