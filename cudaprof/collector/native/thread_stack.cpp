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
  log.add_lasting(format::Kind::Thread, format::Thread{log.name(name), thread});
}

}  // namespace

ThreadStack::ThreadStack(StackLog& log, ForwardStacks& forward_stacks, const PythonProgram* python, bool wants_native)
    : id(syscall(SYS_gettid)),
      log_(log),
      forward_stacks_(forward_stacks),
      python_(python),
      wants_native_(wants_native) {}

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
  auto follows_forward = [](const OpenOperator& open) { return open.forward_stack != 0; };
  if (!here.frame && std::none_of(open_.begin(), open_.end(), follows_forward)) return read_native();

  // Operators call each other while Python stands still, so one walk through Python's frames serves them all. Those
  // from `first_new` on were called from here, and have no stack yet.
  size_t first_new = open_.size();
  auto is_here = [&](size_t at) { return at > 0 && open_[at - 1].position == here; };
  while (is_here(first_new) && !known_stack(open_[first_new - 1])) first_new--;
  uint64_t stack = is_here(first_new) ? open_[first_new - 1].stack : weave(here.frame, first_new);
  for (size_t at = first_new; at < open_.size(); at++) stack = open_[at].stack = below(stack, open_[at]);
  return stack;
}

uint64_t ThreadStack::known_stack(OpenOperator& open) {
  if (!open.stack && open.forward_stack) open.stack = below(open.forward_stack, open);
  return open.stack;
}

uint64_t ThreadStack::read_native() {
  if (wants_native_ && !native_stack_) native_stack_.emplace(log_);
  uint64_t stack = stack_around_callbacks();
  if (!stack && native_stack_) stack = native_stack_->read();
  for (const OpenOperator& open : open_) stack = below(stack, open);
  return stack;
}

// Puts each of the first `operator_count` operators below the Python frame that called it.
uint64_t ThreadStack::weave(Address innermost_frame, size_t operator_count) {
  auto end = open_.begin() + operator_count;
  auto next = open_.begin();
  uint64_t parent = 0;
  Address outside_frame = 0;
  bool is_backward = false;
  // The innermost backward node with a forward stack takes the place of all before it.
  for (auto open = open_.begin(); open != end; ++open) {
    is_backward |= open->kind == NodeKind::Backward;
    if (!open->forward_stack) continue;
    parent = known_stack(*open);
    outside_frame = open->position.frame;
    next = open + 1;
  }
  if (!parent) parent = stack_around_callbacks();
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
    if (next == end || caller_is_ahead) {
      woven_.push_back(frames[at++]);
    } else {
      woven_.push_back(log_.frame(next->kind, next->name));
      ++next;
    }
  }
  return log_.stack(parent, woven_);
}

void ThreadStack::enter(const TorchLibrary& torch, const RecordFunction& call) {
  if (open_.size() >= MOST_OPEN_OPERATORS) drop_innermost();
  torch.is_backward_node(call) ? enter_backward(torch, call) : enter_operator(torch, call);
}

void ThreadStack::enter_operator(const TorchLibrary& torch, const RecordFunction& call) {
  const char* name = torch.name(call);
  if (strncmp(name, AROUND_NODE.data(), AROUND_NODE.size()) == 0) {
    open_.push_back({&call, NodeKind::Backward, name + AROUND_NODE.size(), position()});
    return;
  }
  open_.push_back({&call, NodeKind::Operator, name, position(), torch.sequence_number(call)});

  // DistributedDataParallel sends many layers' gradients when the last of them is ready. That layer is not to blame.
  OpenOperator* node = open_.size() > 1 ? &open_.end()[-2] : nullptr;
  bool sends_gradients = node && node->kind == NodeKind::Backward && strncmp(name, "c10d::", strlen("c10d::")) == 0;
  if (!sends_gradients) return;
  node->forward_stack = stack_that_called_backward();
  node->stack = 0;
}

