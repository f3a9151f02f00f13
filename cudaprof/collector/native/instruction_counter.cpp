#include "instruction_counter.h"

namespace cudaprof {

InstructionCounter::InstructionCounter(const CuptiLibrary& cupti, CUdevice device,
                                       const std::vector<std::string>& wanted)
    : cupti_(cupti) {
  initialize_profiling(cupti);
  std::vector<CUpti_SassMetrics_Config> configs;
  for (const std::string& name : wanted) {
    PARAMETERS(CUpti_SassMetrics_GetProperties_Params, properties, metric);
    properties.pChipName = chip_name(cupti, device);
    properties.pMetricName = name.c_str();
    if (cupti.cuptiSassMetricsGetProperties(&properties) != CUPTI_SUCCESS) throw ProfilerError("the GPU lacks " + name);
    names_[properties.metric.metricId] = name;
    configs.push_back({properties.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  }
  PARAMETERS(CUpti_SassMetricsSetConfig_Params, config, deviceIndex);
  config.numOfMetricConfig = configs.size();
  config.pConfigs = configs.data();
  config.deviceIndex = device;
  check(cupti, cupti.cuptiSassMetricsSetConfig(&config));
}

void InstructionCounter::start(CUcontext context) {
  PARAMETERS(CUpti_SassMetricsEnable_Params, enable, enableLazyPatching);
  enable.ctx = context;
  enable.enableLazyPatching = 1;
  check(cupti_, cupti_.cuptiSassMetricsEnable(&enable));
}

std::vector<InstructionValue> InstructionCounter::stop(CUcontext context) {
  PARAMETERS(CUpti_SassMetricsGetDataProperties_Params, size, numOfInstances);
  size.ctx = context;
  CUptiResult result = cupti_.cuptiSassMetricsGetDataProperties(&size);

  std::vector<CUpti_SassMetrics_Data> records(size.numOfPatchedInstructionRecords);
  std::vector<CUpti_SassMetrics_InstanceValue> instances(records.size() * size.numOfInstances);
  for (size_t at = 0; at < records.size(); at++) records[at].pInstanceValues = &instances[at * size.numOfInstances];
  PARAMETERS(CUpti_SassMetricsFlushData_Params, flush, numOfInstances);  // Not its last field, but CUPTI insists.
  flush.ctx = context;
  flush.numOfPatchedInstructionRecords = records.size();
  flush.numOfInstances = size.numOfInstances;
  flush.pMetricsData = records.data();
  if (result == CUPTI_SUCCESS && !instances.empty()) result = cupti_.cuptiSassMetricsFlushData(&flush);

  std::vector<InstructionValue> values;
  for (const CUpti_SassMetrics_Data& record : records)
    for (size_t at = 0; at < size.numOfInstances && record.functionName; at++) {
      auto [id, value] = record.pInstanceValues[at];
      if (value && names_.count(id))
        values.push_back({record.cubinCrc, record.functionName, record.pcOffset, names_[id], value});
    }

  // Even after a failure, or every later kernel would be patched.
  PARAMETERS(CUpti_SassMetricsDisable_Params, disable, numOfDroppedRecords);
  disable.ctx = context;
  check(cupti_, cupti_.cuptiSassMetricsDisable(&disable));
  check(cupti_, result);
  return values;
}

}  // namespace cudaprof
