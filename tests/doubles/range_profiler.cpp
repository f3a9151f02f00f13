// The double's range profiler. Every metric of a launch is its duration in microseconds,
// unless the metrics were added by several calls, which the real one does not get right either.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "cuda_double.h"

static const char* KNOWN[] = {"sm__throughput", "gpu__compute_memory_throughput", "sm__warps_active", "dram__bytes",
                              "dram__bytes_read", "sm__cycles_active", "dram__read_throughput"};
static bool started, refusing, is_over_time;
static size_t ranges, additions;
static double value;

#define DOES(function, Parameters, work) \
  CUptiResult function(Parameters##_Params* p) { return work, CUPTI_SUCCESS; }

extern "C" {
void double_count(uint64_t duration_ns) {
  if (started) ranges++, value = duration_ns / 1000;
}
CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params*) {
  return getenv("DOUBLE_NO_PERMISSION") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}
CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* p) {
  auto is_wrong = [](const char* name) { return strstr(name, "no__") || strstr(name, ".wrong"); };
  refusing |= std::any_of(p->ppMetricNames, p->ppMetricNames + p->numMetrics, is_wrong);
  return additions++, refusing ? CUPTI_ERROR_INVALID_METRIC_NAME : CUPTI_SUCCESS;
}
DOES(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics,
     (p->ppMetricNames = KNOWN, p->numMetrics = std::size(KNOWN)))
DOES(cuptiProfilerInitialize, CUpti_Profiler_Initialize, 0)
DOES(cuptiDeviceGetChipName, CUpti_Device_GetChipName, p->pChipName = "double")
DOES(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize,
     (additions = refusing = 0, is_over_time = p->profilerType == CUPTI_PROFILER_TYPE_PM_SAMPLING))
DOES(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize, 0)
DOES(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize, p->configImageSize = 1)
DOES(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage, 0)
DOES(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable, 0)
DOES(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize, p->counterDataSize = 1)
DOES(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize, ranges = 0)
DOES(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig, 0)
DOES(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start, started = true)
DOES(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop, started = false)
DOES(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData, 0)
DOES(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo, p->numTotalRanges = ranges)
DOES(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues,
     std::fill_n(p->pMetricValues, p->numMetrics,
                 is_over_time ? double_sampled_value(p->rangeIndex) : additions == 1 ? value : -1))
}
