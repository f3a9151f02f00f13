// Asks torch.compile which of the user's lines it turned into a line of its generated code.
#pragma once
#include <utility>

#include "python_objects.h"

namespace cudaprof {

// Whether Inductor gives this name to generated functions that launch kernels.
bool may_be_generated(std::string_view function);

// Returns the traceback that Inductor keeps for this line of this file, or "". `globals` are those of the file.
std::string compiled_traceback(const PythonLayout& layout, Address globals, const std::string& file, int line);

// The files and lines that a traceback names.
std::vector<std::pair<std::string, int>> lines_in(const std::string& traceback);

}  // namespace cudaprof
