#include "nested_launches.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

namespace cudaprof {
namespace {

// Every launch from the device ends in a function of the driver's whose name has this, in CUDA 11's interface too.
constexpr std::string_view LAUNCH = "LaunchDevice";

// The call graph is a list of these, in parts that each begin with a negative `callee`.
struct Call {
  int32_t caller, callee;
};
enum Part : int32_t { DIRECT_CALLS = -1, ADDRESS_TAKEN = -2, INDIRECT_CALLS = -3 };
// No symbol has this number. It stands for whatever a function pointer may lead to.
constexpr int32_t ANY_POINTER = 0;

// Empty or shortened where it lies beyond the end.
std::string_view part_of(std::string_view bytes, size_t start, size_t length = std::string_view::npos) {
  return bytes.substr(std::min(start, bytes.size()), length);
}

std::string_view text_at(std::string_view texts, size_t start) {
  std::string_view rest = part_of(texts, start);
  return rest.substr(0, rest.find('\0'));
}

template <typename Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  if (!records.empty()) memcpy(records.data(), bytes.data(), records.size() * sizeof(Record));
  return records;
}

class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : bytes_(bytes) {
    for (const Elf64_Ehdr& header : records_in<Elf64_Ehdr>(part_of(bytes, 0, sizeof(Elf64_Ehdr)))) {
      if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
      sections_ = records_in<Elf64_Shdr>(part_of(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
      if (header.e_shstrndx < sections_.size()) section_names_ = contents(sections_[header.e_shstrndx]);
    }
  }

  // Empty if there is none of that name.
  std::string_view section(std::string_view name) const {
    for (const Elf64_Shdr& section : sections_)
      if (text_at(section_names_, section.sh_name) == name) return contents(section);
    return {};
  }

 private:
  std::string_view contents(const Elf64_Shdr& section) const {
    return part_of(bytes_, section.sh_offset, section.sh_size);
  }

  std::string_view bytes_, section_names_;
  std::vector<Elf64_Shdr> sections_;
};

std::multimap<int32_t, int32_t> callers_by_callee(std::string_view call_graph) {
  std::multimap<int32_t, int32_t> callers;
  int32_t part = 0;
  for (const Call& call : records_in<Call>(call_graph)) {
    if (call.callee < 0)
      part = call.callee;
    else if (part == DIRECT_CALLS)
      callers.emplace(call.callee, call.caller);
    else if (part == ADDRESS_TAKEN)
      callers.emplace(call.caller, ANY_POINTER);
    else if (part == INDIRECT_CALLS)
      callers.emplace(ANY_POINTER, call.caller);
  }
  return callers;
}

}  // namespace

std::vector<std::string_view> launching_functions(std::string_view bytes) {
  Cubin cubin(bytes);
  std::string_view texts = cubin.section(".strtab");
  if (texts.find(LAUNCH) == texts.npos) return {};

  std::vector<Elf64_Sym> symbols = records_in<Elf64_Sym>(cubin.section(".symtab"));
  std::vector<int32_t> pending;
  for (size_t at = 0; at < symbols.size(); at++)
    if (symbols[at].st_shndx == SHN_UNDEF && text_at(texts, symbols[at].st_name).find(LAUNCH) != texts.npos)
      pending.push_back(at);

  std::multimap<int32_t, int32_t> callers = callers_by_callee(cubin.section(".nv.callgraph"));
  std::set<int32_t> reached;
  std::vector<std::string_view> names;
  while (!pending.empty()) {
    auto [first, end] = callers.equal_range(pending.back());
    pending.pop_back();
    for (auto call = first; call != end; ++call) {
      int32_t caller = call->second;
      if (size_t(caller) >= symbols.size() || !reached.insert(caller).second) continue;
      pending.push_back(caller);
      if (caller != ANY_POINTER) names.push_back(text_at(texts, symbols[caller].st_name));
    }
  }
  return names;
}

}  // namespace cudaprof
