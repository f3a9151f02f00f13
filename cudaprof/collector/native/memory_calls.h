// Reads the arguments of the driver's calls that allocate and free.
#pragma once
#include <cupti.h>

#include <optional>
#include <vector>

#include "memory_log.h"

namespace cudaprof {

// The calls that the two functions below know.
std::vector<CUpti_CallbackId> allocating_and_freeing_calls();

// What a call that has returned was asked for, if it is one that allocates. The address is known only if the call
// `has_succeeded`, and the device only for mapped memory.
std::optional<Block> requested_block(CUpti_CallbackId id, const void* parameters, bool has_succeeded);

// The address or handle that a call gives up, if it is one that frees.
std::optional<uint64_t> freed_address(CUpti_CallbackId id, const void* parameters);

// The stream of a call that allocates or frees in a stream's order.
std::optional<CUstream> ordering_stream(CUpti_CallbackId id, const void* parameters);

}  // namespace cudaprof
