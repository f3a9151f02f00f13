// Lets PyTorch tell us of every operator, through its RecordFunction callbacks. We have none of its headers, so this
// file, torch_arguments.cpp and torch_observing.cpp hold all that is assumed of its binary interface.
#pragma once
#include <optional>
#include <string>

#include "memory_readers.h"
#include "torch_observing.h"

namespace cudaprof {

// An at::RecordFunction, which lives for as long as its operator runs.
struct RecordFunction;

// Stands for the std::unique_ptr that a callback returns. Its destructor makes it be returned the same way.
struct NoContext {
  void* pointer = nullptr;
  ~NoContext() {}
};

class TorchLibrary {
 public:
  using Start = NoContext (*)(const RecordFunction&);
  using End = void (*)(const RecordFunction&, void*);

  struct Found;
  static Found find();

  // Reports operators and autograd's nodes. Neither callback may ever be unloaded. One pair serves for both kinds,
  // since PyTorch goes through all callbacks twice for each node.
  // Both this and the next go on until `stop` gets the handle that they return.
  uint64_t watch(Start start, End end) const;
  // Reports operators once more, with their arguments.
  uint64_t watch_arguments(Start start) const;
  void stop(uint64_t handle) const { remove_callback_(handle); }

  // Whether a callback besides these two watches the call, as that of torch.profiler does.
  bool has_other_watcher(const RecordFunction& call, Start ours, Start also_ours) const;

  const char* name(const RecordFunction& call) const { return name_(&call); }
  bool is_backward_node(const RecordFunction& call) const;
  // Autograd numbers the nodes that each thread makes. An operator has the number that the next node will get, and
  // a node its own. Negative for neither.
  int64_t sequence_number(const RecordFunction& call) const;
  int64_t next_sequence_number() const { return next_sequence_number_(); }
  // In PyTorch's own numbering: the calling thread, and the thread that made this node.
  uint64_t own_thread() const { return own_thread_(); }
  uint64_t forward_thread(const RecordFunction& call) const;
  // As JSON, in the form that `format::OperatorCall` describes. Only within a callback of `watch_arguments`.
  std::string arguments(const RecordFunction& call) const;

  IdleOperators idle_operators;

 private:
  struct Callback;
  bool bind(void* library);
  bool find_sequence_number(void* library);

  int minor_ = 0;
  size_t sequence_offset_ = 0;
  uint64_t (*add_callback_)(Callback) = nullptr;
  void (*remove_callback_)(uint64_t) = nullptr;
  const char* (*name_)(const RecordFunction*) = nullptr;
  uint64_t (*own_thread_)() = nullptr;
  uint64_t (*next_sequence_number_)() = nullptr;
};

struct TorchLibrary::Found {
  // Empty if the process has not loaded PyTorch.
  std::string version;
  // Absent too if that version is not known.
  std::optional<TorchLibrary> library;
};

}  // namespace cudaprof
