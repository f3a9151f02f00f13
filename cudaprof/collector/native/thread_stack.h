// One thread's whole stack: its Python or native frames, woven together with the PyTorch operators that are running.
#pragma once
#include "forward_stacks.h"
#include "native_stack.h"
#include "python_stack.h"
#include "torch_library.h"

namespace cudaprof {

// Only the thread itself calls these methods.
class ThreadStack {
 public:
  // `python` is null if there is none that can be read. Native stacks are then taken if `wants_native`.
  ThreadStack(StackLog& log, ForwardStacks& forward_stacks, const PythonProgram* python, bool wants_native);

  // Returns the id of the stack as it is now, or 0.
  uint64_t read();
  // The same, for a CUDA call.
  uint64_t read_for_call();

  void enter_operator(const TorchLibrary& torch, const RecordFunction& call);
  void enter_backward(const TorchLibrary& torch, const RecordFunction& call);
  // Follows `enter_operator`.
  void note_arguments(const TorchLibrary& torch, const RecordFunction& call);
  void leave(const RecordFunction& call);

  const uint32_t id;
  // For the host sampler, which reads them from its own thread.
  std::atomic<Address> python_state{0};
  std::atomic<uint64_t> calls{0};
  std::atomic<int> open_calls{0};

 private:
  struct OpenOperator {
    const RecordFunction* call;
    Frame frame;
    // Where Python called it.
    PythonPosition position;
    // The stack that ends in it, once that is known.
    uint64_t stack = 0;
    // Set for a backward node whose stack goes on from its forward operator's.
    bool follows_forward = false;
    // Set only if its arguments were read.
    std::string arguments = "";
    int64_t start_ns = 0;
    uint64_t calls_before = 0;
  };

  PythonPosition position();
  uint64_t read_at(const PythonPosition& here);
  uint64_t read_native();
  uint64_t weave(Address innermost_frame, size_t operator_count);

  StackLog& log_;
  ForwardStacks& forward_stacks_;
  const PythonProgram* const python_;
  const bool wants_native_;
  std::optional<PythonStack> python_stack_;
  std::optional<NativeStack> native_stack_;
  std::vector<OpenOperator> open_;
  std::vector<Frame> woven_;
  uint64_t last_forward_stack_ = 0;
};

}  // namespace cudaprof
