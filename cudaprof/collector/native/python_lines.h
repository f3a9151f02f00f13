// Decodes the table that maps a Python function's instructions to lines.
#pragma once
#include <cstdint>
#include <string_view>

namespace cudaprof {

// Returns the line of the instruction that lies `offset` bytes into the code, or 0 if it has none.
int python_line(int minor_version, std::string_view table, int first_line, int64_t offset);

}  // namespace cudaprof
