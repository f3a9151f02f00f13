// Changes where a loaded library's calls of an imported function go.
#pragma once
#include <string_view>

namespace cudaprof {

// The library is the first whose path has this part. Returns false if there is none, or it lacks that import.
bool redirect_import(std::string_view part_of_path, std::string_view function, void* replacement);

}  // namespace cudaprof
