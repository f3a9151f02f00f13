// The NVTX ranges and marks of this process.
#pragma once
#include <unordered_map>

#include "gate.h"

namespace cudaprof {

class Ranges {
 public:
  Ranges(const Settings& settings, Spool& spool, Gate& gate) : settings_(settings), spool_(spool), gate_(gate) {}

  uint64_t open(std::string_view name, std::string_view domain, format::RangeStyle style, uint32_t thread);
  void close(uint64_t id);

  // Writes what has closed and, once each, what is still open.
  void flush();

 private:
  struct Open {
    format::Range record;
    std::string name;
    std::string_view domain;
    bool written;
  };
  void write(Open& range);

  const Settings& settings_;
  Spool& spool_;
  Gate& gate_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Open> open_;
  Batch filling_, writing_;
};

}  // namespace cudaprof
