// Hears of the out-of-memory errors that JAX and CuPy raise. Their pools may refuse a request without asking CUDA.
#pragma once
#include "memory_log.h"

namespace cudaprof {

// Does nothing unless the allocator's library is loaded. Errors that name no device are taken to be of `device`.
void follow_pool_errors(MemoryLog& log, format::Allocator allocator, uint8_t device);

}  // namespace cudaprof
