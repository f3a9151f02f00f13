// Chooses the launches whose counters are read.
#pragma once
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "settings.h"
#include "spool_format.h"

namespace cudaprof {

// A launch, with all that tells it from others of the same name.
struct Launch {
  format::Counted configuration;
  // Absent if the driver would not say.
  std::optional<format::Variant> variant;
  // Variants that agree in everything else are still different functions.
  const void* function;
};

class LaunchChooser {
 public:
  enum class Choice { Count, Skip, Waits };

  explicit LaunchChooser(const Settings& settings);
  // `Waits` is given once for each kernel that replaying would hang.
  Choice choose(const std::string& symbol, const Launch& launch);

 private:
  using LaunchesByConfiguration = std::map<std::pair<const void*, uint64_t>, uint64_t>;
  struct Kernel {
    bool wanted = false;
    // Each has its own limit of configurations, or an autotuner's losers would use it up before the winner is tried.
    std::unordered_map<uint64_t, LaunchesByConfiguration> variants;
  };

  const Settings& settings_;
  const std::vector<std::string> name_words_, waiting_words_;
  std::unordered_map<std::string, Kernel> kernels_;
};

std::vector<std::string> words_of(const std::string& text);

}  // namespace cudaprof
