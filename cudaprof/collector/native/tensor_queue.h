// Passes the allocations and frees of one device's tensors to the collector's own thread. While the collector sleeps,
// a lock and a look into `LiveBlocks` for each of them would cost a launch-bound step 1%.
#pragma once
#include <array>
#include <atomic>

#include "spool_format.h"

namespace cudaprof {

// PyTorch's allocator lets one thread at a time push, and the owner must let one at a time drain.
class TensorQueue {
 public:
  // Returns false if the queue is full.
  bool push(const format::Memory& change) {
    uint64_t pushed = pushed_.load(std::memory_order_relaxed);
    if (pushed - drained_.load(std::memory_order_acquire) == changes_.size()) return false;
    changes_[pushed % changes_.size()] = change;
    pushed_.store(pushed + 1, std::memory_order_release);
    return true;
  }

  template <typename Take>
  void drain(Take take) {
    uint64_t pushed = pushed_.load(std::memory_order_acquire);
    for (uint64_t next = drained_; next < pushed; next++) take(changes_[next % changes_.size()]);
    drained_.store(pushed, std::memory_order_release);
  }

 private:
  std::atomic<uint64_t> pushed_{0}, drained_{0};
  std::array<format::Memory, 1 << 14> changes_;
};

}  // namespace cudaprof
