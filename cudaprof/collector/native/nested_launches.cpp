#include "nested_launches.h"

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

std::vector<std::string_view> launching_functions(const Cubin& cubin) {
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
