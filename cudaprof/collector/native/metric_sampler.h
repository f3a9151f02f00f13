// Samples how busy the units of each GPU are, such as its tensor cores and its DRAM, beside an ordinary trace.
#pragma once
#include <map>
#include <memory>

#include "gate.h"
#include "metric_set.h"

namespace cudaprof {

class MetricSampler {
 public:
  MetricSampler(const Settings& settings, const CuptiLibrary& cupti, Spool& spool, const Gate& gate)
      : settings_(settings), cupti_(cupti), spool_(spool), gate_(gate) {}

  // Begins on the context's device, unless that has happened. A failure is noted in the spool.
  void on_call_in(CUcontext context);
  // Writes out the samples so far. It must be called several times a second.
  void tick();
  // Also ends the sampling.
  void finish();

 private:
  struct Device {
    std::unique_ptr<MetricSet> set;
    CUpti_PmSampling_Object* sampler = nullptr;
    std::vector<uint8_t> image;
    std::vector<float> last_values;
  };
  void start(uint8_t ordinal, Device& device);
  void clear_image(Device& device);
  void drain(uint8_t ordinal, Device& device);
  void add_sample(Batch& batch, uint8_t ordinal, Device& device, size_t index);
  void end(Device& device);
  template <typename Work>
  void noting_failure(Device& device, Work work);

  const Settings& settings_;
  const CuptiLibrary& cupti_;
  Spool& spool_;
  const Gate& gate_;
  std::mutex mutex_;
  std::map<uint8_t, Device> devices_;
};

}  // namespace cudaprof
