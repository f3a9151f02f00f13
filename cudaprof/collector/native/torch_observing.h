// PyTorch spends half a microsecond on each operator that it reports, and a third of them never launch a kernel.
// It keeps a flag for each that says whether to report it. These are the flags of those.
#pragma once
#include <vector>

namespace cudaprof {

class IdleOperators {
 public:
  // `library` is the handle of libtorch_cpu.so. Finds none unless the flag's place is beyond doubt.
  void find(void* library);
  void set_reported(bool is_reported) const;

 private:
  std::vector<volatile bool*> flags_;
};

}  // namespace cudaprof
