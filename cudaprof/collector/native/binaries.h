// Tells which loaded binary holds an address, in terms that still mean something after the run.
#pragma once
#include <string>
#include <string_view>

#include "memory_readers.h"

namespace cudaprof {

struct CodePlace {
  // Empty for code that was generated at run time.
  std::string binary;
  // In hex. Empty if the binary was linked without one.
  std::string build_id;
  // As the binary's own tables count.
  Address address = 0;
};

CodePlace place_of_code(Address address);

// The binary's path as the loader has it, or "" for the program itself and for generated code. It lasts as long as
// the binary stays loaded.
std::string_view binary_holding(Address address);

}  // namespace cudaprof
