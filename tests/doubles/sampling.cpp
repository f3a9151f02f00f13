// The double's samplers. A sampled kernel has two instructions: the one at offset 0 is selected once in each microsecond,
// and the one at 16 waits for memory three times as often. Counted, the first has 32 for each metric, or 4 for an ideal.
// Metrics over time have one sample for each kernel, with its duration in microseconds.
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_sass_metrics.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "cuda_double.h"

struct Ran {
  const char* name;
  uint64_t start_ns, duration_us;
};
static std::mutex& mutex = *new std::mutex;
static auto &sampled = *new std::vector<Ran>, &counted = *new std::vector<Ran>;
static auto &unread = *new std::vector<Ran>, &decoded = *new std::vector<Ran>;
static auto& metrics = *new std::vector<std::string>;
static bool is_sampling, is_counting, is_monitoring;
static uint64_t last_crc;
static const char* REASONS[] = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_selected",
                                "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                                "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued"};

#define DOES(function, Parameters, work) \
  CUptiResult function(Parameters* p) { return work, CUPTI_SUCCESS; }
#define DOES_WITH_PERMISSION(function, Parameters) \
  CUptiResult function(Parameters*) { return getenv("DOUBLE_NO_PERMISSION") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS; }

extern "C" {
void double_sample(const char* name, uint64_t start_ns, uint64_t duration_ns) {
  std::lock_guard lock(mutex);
  Ran ran{name, start_ns, duration_ns / 1000};
  if (is_sampling) sampled.push_back(ran);
  if (is_counting) counted.push_back(ran);
  if (is_monitoring) unread.push_back(ran);
}
double double_sampled_value(size_t index) { return index < decoded.size() ? decoded[index].duration_us : -1; }

// All kernels are in the module that was loaded last.
DOES(cuptiGetCubinCrc, CUpti_GetCubinCrcParams, last_crc = p->cubinCrc = p->cubinSize)
DOES_WITH_PERMISSION(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams)
DOES(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams, 0)
DOES(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams, *p->numStallReasons = 4)
DOES(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams, 0)
DOES(cuptiPCSamplingStart, CUpti_PCSamplingStartParams, is_sampling = true)
DOES(cuptiPCSamplingStop, CUpti_PCSamplingStopParams, is_sampling = false)
CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* p) {
  for (uint32_t at = 0; at < 4; at++) p->stallReasonIndex[at] = at, strcpy(p->stallReasons[at], REASONS[at]);
  return CUPTI_SUCCESS;
}
// One kernel at a time.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* p) {
  auto& data = *static_cast<CUpti_PCSamplingData*>(p->pcSamplingData);
  data.totalNumPcs = sampled.empty() ? 0 : 2;
  for (uint32_t at = 0; at < data.totalNumPcs; at++) {
    CUpti_PCSamplingPCData& instruction = data.pPcData[at];
    uint32_t samples = sampled.back().duration_us * (1 + 2 * at);
    instruction.cubinCrc = last_crc, instruction.pcOffset = 16 * at;
    instruction.functionName = const_cast<char*>(sampled.back().name);
    instruction.stallReasonCount = 3;
    instruction.stallReason[0] = {0, samples};
    instruction.stallReason[1] = {1 + at, samples};
    instruction.stallReason[2] = {3, at};
  }
  if (!sampled.empty()) sampled.pop_back();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* p) {
  if (getenv("DOUBLE_NO_SHARED_METRICS") && strstr(p->pMetricName, "shared")) return CUPTI_ERROR_INVALID_METRIC_NAME;
  p->metric.metricId = metrics.size();
  return metrics.push_back(p->pMetricName), CUPTI_SUCCESS;
}
CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params*) {
  return getenv("DOUBLE_NO_PATCHING") ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}
DOES(cuptiSassMetricsEnable, CUpti_SassMetricsEnable_Params, is_counting = true)
DOES(cuptiSassMetricsDisable, CUpti_SassMetricsDisable_Params, (is_counting = false, counted.clear()))
DOES(cuptiSassMetricsGetDataProperties, CUpti_SassMetricsGetDataProperties_Params,
     (p->numOfPatchedInstructionRecords = counted.size() * metrics.size(), p->numOfInstances = 1))
CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* p) {
  if (p->structSize != CUpti_SassMetricsFlushData_Params_STRUCT_SIZE) return CUPTI_ERROR_INVALID_PARAMETER;
  for (size_t at = 0; at < p->numOfPatchedInstructionRecords; at++) {
    CUpti_SassMetrics_Data& record = p->pMetricsData[at];
    size_t metric = at % metrics.size();
    record.cubinCrc = last_crc, record.pcOffset = 0, record.functionName = counted[at / metrics.size()].name;
    record.pInstanceValues[0] = {metric, metrics[metric].find("ideal") == std::string::npos ? 32u : 4u};
  }
  return CUPTI_SUCCESS;
}

DOES(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params, p->numOfPasses = 1)
DOES_WITH_PERMISSION(cuptiPmSamplingGetCounterAvailability, CUpti_PmSampling_GetCounterAvailability_Params)
DOES(cuptiPmSamplingEnable, CUpti_PmSampling_Enable_Params, p->pPmSamplingObject = (CUpti_PmSampling_Object*)1)
DOES(cuptiPmSamplingDisable, CUpti_PmSampling_Disable_Params, 0)
DOES(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params, 0)
DOES(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params, p->counterDataSize = 1)
DOES(cuptiPmSamplingCounterDataImageInitialize, CUpti_PmSampling_CounterDataImage_Initialize_Params, decoded.clear())
DOES(cuptiPmSamplingStart, CUpti_PmSampling_Start_Params, is_monitoring = true)
DOES(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params, is_monitoring = false)
DOES(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params, p->numCompletedSamples = decoded.size())
DOES(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo_Params,
     p->endTimestamp = (p->startTimestamp = decoded[p->sampleIndex].start_ns) + 200'000)
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params*) {
  std::lock_guard lock(mutex);
  return decoded = std::exchange(unread, {}), CUPTI_SUCCESS;
}
}
