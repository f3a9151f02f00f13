#include "torch_arguments.h"

#include <algorithm>

namespace cudaprof {
namespace {

constexpr size_t MOST_ARGUMENTS = 32;
// A tensor holds up to five sizes in itself. With more it points to them, which is not followed.
constexpr size_t MOST_SIZES = 5;

// A c10::IValue.
struct Value {
  int64_t payload;
  uint32_t tag;
};

// What differs between versions, as `offsetof` and the enumeration give it with their headers.
struct Layout {
  explicit Layout(int minor)
      : tensor_rank(minor >= 13 ? 56 : 64), flag_tag(minor >= 9 ? 10 : 9), list_tag(minor >= 9 ? 14 : 13) {}

  const size_t tensor_rank;
  const size_t tensor_sizes = tensor_rank + 8, tensor_elements = tensor_rank + 96, tensor_type = tensor_rank + 104;
  const size_t list_begin = 16, list_end = 24;
  const uint32_t tensor_tag = 1, integer_tag = 5, flag_tag, list_tag;
};

void append_to_list(std::string& list, const std::string& item) {
  if (list.back() != '[') list += ',';
  list += item;
}

std::string describe_tensor(const Layout& layout, Address tensor) {
  DirectMemory memory;
  size_t rank = memory.at(tensor + layout.tensor_rank);
  if (rank > MOST_SIZES) return "null";
  std::string text = "{\"sizes\":[";
  uint64_t elements = 1;
  for (size_t axis = 0; axis < rank; axis++) {
    int64_t size = memory.at<int64_t>(tensor + layout.tensor_sizes + axis * sizeof size);
    elements *= size;
    append_to_list(text, std::to_string(size));
  }
  // They disagree for a tensor that is absent or has no plain sizes, and in a build whose layout is not as we think.
  if (elements != memory.at<uint64_t>(tensor + layout.tensor_elements)) return "null";
  return text + "],\"type\":" + std::to_string(memory.at<uint16_t>(tensor + layout.tensor_type)) + "}";
}

// The reading is checked, since a preview of PyTorch may have other tags than its release.
std::string describe_list(const Layout& layout, CheckedMemory& memory, Address list) {
  Address begin = memory.at(list + layout.list_begin), end = memory.at(list + layout.list_end);
  if (end - begin > MOST_SIZES * sizeof(Value)) return "null";
  std::string text = "[";
  for (Address at = begin; at < end; at += sizeof(Value)) {
    Value item = memory.at<Value>(at);
    if (item.tag == layout.integer_tag)
      append_to_list(text, std::to_string(item.payload));
    else if (item.tag == layout.flag_tag)
      append_to_list(text, item.payload & 1 ? "true" : "false");
    else
      return "null";
  }
  return text + "]";
}

std::string describe_setting(const Layout& layout, CheckedMemory& memory, const Value& value) {
  if (value.tag == layout.flag_tag) return value.payload & 1 ? "true" : "false";
  if (value.tag == layout.integer_tag) return std::to_string(value.payload);
  if (value.tag == layout.list_tag) return describe_list(layout, memory, value.payload);
  return "null";
}

}  // namespace

std::string describe_arguments(int minor, std::string_view operator_name, Address first, size_t count) {
  Layout layout(minor);
  CheckedMemory memory;
  // Strides, groups and whether attention is causal decide how much arithmetic these do.
  auto is_named = [&](std::string_view word) { return operator_name.find(word) != operator_name.npos; };
  bool has_settings = is_named("aten::") && (is_named("conv") || is_named("attention"));

  std::string text = "[";
  for (size_t at = 0; at < std::min(count, MOST_ARGUMENTS); at++) {
    Value value = DirectMemory().at<Value>(first + at * sizeof(Value));
    if (value.tag == layout.tensor_tag)
      append_to_list(text, describe_tensor(layout, value.payload));
    else
      append_to_list(text, has_settings ? describe_setting(layout, memory, value) : "null");
  }
  return text + "]";
}

}  // namespace cudaprof
