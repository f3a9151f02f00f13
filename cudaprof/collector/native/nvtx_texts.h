// The texts behind NVTX's handles of domains and registered strings.
#pragma once
#include <string>
#include <string_view>

namespace cudaprof {

// A handle points to its text, which is kept for good. Equal texts get one handle.
const void* handle_of(std::string text);

// Empty for a null handle.
std::string_view text_of(const void* handle);

// Whether `handle_of` gave out this address. One that was read from a payload may be anything.
bool is_handle(const void* address);

}  // namespace cudaprof
