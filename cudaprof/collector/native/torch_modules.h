// Finds the path of a PyTorch module, such as layers.3.mlp, by searching the modules that called it.
#pragma once
#include <unordered_map>

#include "python_objects.h"
#include "stack_log.h"

namespace cudaprof {

// Whether this function is the one through which every module is called. The module is its first local variable.
bool calls_a_module(std::string_view function, std::string_view file);

// A module that is being called.
struct ModuleCall {
  Address module;
  // Tells the module from one that had its address before.
  uint64_t identity;
  // Stands for the module together with all that called it.
  uint64_t chain;
};

class TorchModules {
 public:
  explicit TorchModules(StackLog& log) : log_(log) {}

  // Describes the last of the calls, whose others must have been described. Slow, so callers keep the result.
  // In the backward pass, a checkpointed block runs again without its parents, and keeps the path that it had.
  Frame describe(const PythonLayout& layout, const std::vector<ModuleCall>& calls, bool is_backward);

 private:
  std::optional<std::string> path_below_callers(PythonObjects& objects, const std::vector<ModuleCall>& calls);
  std::string outermost_name(PythonObjects& objects, const ModuleCall& call, const std::string& type);

  StackLog& log_;
  std::mutex mutex_;
  // By chain, and also by identity. An outermost module has the empty path.
  std::unordered_map<uint64_t, std::string> paths_;
  // The identities of the outermost modules of each class, in the order of their first calls.
  std::unordered_map<std::string, std::vector<uint64_t>> models_;
};

}  // namespace cudaprof
