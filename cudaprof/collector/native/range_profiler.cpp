#include "range_profiler.h"

namespace cudaprof {
namespace {

// More than one, so that a stray second kernel is noticed.
constexpr size_t MOST_RANGES = 2;

}  // namespace

RangeProfiler::RangeProfiler(const CuptiLibrary& cupti, CUcontext context, CUdevice device,
                             const std::vector<Metric>& wanted)
    : set(cupti, CUPTI_PROFILER_TYPE_RANGE_PROFILER, device, wanted), cupti_(cupti) {
  if (set.metrics.empty()) return;

  PARAMETERS(CUpti_RangeProfiler_Enable_Params, enable, pRangeProfilerObject);
  enable.ctx = context;
  check(cupti_, cupti_.cuptiRangeProfilerEnable(&enable));
  profiler_ = enable.pRangeProfilerObject;
}

RangeProfiler::~RangeProfiler() {
  PARAMETERS(CUpti_RangeProfiler_Disable_Params, disable, pRangeProfilerObject);
  disable.pRangeProfilerObject = profiler_;
  if (profiler_) cupti_.cuptiRangeProfilerDisable(&disable);
}

void RangeProfiler::start() {
  if (data_.empty()) {
    PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, counterDataSize);
    size.pRangeProfilerObject = profiler_;
    size.pMetricNames = set.names.data();
    size.numMetrics = set.names.size();
    size.maxNumOfRanges = size.maxNumRangeTreeNodes = MOST_RANGES;
    check(cupti_, cupti_.cuptiRangeProfilerGetCounterDataSize(&size));
    data_.resize(size.counterDataSize);
  }
  PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, clear, pCounterData);
  clear.pRangeProfilerObject = profiler_;
  clear.counterDataSize = data_.size();
  clear.pCounterData = data_.data();
  check(cupti_, cupti_.cuptiRangeProfilerCounterDataImageInitialize(&clear));

  PARAMETERS(CUpti_RangeProfiler_SetConfig_Params, config, targetNestingLevel);
  config.pRangeProfilerObject = profiler_;
  config.configSize = set.config.size();
  config.pConfig = set.config.data();
  config.counterDataImageSize = data_.size();
  config.pCounterDataImage = data_.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = CUPTI_KernelReplay;
  config.maxRangesPerPass = MOST_RANGES;
  config.numNestingLevels = config.minNestingLevel = config.targetNestingLevel = 1;
  check(cupti_, cupti_.cuptiRangeProfilerSetConfig(&config));

  PARAMETERS(CUpti_RangeProfiler_Start_Params, start, pRangeProfilerObject);
  start.pRangeProfilerObject = profiler_;
  check(cupti_, cupti_.cuptiRangeProfilerStart(&start));
}

std::vector<double> RangeProfiler::stop() {
  PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop, isAllPassSubmitted);
  stop.pRangeProfilerObject = profiler_;
  check(cupti_, cupti_.cuptiRangeProfilerStop(&stop));
  PARAMETERS(CUpti_RangeProfiler_DecodeData_Params, decode, numOfRangeDropped);
  decode.pRangeProfilerObject = profiler_;
  check(cupti_, cupti_.cuptiRangeProfilerDecodeData(&decode));
  PARAMETERS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info, numTotalRanges);
  info.pCounterDataImage = data_.data();
  info.counterDataImageSize = data_.size();
  check(cupti_, cupti_.cuptiRangeProfilerGetCounterDataInfo(&info));
  if (info.numTotalRanges != 1) return {};
  return set.evaluate(data_, 0);
}

}  // namespace cudaprof
