#include "driver_memory.h"

#include <algorithm>

#include "caching_allocators.h"
#include "memory_calls.h"
#include "pool_errors.h"
#include "torch_memory.h"

namespace cudaprof {

using format::MemoryKind;

DriverMemory::DriverMemory(const CuptiLibrary& cupti, Spool& spool, MemoryLog& log, Stacks* stacks)
    : cupti_(cupti), spool_(spool), log_(log), graphs_(cupti, stacks) {
  // Under a limit of an allocator's own, the very first request may fail without any call of the driver.
  follow_tensors(log_);
  for (auto allocator : {format::Allocator::Xla, format::Allocator::CuPy}) follow_pool_errors(log_, allocator, 0);
}

std::vector<CUpti_CallbackId> DriverMemory::watched_calls() {
  std::vector<CUpti_CallbackId> ids = allocating_and_freeing_calls();
  ids.insert(ids.end(), {CUPTI_DRIVER_TRACE_CBID_cuMemMap, CUPTI_DRIVER_TRACE_CBID_cuMemUnmap,
                         CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle});
  for (CUpti_CallbackId id : GraphMemory::watched_calls()) ids.push_back(id);
  return ids;
}

void DriverMemory::on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  std::optional<CUstream> stream = ordering_stream(id, call.functionParams);
  if (stream && graphs_.is_capturing(*stream)) return;
  // A free counts from the call's beginning, since another thread may be given the address before it returns.
  if (call.callbackSite == CUPTI_API_ENTER) return on_entering(id, call.functionParams);

  CUresult result = *static_cast<const CUresult*>(call.functionReturnValue);
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) return;
  if (result == CUDA_SUCCESS) {
    on_reference_taken(id, call.functionParams);
    graphs_.on_success(id, call.functionParams);
  }
  if (auto nodes = graphs_.launched_nodes(id, call.functionParams)) on_graph_launch(*nodes, result == CUDA_SUCCESS);
  if (std::optional<Block> block = requested_block(id, call.functionParams, result == CUDA_SUCCESS))
    on_allocation(*block, call);
}

void DriverMemory::on_allocation(Block block, const CUpti_CallbackData& call) {
  bool belongs_to_context = block.kind != MemoryKind::Mapped && block.kind != MemoryKind::Pool;
  uint32_t device = block.device;
  if (block.kind != MemoryKind::Mapped && call.context) cupti_.cuptiGetDeviceId(call.context, &device);
  block.device = device;

  bool may_be_segment = block.kind != MemoryKind::Pinned && block.kind != MemoryKind::Pool;
  if (may_be_segment && block.kind != MemoryKind::Array) block.allocator = calling_allocator();
  // PyTorch may be imported after CUDA has started. Its first segment still comes before its first tensor.
  if (block.allocator == format::Allocator::PyTorch)
    std::call_once(met_pytorch_, [&] {
      if (!follow_tensors(log_)) spool_.note("no_tensors", "");
    });
  if (block.allocator == format::Allocator::Xla || block.allocator == format::Allocator::CuPy)
    follow_pool_errors(log_, block.allocator, block.device);

  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return log_.note_failure(block);
  if (block.bytes > 0 && block.address) add_live(block, belongs_to_context ? call.context : nullptr, 0);
}

void DriverMemory::on_graph_launch(const MemoryNodes& nodes, bool has_succeeded) {
  if (has_succeeded) {
    for (const auto& [block, stack] : nodes) block.bytes ? add_live(block, nullptr, stack) : release(block.address);
    return;
  }
  auto is_smaller = [](const auto& left, const auto& right) { return left.block.bytes < right.block.bytes; };
  Block request = std::max_element(nodes.begin(), nodes.end(), is_smaller)->block;
  request.bytes = peak_bytes(nodes);
  log_.note_failure(request);
}

void DriverMemory::add_live(const Block& block, CUcontext context, uint64_t stack) {
  std::lock_guard lock(mutex_);
  // The last block here has ended unseen, as when a graph frees on launch what it allocated before.
  if (auto former = live_.find(block.address); former != live_.end()) log_.note_freed(former->second.block);
  live_[block.address] = {block, context};
  log_.note_allocated(block, stack);
}

void DriverMemory::on_entering(CUpti_CallbackId id, const void* parameters) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemUnmap) {
    const auto& given = *static_cast<const cuMemUnmap_params*>(parameters);
    unmap(given.ptr, given.size);
  } else if (std::optional<uint64_t> address = freed_address(id, parameters)) {
    release(*address);
  }
}

void DriverMemory::on_reference_taken(CUpti_CallbackId id, const void* parameters) {
  if (id != CUPTI_DRIVER_TRACE_CBID_cuMemMap && id != CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle) return;
  std::lock_guard lock(mutex_);
  uint64_t handle = 0;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemMap) {
    const auto& given = *static_cast<const cuMemMap_params*>(parameters);
    handle = mappings_[given.ptr] = given.handle;
  } else {
    handle = *static_cast<const cuMemRetainAllocationHandle_params*>(parameters)->handle;
  }
  // Memory that another process made, and this one only maps, is not among the live blocks.
  if (auto live = live_.find(handle); live != live_.end()) live->second.references++;
}

void DriverMemory::release(uint64_t address) {
  std::lock_guard lock(mutex_);
  auto live = live_.find(address);
  if (live == live_.end() || --live->second.references > 0) return;
  log_.note_freed(live->second.block);
  live_.erase(live);
}

void DriverMemory::unmap(uint64_t address, uint64_t bytes) {
  std::lock_guard lock(mutex_);
  auto first = mappings_.lower_bound(address), end = mappings_.lower_bound(address + bytes);
  for (auto mapping = first; mapping != end; ++mapping) release(mapping->second);
  mappings_.erase(first, end);
}

void DriverMemory::on_context_ending(CUcontext context) {
  std::lock_guard lock(mutex_);
  for (auto live = live_.begin(); live != live_.end();) {
    if (live->second.context != context) {
      ++live;
      continue;
    }
    log_.note_freed(live->second.block);
    live = live_.erase(live);
  }
}

}  // namespace cudaprof
