// Knows what each CUDA graph allocates and frees. That happens at each launch, and not while the graph is captured.
#pragma once
#include <memory>
#include <unordered_map>
#include <vector>

#include "cupti_library.h"
#include "driver_library.h"
#include "memory_log.h"

namespace cudaprof {

// A node that allocates a block or, if the block has no bytes, frees what is at its address.
struct MemoryNode {
  Block block;
  // Where the node was captured or added, or 0.
  uint64_t stack;
};
// In the order in which they were added, which is one in which they can run.
using MemoryNodes = std::vector<MemoryNode>;

// The most that the nodes' own blocks take at one time.
int64_t peak_bytes(const MemoryNodes& nodes);

class GraphMemory {
 public:
  // `stacks` is null if none are taken.
  GraphMemory(const CuptiLibrary& cupti, Stacks* stacks);

  static std::vector<CUpti_CallbackId> watched_calls();
  // Whether the stream is being captured, so that a call on it only adds a node to a graph.
  bool is_capturing(CUstream stream) const;
  // These two are for any call that has returned. The second gives null unless that launched a graph with such nodes.
  void on_success(CUpti_CallbackId id, const void* parameters);
  std::shared_ptr<const MemoryNodes> launched_nodes(CUpti_CallbackId id, const void* parameters);

 private:
  void remember(CUgraphExec executable, CUgraph graph);
  void add_nodes_of(CUgraph graph, MemoryNodes& found) const;
  MemoryNode allocation_of(CUgraphNode node) const;

  const CuptiLibrary& cupti_;
  Stacks* const stacks_;
  DriverLibrary driver_;

  std::mutex mutex_;
  std::unordered_map<CUgraphExec, std::shared_ptr<const MemoryNodes>> nodes_;
};

}  // namespace cudaprof
