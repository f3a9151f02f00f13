// Two ways to read the program's own data structures, for code that is written once for both.
#pragma once
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <unordered_map>

namespace cudaprof {

using Address = uintptr_t;

// For what cannot change or vanish meanwhile, such as the frames of the thread that is reading.
struct DirectMemory {
  template <typename Value = Address>
  Value at(Address address) {
    Value value;
    memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
  std::string bytes(Address address, size_t count) { return {reinterpret_cast<const char*>(address), count}; }
};

// For what other threads may change or free. The kernel copies each page once, so a bad address cannot crash: it
// reads as zeros. What is read may be nonsense, so counts must be bounded and types checked.
class CheckedMemory {
 public:
  // Some sandboxes forbid the system call.
  static bool is_allowed();

  template <typename Value = Address>
  Value at(Address address) {
    Value value;
    copy(address, reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string bytes(Address address, size_t count);

 private:
  static constexpr size_t PAGE_BYTES = 4096;
  using Page = std::array<char, PAGE_BYTES>;

  void copy(Address address, char* target, size_t count);
  const Page& page_at(Address start);

  std::unordered_map<Address, Page> pages_;
};

}  // namespace cudaprof
