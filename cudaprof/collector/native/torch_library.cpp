#include "torch_library.h"

#include <dlfcn.h>

#include <algorithm>

#include "torch_arguments.h"

namespace cudaprof {
namespace {

constexpr int MAJOR = 2, NEWEST_MINOR = 14;
// Versions before 2.7 do not tell their number. Those from 2.4 on are alike, and `find_sequence_number` refuses others.
constexpr int UNTOLD_MINOR = 6;
// Kinds of RecordFunction, and where it says which it is.
enum Scope : uint8_t { OPERATOR = 0, BACKWARD_NODE = 1 };
constexpr size_t SCOPE = 96;
// Where it points to the pairs of callbacks that watch it, and counts them.
constexpr size_t WATCHERS = 8, WATCHER_COUNT = 16, WATCHER_BYTES = 16;
// In a RecordFunction, counted from its sequence number.
constexpr size_t ARGUMENTS = 8, ARGUMENT_COUNT = 16, FORWARD_THREAD = 104, DEBUG_HANDLE = 128;

template <typename Function>
bool bind_function(void* library, const char* symbol, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, symbol));
  return function != nullptr;
}

}  // namespace

// An at::RecordFunctionCallback.
struct TorchLibrary::Callback {
  Start start;
  End end;
  double share = 1;
  bool scopes[10] = {};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;
};

TorchLibrary::Found TorchLibrary::find() {
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!library) {
    dlerror();  // The program must not find our error as its own.
    return {};
  }
  TorchLibrary torch;
  int major = MAJOR;
  torch.minor_ = UNTOLD_MINOR;
  std::string version = "2.3 or older";
  if (uint64_t (*packed_version)(); bind_function(library, "aoti_torch_abi_version", packed_version)) {
    major = packed_version() >> 56;
    torch.minor_ = packed_version() >> 48 & 0xff;
    version = std::to_string(major) + "." + std::to_string(torch.minor_);
  }
  if (major != MAJOR || torch.minor_ > NEWEST_MINOR || !torch.bind(library)) return {version, {}};
  torch.idle_operators.find(library);
  return {version, torch};
}

bool TorchLibrary::bind(void* library) {
  return bind_function(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add_callback_) &&
         bind_function(library, "_ZN2at14removeCallbackEm", remove_callback_) &&
         bind_function(library, "_ZNK2at14RecordFunction4nameEv", name_) &&
         bind_function(library, "_ZN2at14RecordFunction15currentThreadIdEv", own_thread_) &&
         bind_function(library, "_ZN2at15sequence_number4peekEv", next_sequence_number_) &&
         find_sequence_number(library);
}

// Its place depends on how PyTorch was built. In a new RecordFunction, only it and the debug handle are -1.
bool TorchLibrary::find_sequence_number(void* library) {
  void (*construct)(void*, uint8_t scope);
  void (*destroy)(void*);
  if (!bind_function(library, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE", construct)) return false;
  if (!bind_function(library, "_ZN2at14RecordFunctionD1Ev", destroy)) return false;

  alignas(16) int64_t words[256] = {};  // Six times its size.
  construct(words, BACKWARD_NODE);
  bool has_scope = DirectMemory().at<Scope>(Address(words) + SCOPE) == BACKWARD_NODE;
  int64_t* sequence_number = std::find(std::begin(words), std::end(words), -1);
  int64_t* debug_handle = std::find(std::min(sequence_number + 1, std::end(words)), std::end(words), -1);
  destroy(words);
  sequence_offset_ = (sequence_number - words) * sizeof(int64_t);
  size_t distance = (debug_handle - sequence_number) * sizeof(int64_t);
  return has_scope && debug_handle != std::end(words) && distance == DEBUG_HANDLE;
}

uint64_t TorchLibrary::watch(Start start, End end) const {
  Callback callback{start, end};
  callback.scopes[OPERATOR] = callback.scopes[BACKWARD_NODE] = true;
  return add_callback_(callback);
}

uint64_t TorchLibrary::watch_arguments(Start start) const {
  Callback callback{start, nullptr};
  callback.scopes[OPERATOR] = true;
  callback.needs_inputs = true;
  return add_callback_(callback);
}

bool TorchLibrary::has_other_watcher(const RecordFunction& call, Start ours, Start also_ours) const {
  DirectMemory memory;
  Address watchers = memory.at(Address(&call) + WATCHERS);
  for (uint32_t at = 0; at < memory.at<uint32_t>(Address(&call) + WATCHER_COUNT); at++) {
    Start start = memory.at<Start>(watchers + at * WATCHER_BYTES);
    if (start != ours && start != also_ours) return true;
  }
  return false;
}

bool TorchLibrary::is_backward_node(const RecordFunction& call) const {
  return DirectMemory().at<Scope>(Address(&call) + SCOPE) == BACKWARD_NODE;
}

int64_t TorchLibrary::sequence_number(const RecordFunction& call) const {
  return DirectMemory().at<int64_t>(Address(&call) + sequence_offset_);
}

uint64_t TorchLibrary::forward_thread(const RecordFunction& call) const {
  return DirectMemory().at<uint64_t>(Address(&call) + sequence_offset_ + FORWARD_THREAD);
}

std::string TorchLibrary::arguments(const RecordFunction& call) const {
  Address first = DirectMemory().at(Address(&call) + sequence_offset_ + ARGUMENTS);
  size_t count = DirectMemory().at(Address(&call) + sequence_offset_ + ARGUMENT_COUNT);
  return describe_arguments(minor_, name(call), first, count);
}

}  // namespace cudaprof
