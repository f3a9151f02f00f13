// Tells whether memory that the driver is asked for becomes a segment of a caching allocator.
#pragma once
#include "spool_format.h"

namespace cudaprof {

// Goes by the binaries on the calling thread's stack. That takes far less time than the allocation.
format::Allocator calling_allocator();

}  // namespace cudaprof
