// Reads the hardware counters of one launch at a time in one context. CUPTI replays the kernel as often as needed.
#pragma once
#include <set>
#include <stdexcept>
#include <vector>

#include "cupti_library.h"

namespace cudaprof {

struct ProfilerError : std::runtime_error {
  using runtime_error::runtime_error;
};

// One that is `optional` is part of a set, which also names metrics that only other GPUs have.
struct Metric {
  std::string name;
  bool optional;
};

class RangeProfiler {
 public:
  // Leaves out the metrics that the GPU lacks.
  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, CUdevice device, const std::vector<Metric>& wanted);
  ~RangeProfiler();

  void start();
  // A value for each of `metrics`, or none unless just one kernel ran since `start`.
  std::vector<double> stop();

  std::vector<Metric> metrics, lacking;

 private:
  void check(CUptiResult result) const;
  void open_host(CUdevice device);
  void close_host();
  std::set<std::string> base_metrics() const;
  CUptiResult add(const std::vector<Metric>& some);
  void configure(CUdevice device, const std::vector<Metric>& wanted);

  const CuptiLibrary& cupti_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
  CUpti_RangeProfiler_Object* profiler_ = nullptr;
  std::vector<const char*> names_;
  std::vector<uint8_t> config_, data_;
};

}  // namespace cudaprof
