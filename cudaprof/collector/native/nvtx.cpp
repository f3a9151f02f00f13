// Implements NVTX for the program. Doing so here rather than in CUPTI serves ranges that open before CUDA starts
// and processes that never use it.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <codecvt>
#include <locale>
#include <unordered_set>

#include "guarded.h"
#include "recording.h"

namespace cudaprof {
namespace {

using format::RangeStyle;

// Trivially destructible, since programs go on calling NVTX from their own thread-exit destructors.
struct Pushed {
  nvtxDomainHandle_t domain;
  uint64_t id;
};
constexpr int MOST_NESTED = 256;
thread_local Pushed pushed[MOST_NESTED];
thread_local int depth = 0;
thread_local uint32_t thread_id = 0;

std::mutex texts_mutex;

// Handles of domains and registered strings point to their text, which is kept for good.
template <typename Handle>
Handle handle_of(std::string text) {
  static auto& texts = *new std::unordered_set<std::string>;
  std::lock_guard lock(texts_mutex);
  return reinterpret_cast<Handle>(const_cast<std::string*>(&*texts.insert(std::move(text)).first));
}

std::string_view text_of(const void* handle) {
  return handle ? std::string_view(*static_cast<const std::string*>(handle)) : std::string_view();
}

std::string text(const char* message) { return message ? message : ""; }

std::string text(const wchar_t* message) {
  return message ? std::wstring_convert<std::codecvt_utf8<wchar_t>>("?").to_bytes(message) : "";
}

std::string text(const nvtxEventAttributes_t* event) {
  switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return text(event->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return text(event->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return std::string(text_of(event->message.registered));
    default:
      return "";
  }
}

template <RangeStyle style, typename Message>
uint64_t open_in(nvtxDomainHandle_t domain, Message message) noexcept {
  uint64_t id = 0;
  if (!thread_id) thread_id = syscall(SYS_gettid);
  guarded([&] { id = Recording::current().ranges.open(text(message), text_of(domain), style, thread_id); });
  return id;
}

void end_in(nvtxDomainHandle_t, nvtxRangeId_t id) noexcept {
  guarded([&] { Recording::current().ranges.close(id); });
}

int level_in(nvtxDomainHandle_t domain) {
  return std::count_if(pushed, pushed + std::min(depth, MOST_NESTED), [&](Pushed p) { return p.domain == domain; });
}

template <typename Message>
int push_in(nvtxDomainHandle_t domain, Message message) noexcept {
  int level = level_in(domain);
  if (depth < MOST_NESTED) pushed[depth] = {domain, open_in<RangeStyle::PushPop>(domain, message)};
  depth++;
  return level;
}

// Each domain has a stack of its own.
int pop_in(nvtxDomainHandle_t domain) noexcept {
  if (depth > MOST_NESTED) return --depth;
  for (int at = depth - 1; at >= 0; at--) {
    if (pushed[at].domain != domain) continue;
    end_in(domain, pushed[at].id);
    std::copy(pushed + at + 1, pushed + depth, pushed + at);
    depth--;
    return level_in(domain);
  }
  return -1;
}

template <RangeStyle style, typename Message>
uint64_t open(Message message) noexcept {
  return open_in<style>(nullptr, message);
}

template <typename Message>
int push(Message message) noexcept {
  return push_in(nullptr, message);
}

int pop() noexcept { return pop_in(nullptr); }
void end(nvtxRangeId_t id) noexcept { end_in(nullptr, id); }

template <typename Handle, typename Character>
Handle keep(const Character* name) noexcept {
  Handle handle = nullptr;
  guarded([&] { handle = handle_of<Handle>(text(name)); });
  return handle;
}

template <typename Character>
nvtxStringHandle_t register_string(nvtxDomainHandle_t, const Character* name) noexcept {
  return keep<nvtxStringHandle_t>(name);
}

class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (!callbacks.GetModuleFunctionTable(module, &table_, &last_id_)) table_ = nullptr;
  }
  template <typename Function>
  void set(unsigned id, Function* function) {
    if (table_ && id <= last_id_ && table_[id]) *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned last_id_ = 0;
};

void install(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  FunctionTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_MarkEx, open<RangeStyle::Mark, Event>);
  core.set(NVTX_CBID_CORE_MarkA, open<RangeStyle::Mark, const char*>);
  core.set(NVTX_CBID_CORE_MarkW, open<RangeStyle::Mark, const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangeStartEx, open<RangeStyle::StartEnd, Event>);
  core.set(NVTX_CBID_CORE_RangeStartA, open<RangeStyle::StartEnd, const char*>);
  core.set(NVTX_CBID_CORE_RangeStartW, open<RangeStyle::StartEnd, const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangeEnd, end);
  core.set(NVTX_CBID_CORE_RangePushEx, push<Event>);
  core.set(NVTX_CBID_CORE_RangePushA, push<const char*>);
  core.set(NVTX_CBID_CORE_RangePushW, push<const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangePop, pop);

  FunctionTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, open_in<RangeStyle::Mark, Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, open_in<RangeStyle::StartEnd, Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end_in);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<char>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, keep<nvtxDomainHandle_t, char>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, keep<nvtxDomainHandle_t, wchar_t>);
}

}  // namespace
}  // namespace cudaprof

// Called once by every library in the process that has NVTX compiled in.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  using namespace cudaprof;
  [[maybe_unused]] static int once = pthread_atfork([] { texts_mutex.lock(); }, [] { texts_mutex.unlock(); },
                                                    [] { texts_mutex.unlock(), thread_id = 0; });
  auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (callbacks) install(*callbacks);
  return callbacks != nullptr;
}
