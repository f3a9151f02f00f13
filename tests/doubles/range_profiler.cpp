// The double's range profiler. Every metric of a launch is its duration in microseconds.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cuda_double.h"

static bool started;
static size_t ranges;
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
  bool lacking = strstr(*p->ppMetricNames, "no__") || strstr(*p->ppMetricNames, "tensor");
  return lacking ? CUPTI_ERROR_INVALID_METRIC_NAME : CUPTI_SUCCESS;
}
DOES(cuptiProfilerInitialize, CUpti_Profiler_Initialize, 0)
DOES(cuptiDeviceGetChipName, CUpti_Device_GetChipName, p->pChipName = "double")
DOES(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize, 0)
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
     std::fill_n(p->pMetricValues, p->numMetrics, value))
}
