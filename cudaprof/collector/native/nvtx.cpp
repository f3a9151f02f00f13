// Implements NVTX for the program. Doing so here rather than in CUPTI serves ranges that open before CUDA starts
// and processes that never use it.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <codecvt>
#include <locale>

#include "guarded.h"
#include "nccl_calls.h"
#include "nvtx_texts.h"
#include "payloads.h"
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

template <typename Character>
Annotation annotation_of(nvtxDomainHandle_t, const Character* message) {
  return {text(message), {}};
}

Annotation annotation_of(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  Annotation annotation{text(event), {}};
  if (event && event->payloadType == NVTX_PAYLOAD_TYPE_EXT && event->reserved0 > 0) {
    auto* first = reinterpret_cast<const nvtxPayloadData_t*>(event->payload.ullValue);
    read_payloads(domain, {first, size_t(event->reserved0)}, annotation);
  }
  return annotation;
}

Annotation annotation_of(nvtxDomainHandle_t domain, Payloads payloads) {
  Annotation annotation;
  read_payloads(domain, payloads, annotation);
  return annotation;
}

int level_in(nvtxDomainHandle_t domain) {
  return std::count_if(pushed, pushed + std::min(depth, MOST_NESTED), [&](Pushed p) { return p.domain == domain; });
}

// Whether a range that is pushed now, or was just popped, is a call from the program into NCCL.
bool is_nccl_call(nvtxDomainHandle_t domain) {
  return text_of(domain) == NcclCalls::DOMAIN_NAME && level_in(domain) == 0;
}

template <RangeStyle style, typename Message>
uint64_t open_in(nvtxDomainHandle_t domain, Message message) noexcept {
  uint64_t id = 0;
  if (!thread_id) thread_id = syscall(SYS_gettid);
  guarded([&] {
    Annotation annotation = annotation_of(domain, message);
    std::string name = std::move(annotation.name).value_or("");
    if (style == RangeStyle::PushPop && is_nccl_call(domain)) {
      NcclCalls::of_this_thread().enter(name, annotation.nccl);
      Recording::current().ranges.note_communicator(annotation.nccl);
    }
    id = Recording::current().ranges.open(name, text_of(domain), style, thread_id);
  });
  return id;
}

// A call that makes a communicator tells of it only as it ends.
void leave_nccl(const NcclArguments& arguments) {
  Ranges& ranges = Recording::current().ranges;
  ranges.note_communicator(arguments);
  if (std::optional<NcclLaunch> launch = NcclCalls::of_this_thread().leave()) ranges.note_launch(*launch, thread_id);
}

void close(nvtxDomainHandle_t domain, uint64_t id, Payloads payloads, bool leaves_nccl) noexcept {
  guarded([&] {
    Annotation annotation = annotation_of(domain, payloads);
    if (leaves_nccl) leave_nccl(annotation.nccl);
    Recording::current().ranges.close(id, std::move(annotation.name));
  });
}

void end_payload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t* first, size_t count) noexcept {
  close(domain, id, {first, count}, false);
}

template <typename Message>
int push_in(nvtxDomainHandle_t domain, Message message) noexcept {
  int level = level_in(domain);
  if (depth < MOST_NESTED) pushed[depth] = {domain, open_in<RangeStyle::PushPop>(domain, message)};
  depth++;
  return level;
}

// Each domain has a stack of its own.
int pop_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* first, size_t count) noexcept {
  if (depth > MOST_NESTED) return --depth;
  for (int at = depth - 1; at >= 0; at--) {
    if (pushed[at].domain != domain) continue;
    uint64_t id = pushed[at].id;
    std::copy(pushed + at + 1, pushed + depth, pushed + at);
    depth--;
    close(domain, id, {first, count}, is_nccl_call(domain));
    return level_in(domain);
  }
  return -1;
}

int pop_in(nvtxDomainHandle_t domain) noexcept { return pop_payload(domain, nullptr, 0); }
void end_in(nvtxDomainHandle_t domain, nvtxRangeId_t id) noexcept { end_payload(domain, id, nullptr, 0); }

template <RangeStyle style>
uint64_t open_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* first, size_t count) noexcept {
  return open_in<style>(domain, Payloads{first, count});
}

int push_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* first, size_t count) noexcept {
  return push_in(domain, Payloads{first, count});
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
  guarded([&] { handle = static_cast<Handle>(const_cast<void*>(handle_of(text(name)))); });
  return handle;
}

template <typename Character>
nvtxStringHandle_t register_string(nvtxDomainHandle_t, const Character* name) noexcept {
  return keep<nvtxStringHandle_t>(name);
}

template <typename Attributes, uint64_t (*add)(nvtxDomainHandle_t, const Attributes&)>
uint64_t register_layout(nvtxDomainHandle_t domain, const Attributes* attributes) noexcept {
  uint64_t id = 0;
  if (attributes) guarded([&] { id = add(domain, *attributes); });
  return id;
}

uint8_t is_enabled(nvtxDomainHandle_t) noexcept { return 1; }

void submit_deferred() noexcept {
  guarded([] { Recording::current().ranges.note_deferred_events(); });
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

// Libraries that were built with older headers have fewer slots.
void install_payload_calls(const nvtxExtModuleSegment_t& segment) {
  auto set = [&](size_t slot, auto* function) {
    if (slot < segment.slotCount) segment.functionSlots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxPayloadSchemaRegister, register_layout<nvtxPayloadSchemaAttr_t, register_schema>);
  set(NVTX3EXT_CBID_nvtxPayloadEnumRegister, register_layout<nvtxPayloadEnumAttr_t, register_enum>);
  set(NVTX3EXT_CBID_nvtxMarkPayload, open_payload<RangeStyle::Mark>);
  set(NVTX3EXT_CBID_nvtxRangePushPayload, push_payload);
  set(NVTX3EXT_CBID_nvtxRangePopPayload, pop_payload);
  set(NVTX3EXT_CBID_nvtxRangeStartPayload, open_payload<RangeStyle::StartEnd>);
  set(NVTX3EXT_CBID_nvtxRangeEndPayload, end_payload);
  set(NVTX3EXT_CBID_nvtxDomainIsEnabled, is_enabled);
  set(NVTX3EXT_CBID_nvtxEventSubmit, submit_deferred);
  set(NVTX3EXT_CBID_nvtxEventBatchSubmit, submit_deferred);
}

}  // namespace
}  // namespace cudaprof

// Called once by every library in the process that has NVTX compiled in.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  using namespace cudaprof;
  [[maybe_unused]] static int once = pthread_atfork(nullptr, nullptr, [] { thread_id = 0; });
  auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (callbacks) install(*callbacks);
  return callbacks != nullptr;
}

// Called once by every such library for each extension that it uses. NVTX switches off the calls that are left unset.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  // The versions so far differ in the lower byte alone, and only add calls.
  bool is_compatible = module->compatId >> 8 == NVTX_EXT_PAYLOAD_COMPATID >> 8;
  if (module->moduleId == NVTX_EXT_PAYLOAD_MODULEID && is_compatible && module->segmentsCount > 0)
    cudaprof::install_payload_calls(module->segments[0]);
  return 1;
}
