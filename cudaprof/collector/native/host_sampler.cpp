#include "host_sampler.h"

namespace cudaprof {
namespace {

// A sample stands for at most this part of the pause so far. A server that idles for a day then adds some hundreds.
constexpr int64_t PARTS_OF_PAUSE = 40;

}  // namespace

// Reads the thread's stack into `stack_`. Returns 0 if it has none, or if that failed.
Address HostSampler::read_outermost_frame(Address python_state) {
  CheckedMemory memory;
  Address innermost = python_position(memory, program_.interpreter.layout, python_state).frame;
  bool was_read = innermost && stack_.read(memory, innermost, 0, true) && !stack_.frames.empty();
  return was_read ? stack_.addresses.front() : 0;
}

void HostSampler::tick(uint64_t calls, const std::vector<Thread>& threads) {
  int64_t time_ns = now_ns();
  if (calls != calls_ || threads.empty()) {
    calls_ = calls;
    quiet_since_ns_ = sampled_until_ns_ = time_ns;
    return;
  }
  if (time_ns - sampled_until_ns_ < (time_ns - quiet_since_ns_) / PARTS_OF_PAUSE) return;

  for (const Thread& thread : threads) {
    // The thread runs on meanwhile. A generator that yields lets go of its caller, and the stack then seems to end.
    Address outermost = read_outermost_frame(thread.python_state);
    if (!outermost || read_outermost_frame(thread.python_state) != outermost) continue;
    uint64_t stack = program_.log.stack(0, stack_.frames);
    format::HostSample sample{sampled_until_ns_, time_ns, stack, thread.id};
    program_.log.add_event(format::Kind::HostSample, sample);
  }
  sampled_until_ns_ = time_ns;
}

}  // namespace cudaprof
