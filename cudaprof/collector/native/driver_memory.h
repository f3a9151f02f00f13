// Follows the driver's calls that allocate and free memory. The runtime's calls go through them too.
#pragma once
#include <map>
#include <vector>

#include "cupti_library.h"
#include "graph_memory.h"
#include "memory_log.h"

namespace cudaprof {

class DriverMemory {
 public:
  // `stacks` is null if none are taken.
  DriverMemory(const CuptiLibrary& cupti, Spool& spool, MemoryLog& log, Stacks* stacks);

  static std::vector<CUpti_CallbackId> watched_calls();
  // Other calls are passed over.
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);
  // What was allocated in a context ends with it, as on cudaDeviceReset.
  void on_context_ending(CUcontext context);

 private:
  struct LiveBlock {
    Block block;
    // Null for memory that outlasts contexts.
    CUcontext context;
    // Mapped memory lasts until its handles are released and its mappings are gone.
    int references = 1;
  };

  void on_allocation(Block block, const CUpti_CallbackData& call);
  void on_graph_launch(const MemoryNodes& nodes, bool has_succeeded);
  void add_live(const Block& block, CUcontext context, uint64_t stack);
  void on_entering(CUpti_CallbackId id, const void* parameters);
  void on_reference_taken(CUpti_CallbackId id, const void* parameters);
  void release(uint64_t address);
  void unmap(uint64_t address, uint64_t bytes);

  const CuptiLibrary& cupti_;
  Spool& spool_;
  MemoryLog& log_;
  GraphMemory graphs_;
  std::once_flag met_pytorch_;

  std::recursive_mutex mutex_;
  // By address, or by handle where there is none.
  std::unordered_map<uint64_t, LiveBlock> live_;
  // The handle that is mapped at each address.
  std::map<uint64_t, uint64_t> mappings_;
};

}  // namespace cudaprof
