#include "native_stack.h"

#include <unwind.h>

#include "binaries.h"

namespace cudaprof {
namespace {

constexpr size_t MOST_FRAMES = 256;
#ifdef __x86_64__
// A call pushes its return address. On other CPUs it has no fixed place, and every stack is unwound.
constexpr bool HAS_RETURN_SLOTS = true;
#else
constexpr bool HAS_RETURN_SLOTS = false;
#endif

struct Call {
  Address return_address;
  // Just below the caller's stack pointer.
  Address slot;
};

// Returns the calls that led here, the innermost first.
std::vector<Call> unwound_calls() {
  std::vector<Call> calls;
  calls.reserve(MOST_FRAMES);
  auto add = [](_Unwind_Context* context, void* data) {
    auto& calls = *static_cast<std::vector<Call>*>(data);
    if (Address address = _Unwind_GetIP(context)) calls.push_back({address, _Unwind_GetCFA(context) - sizeof(Address)});
    return calls.size() < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(add, &calls);
  return calls;
}

}  // namespace

__attribute__((noinline)) uint64_t NativeStack::read() {
  Address stack_pointer = Address(__builtin_frame_address(0));
  uint64_t key = mix(0, stack_pointer);
  while (const Step* step = steps_.find(key)) {
    if (!step->next_slot) return step->stack;
    key = mix(key, DirectMemory().at(step->next_slot));
  }
  return unwind(stack_pointer);
}

uint64_t NativeStack::unwind(Address stack_pointer) {
  std::vector<Call> calls = unwound_calls();
  // Those below `read` are not there when it looks.
  while (!calls.empty() && calls.front().slot < stack_pointer) calls.erase(calls.begin());

  std::vector<Frame> frames;
  bool can_be_recognised = HAS_RETURN_SLOTS;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    // That is not so above a signal handler.
    can_be_recognised = can_be_recognised && DirectMemory().at(call->slot) == call->return_address;
    uint64_t key = mix(0, call->return_address);
    const Frame* frame = frames_.find(key);
    if (!frame) {
      CodePlace place = place_of_code(call->return_address - 1);
      frame = &frames_.put(key, log_.frame(format::NodeKind::Native, place.binary, place.build_id, place.address));
    }
    frames.push_back(*frame);
  }
  uint64_t stack = log_.stack(0, frames);
  if (!can_be_recognised) return stack;

  uint64_t key = mix(0, stack_pointer);
  for (const Call& call : calls) {
    steps_.put(key, {call.slot, 0});
    key = mix(key, call.return_address);
  }
  steps_.put(key, {0, stack});
  return stack;
}

}  // namespace cudaprof
