// The processes that led to this one, which tell one run from another. cudaprof/system/lineage.py reads the notes.
#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace cudaprof {

// Keys and values: an "ancestor" for this process, then one for each above it, as far as /proc shows them.
std::vector<std::pair<std::string, std::string>> lineage_notes();

// When this process began, by the wall clock, or 0 if /proc does not tell.
int64_t own_start_ns();

}  // namespace cudaprof
