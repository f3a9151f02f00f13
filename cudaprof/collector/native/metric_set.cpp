#include "metric_set.h"

#include <utility>

namespace cudaprof {

MetricSet::MetricSet(const CuptiLibrary& cupti, CUpti_ProfilerType type, CUdevice device,
                     const std::vector<Metric>& wanted)
    : cupti_(cupti), type_(type), device_(device) {
  initialize_profiling(cupti);
  if (type == CUPTI_PROFILER_TYPE_PM_SAMPLING) read_available_counters();
  open_host();
  std::set<std::string> known = base_metrics();
  for (const Metric& metric : wanted)
    (known.count(metric.name.substr(0, metric.name.find('.'))) ? metrics : lacking).push_back(metric);
  if (metrics.empty() || configure(metrics)) return;

  // One has a suffix that does not exist, or does not fit.
  bool must_fit_together = type == CUPTI_PROFILER_TYPE_PM_SAMPLING;
  for (const Metric& metric : std::exchange(metrics, {})) {
    std::vector<Metric> tried = must_fit_together ? metrics : std::vector<Metric>{};
    tried.push_back(metric);
    (configure(tried) ? metrics : lacking).push_back(metric);
  }
  if (!metrics.empty() && !configure(metrics)) throw ProfilerError("the metrics cannot be read together");
}

// No sample would ever be complete if it had a counter that cannot be had, such as NVLink's in a virtual machine.
void MetricSet::read_available_counters() {
  PARAMETERS(CUpti_PmSampling_GetCounterAvailability_Params, available, pCounterAvailabilityImage);
  available.deviceIndex = device_;
  check(cupti_, cupti_.cuptiPmSamplingGetCounterAvailability(&available));
  available_counters_.resize(available.counterAvailabilityImageSize);
  available.pCounterAvailabilityImage = available_counters_.data();
  check(cupti_, cupti_.cuptiPmSamplingGetCounterAvailability(&available));
}

void MetricSet::open_host() {
  close_host();
  PARAMETERS(CUpti_Profiler_Host_Initialize_Params, host, pHostObject);
  host.profilerType = type_;
  host.pChipName = chip_name(cupti_, device_);
  if (!available_counters_.empty()) host.pCounterAvailabilityImage = available_counters_.data();
  check(cupti_, cupti_.cuptiProfilerHostInitialize(&host));
  host_ = host.pHostObject;
  is_host_fresh_ = true;
}

void MetricSet::close_host() {
  PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, host, pHostObject);
  if ((host.pHostObject = std::exchange(host_, nullptr))) cupti_.cuptiProfilerHostDeinitialize(&host);
}

std::set<std::string> MetricSet::base_metrics() const {
  std::set<std::string> known;
  for (auto type : {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, list, numMetrics);
    list.pHostObject = host_;
    list.metricType = type;
    check(cupti_, cupti_.cuptiProfilerHostGetBaseMetrics(&list));
    known.insert(list.ppMetricNames, list.ppMetricNames + list.numMetrics);
  }
  return known;
}

// The metrics are added by one call to a fresh host object. After a refusal it refuses everything, and metrics that
// patch the kernel's code all get one value if they come by several calls.
bool MetricSet::configure(const std::vector<Metric>& some) {
  if (!is_host_fresh_) open_host();
  is_host_fresh_ = false;
  names.clear();
  for (const Metric& metric : some) names.push_back(metric.name.c_str());
  PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, numMetrics);
  add.pHostObject = host_;
  add.ppMetricNames = names.data();
  add.numMetrics = names.size();
  if (cupti_.cuptiProfilerHostConfigAddMetrics(&add) != CUPTI_SUCCESS) return false;

  PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, configImageSize);
  size.pHostObject = host_;
  check(cupti_, cupti_.cuptiProfilerHostGetConfigImageSize(&size));
  config.resize(size.configImageSize);
  PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image, pConfigImage);
  image.pHostObject = host_;
  image.configImageSize = config.size();
  image.pConfigImage = config.data();
  check(cupti_, cupti_.cuptiProfilerHostGetConfigImage(&image));
  if (type_ != CUPTI_PROFILER_TYPE_PM_SAMPLING) return true;

  PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes, numOfPasses);
  passes.configImageSize = config.size();
  passes.pConfigImage = config.data();
  check(cupti_, cupti_.cuptiProfilerHostGetNumOfPasses(&passes));
  return passes.numOfPasses == 1;
}

std::vector<double> MetricSet::evaluate(const std::vector<uint8_t>& image, size_t index) {
  std::vector<double> values(names.size());
  PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate, pMetricValues);
  evaluate.pHostObject = host_;
  evaluate.pCounterDataImage = image.data();
  evaluate.counterDataImageSize = image.size();
  evaluate.rangeIndex = index;
  evaluate.ppMetricNames = names.data();
  evaluate.numMetrics = names.size();
  evaluate.pMetricValues = values.data();
  check(cupti_, cupti_.cuptiProfilerHostEvaluateToGpuValues(&evaluate));
  return values;
}

}  // namespace cudaprof
