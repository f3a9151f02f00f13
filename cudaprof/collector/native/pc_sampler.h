// Samples the program counters of the warps in one context, with the reason why each warp is waiting.
#pragma once
#include <map>
#include <vector>

#include "profiler_error.h"

namespace cudaprof {

// A figure about one instruction: its samples with one stall reason, or a metric.
struct InstructionValue {
  uint64_t cubin_crc;
  std::string function;
  uint32_t offset;
  // It lasts as long as what gave this value.
  std::string_view name;
  uint64_t value;
};

class PcSampler {
 public:
  PcSampler(const CuptiLibrary& cupti, CUcontext context);
  ~PcSampler();

  // The context must be idle at both.
  void start();
  std::vector<InstructionValue> stop();

 private:
  // Room for CUPTI to put samples in.
  struct Buffer {
    void reserve(size_t reason_count);
    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> instructions;
    std::vector<CUpti_PCSamplingStallReason> reasons;
  };
  void read_reasons();
  void configure();

  const CuptiLibrary& cupti_;
  const CUcontext context_;
  std::map<uint32_t, std::string> reasons_;
  // CUPTI insists on the first, and needs another to be drained into.
  Buffer configured_, drained_;
};

}  // namespace cudaprof
