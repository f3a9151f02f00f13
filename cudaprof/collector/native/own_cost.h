// Estimates the time that taking stacks adds to the program, by timing a few of our callbacks.
#pragma once
#include <algorithm>
#include <atomic>

#include "clock.h"

namespace cudaprof {

class OwnCost {
 public:
  // Threads add to the totals only now and then, so that they do not contend. `countdown` is the calling thread's.
  template <typename Work>
  void run(int& countdown, Work work) {
    if (--countdown > 0) return work();
    countdown = PERIOD;
    int64_t start_ns = wall_ns();
    work();
    events += PERIOD;
    spent_ns += PERIOD * std::clamp<int64_t>(wall_ns() - start_ns, 0, LONGEST_NS);
  }

  std::atomic<uint64_t> events{0}, spent_ns{0};

 private:
  // A prime, which a loop's rhythm is unlikely to share.
  static constexpr int PERIOD = 61;
  // What takes longer is the first sight of a stack, or an interruption. Neither is typical of a step.
  static constexpr int64_t LONGEST_NS = 5'000;
};

}  // namespace cudaprof
