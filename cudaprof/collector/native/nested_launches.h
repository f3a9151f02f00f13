// Finds the kernels that launch others (dynamic parallelism). CUPTI reports neither those others nor their absence.
#pragma once
#include <string_view>
#include <vector>

#include "cubin.h"

namespace cudaprof {

// The names of the functions in this cubin that can reach a launch from the device. They point into the cubin.
std::vector<std::string_view> launching_functions(const Cubin& cubin);

}  // namespace cudaprof
