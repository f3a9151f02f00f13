#include "thread_stack.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace cudaprof {
namespace {

using format::NodeKind;

// Autograd wraps each node in an operator of this name, which also adds up the gradients that the node returns.
constexpr std::string_view AROUND_NODE = "autograd::engine::evaluate_function: ";
// Operators that never end on this thread must not pile up.
constexpr size_t MOST_OPEN_OPERATORS = 1024;

void note_name(StackLog& log, uint32_t thread) {
  char name[17] = "";
  prctl(PR_GET_NAME, name);
  log.add(format::Kind::Thread, format::Thread{log.name(name), thread});
}

}  // namespace

ThreadStack::ThreadStack(StackLog& log, ForwardStacks& forward_stacks, const PythonProgram* python, bool wants_native)
    : id(syscall(SYS_gettid)), log_(log), forward_stacks_(forward_stacks), python_(python), wants_native_(wants_native) {}

PythonPosition ThreadStack::position() {
  if (!python_) return {};
  Address state = own_thread_state(python_->interpreter);
  python_state.store(state, std::memory_order_relaxed);
  DirectMemory memory;
  return python_position(memory, python_->interpreter.layout, state);
}

uint64_t ThreadStack::read() { return read_at(position()); }

uint64_t ThreadStack::read_for_call() {
  uint64_t calls_before = calls.load(std::memory_order_relaxed);
  calls.store(calls_before + 1, std::memory_order_relaxed);
  if (calls_before == 0) note_name(log_, id);
  return read();
}

uint64_t ThreadStack::read_at(const PythonPosition& here) {
  auto follows_forward = [](const OpenOperator& open) { return open.follows_forward; };
  if (!here.frame && std::none_of(open_.begin(), open_.end(), follows_forward)) return read_native();

  // Operators call each other while Python stands still, so one walk through Python's frames serves them all.
  size_t known = open_.size();
  while (known > 0 && open_[known - 1].position == here && !open_[known - 1].stack) known--;
  bool is_walked = known > 0 && open_[known - 1].position == here;
  uint64_t stack = is_walked ? open_[known - 1].stack : weave(here.frame, known);
  for (; known < open_.size(); known++) stack = open_[known].stack = log_.stack(stack, open_[known].frame);
  return stack;
}

uint64_t ThreadStack::read_native() {
  if (wants_native_ && !native_stack_) native_stack_.emplace(log_);
  uint64_t stack = native_stack_ ? native_stack_->read() : 0;
  for (const OpenOperator& open : open_) stack = log_.stack(stack, open.frame);
  return stack;
}

// Puts each of the first `operator_count` operators below the Python frame that called it.
uint64_t ThreadStack::weave(Address innermost_frame, size_t operator_count) {
  auto end = open_.begin() + operator_count;
  auto next = open_.begin();
  uint64_t parent = 0;
  Address outside_frame = 0;
  bool is_backward = false;
  // All that lies outside a backward node gives way to the node's forward stack.
  for (auto open = open_.begin(); open != end; ++open) {
    is_backward |= open->frame.kind == NodeKind::Backward;
    if (!open->follows_forward) continue;
    parent = open->stack;
    outside_frame = open->position.frame;
    next = open + 1;
  }
  if (!innermost_frame) return parent;

  if (!python_stack_) python_stack_.emplace(*python_);
  DirectMemory memory;
  if (!python_stack_->read(memory, innermost_frame, outside_frame, is_backward)) return 0;
  if (next == end) return log_.stack(parent, python_stack_->frames);

  const std::vector<Frame>& frames = python_stack_->frames;
  const std::vector<Address>& addresses = python_stack_->addresses;
  woven_.clear();
  for (size_t at = 0; next != end || at < frames.size();) {
    bool caller_is_ahead = next != end && std::count(addresses.begin() + at, addresses.end(), next->position.frame);
    if (next == end || caller_is_ahead)
      woven_.push_back(frames[at++]);
    else
      woven_.push_back((next++)->frame);
  }
  return log_.stack(parent, woven_);
}

void ThreadStack::enter_operator(const TorchLibrary& torch, const RecordFunction& call) {
  if (open_.size() >= MOST_OPEN_OPERATORS) open_.clear();
  std::string_view name = torch.name(call);
  if (name.substr(0, AROUND_NODE.size()) == AROUND_NODE) {
    open_.push_back({&call, log_.frame(NodeKind::Backward, name.substr(AROUND_NODE.size())), position()});
    return;
  }
  open_.push_back({&call, log_.frame(NodeKind::Operator, name), position()});
  if (int64_t number = torch.sequence_number(call); number >= 0)
    forward_stacks_.put(torch.own_thread(), number, read_at(open_.back().position));
}

void ThreadStack::enter_backward(const TorchLibrary& torch, const RecordFunction& call) {
  Frame node = log_.frame(NodeKind::Backward, torch.name(call));
  bool is_wrapped = !open_.empty() && open_.back().frame.id == node.id && !open_.back().follows_forward;
  if (!is_wrapped) open_.push_back({&call, node, position()});

  // AccumulateGrad has no number. It runs right after the node that gave it its gradient, and shares that one's line.
  if (int64_t number = torch.sequence_number(call); number >= 0)
    last_forward_stack_ = forward_stacks_.find(torch.forward_thread(call), number);
  if (!last_forward_stack_) return;
  open_.back().stack = log_.stack(last_forward_stack_, node);
  open_.back().follows_forward = true;
}

void ThreadStack::note_arguments(const TorchLibrary& torch, const RecordFunction& call) {
  if (open_.empty()) return;
  OpenOperator& open = open_.back();
  if (open.call != &call || open.frame.kind != NodeKind::Operator || !open.arguments.empty()) return;
  open.arguments = torch.arguments(call);
  open.calls_before = calls.load(std::memory_order_relaxed);
  open.start_ns = now_ns();
}

void ThreadStack::leave(const RecordFunction& call) {
  auto open = std::find_if(open_.rbegin(), open_.rend(), [&](const OpenOperator& open) { return open.call == &call; });
  if (open == open_.rend()) return;
  if (!open->arguments.empty() && calls.load(std::memory_order_relaxed) != open->calls_before)
    log_.add(format::Kind::OperatorCall,
             format::OperatorCall{open->start_ns, now_ns(), open->frame.name, log_.name(open->arguments), id});
  open_.erase(std::prev(open.base()), open_.end());
}

}  // namespace cudaprof
