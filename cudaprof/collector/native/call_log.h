// Records API calls from CUPTI's callbacks, for a collector that sleeps between snapshots. CUPTI's own records of
// calls cannot serve it: switched on late, single calls yield none, and whole kinds slow the program for good.
#pragma once
#include "api_calls.h"
#include "gate.h"

namespace cudaprof {

class CallLog {
 public:
  CallLog(Spool& spool, const Gate& gate, const ApiCalls& calls) : spool_(spool), gate_(gate), calls_(calls) {}

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);
  // For one thread only.
  void flush();

 private:
  Spool& spool_;
  const Gate& gate_;
  const ApiCalls& calls_;
  std::mutex mutex_;
  Batch filling_, writing_;
};

}  // namespace cudaprof
