#include "graph_memory.h"

#include <algorithm>

namespace cudaprof {
namespace {

// Each has the place for the executable graph as its first argument, and the graph as its second.
constexpr CUpti_CallbackId INSTANTIATING[] = {
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate_v2,
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams,
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz};
// These have the executable graph as their first argument, and an update has the graph as its second.
constexpr CUpti_CallbackId UPDATING[] = {CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate,
                                         CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2};
constexpr CUpti_CallbackId LAUNCHING[] = {CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
                                          CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz};

template <typename Calls>
bool is_among(const Calls& calls, CUpti_CallbackId id) {
  return std::count(std::begin(calls), std::end(calls), id) > 0;
}

}  // namespace

int64_t peak_bytes(const MemoryNodes& nodes) {
  std::unordered_map<uint64_t, int64_t> bytes_at;
  int64_t live_bytes = 0, most_bytes = 0;
  for (const MemoryNode& node : nodes) {
    live_bytes += node.block.bytes - bytes_at[node.block.address];
    bytes_at[node.block.address] = node.block.bytes;
    most_bytes = std::max(most_bytes, live_bytes);
  }
  return most_bytes;
}

GraphMemory::GraphMemory(const CuptiLibrary& cupti, Stacks* stacks) : cupti_(cupti), stacks_(stacks) { driver_.load(); }

std::vector<CUpti_CallbackId> GraphMemory::watched_calls() {
  std::vector<CUpti_CallbackId> ids = {CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy};
  ids.insert(ids.end(), std::begin(INSTANTIATING), std::end(INSTANTIATING));
  ids.insert(ids.end(), std::begin(UPDATING), std::end(UPDATING));
  ids.insert(ids.end(), std::begin(LAUNCHING), std::end(LAUNCHING));
  return ids;
}

bool GraphMemory::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver_.cuStreamIsCapturing) driver_.cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void GraphMemory::on_success(CUpti_CallbackId id, const void* parameters) {
  if (is_among(INSTANTIATING, id)) {
    const auto& given = *static_cast<const cuGraphInstantiateWithFlags_params*>(parameters);
    remember(*given.phGraphExec, given.hGraph);
  } else if (is_among(UPDATING, id)) {
    const auto& given = *static_cast<const cuGraphExecUpdate_v2_params*>(parameters);
    remember(given.hGraphExec, given.hGraph);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy) {
    std::lock_guard lock(mutex_);
    nodes_.erase(static_cast<const cuGraphExecDestroy_params*>(parameters)->hGraphExec);
  }
}

std::shared_ptr<const MemoryNodes> GraphMemory::launched_nodes(CUpti_CallbackId id, const void* parameters) {
  if (!is_among(LAUNCHING, id)) return nullptr;
  std::lock_guard lock(mutex_);
  auto known = nodes_.find(static_cast<const cuGraphLaunch_params*>(parameters)->hGraph);
  return known == nodes_.end() ? nullptr : known->second;
}

void GraphMemory::remember(CUgraphExec executable, CUgraph graph) {
  MemoryNodes found;
  if (driver_.cuGraphMemAllocNodeGetParams) add_nodes_of(graph, found);
  std::lock_guard lock(mutex_);
  nodes_.erase(executable);
  if (!found.empty()) nodes_[executable] = std::make_shared<const MemoryNodes>(std::move(found));
}

void GraphMemory::add_nodes_of(CUgraph graph, MemoryNodes& found) const {
  size_t count = 0;
  if (driver_.cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return;
  std::vector<CUgraphNode> nodes(count);
  if (driver_.cuGraphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return;

  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver_.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      found.push_back(allocation_of(node));
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      CUdeviceptr address = 0;
      driver_.cuGraphMemFreeNodeGetParams(node, &address);
      found.push_back({Block{address, 0, 0, format::MemoryKind::Pool}, 0});
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      if (driver_.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) add_nodes_of(child, found);
    }
  }
}

MemoryNode GraphMemory::allocation_of(CUgraphNode node) const {
  CUDA_MEM_ALLOC_NODE_PARAMS given{};
  driver_.cuGraphMemAllocNodeGetParams(node, &given);
  Block block{given.dptr, int64_t(given.bytesize), uint8_t(given.poolProps.location.id), format::MemoryKind::Pool};
  uint64_t id = 0;
  bool has_id = stacks_ && cupti_.cuptiGetGraphNodeId && cupti_.cuptiGetGraphNodeId(node, &id) == CUPTI_SUCCESS;
  constexpr uint32_t NOT_INSTANTIATED = 0;
  return {block, has_id ? stacks_->stack_of_node(NOT_INSTANTIATED, id) : 0};
}

}  // namespace cudaprof
