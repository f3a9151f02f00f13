#include "stacks.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "guarded.h"
#include "nccl_calls.h"
#include "own_cost.h"

namespace cudaprof {
namespace {

// Reading arguments costs more than all else, so it is done for the first steps, and then in bursts that are too
// short to show in a step. PyTorch's own sampling would cost 2% of a step even if it never chose an operator.
constexpr uint64_t FIRST_OPERATORS = 20'000, OPERATORS_IN_BURST = 100, OPERATORS_BETWEEN_BURSTS = 20'000;
constexpr size_t MOST_SAMPLED_THREADS = 16;
constexpr uint64_t TICKS_PER_READING_OF_SOURCES = 40, TICKS_PER_COST_NOTE = 2'500;

// Null in a forked child, which inherits PyTorch's callbacks but records nothing.
std::atomic<Stacks*> started{nullptr};
// Held while `tick` may hold a lock of PyTorch's, which a forked child would find locked for ever.
std::mutex using_torch;
OwnCost call_cost, operator_cost;

thread_local ThreadStack* thread_stack = nullptr;

}  // namespace

Stacks& Stacks::start(Spool& spool, const Gate& gate) {
  Stacks* stacks = started = new Stacks(spool, gate);
  auto in_child = [] {
    started = nullptr;
    using_torch.unlock();
  };
  pthread_atfork([] { using_torch.lock(); }, [] { using_torch.unlock(); }, in_child);
  stacks->find_torch();
  stacks->follow_gate();
  return *stacks;
}

Stacks::Stacks(Spool& spool, const Gate& gate) : spool_(spool), gate_(gate), log_(spool) {
  pthread_key_create(&thread_key_, forget_thread);
  spool_.note("stacks", "");
  spool_.note("directory", source_lines_.directory);

  FoundInterpreter found = find_interpreter();
  has_unknown_python_ = !found.version.empty() && !found.interpreter;
  if (has_unknown_python_) spool_.note("unknown_python", found.version);
  if (!found.interpreter) return;
  python_.emplace(PythonProgram{*found.interpreter, log_, source_lines_, modules_, CheckedMemory::is_allowed()});
  if (python_->can_read_objects)
    sampler_.emplace(*python_);
  else
    spool_.note("no_memory_reads", "");
}

ThreadStack& Stacks::own_stack() {
  if (thread_stack) return *thread_stack;
  // The native stack of an unknown Python would name the lines of its interpreter.
  thread_stack = new ThreadStack(log_, forward_stacks_, python_ ? &*python_ : nullptr, !has_unknown_python_);
  pthread_setspecific(thread_key_, thread_stack);
  std::lock_guard lock(threads_mutex_);
  threads_.push_back(thread_stack);
  return *thread_stack;
}

void Stacks::forget_thread(void* ended) {
  thread_stack = nullptr;
  Stacks* stacks = started;
  if (!stacks) return;
  std::lock_guard lock(stacks->threads_mutex_);
  stacks->threads_.erase(std::remove(stacks->threads_.begin(), stacks->threads_.end(), ended), stacks->threads_.end());
  delete static_cast<ThreadStack*>(ended);
}

void Stacks::enter_call(uint32_t correlation) {
  if (!started) return;
  ThreadStack& thread = own_stack();
  thread.open_calls.store(thread.open_calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (!gate_.is_open()) return;
  call_cost.run(thread.calls_until_timed, [&] {
    uint64_t stack = thread.read_for_call();
    if (stack) log_.add_event(format::Kind::CallStack, format::CallStack{stack, correlation});
  });
}

void Stacks::leave_call() {
  if (!thread_stack) return;
  int open_calls = thread_stack->open_calls.load(std::memory_order_relaxed);
  thread_stack->open_calls.store(std::max(open_calls - 1, 0), std::memory_order_relaxed);
}

void Stacks::forget_open_calls() {
  std::lock_guard lock(threads_mutex_);
  for (ThreadStack* thread : threads_) thread->open_calls = 0;
}

void Stacks::note_graph_node(uint64_t node) {
  uint64_t stack = own_stack().read();
  std::lock_guard lock(nodes_mutex_);
  node_stacks_.put(mix(0, node), stack);
  set_capture(node, NcclCalls::of_this_thread().note_graph_node());
}

// Most nodes are not NCCL's, and take no room unless their id was used before.
void Stacks::set_capture(uint64_t node, uint64_t capture) {
  if (capture || node_captures_.find(mix(0, node))) node_captures_.put(mix(0, node), capture);
}

void Stacks::note_cloned_node(uint64_t node, uint64_t original) {
  std::lock_guard lock(nodes_mutex_);
  const uint64_t* stack = node_stacks_.find(mix(0, original));
  node_stacks_.put(mix(0, node), stack ? uint64_t(*stack) : 0);
  const uint64_t* capture = node_captures_.find(mix(0, original));
  set_capture(node, capture ? *capture : 0);
}

void Stacks::note_updated_graph(uint32_t graph) {
  std::lock_guard lock(nodes_mutex_);
  updated_graphs_.put(mix(0, graph), true);
}

void Stacks::note_graph_launch() {
  if (gate_.is_asleep()) return;
  uint64_t stack = own_stack().read();
  std::lock_guard lock(nodes_mutex_);
  if (stack) launching_stacks_.put(stack, true);
}

uint64_t Stacks::stack_of_node(uint32_t graph, uint64_t node) {
  std::lock_guard lock(nodes_mutex_);
  if (updated_graphs_.find(mix(0, graph))) return 0;
  const uint64_t* stack = node_stacks_.find(mix(0, node));
  return stack && *stack && !launching_stacks_.find(*stack) ? *stack : 0;
}

uint64_t Stacks::capture_of_node(uint32_t graph, uint64_t node) {
  std::lock_guard lock(nodes_mutex_);
  const uint64_t* capture = node_captures_.find(mix(0, node));
  return capture && !updated_graphs_.find(mix(0, graph)) ? *capture : 0;
}

NoContext Stacks::on_start(const RecordFunction& call) noexcept {
  if (Stacks* stacks = started)
    guarded([&] {
      // The program's own profiler must see every operator.
      if (stacks->torch_->has_other_watcher(call, on_start, on_arguments) && !stacks->has_other_watcher_.exchange(true))
        stacks->torch_->idle_operators.set_reported(true);
      ThreadStack& thread = stacks->own_stack();
      operator_cost.run(thread.operators_until_timed, [&] { thread.enter(*stacks->torch_, call); });
    });
  return {};
}

NoContext Stacks::on_arguments(const RecordFunction& call) noexcept {
  if (Stacks* stacks = started) guarded([&] { stacks->own_stack().note_arguments(*stacks->torch_, call); });
  return {};
}

void Stacks::on_end(const RecordFunction& call, void*) noexcept {
  Stacks* stacks = started;
  ThreadStack* thread = thread_stack;
  if (stacks && thread) guarded([&] { thread->leave(*stacks->torch_, call); });
}

void Stacks::find_torch() {
  TorchLibrary::Found found = TorchLibrary::find();
  has_met_torch_ = !found.version.empty();
  if (has_met_torch_ && !found.library) spool_.note("unknown_pytorch", found.version);
  torch_ = found.library;
}

// Watches PyTorch's operators unless the collector sleeps.
void Stacks::follow_gate() {
  bool is_wanted = !gate_.is_asleep();
  if (!torch_ || is_wanted == operators_callback_.has_value()) return;
  torch_->idle_operators.set_reported(!is_wanted || has_other_watcher_);
  std::lock_guard lock(using_torch);
  if (is_wanted) {
    operators_callback_ = torch_->watch(on_start, on_end);
    arguments_callback_ = torch_->watch_arguments(on_arguments);
    next_switch_ = operator_cost.events + FIRST_OPERATORS;
    return;
  }
  if (arguments_callback_) torch_->stop(*std::exchange(arguments_callback_, std::nullopt));
  torch_->stop(*std::exchange(operators_callback_, std::nullopt));
}

void Stacks::switch_arguments() {
  std::lock_guard lock(using_torch);
  uint64_t operators = operator_cost.events;
  if (arguments_callback_) {
    torch_->stop(*std::exchange(arguments_callback_, std::nullopt));
    next_switch_ = operators + OPERATORS_BETWEEN_BURSTS;
  } else {
    arguments_callback_ = torch_->watch_arguments(on_arguments);
    next_switch_ = operators + OPERATORS_IN_BURST;
  }
}

void Stacks::tick() {
  if (!has_met_torch_ && may_have_torch_.exchange(false)) find_torch();
  follow_gate();
  if (operators_callback_ && operator_cost.events >= next_switch_) switch_arguments();
  if (sampler_) sample_host();
  if (++ticks_ % TICKS_PER_READING_OF_SOURCES == 0) source_lines_.flush();
  if (ticks_ % TICKS_PER_COST_NOTE == 0) note_cost();
}

void Stacks::sample_host() {
  uint64_t calls = 0;
  std::vector<HostSampler::Thread> outside_calls;
  {
    std::lock_guard lock(threads_mutex_);
    for (const ThreadStack* thread : threads_) {
      calls += thread->calls;
      bool may_be_sampled = thread->calls && thread->python_state && !thread->open_calls && gate_.is_open();
      if (may_be_sampled && outside_calls.size() < MOST_SAMPLED_THREADS)
        outside_calls.push_back({thread->id, thread->python_state});
    }
  }
  sampler_->tick(calls, outside_calls);
}

void Stacks::flush() { log_.flush(); }

void Stacks::finish() {
  source_lines_.flush();
  log_.flush();
  note_cost();
}

void Stacks::note_cost() {
  uint64_t spent_ns = call_cost.spent_ns + operator_cost.spent_ns;
  spool_.note_now("stack_cost", std::to_string(call_cost.events) + " " + std::to_string(operator_cost.events) + " " +
                                    std::to_string(spent_ns));
}

}  // namespace cudaprof
