#include "range_profiler.h"

#include <utility>

// Sized up to the last field that CUPTI 12.6 has, since the library may be older than our headers.
#define PARAMETERS(Type, variable, last_field) \
  Type variable{};                             \
  variable.structSize = CUPTI_PROFILER_STRUCT_SIZE(Type, last_field)

namespace cudaprof {
namespace {

// More than one, so that a stray second kernel is noticed.
constexpr size_t MOST_RANGES = 2;

}  // namespace

void RangeProfiler::check(CUptiResult result) const {
  if (result != CUPTI_SUCCESS) throw ProfilerError(cupti_.describe(result));
}

RangeProfiler::RangeProfiler(const CuptiLibrary& cupti, CUcontext context, CUdevice device,
                             const std::vector<Metric>& wanted)
    : cupti_(cupti) {
  if (!cupti.has_range_profiler()) throw ProfilerError("too old");
  PARAMETERS(CUpti_Profiler_Initialize_Params, initialize, pPriv);
  check(cupti_.cuptiProfilerInitialize(&initialize));
  configure(device, wanted);
  if (metrics.empty()) return;

  PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable, pRangeProfilerObject);
  enable.ctx = context;
  check(cupti_.cuptiRangeProfilerEnable(&enable));
  profiler_ = enable.pRangeProfilerObject;
}

RangeProfiler::~RangeProfiler() {
  PARAMETERS(CUpti_RangeProfiler_Disable_Params, disable, pRangeProfilerObject);
  disable.pRangeProfilerObject = profiler_;
  if (profiler_) cupti_.cuptiRangeProfilerDisable(&disable);
  close_host();
}

void RangeProfiler::open_host(CUdevice device) {
  close_host();
  PARAMETERS(CUpti_Device_GetChipName_Params, chip, pChipName);
  chip.deviceIndex = device;
  check(cupti_.cuptiDeviceGetChipName(&chip));
  PARAMETERS(CUpti_Profiler_Host_Initialize_Params, host, pHostObject);
  host.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER;
  host.pChipName = chip.pChipName;
  check(cupti_.cuptiProfilerHostInitialize(&host));
  host_ = host.pHostObject;
}

void RangeProfiler::close_host() {
  PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, host, pHostObject);
  if ((host.pHostObject = std::exchange(host_, nullptr))) cupti_.cuptiProfilerHostDeinitialize(&host);
}

CUptiResult RangeProfiler::add(const std::vector<Metric>& some) {
  names_.clear();
  for (const Metric& metric : some) names_.push_back(metric.name.c_str());
  PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, numMetrics);
  add.pHostObject = host_;
  add.ppMetricNames = names_.data();
  add.numMetrics = names_.size();
  return cupti_.cuptiProfilerHostConfigAddMetrics(&add);
}

std::set<std::string> RangeProfiler::base_metrics() const {
  std::set<std::string> names;
  for (auto type : {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, list, numMetrics);
    list.pHostObject = host_;
    list.metricType = type;
    check(cupti_.cuptiProfilerHostGetBaseMetrics(&list));
    names.insert(list.ppMetricNames, list.ppMetricNames + list.numMetrics);
  }
  return names;
}

// The metrics are added by one call to a fresh host object. After a refusal it refuses everything, and metrics that
// patch the kernel's code all get one value if they come by several calls.
void RangeProfiler::configure(CUdevice device, const std::vector<Metric>& wanted) {
  open_host(device);
  std::set<std::string> known = base_metrics();
  for (const Metric& metric : wanted)
    (known.count(metric.name.substr(0, metric.name.find('.'))) ? metrics : lacking).push_back(metric);
  if (!metrics.empty() && add(metrics) != CUPTI_SUCCESS) {
    for (const Metric& metric : std::exchange(metrics, {})) {  // One has a suffix that does not exist.
      open_host(device);
      (add({metric}) == CUPTI_SUCCESS ? metrics : lacking).push_back(metric);
    }
    open_host(device);
    if (!metrics.empty()) check(add(metrics));
  }
  if (metrics.empty()) return;

  PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, configImageSize);
  size.pHostObject = host_;
  check(cupti_.cuptiProfilerHostGetConfigImageSize(&size));
  config_.resize(size.configImageSize);
  PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, image, pConfigImage);
  image.pHostObject = host_;
  image.configImageSize = config_.size();
  image.pConfigImage = config_.data();
  check(cupti_.cuptiProfilerHostGetConfigImage(&image));
}

void RangeProfiler::start() {
  if (data_.empty()) {
    PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, counterDataSize);
    size.pRangeProfilerObject = profiler_;
    size.pMetricNames = names_.data();
    size.numMetrics = names_.size();
    size.maxNumOfRanges = size.maxNumRangeTreeNodes = MOST_RANGES;
    check(cupti_.cuptiRangeProfilerGetCounterDataSize(&size));
    data_.resize(size.counterDataSize);
  }
  PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, clear, pCounterData);
  clear.pRangeProfilerObject = profiler_;
  clear.counterDataSize = data_.size();
  clear.pCounterData = data_.data();
  check(cupti_.cuptiRangeProfilerCounterDataImageInitialize(&clear));

  PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, config, targetNestingLevel);
  config.pRangeProfilerObject = profiler_;
  config.configSize = config_.size();
  config.pConfig = config_.data();
  config.counterDataImageSize = data_.size();
  config.pCounterDataImage = data_.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = CUPTI_KernelReplay;
  config.maxRangesPerPass = MOST_RANGES;
  config.numNestingLevels = config.minNestingLevel = config.targetNestingLevel = 1;
  check(cupti_.cuptiRangeProfilerSetConfig(&config));

  PARAMETERS(CUpti_RangeProfiler_Start_Params, start, pRangeProfilerObject);
  start.pRangeProfilerObject = profiler_;
  check(cupti_.cuptiRangeProfilerStart(&start));
}

std::vector<double> RangeProfiler::stop() {
  PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop, isAllPassSubmitted);
  stop.pRangeProfilerObject = profiler_;
  check(cupti_.cuptiRangeProfilerStop(&stop));
  PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decode, numOfRangeDropped);
  decode.pRangeProfilerObject = profiler_;
  check(cupti_.cuptiRangeProfilerDecodeData(&decode));
  PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info, numTotalRanges);
  info.pCounterDataImage = data_.data();
  info.counterDataImageSize = data_.size();
  check(cupti_.cuptiRangeProfilerGetCounterDataInfo(&info));
  if (info.numTotalRanges != 1) return {};

  std::vector<double> values(names_.size());
  PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate, pMetricValues);
  evaluate.pHostObject = host_;
  evaluate.pCounterDataImage = data_.data();
  evaluate.counterDataImageSize = data_.size();
  evaluate.ppMetricNames = names_.data();
  evaluate.numMetrics = names_.size();
  evaluate.pMetricValues = values.data();
  check(cupti_.cuptiProfilerHostEvaluateToGpuValues(&evaluate));
  return values;
}

}  // namespace cudaprof
