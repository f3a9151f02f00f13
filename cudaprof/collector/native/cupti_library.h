// CUPTI, loaded at run time so that a program's own copy is shared rather than doubled.
#pragma once
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <string>

namespace cudaprof {

#define CUDAPROF_CUPTI_REQUIRED(X)              \
  X(cuptiActivityConfigureUnifiedMemoryCounter) \
  X(cuptiActivityDisable)                       \
  X(cuptiActivityEnable)                        \
  X(cuptiActivityEnableAndDump)                 \
  X(cuptiActivityFlushAll)                      \
  X(cuptiActivityGetNextRecord)                 \
  X(cuptiActivityGetNumDroppedRecords)          \
  X(cuptiActivityRegisterCallbacks)             \
  X(cuptiActivitySetAttribute)                  \
  X(cuptiEnableCallback)                        \
  X(cuptiGetCallbackName)                       \
  X(cuptiGetDeviceId)                           \
  X(cuptiGetResultString)                       \
  X(cuptiGetTimestamp)                          \
  X(cuptiGetVersion)                            \
  X(cuptiSetThreadIdType)                       \
  X(cuptiSubscribe)

// Absent from early CUPTI 12, which older PyTorch wheels bring along.
#define CUDAPROF_CUPTI_OPTIONAL(X) \
  X(cuptiActivityEnableDriverApi)  \
  X(cuptiActivityEnableRuntimeApi) \
  X(cuptiGetGraphExecId)           \
  X(cuptiGetGraphNodeId)

// Since CUPTI 12.6.
#define CUDAPROF_CUPTI_COUNTERS(X)                \
  X(cuptiDeviceGetChipName)                       \
  X(cuptiGetCubinCrc)                             \
  X(cuptiPCSamplingDisable)                       \
  X(cuptiPCSamplingEnable)                        \
  X(cuptiPCSamplingGetData)                       \
  X(cuptiPCSamplingGetNumStallReasons)            \
  X(cuptiPCSamplingGetStallReasons)               \
  X(cuptiPCSamplingSetConfigurationAttribute)     \
  X(cuptiPCSamplingStart)                         \
  X(cuptiPCSamplingStop)                          \
  X(cuptiPmSamplingCounterDataGetSampleInfo)      \
  X(cuptiPmSamplingCounterDataImageInitialize)    \
  X(cuptiPmSamplingDecodeData)                    \
  X(cuptiPmSamplingDisable)                       \
  X(cuptiPmSamplingEnable)                        \
  X(cuptiPmSamplingGetCounterAvailability)        \
  X(cuptiPmSamplingGetCounterDataInfo)            \
  X(cuptiPmSamplingGetCounterDataSize)            \
  X(cuptiPmSamplingSetConfig)                     \
  X(cuptiPmSamplingStart)                         \
  X(cuptiPmSamplingStop)                          \
  X(cuptiProfilerHostConfigAddMetrics)            \
  X(cuptiProfilerHostDeinitialize)                \
  X(cuptiProfilerHostEvaluateToGpuValues)         \
  X(cuptiProfilerHostGetBaseMetrics)              \
  X(cuptiProfilerHostGetConfigImage)              \
  X(cuptiProfilerHostGetConfigImageSize)          \
  X(cuptiProfilerHostGetNumOfPasses)              \
  X(cuptiProfilerHostInitialize)                  \
  X(cuptiProfilerInitialize)                      \
  X(cuptiRangeProfilerCounterDataImageInitialize) \
  X(cuptiRangeProfilerDecodeData)                 \
  X(cuptiRangeProfilerDisable)                    \
  X(cuptiRangeProfilerEnable)                     \
  X(cuptiRangeProfilerGetCounterDataInfo)         \
  X(cuptiRangeProfilerGetCounterDataSize)         \
  X(cuptiRangeProfilerSetConfig)                  \
  X(cuptiRangeProfilerStart)                      \
  X(cuptiRangeProfilerStop)                       \
  X(cuptiSassMetricsDisable)                      \
  X(cuptiSassMetricsEnable)                       \
  X(cuptiSassMetricsFlushData)                    \
  X(cuptiSassMetricsGetDataProperties)            \
  X(cuptiSassMetricsGetProperties)                \
  X(cuptiSassMetricsSetConfig)

struct CuptiLibrary {
#define X(function) decltype(&::function) function = nullptr;
  CUDAPROF_CUPTI_REQUIRED(X)
  CUDAPROF_CUPTI_OPTIONAL(X)
  CUDAPROF_CUPTI_COUNTERS(X)
#undef X

  // Returns what went wrong, or "".
  std::string load(const std::string& path);
  bool has_range_profiler() const;
  std::string describe(CUptiResult result) const;
};

}  // namespace cudaprof
