// Follows the blocks within PyTorch's caching allocator.
//
// The allocator tells PyTorch's profiler of each block through two functions of another library, whether or not that
// profiler runs. We step between the two. Unlike the allocator's own history, this needs no layout of any class, and
// gives the sizes that torch.cuda.memory_allocated() adds up, rather than those that were asked for.
#pragma once
#include "memory_log.h"

namespace cudaprof {

// Returns false if PyTorch is not loaded, or was built so that its calls cannot be redirected. It may be repeated.
bool follow_tensors(MemoryLog& log);

}  // namespace cudaprof
