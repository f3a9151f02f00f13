// Counts what each instruction of a kernel does, such as the sectors that it fetches. CUPTI patches the kernel's code
// for that, so the same launch cannot be sampled.
#pragma once
#include "pc_sampler.h"

namespace cudaprof {

class InstructionCounter {
 public:
  // Throws if the GPU lacks a metric, whose counts would read as 0. There may be only one for a device.
  InstructionCounter(const CuptiLibrary& cupti, CUdevice device, const std::vector<std::string>& wanted);

  // The context must be idle at both. Values of 0 are left out, and `cubin_crc` has only its lower half.
  void start(CUcontext context);
  std::vector<InstructionValue> stop(CUcontext context);

 private:
  const CuptiLibrary& cupti_;
  std::map<uint64_t, std::string> names_;
};

}  // namespace cudaprof
