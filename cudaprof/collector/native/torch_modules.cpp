#include "torch_modules.h"

#include <algorithm>
#include <deque>

namespace cudaprof {
namespace {

// A module is nearly always a child or a grandchild of its caller. This bounds the search for one that is not.
constexpr size_t MOST_SEARCHED_MODULES = 200;
constexpr size_t MOST_NUMBERED_MODELS = 100;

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

// Returns "" for an outermost module.
std::string TorchModules::find_path(PythonObjects& objects, const std::vector<ModuleCall>& calls,
                                    bool may_lack_parents) {
  const ModuleCall& call = calls.back();
  for (auto caller = calls.rbegin() + 1; caller != calls.rend(); ++caller) {
    if (caller->module == call.module) return paths_[caller->path];
    if (auto path = path_within(objects, caller->module, call.module)) return joined(paths_[caller->path], *path);
  }
  if (const uint64_t* last_path = last_paths_.find(call.identity); last_path && may_lack_parents)
    return paths_[*last_path];
  if (calls.size() == 1) return "";
  // It belongs to none of its callers, since it was made on the spot or is kept in a plain list.
  return joined(paths_[calls.end()[-2].path], objects.type_name(call.module));
}

// Two models of one class, such as a teacher and a student, are Net and Net#2. Modules without parts are not numbered,
// since programs make those on the spot. Nor are DataParallel's copies.
std::string TorchModules::outermost_name(PythonObjects& objects, const ModuleCall& call) {
  std::string type = objects.type_name(call.module);
  bool has_parts = !objects.items(objects.own_attribute(call.module, "_modules")).empty();
  if (!has_parts || objects.own_attribute(call.module, "_is_replica")) return type;
  std::vector<uint64_t>& models = models_[type];
  size_t place = std::find(models.begin(), models.end(), call.identity) - models.begin();
  if (place == models.size() && place < MOST_NUMBERED_MODELS) models.push_back(call.identity);
  return place == 0 ? type : type + "#" + std::to_string(place + 1);
}

DescribedModule TorchModules::describe(const PythonLayout& layout, const std::vector<ModuleCall>& calls,
                                       bool may_lack_parents) {
  PythonObjects objects(layout);
  const ModuleCall& call = calls.back();
  std::lock_guard lock(mutex_);
  std::string path = find_path(objects, calls, may_lack_parents);
  uint64_t path_id = log_.name(path);
  paths_[path_id] = path;
  last_paths_.put(call.identity, path_id);
  std::string name = path.empty() ? outermost_name(objects, call) : path;
  return {log_.frame(format::NodeKind::Module, name, objects.type_name(call.module)), path_id};
}

}  // namespace cudaprof
