#include "launch_chooser.h"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstring>

namespace cudaprof {
namespace {

std::string demangled(const std::string& symbol) {
  char* text = symbol.rfind("_Z", 0) == 0 ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr;
  std::string name = text ? text : symbol;
  free(text);
  return name;
}

// It must begin a word, as in my_all_reduce and myAllReduce but not in small_reduce.
bool has_word(const std::string& name, const std::string& word) {
  for (const char* at = name.c_str(); (at = strcasestr(at, word.c_str())); at++)
    if (at == name.c_str() || !isalpha(at[-1]) || (isupper(*at) && islower(at[-1]))) return true;
  return false;
}

template <typename Record>
uint64_t hash_of(const Record& record) {
  return hash({reinterpret_cast<const char*>(&record), sizeof record});
}

}  // namespace

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words;
  for (size_t end = 0, start; (start = text.find_first_not_of(' ', end)) != text.npos;) {
    end = text.find(' ', start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

LaunchChooser::LaunchChooser(const Settings& settings, Spool& spool)
    : settings_(settings),
      spool_(spool),
      name_words_(words_of(settings.counted_words)),
      waiting_words_(words_of(settings.waiting_words)) {}

bool LaunchChooser::has_wanted_name(const std::string& symbol) const {
  if (name_words_.empty()) return true;
  std::string name = demangled(symbol);
  auto is_in_name = [&](const std::string& word) { return strcasestr(name.c_str(), word.c_str()) != nullptr; };
  return std::all_of(name_words_.begin(), name_words_.end(), is_in_name);
}

bool LaunchChooser::would_hang(const std::string& symbol) const {
  std::string name = demangled(symbol);
  // The user may know better, and says so by asking for that very word.
  auto waits = [&](const std::string& word) { return has_word(name, word) && !has_word(settings_.counted_words, word); };
  return std::any_of(waiting_words_.begin(), waiting_words_.end(), waits);
}

std::optional<uint64_t> LaunchChooser::turn_of(const std::string& symbol, const Launch& launch) {
  auto [entry, is_new] = kernels_.try_emplace(symbol);
  Kernel& kernel = entry->second;
  if (is_new && has_wanted_name(symbol)) {
    kernel.wanted = !would_hang(symbol);
    if (!kernel.wanted) spool_.note("waits", symbol);
  }
  if (!kernel.wanted) return {};

  LaunchesByConfiguration& seen = kernel.variants[launch.variant ? hash_of(*launch.variant) : 0];
  std::pair configuration{launch.function, hash_of(launch.configuration)};
  if (!seen.count(configuration) && seen.size() >= settings_.most_configurations) return {};
  uint64_t earlier = seen[configuration]++;
  if (earlier < settings_.skip_launches) return {};
  return earlier - settings_.skip_launches;
}

}  // namespace cudaprof
