// The metrics that a GPU is to count: which of them it has, how it is set up for them, and their values.
#pragma once
#include <set>
#include <vector>

#include "profiler_error.h"

namespace cudaprof {

// One that is `optional` is part of a set, which also names metrics that only other GPUs have.
struct Metric {
  std::string name;
  bool optional;
};

class MetricSet {
 public:
  // Leaves out the metrics that the GPU lacks. Sampling over time cannot replay, so for that it also leaves out those
  // that do not fit into one pass with the ones before them.
  MetricSet(const CuptiLibrary& cupti, CUpti_ProfilerType type, CUdevice device, const std::vector<Metric>& wanted);
  ~MetricSet() { close_host(); }

  // A value for each of `metrics`, from one range or sample of a counter data image.
  std::vector<double> evaluate(const std::vector<uint8_t>& image, size_t index);

  std::vector<Metric> metrics, lacking;
  // The names of `metrics`, and their configuration image.
  std::vector<const char*> names;
  std::vector<uint8_t> config;

 private:
  void read_available_counters();
  void open_host();
  void close_host();
  std::set<std::string> base_metrics() const;
  bool configure(const std::vector<Metric>& some);

  const CuptiLibrary& cupti_;
  const CUpti_ProfilerType type_;
  const CUdevice device_;
  std::vector<uint8_t> available_counters_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
  bool is_host_fresh_ = false;
};

}  // namespace cudaprof
