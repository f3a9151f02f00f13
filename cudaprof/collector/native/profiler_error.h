// How the code that uses CUPTI's profiling interfaces reports a refusal.
#pragma once
#include <stdexcept>

#include "cupti_library.h"

// Declares a call's parameters, sized up to the last field that CUPTI 12.6 has, since the library may be older than our
// headers.
#define PARAMETERS(Type, variable, last_field) \
  Type variable{};                             \
  variable.structSize = CUPTI_PROFILER_STRUCT_SIZE(Type, last_field)

namespace cudaprof {

struct ProfilerError : std::runtime_error {
  using runtime_error::runtime_error;
};

inline void check(const CuptiLibrary& cupti, CUptiResult result) {
  if (result != CUPTI_SUCCESS) throw ProfilerError(cupti.describe(result));
}

// Must come before any other call of those interfaces. It may be repeated.
inline void initialize_profiling(const CuptiLibrary& cupti) {
  if (!cupti.has_range_profiler()) throw ProfilerError("too old");
  PARAMETERS(CUpti_Profiler_Initialize_Params, initialize, pPriv);
  check(cupti, cupti.cuptiProfilerInitialize(&initialize));
}

inline const char* chip_name(const CuptiLibrary& cupti, CUdevice device) {
  PARAMETERS(CUpti_Device_GetChipName_Params, chip, pChipName);
  chip.deviceIndex = device;
  check(cupti, cupti.cuptiDeviceGetChipName(&chip));
  return chip.pChipName;
}

}  // namespace cudaprof
