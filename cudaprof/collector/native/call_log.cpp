#include "call_log.h"

#include "own_thread.h"

namespace cudaprof {
namespace {

// The outermost call that a thread is in. The driver's calls within a runtime call share its correlation, and get no
// record. Callbacks are switched while calls run, so an entry may lack its exit, and an exit its entry.
struct OpenCall {
  const char* name;
  uint32_t correlation;
  int64_t start_ns;
};
thread_local OpenCall open_call{};

}  // namespace

void CallLog::on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (!gate_.is_open()) return;
  auto kind = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
  std::string_view name = calls_.name(kind, id);
  if (name.empty()) return;

  OpenCall& open = open_call;
  bool is_within_open_call = open.name && open.correlation == call.correlationId;
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (!is_within_open_call) open = {name.data(), call.correlationId, now_ns()};
    return;
  }
  if (!is_within_open_call || open.name != name.data()) return;
  open.name = nullptr;
  uint32_t result = *static_cast<const uint32_t*>(call.functionReturnValue);
  format::Call record{open.start_ns, now_ns(), 0, call.correlationId, own_thread(), result};
  std::lock_guard lock(mutex_);
  record.name = spool_.name(filling_, name);
  filling_.add(format::Kind::Call, record);
}

void CallLog::flush() {
  {
    std::lock_guard lock(mutex_);
    std::swap(filling_, writing_);
  }
  spool_.append(writing_);
}

}  // namespace cudaprof
