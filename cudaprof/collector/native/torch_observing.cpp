#include "torch_observing.h"

#include <dlfcn.h>

#include <algorithm>
#include <vector>

#include "memory_readers.h"

namespace cudaprof {
namespace {

struct Operator {
  const char* name;
  const char* overload = "";
};

// All exist in every version that we know. They allocate, make views, or leave their work to other operators.
constexpr Operator IDLE[] = {{"aten::as_strided"}, {"aten::detach"},        {"aten::empty", "memory_format"},
                             {"aten::empty_like"}, {"aten::empty_strided"}, {"aten::item"},
                             {"aten::reshape"},    {"aten::resolve_conj"},  {"aten::resolve_neg"}};
// PyTorch itself does not report these.
constexpr Operator UNOBSERVED[] = {{"aten::size", "int"}, {"aten::is_leaf"}, {"aten::output_nr"}, {"aten::_version"}};
// The flag is the last field of an operator's entry, whose size depends on the version.
constexpr size_t LARGEST_ENTRY_BYTES = 8192;

// A c10::OperatorHandle. Its destructor makes it be returned the same way.
struct Handle {
  Address entry, iterator;
  ~Handle() {}
};

}  // namespace

void IdleOperators::find(void* library) {
  auto* dispatcher = reinterpret_cast<void* (*)()>(dlsym(library, "_ZN3c1010Dispatcher13realSingletonEv"));
  auto* find_operator = reinterpret_cast<Handle (*)(void*, const char*, const char*)>(
      dlsym(library, "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_"));
  if (!dispatcher || !find_operator) return;
  auto entries_of = [&](const auto& operators) {
    std::vector<Address> entries;
    for (const Operator& wanted : operators)
      entries.push_back(find_operator(dispatcher(), wanted.name, wanted.overload).entry);
    return entries;
  };
  std::vector<Address> idle = entries_of(IDLE), unobserved = entries_of(UNOBSERVED);

  CheckedMemory memory;
  std::vector<size_t> candidates;
  for (size_t offset = 0; offset < LARGEST_ENTRY_BYTES; offset += sizeof(Address)) {
    auto all_hold = [&](const std::vector<Address>& entries, uint8_t value) {
      auto holds = [&](Address entry) { return memory.at<uint8_t>(entry + offset) == value; };
      return std::all_of(entries.begin(), entries.end(), holds);
    };
    if (all_hold(idle, 1) && all_hold(unobserved, 0)) candidates.push_back(offset);
  }
  if (candidates.size() != 1) return;
  for (Address entry : idle) flags_.push_back(reinterpret_cast<bool*>(entry + candidates[0]));
}

void IdleOperators::set_reported(bool is_reported) const {
  for (volatile bool* flag : flags_) *flag = is_reported;
}

}  // namespace cudaprof
