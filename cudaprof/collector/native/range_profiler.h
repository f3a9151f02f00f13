// Reads the hardware counters of one launch at a time in one context. CUPTI replays the kernel as often as needed.
#pragma once
#include "metric_set.h"

namespace cudaprof {

class RangeProfiler {
 public:
  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, CUdevice device, const std::vector<Metric>& wanted);
  ~RangeProfiler();

  void start();
  // A value for each of the set's metrics, or none unless just one kernel ran since `start`.
  std::vector<double> stop();

  MetricSet set;

 private:
  const CuptiLibrary& cupti_;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  std::vector<uint8_t> data_;
};

}  // namespace cudaprof
