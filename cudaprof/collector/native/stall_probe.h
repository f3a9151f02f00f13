// The stall pass: samples the chosen launches, counts the instructions of one more, and keeps their compiled code.
#pragma once
#include "instruction_counter.h"
#include "launch_watcher.h"

namespace cudaprof {

class StallProbe : public Probe {
 public:
  StallProbe(const Settings& settings, const CuptiLibrary& cupti, const DriverLibrary& driver, Spool& spool);

  bool begin(Place place, const std::string& symbol, const Launch& launch) override;
  bool begin_graph(Place place, CUgraphExec graph) override;
  void end(bool has_launched) override;
  void on_module(std::string_view cubin) override;
  void on_context_ending(CUcontext context) override { samplers_.erase(context); }

 private:
  void start_sampling(Place place);
  bool start_counting(Place place);
  std::vector<InstructionValue> stop_counting();
  void give_up_counting(const ProfilerError& error);
  void add_cubin(Batch& batch, uint32_t id);

  const Settings& settings_;
  const CuptiLibrary& cupti_;
  const DriverLibrary& driver_;
  Spool& spool_;
  LaunchChooser chooser_;
  std::map<CUcontext, std::unique_ptr<PcSampler>> samplers_;
  std::map<CUdevice, InstructionCounter> counters_;
  bool can_count_ = true;
  std::map<CUgraphExec, uint64_t> graph_launches_;

  // What is being measured. A graph has no launch.
  Place place_{};
  bool is_counting_ = false;
  std::string symbol_;
  std::optional<Launch> launch_;
  uint64_t last_id_ = 0;

  // The modules that have been loaded. Each is emptied once it has been written.
  std::mutex cubins_mutex_;
  std::map<uint32_t, std::string> cubins_;
};

}  // namespace cudaprof
