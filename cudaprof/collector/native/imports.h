// Changes where a loaded library's calls of an imported function go.
#pragma once
#include <string_view>

namespace cudaprof {

// `library_name` is the library's file name. Returns false if it is not loaded, or does not import the function.
bool redirect_import(std::string_view library_name, std::string_view function, void* replacement);

}  // namespace cudaprof
