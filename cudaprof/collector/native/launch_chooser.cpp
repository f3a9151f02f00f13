#include "launch_chooser.h"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "spool.h"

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

LaunchChooser::LaunchChooser(const Settings& settings)
    : settings_(settings),
      name_words_(words_of(settings.counted_words)),
      waiting_words_(words_of(settings.waiting_words)) {}

LaunchChooser::Choice LaunchChooser::choose(const std::string& symbol, const Launch& launch) {
  auto [entry, is_new] = kernels_.try_emplace(symbol);
  Kernel& kernel = entry->second;
  if (is_new) {
    std::string name = demangled(symbol);
    auto is_in_name = [&](const std::string& word) { return strcasestr(name.c_str(), word.c_str()) != nullptr; };
    if (!std::all_of(name_words_.begin(), name_words_.end(), is_in_name)) return Choice::Skip;
    // The user may know better, and says so by asking for that very word.
    auto waits = [&](const std::string& word) { return has_word(name, word) && !has_word(settings_.counted_words, word); };
    if (std::any_of(waiting_words_.begin(), waiting_words_.end(), waits)) return Choice::Waits;
    kernel.wanted = true;
  }
  if (!kernel.wanted) return Choice::Skip;

  LaunchesByConfiguration& seen = kernel.variants[launch.variant ? hash_of(*launch.variant) : 0];
  std::pair configuration{launch.function, hash_of(launch.configuration)};
  if (!seen.count(configuration) && seen.size() >= settings_.most_configurations) return Choice::Skip;
  uint64_t earlier = seen[configuration]++;
  bool taken = earlier >= settings_.skip_launches && earlier - settings_.skip_launches < settings_.take_launches;
  return taken ? Choice::Count : Choice::Skip;
}

}  // namespace cudaprof
