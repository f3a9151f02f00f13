// Chooses the launches whose counters are read.
#pragma once
#include <unordered_map>
#include <vector>

#include "settings.h"
#include "spool_format.h"

namespace cudaprof {

class Sampling {
 public:
  enum class Choice { Count, Pass, Waits };

  explicit Sampling(const Settings& settings);
  // `Waits` is given once for each kernel that replaying would hang.
  Choice choose(const std::string& symbol, const format::Counted& launch);

 private:
  struct Kernel {
    bool wanted = false;
    std::unordered_map<uint64_t, uint64_t> launches_by_configuration;
  };

  const Settings& settings_;
  const std::vector<std::string> name_words_, waiting_words_;
  std::unordered_map<std::string, Kernel> kernels_;
};

std::vector<std::string> words_of(const std::string& text);

}  // namespace cudaprof
