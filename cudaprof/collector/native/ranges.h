// The NVTX ranges and marks of this process.
#pragma once
#include <optional>
#include <unordered_map>

#include "gate.h"
#include "nccl_calls.h"

namespace cudaprof {

class Ranges {
 public:
  Ranges(const Settings& settings, Spool& spool, Gate& gate) : settings_(settings), spool_(spool), gate_(gate) {}

  uint64_t open(std::string_view name, std::string_view domain, format::RangeStyle style, uint32_t thread);
  // A `name` replaces the one that the range was opened with.
  void close(uint64_t id, std::optional<std::string> name);
  // A call of NCCL's that is just ending has launched these operations.
  void note_launch(const NcclLaunch& launch, uint32_t thread);
  // Does nothing unless the arguments tell the size of a communicator.
  void note_communicator(const NcclArguments& arguments);
  // The program has submitted events with times of its own, which are not recorded.
  void note_deferred_events();

  // Writes what has closed and, once each, what is still open.
  void flush();
  // What is still open is written again, as a new segment needs.
  void restate();

 private:
  struct Open {
    format::Range record;
    std::string name;
    std::string_view domain;
    bool holds_gate;
    bool written;
  };
  void write(Open& range);

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Open> open_;
  Batch filling_, writing_, lasting_;
  std::atomic<bool> met_deferred_events_{false};
};

}  // namespace cudaprof
