// Records the code behind each CUDA call. This is the door to all else about stacks: start reading here.
#pragma once
#include "gate.h"
#include "host_sampler.h"
#include "thread_stack.h"

namespace cudaprof {

class Stacks {
 public:
  // Once in a process, and never destroyed, since PyTorch's callbacks lead here.
  static Stacks& start(Spool& spool, const Gate& gate);

  void enter_call(uint32_t correlation);
  void leave_call();
  // Calls were not watched for a while, so the ends of some may have been missed.
  void forget_open_calls();
  // The calling thread's stack, or 0.
  uint64_t read() { return own_stack().read(); }
  // PyTorch may be imported after CUDA has started. Its first kernel then loads a module.
  void note_module_loaded() { may_have_torch_ = true; }

  // Work that a graph replays has the stack with which its node was captured or added.
  void note_graph_node(uint64_t node);
  void note_cloned_node(uint64_t node, uint64_t original);
  // A library such as JAX builds a graph in the very call that first launches it. The graph is then its own affair,
  // and the work belongs to each call that launches it.
  void note_graph_launch();
  // An update gives a graph the work of another, whose nodes cannot be matched. It then goes by its launches too.
  void note_updated_graph(uint32_t graph);
  // Returns 0 if that is not known, or if the work goes by its launch.
  uint64_t stack_of_node(uint32_t graph, uint64_t node);
  // Returns the `capture` of the NCCL launch that made the node, or 0.
  uint64_t capture_of_node(uint32_t graph, uint64_t node);

  // To be called every `HostSampler::TICK_NS`, from a thread of its own.
  void tick();
  void flush();
  // Writes the stacks that have been read for the first time, if there are any.
  void flush_new_stacks() { log_.flush_lasting(); }
  // Also waits for source files, which may be slow. So it comes after all else is safe.
  void finish();

 private:
  Stacks(Spool& spool, const Gate& gate);
  ThreadStack& own_stack();
  static void forget_thread(void* stack);
  void find_torch();
  void follow_gate();
  void switch_arguments();
  void note_cost();
  void set_capture(uint64_t node, uint64_t capture);
  void sample_host();
  static NoContext on_start(const RecordFunction& call) noexcept;
  static NoContext on_arguments(const RecordFunction& call) noexcept;
  static void on_end(const RecordFunction& call, void*) noexcept;

  Spool& spool_;
  const Gate& gate_;
  StackLog log_;
  SourceLines source_lines_{log_};
  TorchModules modules_{log_};
  ForwardStacks forward_stacks_;
  std::optional<PythonProgram> python_;
  bool has_unknown_python_ = false;
  std::optional<HostSampler> sampler_;

  std::atomic<bool> may_have_torch_{false};
  std::atomic<bool> has_other_watcher_{false};
  // After `start`, only `tick` changes this group.
  uint64_t ticks_ = 0;
  bool has_met_torch_ = false;
  std::optional<TorchLibrary> torch_;
  // The handle of the callbacks for operators, which are off while the collector sleeps.
  std::optional<uint64_t> operators_callback_;
  // The handle of the callback that reads arguments, while it is on, and after how many operators that changes.
  std::optional<uint64_t> arguments_callback_;
  uint64_t next_switch_ = 0;

  pthread_key_t thread_key_;
  std::mutex threads_mutex_;
  std::vector<ThreadStack*> threads_;

  std::mutex nodes_mutex_;
  FixedMap<uint64_t, 1 << 19> node_stacks_;
  FixedMap<uint64_t, 1 << 18> node_captures_;
  FixedMap<bool, 1 << 12> launching_stacks_;
  FixedMap<bool, 1 << 14> updated_graphs_;
};

}  // namespace cudaprof
