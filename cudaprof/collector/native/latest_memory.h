// Keeps the latest Memory records in the spool itself, through a shared mapping, so that SIGKILL cannot take them
// along.
#pragma once
#include <atomic>

#include "spool.h"

namespace cudaprof {

// Its owner must keep threads from calling it at the same time.
class LatestMemory {
 public:
  // Each record takes the place of the one that came this many before it.
  static constexpr size_t CAPACITY = 1 << 14;

  explicit LatestMemory(Spool& spool) : spool_(spool) {}

  // Returns false if it cannot keep records, as on a network's file system.
  bool add(format::Memory record) {
    if (added_++ == 0) places_ = spool_.map_chunk(format::Kind::LatestMemory, CAPACITY * sizeof record);
    if (!places_ || spool_.stopped()) return false;

    // The time comes last, so that a record which is half written counts as none.
    format::Memory& place = static_cast<format::Memory*>(places_)[added_ % CAPACITY];
    int64_t time_ns = record.time_ns;
    place.time_ns = record.time_ns = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    place = record;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    place.time_ns = time_ns;
    return true;
  }

 private:
  Spool& spool_;
  void* places_ = nullptr;
  uint64_t added_ = 0;
};

}  // namespace cudaprof
