// Turns CUPTI's activity records into the spool's.
#pragma once
#include <optional>

#include "api_calls.h"
#include "gate.h"
#include "spool.h"
#include "stacks.h"
#include "watchdog.h"

namespace cudaprof {

// Whether a record in a buffer that CUPTI still holds is final. Nothing for kinds that have no times.
std::optional<bool> has_ended(const CUpti_Activity& record);

// Lives for one buffer: a name's address is only known to mean one name for that long.
class Translator {
 public:
  // `stacks` may be null.
  Translator(Spool& spool, const Gate& gate, const ApiCalls& calls, Stacks* stacks, Batch& batch)
      : spool_(spool), gate_(gate), calls_(calls), stacks_(stacks), batch_(batch) {}
  void add(const CUpti_Activity& record);

  // The kernels, copies and memsets that were added, if they have run.
  std::vector<FinishedWork> finished;

 private:
  // Later versions of these records only append fields, so the oldest that CUDA 12 has serves for all.
  void add(const CUpti_ActivityKernel9& kernel);
  void add(const CUpti_ActivityMemset4& fill);
  void add(const CUpti_ActivityUnifiedMemoryCounter2& migration);
  void add(const CUpti_ActivityAPI& call);
  void add(const CUpti_ActivityDevice4& device);
  template <typename Copy>
  void add_copy(const Copy& copy);
  uint64_t name(const char* text);
  uint64_t stack_of_node(uint32_t graph, uint64_t node) const;
  void add_transfer(format::Kind kind, const format::Transfer& transfer, uint64_t node);

  Spool& spool_;
  const Gate& gate_;
  const ApiCalls& calls_;
  Stacks* const stacks_;
  Batch& batch_;
  std::array<std::pair<const char*, uint64_t>, 257> names_by_address_{};
};

}  // namespace cudaprof
