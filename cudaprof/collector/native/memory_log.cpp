#include "memory_log.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace cudaprof {
namespace {

uint32_t own_thread() {
  thread_local uint32_t id = syscall(SYS_gettid);
  return id;
}

// The first tensor of a segment has the segment's address.
uint64_t key_of(const Block& block) { return mix(block.address, uint64_t(block.kind)); }

}  // namespace

MemoryLog::MemoryLog(const Settings& settings, Spool& spool, const Gate& gate, Stacks* stacks, DeviceMonitor& monitor)
    : spool_(spool),
      gate_(gate),
      stacks_(stacks),
      monitor_(monitor),
      records_everything_(settings.records_everything()) {
  spool_.note("memory", "");
}

void MemoryLog::note_allocated(const Block& block) {
  format::Memory record{0, block.address, block.bytes, own_stack(), own_thread(), block.device, block.kind,
                        block.allocator};
  std::lock_guard lock(mutex_);
  record.time_ns = now_ns();
  if (!records_everything_ && !gate_.is_open()) {
    held_[key_of(block)] = record;
    return;
  }
  write_held_blocks();
  filling_.add(format::Kind::Memory, record);
}

void MemoryLog::note_freed(const Block& block) {
  // A tensor is freed wherever its last reference happens to end, which tells nothing.
  uint64_t stack = block.kind == format::MemoryKind::Tensor ? 0 : own_stack();
  format::Memory record{0, block.address, -block.bytes, stack, own_thread(), block.device, block.kind, block.allocator};
  std::lock_guard lock(mutex_);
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
    record.time_ns = now_ns();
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

}  // namespace cudaprof
