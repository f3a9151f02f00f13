#include "cupti_library.h"

#include <dlfcn.h>

namespace cudaprof {

std::string CuptiLibrary::load(const std::string& path) {
  void* library = nullptr;
  for (const char* loaded : {"libcupti.so.13", "libcupti.so.12"})
    if (!library) library = dlopen(loaded, RTLD_LAZY | RTLD_NOLOAD);
  if (!library && path.empty()) return "no CUPTI library was found";
  if (!library) library = dlopen(path.c_str(), RTLD_LAZY);
  if (!library) return dlerror();

#define X(function) function = reinterpret_cast<decltype(function)>(dlsym(library, #function));
  CUDAPROF_CUPTI_REQUIRED(X)
  CUDAPROF_CUPTI_OPTIONAL(X)
  CUDAPROF_CUPTI_COUNTERS(X)
#undef X
#define X(function) \
  if (!function) return "this CUPTI is too old: it lacks " #function;
  CUDAPROF_CUPTI_REQUIRED(X)
#undef X
  return "";
}

bool CuptiLibrary::has_range_profiler() const {
#define X(function) \
  if (!function) return false;
  CUDAPROF_CUPTI_COUNTERS(X)
#undef X
  return true;
}

std::string CuptiLibrary::describe(CUptiResult result) const {
  const char* text = nullptr;
  cuptiGetResultString(result, &text);
  return text ? text : "CUPTI error " + std::to_string(result);
}

}  // namespace cudaprof
