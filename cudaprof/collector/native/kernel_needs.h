// Reads from a cubin what its kernels take of a multiprocessor. CUPTI's records of a launch lack the barriers.
#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "cubin.h"

namespace cudaprof {

struct KernelNeeds {
  std::string_view name;  // Points into the cubin.
  int32_t registers;      // 0 if the cubin does not say.
  int32_t barriers;
};

// Functions that are not inlined are listed too.
std::vector<KernelNeeds> kernel_needs(const Cubin& cubin);

}  // namespace cudaprof
