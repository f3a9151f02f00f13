// The processes that led to this one, which tell one run from another. cudaprof/system/lineage.py reads the notes.
#pragma once
#include <string>
#include <utility>
#include <vector>

namespace cudaprof {

// Keys and values: an "ancestor" for this process, then one for each above it, as far as /proc shows them.
std::vector<std::pair<std::string, std::string>> lineage_notes();

}  // namespace cudaprof
