// The counter pass: wraps the chosen launches in the range profiler.
#pragma once
#include "launch_watcher.h"
#include "range_profiler.h"

namespace cudaprof {

class CounterProbe : public Probe {
 public:
  CounterProbe(const Settings& settings, const CuptiLibrary& cupti, Spool& spool)
      : settings_(settings), cupti_(cupti), spool_(spool), chooser_(settings, spool) {}

  bool begin(Place place, const std::string& symbol, const Launch& launch) override;
  bool begin_graph(Place place, CUgraphExec graph) override;
  void end(bool has_launched) override;
  void on_context_ending(CUcontext context) override { profilers_.erase(context); }

 private:
  RangeProfiler& profiler_of(Place place);

  const Settings& settings_;
  const CuptiLibrary& cupti_;
  Spool& spool_;
  LaunchChooser chooser_;
  std::map<CUcontext, std::unique_ptr<RangeProfiler>> profilers_;
  RangeProfiler* running_ = nullptr;
  std::string symbol_;
  Launch launch_{};
  uint64_t last_id_ = 0;
  bool met_graph_ = false;
};

}  // namespace cudaprof
