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
  // The id of its path, or 0 for an outermost module.
  uint64_t path = 0;
};

struct DescribedModule {
  Frame frame;
  uint64_t path;
};

class TorchModules {
 public:
  explicit TorchModules(StackLog& log) : log_(log) {}

  // Describes the last of the calls, whose others must have their paths. Slow, so callers keep the result.
  // In the backward pass a checkpointed block runs again without its parents: `may_lack_parents` keeps its path.
  DescribedModule describe(const PythonLayout& layout, const std::vector<ModuleCall>& calls, bool may_lack_parents);

 private:
  std::string find_path(PythonObjects& objects, const std::vector<ModuleCall>& calls, bool may_lack_parents);
  std::string outermost_name(PythonObjects& objects, const ModuleCall& call);

  StackLog& log_;
  std::mutex mutex_;
  // The text of each path, by its id.
  std::unordered_map<uint64_t, std::string> paths_;
  // The id of the path that a module had last, by its identity.
  FixedMap<uint64_t, 1 << 17> last_paths_;
  // The identities of the outermost modules of each class, in the order of their first calls.
  std::unordered_map<std::string, std::vector<uint64_t>> models_;
};

}  // namespace cudaprof
