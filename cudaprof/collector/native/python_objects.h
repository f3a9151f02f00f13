// Reads Python's strings, dictionaries and sequences without the GIL. What is not of the expected type reads as empty.
#pragma once
#include <string_view>
#include <vector>

#include "python_layout.h"

namespace cudaprof {

// Where a `str` keeps its characters, each of which takes `width` bytes.
struct Characters {
  Address first = 0;
  size_t bytes = 0;
  size_t width = 1;
  bool is_ascii = false;
};
template <typename Memory>
Characters python_characters(Memory& memory, const PythonLayout& layout, Address object);

// A `str` in UTF-8, cut to a length that any name or traceback fits into.
template <typename Memory>
std::string python_text(Memory& memory, const PythonLayout& layout, Address object);

// Where the object keeps its `__dict__`, or 0. The slot holds 0, or an odd number, until Python has made the dict.
template <typename Memory>
Address python_dict_slot(Memory& memory, const PythonLayout& layout, Address object);

// Other threads may change these objects at any time, so they are read through one CheckedMemory.
class PythonObjects {
 public:
  struct Item {
    Address key, value;
  };

  explicit PythonObjects(const PythonLayout& layout) : layout_(layout) {}

  std::string text(Address string) { return python_text(memory_, layout_, string); }
  std::string type_name(Address object);
  // Of an `int` from 0 to 2^30.
  uint32_t small_number(Address number);
  // Of a list or a tuple.
  std::vector<Address> elements(Address sequence);
  std::vector<Item> items(Address dict);
  // Both return 0 if there is none.
  Address value_of(Address dict, std::string_view key);
  Address own_attribute(Address object, std::string_view name);

 private:
  std::vector<Item> items_in_table(Address dict);

  const PythonLayout& layout_;
  CheckedMemory memory_;
};

}  // namespace cudaprof
