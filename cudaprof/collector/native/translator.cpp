#include "translator.h"

#include <cstdlib>
#include <cstring>

namespace cudaprof {
namespace {

using format::Kind;

template <typename Record>
const Record& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

template <typename Record>
format::Transfer transfer(const Record& record) {
  format::Transfer result{};
  result.start_ns = from_cupti_ns(record.start);
  result.end_ns = from_cupti_ns(record.end);
  result.bytes = record.bytes;
  result.correlation = record.correlationId;
  result.device = record.deviceId;
  result.context = record.contextId;
  result.stream = record.streamId;
  result.graph = record.graphId;
  return result;
}

template <typename Record>
bool has_recent_times(const CUpti_Activity& record) {
  constexpr int64_t DAY_NS = 86'400'000'000'000;
  const Record& timed = as<Record>(record);
  return timed.start != 0 && timed.start <= timed.end && std::abs(now_ns() - from_cupti_ns(timed.end)) < DAY_NS;
}

}  // namespace

std::optional<bool> has_ended(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return has_recent_times<CUpti_ActivityKernel9>(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return has_recent_times<CUpti_ActivityMemcpy5>(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return has_recent_times<CUpti_ActivityMemcpyPtoP4>(record);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return has_recent_times<CUpti_ActivityMemset4>(record);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return has_recent_times<CUpti_ActivityUnifiedMemoryCounter2>(record);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return has_recent_times<CUpti_ActivityAPI>(record);
    default:
      return std::nullopt;
  }
}

void Translator::add(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return add(as<CUpti_ActivityKernel9>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return add_copy(as<CUpti_ActivityMemcpy5>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return add_copy(as<CUpti_ActivityMemcpyPtoP4>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return add(as<CUpti_ActivityMemset4>(record));
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return add(as<CUpti_ActivityUnifiedMemoryCounter2>(record));
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return add(as<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return add(as<CUpti_ActivityDevice4>(record));
    default:
      return;
  }
}

uint64_t Translator::name(const char* text) {
  if (!text) return 0;
  auto& [address, id] = names_by_address_[reinterpret_cast<uintptr_t>(text) % names_by_address_.size()];
  if (address != text) {
    address = text;
    id = spool_.name(batch_, text);
  }
  return id;
}

uint64_t Translator::stack_of_node(uint32_t graph, uint64_t node) const {
  return node && stacks_ ? stacks_->stack_of_node(graph, node) : 0;
}

void Translator::add(const CUpti_ActivityKernel9& kernel) {
  format::Shape shape{0,
                      name(kernel.name),
                      kernel.deviceId,
                      kernel.contextId,
                      {kernel.gridX, kernel.gridY, kernel.gridZ},
                      {kernel.blockX, kernel.blockY, kernel.blockZ},
                      kernel.staticSharedMemory,
                      kernel.dynamicSharedMemory,
                      kernel.localMemoryPerThread,
                      kernel.graphId,
                      kernel.registersPerThread};
  shape.id = hash({reinterpret_cast<const char*>(&shape), sizeof shape});
  uint64_t stack = stack_of_node(kernel.graphId, kernel.graphNodeId);
  if (stack) shape.id = mix(shape.id, stack);
  uint64_t capture = kernel.graphNodeId && stacks_ ? stacks_->capture_of_node(kernel.graphId, kernel.graphNodeId) : 0;
  if (capture) shape.id = mix(shape.id, capture);
  if (spool_.first_sight(shape.id)) {
    batch_.add(Kind::Shape, shape);
    if (stack) batch_.add(Kind::ShapeStack, format::ShapeStack{shape.id, stack});
    if (capture) batch_.add(Kind::ShapeCapture, format::ShapeCapture{shape.id, capture});
  }
  if (kernel.end) finished.push_back({from_cupti_ns(kernel.start), shape.name});
  batch_.add(Kind::Kernel, format::Kernel{from_cupti_ns(kernel.start), from_cupti_ns(kernel.end), shape.id,
                                          kernel.correlationId, kernel.streamId});
}

void Translator::add_transfer(Kind kind, const format::Transfer& transfer, uint64_t node) {
  if (transfer.end_ns) finished.push_back({transfer.start_ns, uint64_t(kind)});
  batch_.add(kind, transfer);
  if (uint64_t stack = stack_of_node(transfer.graph, node))
    batch_.add(Kind::TransferStack, format::TransferStack{transfer.start_ns, stack, transfer.correlation});
}

template <typename Copy>
void Translator::add_copy(const Copy& copy) {
  format::Transfer record = transfer(copy);
  record.direction = copy.copyKind;
  record.source_memory = copy.srcKind;
  record.target_memory = copy.dstKind;
  add_transfer(Kind::Memcopy, record, copy.graphNodeId);
}

void Translator::add(const CUpti_ActivityMemset4& fill) {
  format::Transfer record = transfer(fill);
  record.target_memory = fill.memoryKind;
  add_transfer(Kind::Memset, record, fill.graphNodeId);
}

void Translator::add(const CUpti_ActivityUnifiedMemoryCounter2& migration) {
  if (!gate_.covers(from_cupti_ns(migration.start))) return;
  format::Transfer record{};
  record.start_ns = from_cupti_ns(migration.start);
  record.end_ns = from_cupti_ns(migration.end);
  record.bytes = migration.value;
  record.device = migration.dstId;
  record.source_memory = record.target_memory = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
  switch (migration.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      record.direction = format::UM_HTOD;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      record.direction = format::UM_DTOH;
      record.device = migration.srcId;
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
      record.direction = format::UM_DTOD;
      break;
    default:
      return;
  }
  batch_.add(Kind::Memcopy, record);
}

void Translator::add(const CUpti_ActivityAPI& call) {
  std::string_view function = calls_.name(call.kind, call.cbid);
  if (function.empty() || !gate_.covers(from_cupti_ns(call.start))) return;
  batch_.add(Kind::Call, format::Call{from_cupti_ns(call.start), from_cupti_ns(call.end), name(function.data()),
                                      call.correlationId, call.threadId, call.returnValue});
}

void Translator::add(const CUpti_ActivityDevice4& device) {
  if (!device.isCudaVisible) return;
  Batch lasting;
  format::Device record{};
  record.name = device.name ? lasting_name(lasting, device.name) : 0;
  record.memory_bytes = device.globalMemorySize;
  memcpy(record.uuid, device.isMigEnabled ? &device.migUuid : &device.uuid, sizeof record.uuid);
  record.ordinal = device.id;
  record.multiprocessors = device.numMultiprocessors;
  record.major = device.computeCapabilityMajor;
  record.minor = device.computeCapabilityMinor;
  lasting.add(Kind::Device, record);
  spool_.append_lasting(lasting);
}

}  // namespace cudaprof
