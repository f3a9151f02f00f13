#include "memory_log.h"

#include "own_thread.h"

namespace cudaprof {
namespace {

constexpr int64_t LARGE_BYTES = 1 << 20;

// The first tensor of a segment has the segment's address.
uint64_t key_of(const Block& block) { return mix(block.address, uint64_t(block.kind)); }

}  // namespace

MemoryLog::MemoryLog(const Settings& settings, Spool& spool, const Gate& gate, Stacks* stacks, DeviceMonitor& monitor)
    : spool_(spool),
      gate_(gate),
      stacks_(stacks),
      monitor_(monitor),
      records_everything_(settings.records_everything()),
      stands_by_(settings.stands_by()) {
  spool_.note("memory", "");
  if (stands_by_) restate();
}

bool MemoryLog::can_afford_stack(const Block& block, int64_t time_ns) {
  if (!gate_.is_asleep()) return true;
  return block.bytes >= LARGE_BYTES ? large_stacks_.take(time_ns) : small_stacks_.take(time_ns);
}

void MemoryLog::note_allocated(const Block& block) {
  format::Memory record{now_ns(), block.address, block.bytes, 0, own_thread(), block.device, block.kind,
                        block.allocator};
  if (can_afford_stack(block, record.time_ns)) record.stack = own_stack();
  std::lock_guard lock(mutex_);
  if (stands_by_) {
    live_[key_of(block)] = record;
    if (spool_.takes_events()) filling_.add(format::Kind::Memory, record);
    return;
  }
  if (!records_everything_ && !gate_.is_open()) {
    held_[key_of(block)] = record;
    return;
  }
  write_held_blocks();
  filling_.add(format::Kind::Memory, record);
}

void MemoryLog::note_freed(const Block& block) {
  // A tensor is freed wherever its last reference happens to end, which tells nothing.
  bool wants_stack = block.kind != format::MemoryKind::Tensor && !gate_.is_asleep();
  uint64_t stack = wants_stack ? own_stack() : 0;
  format::Memory record{0, block.address, -block.bytes, stack, own_thread(), block.device, block.kind, block.allocator};
  std::lock_guard lock(mutex_);
  if (stands_by_) live_.erase(key_of(block));
  if (!spool_.takes_events()) return;
  record.time_ns = now_ns();
  if (gate_.is_open()) write_held_blocks();
  if (held_.erase(key_of(block)) == 0) filling_.add(format::Kind::Memory, record);
}

void MemoryLog::note_failure(const Block& request, int64_t allocated_bytes, int64_t reserved_bytes) {
  format::MemoryFailure record{};
  record.bytes = request.bytes;
  record.allocated_bytes = allocated_bytes;
  record.reserved_bytes = reserved_bytes;
  record.free_bytes = monitor_.free_bytes(request.device);
  record.stack = own_stack();
  record.thread = own_thread();
  record.device = request.device;
  record.kind = request.kind;
  record.allocator = request.allocator;
  {
    std::lock_guard lock(mutex_);
    last_failure_ns_ = record.time_ns = now_ns();
    write_held_blocks();
    filling_.add(format::Kind::MemoryFailure, record);
  }
  if (stacks_) stacks_->flush();
  flush();
}

void MemoryLog::write_held_blocks() {
  if (held_.empty()) return;
  for (const auto& [key, record] : held_) filling_.add(format::Kind::Memory, record);
  held_.clear();
}

void MemoryLog::flush() {
  std::lock_guard writing_lock(writing_mutex_);
  {
    std::lock_guard lock(mutex_);
    if (gate_.is_open()) write_held_blocks();
    std::swap(filling_, writing_);
  }
  spool_.append(writing_);
}

void MemoryLog::restate() {
  Batch live_blocks;
  live_blocks.add(format::Kind::LiveMemory, format::Memory{});
  std::lock_guard writing_lock(writing_mutex_);
  {
    std::lock_guard lock(mutex_);
    std::swap(filling_, writing_);
    for (const auto& [key, record] : live_) live_blocks.add(format::Kind::LiveMemory, record);
  }
  spool_.append(writing_);
  spool_.append(live_blocks);
}

}  // namespace cudaprof
