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
uint64_t key_of(const format::Memory& block) { return mix(block.address, uint64_t(block.kind)); }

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

void MemoryLog::note_allocated(const Block& block, uint64_t stack) {
  if (!stack && (!is_asleep_ || take_stack_allowance(block))) stack = own_stack();
  note_change(block, block.bytes, stack);
}

void MemoryLog::note_freed(const Block& block) {
  // A tensor is freed wherever its last reference happens to end, which tells nothing.
  bool wants_stack = block.kind != format::MemoryKind::Tensor && !is_asleep_;
  note_change(block, -block.bytes, wants_stack ? own_stack() : 0);
}

bool MemoryLog::take_stack_allowance(const Block& block) {
  if (stacks_left_ <= (block.bytes >= LARGE_BYTES ? 0 : STACKS_FOR_LARGE_BLOCKS)) return false;
  stacks_left_--;
  return true;
}

void MemoryLog::note_change(const Block& block, int64_t bytes, uint64_t stack) {
  uint32_t thread = stack || !is_asleep_ ? own_thread() : 0;
  format::Memory change{flushed_ns_, block.address, bytes, stack, thread, block.device, block.kind, block.allocator};
  if (is_asleep_ && block.kind == format::MemoryKind::Tensor) {
    std::atomic<TensorQueue*>& queue = queues_[block.device];
    if (!queue) queue = new TensorQueue;
    if (queue.load()->push(change)) return;
  }
  {
    std::lock_guard lock(mutex_);
    apply_queued(queues_[block.device]);
    apply(change);
  }
  secure_against_sigkill();
}

void MemoryLog::apply_queued(TensorQueue* queue) {
  if (queue) queue->drain([&](const format::Memory& change) { apply(change); });
}

void MemoryLog::apply(format::Memory change) {
  bool is_free = change.bytes < 0;
  if (!is_asleep_) change.time_ns = next_time_ns();
  if (stands_by_) is_free ? live_.remove(change.address, change.kind) : live_.add(change);
  if (is_asleep_) return;

  bool is_selected = stands_by_ || records_everything_ || gate_.is_open();
  if (is_selected) {
    write_held_blocks();
    write(change);
  } else if (!is_free) {
    held_[key_of(change)] = change;
  } else if (held_.erase(key_of(change)) == 0) {
    write(change);  // Its allocation is written already.
  }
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
    for (TensorQueue* queue : queues_) apply_queued(queue);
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
    for (TensorQueue* queue : queues_) apply_queued(queue);
    std::swap(filling_, writing_);
    is_asleep_ = false;
    live_.for_each([&](const format::Memory& block) { live_blocks.add(format::Kind::LiveMemory, block); });
  }
  spool_.append(writing_);
  spool_.append(live_blocks);
}

}  // namespace cudaprof
