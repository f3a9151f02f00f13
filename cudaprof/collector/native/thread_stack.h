// One thread's whole stack: its Python or native frames, woven together with the PyTorch operators that are running.
//
// Each open operator notes which Python frame called it, and stands below that frame:
//
//   Python frames    main > forward > kernel_in_python
//   Open operators   my::op (called by forward), aten::add (called by kernel_in_python)
//   The stack        main > forward > my::op > kernel_in_python > aten::add
//
// Within a backward node, all that lies outside the node gives way to the stack of the operator that made the node.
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

  void enter(const TorchLibrary& torch, const RecordFunction& call);
  // Follows `enter`.
  void note_arguments(const TorchLibrary& torch, const RecordFunction& call);
  void leave(const TorchLibrary& torch, const RecordFunction& call);

  const uint32_t id;
  // For the host sampler, which reads them from its own thread.
  std::atomic<Address> python_state{0};
  std::atomic<uint64_t> calls{0};
  std::atomic<int> open_calls{0};
  // For OwnCost.
  int calls_until_timed = 0, operators_until_timed = 0;

 private:
  struct OpenOperator {
    const RecordFunction* call;
    format::NodeKind kind;
    // It lasts as long as the call. Most operators launch nothing, so their names are never needed.
    const char* name;
    // Where Python called it.
    PythonPosition position;
    // The number of the next autograd node when it began, or -1 if it can make none.
    int64_t first_number = -1;
    // The stack that ends in it, once that is known.
    uint64_t stack = 0;
    // For a backward node: the stack of the operator that made it, from which its own goes on.
    uint64_t forward_stack = 0;
    // False while only autograd's wrapper around the node is running.
    bool has_begun = false;
    // If so, it has an entry in `described_`.
    bool has_arguments = false;
  };
  struct DescribedCall {
    std::string arguments;
    int64_t start_ns;
    uint64_t calls_before;
  };

  void enter_operator(const TorchLibrary& torch, const RecordFunction& call);
  void enter_backward(const TorchLibrary& torch, const RecordFunction& call);
  void claim_nodes(const TorchLibrary& torch);
  uint64_t stack_that_called_backward();
  uint64_t stack_around_callbacks();
  PythonPosition position();
  uint64_t below(uint64_t parent, const OpenOperator& open) { return log_.stack(parent, open.kind, open.name); }
  uint64_t read_at(const PythonPosition& here);
  uint64_t known_stack(OpenOperator& open);
  uint64_t read_native();
  uint64_t weave(Address innermost_frame, size_t operator_count);
  void drop_innermost();

  StackLog& log_;
  ForwardStacks& forward_stacks_;
  const PythonProgram* const python_;
  const bool wants_native_;
  std::optional<PythonStack> python_stack_;
  std::optional<NativeStack> native_stack_;
  std::vector<OpenOperator> open_;
  std::vector<DescribedCall> described_;
  std::vector<Frame> woven_;
  // The nodes below this number have been given to the operators that made them.
  int64_t claimed_numbers_ = 0;
  // Of the backward node that ran last.
  uint64_t last_forward_stack_ = 0;
  uint64_t last_forward_thread_ = 0;
  // What `stack_around_callbacks` has found since then.
  std::optional<uint64_t> around_callbacks_;
};

}  // namespace cudaprof
