#include "python_layout.h"

#include <dlfcn.h>

namespace cudaprof {
namespace {

// The columns are the fields of PythonLayout, in their groups. 3.10 has no owners, and no `code_first_traceable`.
// clang-format off
constexpr PythonLayout LAYOUTS[] = {
//  minor thread   frame                    code                          strings, tuples
    {10,  24, {},  24, 32, 48, 96,  0, 352,  104, 112, 40, 120,   0, 176,  48, 72, 24},
    {11,  56,  8,  48, 32,  8, 56, 69,  72,  112, 128, 72, 136, 168, 184,  48, 72, 24},
    {12,  56,  0,   8,  0, 24, 56, 70,  72,  112, 128, 68, 136, 176, 192,  40, 56, 24},
    {13,  72, {},   8,  0, 24, 56, 70,  72,  112, 128, 68, 136, 184, 200,  40, 56, 24},
    {14,  72, {},   8,  0, 24, 56, 74,  80,  112, 128, 68, 136, 192, 208,  40, 56, 32},
};
// clang-format on

template <typename Function>
Function* function_named(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Previews, such as 3.14.0a5, may differ from their release.
bool is_release_of(const std::string& version, int minor) {
  return version.rfind("3." + std::to_string(minor) + ".", 0) == 0 && version.find_first_of("ab") == version.npos;
}

}  // namespace

FoundInterpreter find_interpreter() {
  auto* describe = function_named<const char*()>("Py_GetVersion");
  if (!describe) return {};
  std::string description = describe();
  std::string version = description.substr(0, description.find(' '));
  if (description.find("free-threading") != description.npos) version += " (free-threading)";

  Address code_type = Address(dlsym(RTLD_DEFAULT, "PyCode_Type"));
  auto* own_thread_state = function_named<void*()>("PyGILState_GetThisThreadState");
  auto* is_finalizing = function_named<int()>("Py_IsFinalizing");
  if (!is_finalizing) is_finalizing = function_named<int()>("_Py_IsFinalizing");
  if (!code_type || !own_thread_state || !is_finalizing) return {version, {}};

  // Builds without the GIL, or with tracing of references, have larger objects. The size of a code object tells.
  size_t code_size = DirectMemory().at<size_t>(code_type + python::TYPE_BASIC_SIZE);
  for (const PythonLayout& layout : LAYOUTS)
    if (is_release_of(version, layout.minor) && code_size == layout.code_size)
      return {version, Interpreter{layout, code_type, own_thread_state, is_finalizing}};
  return {version, {}};
}

}  // namespace cudaprof
