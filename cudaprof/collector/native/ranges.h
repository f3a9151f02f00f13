// The NVTX ranges and marks of this process.
#pragma once
#include <optional>
#include <unordered_map>

#include "gate.h"

namespace cudaprof {

class Ranges {
 public:
  Ranges(const Settings& settings, Spool& spool, Gate& gate) : settings_(settings), spool_(spool), gate_(gate) {}

  uint64_t open(std::string_view name, std::string_view domain, format::RangeStyle style, uint32_t thread);
  // A `name` replaces the one that the range was opened with. A `communicator` is that of the kernels launched in it.
  void close(uint64_t id, std::optional<std::string> name, std::optional<uint64_t> communicator);
  // The program has submitted events with times of its own, which are not recorded.
  void note_deferred_events();

  // Writes what has closed and, once each, what is still open.
  void flush();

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
  Batch filling_, writing_;
  std::atomic<bool> met_deferred_events_{false};
};

}  // namespace cudaprof
