// Chooses the launches that an extra pass measures.
#pragma once
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "settings.h"
#include "spool.h"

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
  LaunchChooser(const Settings& settings, Spool& spool);

  // How many launches of this kernel and configuration came before it, not counting those that the user skips.
  // Absent if it is not to be measured in any case.
  std::optional<uint64_t> turn_of(const std::string& symbol, const Launch& launch);
  // Whether it has the words that the user gave.
  bool has_wanted_name(const std::string& symbol) const;

 private:
  using LaunchesByConfiguration = std::map<std::pair<const void*, uint64_t>, uint64_t>;
  struct Kernel {
    bool wanted = false;
    // Each has its own limit of configurations, or an autotuner's losers would use it up before the winner is tried.
    std::unordered_map<uint64_t, LaunchesByConfiguration> variants;
  };

  bool would_hang(const std::string& symbol) const;

  const Settings& settings_;
  Spool& spool_;
  const std::vector<std::string> name_words_, waiting_words_;
  std::unordered_map<std::string, Kernel> kernels_;
};

std::vector<std::string> words_of(const std::string& text);

}  // namespace cudaprof
