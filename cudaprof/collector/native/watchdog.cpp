#include "watchdog.h"

#include <algorithm>

#include "clock.h"

namespace cudaprof {
namespace {

// Each thread's records come in buffers of their own. Those of one moment have all come after this long.
constexpr int64_t SETTLING_NS = 500'000'000;
// A window holds this many of the longest gaps that the last one had, and so about as many steps.
constexpr int64_t GAPS_IN_WINDOW = 12;
constexpr int64_t SHORTEST_WINDOW_NS = 2'000'000'000, LONGEST_WINDOW_NS = 600'000'000'000;
constexpr uint64_t LEAST_REGULAR_COUNT = 10;
// A pause is this many times the usual gap, and longer than a busy host's jitter.
constexpr int64_t PAUSE_FACTOR = 2;
constexpr int64_t LEAST_EXCESS_NS = 50'000'000;

}  // namespace

void Watchdog::note_finished(const std::vector<FinishedWork>& work) {
  if (work.empty()) return;
  last_progress_ns_ = now_ns();
  if (!seeks_pauses_) return;
  std::lock_guard lock(mutex_);
  waiting_.insert(waiting_.end(), work.begin(), work.end());
}

std::vector<FinishedWork> Watchdog::take_settled_work() {
  int64_t settled_ns = now_ns() - SETTLING_NS;
  auto is_settled = [&](const FinishedWork& work) { return work.start_ns < settled_ns; };
  std::vector<FinishedWork> settled;
  {
    std::lock_guard lock(mutex_);
    auto end = std::stable_partition(waiting_.begin(), waiting_.end(), is_settled);
    settled.assign(waiting_.begin(), end);
    waiting_.erase(waiting_.begin(), end);
  }
  auto is_earlier = [](const FinishedWork& one, const FinishedWork& other) { return one.start_ns < other.start_ns; };
  std::stable_sort(settled.begin(), settled.end(), is_earlier);
  return settled;
}

std::optional<Pause> Watchdog::find_pause() {
  std::optional<Pause> found;
  for (const FinishedWork& work : take_settled_work()) {
    Rhythm& rhythm = rhythms_[work.name];
    Pause absence{rhythm.last_ns, work.start_ns};
    int64_t longest_usual_ns = std::max(PAUSE_FACTOR * rhythm.usual_gap_ns, rhythm.usual_gap_ns + LEAST_EXCESS_NS);
    bool is_unusual = rhythm.usual_gap_ns && absence.end_ns - absence.start_ns > longest_usual_ns;
    if (is_unusual && is_news(absence)) found = absence;
    rhythm.add(work.start_ns);
    if (work.start_ns >= window_end_ns_) close_window(work.start_ns);
  }
  return found;
}

// Every kernel of a step sees the same pause. So one that follows closely on another must be clearly longer.
bool Watchdog::is_news(const Pause& pause) {
  int64_t last_length_ns = last_pause_.end_ns - last_pause_.start_ns;
  bool follows_closely = pause.start_ns < last_pause_.end_ns + last_length_ns;
  if (follows_closely && pause.end_ns - pause.start_ns < PAUSE_FACTOR * last_length_ns) return false;
  last_pause_ = pause;
  return true;
}

void Watchdog::Rhythm::add(int64_t time_ns) {
  if (count++ == 0) first_ns = time_ns;
  int64_t gap_ns = last_ns ? time_ns - last_ns : 0;
  for (int64_t& longest_ns : longest_gaps_ns)
    if (gap_ns > longest_ns) std::swap(gap_ns, longest_ns);
  last_ns = std::max(last_ns, time_ns);
}

void Watchdog::close_window(int64_t time_ns) {
  auto is_regular = [&](const Rhythm& rhythm) {
    return rhythm.count >= LEAST_REGULAR_COUNT && rhythm.last_ns - rhythm.first_ns >= SHORTEST_WINDOW_NS / 2;
  };
  auto has_regular_rhythm = [&](const auto& entry) { return is_regular(entry.second); };
  if (std::none_of(rhythms_.begin(), rhythms_.end(), has_regular_rhythm)) {
    window_end_ns_ = time_ns + SHORTEST_WINDOW_NS;
    return;
  }
  int64_t longest_gap_ns = 0;
  for (auto entry = rhythms_.begin(); entry != rhythms_.end();) {
    Rhythm& rhythm = entry->second;
    // The two longest gaps are passed over, so that a pause does not become usual.
    int64_t usual_gap_ns = is_regular(rhythm) ? rhythm.longest_gaps_ns.back() : 0;
    if (usual_gap_ns) longest_gap_ns = std::max(longest_gap_ns, rhythm.longest_gaps_ns.front());
    bool has_run = rhythm.count > 0;
    rhythm = {rhythm.last_ns, usual_gap_ns};
    entry = has_run ? std::next(entry) : rhythms_.erase(entry);
  }
  window_end_ns_ = time_ns + std::clamp(GAPS_IN_WINDOW * longest_gap_ns, SHORTEST_WINDOW_NS, LONGEST_WINDOW_NS);
}

}  // namespace cudaprof
