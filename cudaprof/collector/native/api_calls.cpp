#include "api_calls.h"

#include <algorithm>
#include <initializer_list>

namespace cudaprof {
namespace {

// Twice as many as CUDA 13 has.
constexpr CUpti_CallbackId MOST_CALLBACK_IDS = 2048;

bool contains_any(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return name.find(word) != name.npos; });
}

// Going by name takes in every version and per-thread-stream twin, and calls newer than our headers.
bool launches_copies_allocates_or_waits(std::string_view name) {
  return contains_any(name, {"Launch",        "Memcpy",       "Memset",      "MemPrefetch",  "Malloc",
                             "MemAlloc",      "HostAlloc",    "Free",        "HostRegister", "HostUnregister",
                             "MemCreate",     "MemRelease",   "MemMap",      "MemUnmap",     "ArrayCreate",
                             "Array3DCreate", "ArrayDestroy", "Synchronize", "Wait",         "GraphUpload"}) &&
         !contains_any(name, {"Node", "Get"});
}

std::vector<std::string_view> wanted_names(const CuptiLibrary& cupti, CUpti_CallbackDomain domain, bool all) {
  std::vector<std::string_view> names(MOST_CALLBACK_IDS);
  for (CUpti_CallbackId id = 1; id < MOST_CALLBACK_IDS; id++) {
    const char* name = nullptr;
    if (cupti.cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
    // The tracer writes these itself, from the callback that opens the gate.
    if (contains_any(name, {"ProfilerStart", "ProfilerStop"})) continue;
    if (all || launches_copies_allocates_or_waits(name)) names[id] = name;
  }
  return names;
}

}  // namespace

ApiCalls::ApiCalls(const CuptiLibrary& cupti, bool all)
    : cupti_(cupti),
      all_(all),
      runtime_(wanted_names(cupti, CUPTI_CB_DOMAIN_RUNTIME_API, all)),
      driver_(wanted_names(cupti, CUPTI_CB_DOMAIN_DRIVER_API, all)) {}

void ApiCalls::enable() const {
  if (all_ || !cupti_.cuptiActivityEnableRuntimeApi || !cupti_.cuptiActivityEnableDriverApi) {
    for (auto kind : {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER}) cupti_.cuptiActivityEnable(kind);
    return;
  }
  for (CUpti_CallbackId id = 1; id < MOST_CALLBACK_IDS; id++) {
    if (!runtime_[id].empty()) cupti_.cuptiActivityEnableRuntimeApi(id, 1);
    if (!driver_[id].empty()) cupti_.cuptiActivityEnableDriverApi(id, 1);
  }
}

std::vector<CUpti_CallbackId> ApiCalls::ids(CUpti_CallbackDomain domain) const {
  const std::vector<std::string_view>& names = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_ : driver_;
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < MOST_CALLBACK_IDS; id++)
    if (!names[id].empty()) ids.push_back(id);
  return ids;
}

std::vector<CUpti_CallbackId> ApiCalls::driver_calls_with_stacks() const {
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < MOST_CALLBACK_IDS; id++)
    if (launches_copies_allocates_or_waits(driver_[id])) ids.push_back(id);
  return ids;
}

std::string_view ApiCalls::name(CUpti_ActivityKind kind, CUpti_CallbackId id) const {
  if (id >= MOST_CALLBACK_IDS) return {};
  return (kind == CUPTI_ACTIVITY_KIND_RUNTIME ? runtime_ : driver_)[id];
}

}  // namespace cudaprof
