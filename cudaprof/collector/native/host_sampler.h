// Tells what the host does while it makes no CUDA call, by looking at its threads' Python stacks from another thread.
// It sends no signal, which could interrupt the program's system calls.
#pragma once
#include "python_stack.h"

namespace cudaprof {

class HostSampler {
 public:
  static constexpr int64_t TICK_NS = 2'000'000;

  // A thread that is in no CUDA call.
  struct Thread {
    uint32_t id;
    Address python_state;
  };

  explicit HostSampler(const PythonProgram& program) : program_(program), stack_(program) {}

  // `calls` is how many CUDA calls the process has begun so far.
  void tick(uint64_t calls, const std::vector<Thread>& threads);

 private:
  Address read_outermost_frame(Address python_state);

  const PythonProgram& program_;
  PythonStack stack_;
  uint64_t calls_ = 0;
  int64_t quiet_since_ns_ = 0;
  int64_t sampled_until_ns_ = 0;
};

}  // namespace cudaprof
