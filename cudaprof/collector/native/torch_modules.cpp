#include "torch_modules.h"

#include <algorithm>
#include <deque>

namespace cudaprof {
namespace {

// A module is nearly always a child or a grandchild of its caller. This bounds the search for one that is not.
constexpr size_t MOST_SEARCHED_MODULES = 200;
constexpr size_t MOST_PATHS = 1 << 16, MOST_NUMBERED_MODELS = 100;

bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

std::string joined(const std::string& path, const std::string& name) { return path.empty() ? name : path + "." + name; }

// Searches level by level, since containers such as ModuleList are never called themselves.
std::optional<std::string> path_within(PythonObjects& objects, Address ancestor, Address wanted) {
  std::deque<std::pair<Address, std::string>> pending{{ancestor, ""}};
  for (size_t searched = 0; searched < MOST_SEARCHED_MODULES && !pending.empty(); searched++) {
    auto [module, path] = std::move(pending.front());
    pending.pop_front();
    for (const PythonObjects::Item& child : objects.items(objects.own_attribute(module, "_modules"))) {
      if (child.value == wanted) return joined(path, objects.text(child.key));
      if (child.value && pending.size() < MOST_SEARCHED_MODULES)
        pending.emplace_back(child.value, joined(path, objects.text(child.key)));
    }
  }
  return std::nullopt;
}

}  // namespace

bool calls_a_module(std::string_view function, std::string_view file) {
  return ends_with(function, "_wrapped_call_impl") && ends_with(file, "nn/modules/module.py");
}

std::optional<std::string> TorchModules::path_below_callers(PythonObjects& objects,
                                                            const std::vector<ModuleCall>& calls) {
  for (auto caller = calls.rbegin() + 1; caller != calls.rend(); ++caller) {
    auto callers_path = paths_.find(caller->chain);
    if (callers_path == paths_.end()) continue;
    if (caller->module == calls.back().module) return callers_path->second;
    if (auto path = path_within(objects, caller->module, calls.back().module)) return joined(callers_path->second, *path);
  }
  return std::nullopt;
}

// Two models of one class, such as a teacher and a student, are Net and Net#2. Modules without parts are not numbered,
// since programs make those on the spot.
std::string TorchModules::outermost_name(PythonObjects& objects, const ModuleCall& call, const std::string& type) {
  if (objects.items(objects.own_attribute(call.module, "_modules")).empty()) return type;
  std::vector<uint64_t>& models = models_[type];
  size_t place = std::find(models.begin(), models.end(), call.identity) - models.begin();
  if (place == models.size() && place < MOST_NUMBERED_MODELS) models.push_back(call.identity);
  return place == 0 ? type : type + "#" + std::to_string(place + 1);
}

Frame TorchModules::describe(const PythonLayout& layout, const std::vector<ModuleCall>& calls, bool is_backward) {
  PythonObjects objects(layout);
  const ModuleCall& call = calls.back();
  std::string type = objects.type_name(call.module);

  std::lock_guard lock(mutex_);
  std::optional<std::string> path = path_below_callers(objects, calls);
  if (!path && is_backward && paths_.count(call.identity)) path = paths_[call.identity];
  // A module that belongs to none of its callers is made on the spot, or kept in a plain list.
  if (!path && calls.size() > 1) path = joined(paths_[calls.end()[-2].chain], type);
  if (paths_.size() > MOST_PATHS) paths_.clear();
  const std::string& kept = paths_[call.chain] = paths_[call.identity] = path.value_or("");
  return log_.frame(format::NodeKind::Module, kept.empty() ? outermost_name(objects, call, type) : kept, type);
}

}  // namespace cudaprof
