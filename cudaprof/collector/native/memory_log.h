// Gathers the records about memory on their way to the spool. Start here to read about memory: driver_memory.h and
// torch_memory.h tell this log what is allocated and freed.
//
// A change goes into `filling_`, which each flush writes, and a copy into `latest_`, which outlasts SIGKILL. But:
//   - Outside the selection, a new block waits in `held_`.
//   - A process that stands by also keeps `live_`, with which each of its segments begins.
//   - While its collector is asleep, it keeps nothing else, and tensors reach `live_` through `queues_`.
#pragma once
#include <unordered_map>

#include "device_monitor.h"
#include "gate.h"
#include "latest_memory.h"
#include "live_blocks.h"
#include "stacks.h"
#include "tensor_queue.h"

namespace cudaprof {

// A block of memory, or a request for one.
struct Block {
  uint64_t address;
  int64_t bytes;
  uint8_t device;
  format::MemoryKind kind;
  format::Allocator allocator = format::Allocator::None;
};

class MemoryLog {
 public:
  // `stacks` is null if none are taken.
  MemoryLog(const Settings& settings, Spool& spool, const Gate& gate, Stacks* stacks, DeviceMonitor& monitor);

  // These three are called by the thread to which it happened. Without a `stack`, that thread's is taken.
  void note_allocated(const Block& block, uint64_t stack = 0);
  void note_freed(const Block& block);
  // Also writes out all that led to it, since the program is likely to die of it.
  void note_failure(const Block& request, int64_t allocated_bytes = -1, int64_t reserved_bytes = -1);

  void flush();
  // Writes which blocks are live, as a new segment needs. Only for a process that stands by.
  void restate();
  // 0 if no allocation has failed.
  int64_t last_failure_ns() const { return last_failure_ns_; }

 private:
  uint64_t own_stack() const { return stacks_ ? stacks_->read() : 0; }
  bool take_stack_allowance(const Block& block);
  void note_change(const Block& block, int64_t bytes, uint64_t stack);
  void secure_against_sigkill();
  // These need `mutex_`.
  void apply_queued(TensorQueue* queue);
  void apply(format::Memory change);
  int64_t next_time_ns();
  void write(const format::Memory& record);
  void write_held_blocks();
  void renew_stack_allowance();

  Spool& spool_;
  const Gate& gate_;
  Stacks* const stacks_;
  DeviceMonitor& monitor_;
  // As in `Settings`. Only a collector that `sleeps_` between snapshots is ever asleep.
  const bool records_everything_, stands_by_, sleeps_;
  std::atomic<int64_t> last_failure_ns_{0};

  std::mutex mutex_;
  // Between snapshots, only `live_` is kept. Blocks then get the time of the last flush, and only so many a stack.
  std::atomic<bool> is_asleep_{false};
  std::atomic<int64_t> flushed_ns_{0};
  std::atomic<int> stacks_left_;
  // By device, each made at its first use and never destroyed.
  std::array<std::atomic<TensorQueue*>, 256> queues_{};
  // Empty unless the process stands by.
  LiveBlocks live_;
  Batch filling_;
  int64_t last_time_ns_ = 0;
  // It has a copy of what is in `filling_`, unless the file system does not allow that, or the collector sleeps.
  LatestMemory latest_{spool_};
  std::atomic<bool> has_latest_{false};
  // How many records have come since the last flush began, and whether `latest_` lacks some of them or soon will.
  size_t unflushed_ = 0;
  std::atomic<bool> needs_flush_{false};
  // The live blocks that were allocated outside the selection. They are written if they last until it begins, or until
  // memory runs out. So a long run with a short selection takes no disk for the blocks that come and go.
  std::unordered_map<uint64_t, format::Memory> held_;

  std::mutex writing_mutex_;
  Batch writing_;
};

}  // namespace cudaprof
