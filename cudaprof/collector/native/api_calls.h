// Which CUDA API calls are recorded, and their names.
#pragma once
#include <string_view>
#include <vector>

#include "cupti_library.h"

namespace cudaprof {

class ApiCalls {
 public:
  ApiCalls(const CuptiLibrary& cupti, bool all);
  // Only works while CUDA starts: switched on later, single calls yield no records. See call_log.h.
  void enable() const;
  // The calls of the runtime or the driver that are to be recorded.
  std::vector<CUpti_CallbackId> ids(CUpti_CallbackDomain domain) const;

  // Empty for a call that is not to be recorded.
  std::string_view name(CUpti_ActivityKind kind, CUpti_CallbackId id) const;
  // The driver's calls that get a stack. A runtime call shares its correlation with those that it makes, so the
  // runtime need not be watched too.
  std::vector<CUpti_CallbackId> driver_calls_with_stacks() const;

 private:
  const CuptiLibrary& cupti_;
  bool all_;
  std::vector<std::string_view> runtime_, driver_;
};

}  // namespace cudaprof
