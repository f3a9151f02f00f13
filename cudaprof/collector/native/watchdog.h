// Follows the GPU's progress, and for the flight recorder notices a pause in the program's rhythm.
//
// It knows nothing of steps. It learns how long each kernel is usually absent, and reports one that was absent for much
// longer. Whoever reads the alarm then looks for a slow step at that time.
#pragma once
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "settings.h"

namespace cudaprof {

struct FinishedWork {
  int64_t start_ns;
  uint64_t name;
};

struct Pause {
  int64_t start_ns, end_ns;
};

class Watchdog {
 public:
  explicit Watchdog(const Settings& settings) : seeks_pauses_(settings.flight_ns) {}

  // Any thread may call this, with work in any order.
  void note_finished(const std::vector<FinishedWork>& work);
  // When work was last seen to have finished, or 0.
  int64_t last_progress_ns() const { return last_progress_ns_; }
  // Returns the longest pause among the work that has come since the last call. For one thread only.
  std::optional<Pause> find_pause();

 private:
  // What is known of one kernel. All but `last_ns` and `usual_gap_ns` is of the current window of time.
  struct Rhythm {
    int64_t last_ns = 0;
    // 0 unless the kernel ran regularly in the last window.
    int64_t usual_gap_ns = 0;
    int64_t first_ns = 0;
    uint64_t count = 0;
    // The longest first.
    std::array<int64_t, 3> longest_gaps_ns{};

    void add(int64_t time_ns);
  };
  std::vector<FinishedWork> take_settled_work();
  bool is_news(const Pause& pause);
  void close_window(int64_t time_ns);

  const bool seeks_pauses_;
  std::atomic<int64_t> last_progress_ns_{0};
  std::mutex mutex_;
  std::vector<FinishedWork> waiting_;

  std::unordered_map<uint64_t, Rhythm> rhythms_;
  int64_t window_end_ns_ = 0;
  Pause last_pause_{};
};

}  // namespace cudaprof
