#include "memory_log.h"

#include <algorithm>

#include "own_thread.h"

namespace cudaprof {
namespace {

// A stack that is read only now and then takes some microseconds. So a sleeping collector reads those of a model's
// parameters, and then only a few after each flush. The last of those are kept for large blocks.
constexpr int MOST_STACKS_AT_ONCE = 5'000, STACKS_PER_FLUSH = 5, STACKS_FOR_LARGE_BLOCKS = 4;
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
      stands_by_(settings.stands_by()),
      sleeps_(settings.sleeps()),
      stacks_left_(MOST_STACKS_AT_ONCE) {
  spool_.note("memory", "");
  if (!stands_by_) return;
  restate();
  flush();
}

// Both return false if the collector is awake, and the caller must record the event in full.
bool MemoryLog::note_allocated_asleep(const Block& block, uint64_t stack) {
  format::Memory record{flushed_ns_, block.address, block.bytes, stack, 0, block.device, block.kind, block.allocator};
  if (!stack && stacks_left_ > (block.bytes >= LARGE_BYTES ? 0 : STACKS_FOR_LARGE_BLOCKS)) {
    stacks_left_--;
    record.stack = own_stack();
    record.thread = own_thread();
  }
  std::lock_guard lock(mutex_);
  if (is_asleep_) live_.add(record);
  return is_asleep_;
}

bool MemoryLog::note_freed_asleep(const Block& block) {
  std::lock_guard lock(mutex_);
  if (is_asleep_) live_.remove(block.address, block.kind);
  return is_asleep_;
}

void MemoryLog::note_allocated(const Block& block, uint64_t stack) {
  if (is_asleep_ && note_allocated_asleep(block, stack)) return;
  if (!stack) stack = own_stack();
  format::Memory record{0, block.address, block.bytes, stack, own_thread(), block.device, block.kind, block.allocator};
  {
    std::lock_guard lock(mutex_);
    record.time_ns = next_time_ns();
    if (stands_by_) {
      live_.add(record);
    } else if (!records_everything_ && !gate_.is_open()) {
      held_[key_of(block)] = record;
      return;
    }
    write_held_blocks();
    write(record);
  }
  secure_against_sigkill();
}

void MemoryLog::note_freed(const Block& block) {
  if (is_asleep_ && note_freed_asleep(block)) return;
  // A tensor is freed wherever its last reference happens to end, which tells nothing.
  uint64_t stack = block.kind == format::MemoryKind::Tensor ? 0 : own_stack();
  format::Memory record{0, block.address, -block.bytes, stack, own_thread(), block.device, block.kind, block.allocator};
  {
    std::lock_guard lock(mutex_);
    record.time_ns = next_time_ns();
    if (stands_by_) live_.remove(block.address, block.kind);
    if (gate_.is_open()) write_held_blocks();
    if (held_.erase(key_of(block)) == 0) write(record);
  }
  secure_against_sigkill();
}

// No two records get the same time, so that their times tell their order.
int64_t MemoryLog::next_time_ns() { return last_time_ns_ = std::max(now_ns(), last_time_ns_ + 1); }

void MemoryLog::write(const format::Memory& record) {
  filling_.add(format::Kind::Memory, record);
  has_latest_.store(!sleeps_ && latest_.add(record), std::memory_order_relaxed);
  // The other half is for the records that are being written.
  if (++unflushed_ >= LatestMemory::CAPACITY / 2) needs_flush_ = true;
}

// In a steady loop there is nothing to do here.
void MemoryLog::secure_against_sigkill() {
  if (!has_latest_) return;
  if (stacks_) stacks_->flush_new_stacks();
  if (needs_flush_) flush();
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
    last_failure_ns_ = record.time_ns = next_time_ns();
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
  needs_flush_ = true;
}

void MemoryLog::flush() {
  std::lock_guard writing_lock(writing_mutex_);
  {
    std::lock_guard lock(mutex_);
    if (gate_.is_open()) write_held_blocks();
    std::swap(filling_, writing_);
    unflushed_ = 0;
    needs_flush_ = false;
    is_asleep_ = !spool_.takes_events();
    if (is_asleep_) renew_stack_allowance();
  }
  spool_.append(writing_);
}

void MemoryLog::renew_stack_allowance() {
  flushed_ns_ = now_ns();
  stacks_left_ = std::min(stacks_left_ + STACKS_PER_FLUSH, MOST_STACKS_AT_ONCE);
}

void MemoryLog::restate() {
  Batch live_blocks;
  live_blocks.add(format::Kind::LiveMemory, format::Memory{});
  std::lock_guard writing_lock(writing_mutex_);
  {
    std::lock_guard lock(mutex_);
    std::swap(filling_, writing_);
    is_asleep_ = false;
    live_.for_each([&](const format::Memory& block) { live_blocks.add(format::Kind::LiveMemory, block); });
  }
  spool_.append(writing_);
  spool_.append(live_blocks);
}

}  // namespace cudaprof