// The innermost operator is ending. It has made the nodes since its beginning that no operator within it has claimed.
void ThreadStack::claim_nodes(const TorchLibrary& torch) {
  int64_t first_number = open_.back().first_number, next_number = torch.next_sequence_number();
  if (next_number <= first_number) return;
  uint64_t thread = torch.own_thread();
  // An operator makes its own node before it calls others.
  bool made_first = first_number >= claimed_numbers_ || !forward_stacks_.find(thread, first_number);
  int64_t first_further = std::max(first_number + 1, claimed_numbers_);
  if (!made_first && first_further >= next_number) return;

  uint64_t stack = read();
  if (made_first) forward_stacks_.put(thread, first_number, stack);
  for (int64_t number = first_further; number < next_number; number++) forward_stacks_.put(thread, number, stack);
  claimed_numbers_ = next_number;
  forward_stacks_.python_state(thread).store(python_state, std::memory_order_relaxed);
}

// Returns 0 unless a Python thread is waiting for this one.
uint64_t ThreadStack::stack_that_called_backward() {
  Address state = forward_stacks_.python_state(last_forward_thread_);
  if (!python_ || !python_->can_read_objects || !state || state == python_state) return 0;
  if (!python_stack_) python_stack_.emplace(*python_);
  CheckedMemory memory;
  Address frame = python_position(memory, python_->interpreter.layout, state).frame;
  if (!python_stack_->read(memory, frame, 0, true) || python_stack_->frames.empty()) return 0;
  bool is_waiting = python_stack_->frames.back().name == hash("_engine_run_backward");
  return is_waiting ? log_.stack(0, python_stack_->frames) : 0;
}

// After its last node, autograd's thread runs callbacks, such as FSDP's last reduction. They belong to the line that
// called backward. Returns 0 on any other thread.
uint64_t ThreadStack::stack_around_callbacks() {
  if (!last_forward_thread_) return 0;
  if (!around_callbacks_) around_callbacks_ = stack_that_called_backward();
  return *around_callbacks_;
}

void ThreadStack::enter_backward(const TorchLibrary& torch, const RecordFunction& call) {
  around_callbacks_.reset();
  bool is_wrapped = !open_.empty() && open_.back().kind == NodeKind::Backward && !open_.back().has_begun;
  if (!is_wrapped) open_.push_back({&call, NodeKind::Backward, torch.name(call), position()});
  OpenOperator& node = open_.back();
  node.has_begun = true;

  // AccumulateGrad has no number. It runs right after the node that gave it its gradient, and shares that one's line.
  if (int64_t number = torch.sequence_number(call); number >= 0) {
    last_forward_thread_ = torch.forward_thread(call);
    last_forward_stack_ = forward_stacks_.find(last_forward_thread_, number);
    // C++ extensions make nodes outside any operator.
    if (!last_forward_stack_) last_forward_stack_ = stack_that_called_backward();
  }
  node.forward_stack = last_forward_stack_;
  node.stack = 0;
}

void ThreadStack::note_arguments(const TorchLibrary& torch, const RecordFunction& call) {
  if (open_.empty()) return;
  OpenOperator& open = open_.back();
  if (open.call != &call || open.kind != NodeKind::Operator || open.has_arguments) return;
  described_.push_back({torch.arguments(call), now_ns(), calls.load(std::memory_order_relaxed)});
  open.has_arguments = true;
}

void ThreadStack::leave(const TorchLibrary& torch, const RecordFunction& call) {
  auto is_call = [&](const OpenOperator& open) { return open.call == &call; };
  if (std::none_of(open_.rbegin(), open_.rend(), is_call)) return;
  // Any that were entered later have ended on another thread.
  while (!is_call(open_.back())) drop_innermost();
  if (open_.back().first_number >= 0) claim_nodes(torch);

  bool has_made_calls = open_.back().has_arguments && calls != described_.back().calls_before;
  if (has_made_calls) {
    const DescribedCall& described = described_.back();
    format::OperatorCall record{described.start_ns, now_ns(), log_.name(open_.back().name), 0, id};
    record.arguments = log_.event_name(described.arguments);
    log_.add_event(format::Kind::OperatorCall, record);
  }
  drop_innermost();
}

void ThreadStack::drop_innermost() {
  if (open_.back().has_arguments) described_.pop_back();
  open_.pop_back();
}

}  // namespace cudaprof
