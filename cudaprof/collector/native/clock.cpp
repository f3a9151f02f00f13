#include "clock.h"

#include <atomic>
#include <cstdlib>
#include <ctime>

namespace cudaprof {
namespace {

// CUPTI's first answer is slow, and the thread may be interrupted during any other.
constexpr int READINGS = 5;
// Clocks that are closer than this are the same clock.
constexpr int64_t SAME_CLOCK_NS = 1'000'000;

std::atomic<CuptiClock> cupti_clock{nullptr};
std::atomic<int64_t> cupti_offset_ns{0};

// How far the wall clock is ahead of `clock`, by the reading that took the least time.
int64_t measure_offset_ns(CuptiClock clock) {
  int64_t offset_ns = 0;
  int64_t quickest_ns = INT64_MAX;
  for (int reading = 0; reading < READINGS; reading++) {
    uint64_t timestamp = 0;
    int64_t before_ns = wall_ns();
    if (!clock(&timestamp)) continue;
    int64_t took_ns = wall_ns() - before_ns;
    if (took_ns < 0 || took_ns >= quickest_ns) continue;
    quickest_ns = took_ns;
    offset_ns = before_ns + took_ns / 2 - int64_t(timestamp);
  }
  return offset_ns;
}

}  // namespace

int64_t wall_ns() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000LL + time.tv_nsec;
}

int64_t now_ns() {
  uint64_t timestamp = 0;
  CuptiClock clock = cupti_clock;
  return clock && clock(&timestamp) ? from_cupti_ns(timestamp) : wall_ns();
}

int64_t from_cupti_ns(uint64_t timestamp) { return timestamp ? int64_t(timestamp) + cupti_offset_ns : 0; }

int64_t follow_cupti_clock(CuptiClock clock) {
  int64_t offset_ns = measure_offset_ns(clock);
  if (std::abs(offset_ns - cupti_offset_ns) > SAME_CLOCK_NS) {
    cupti_offset_ns = offset_ns;
    cupti_clock = clock;
  }
  return cupti_offset_ns;
}

void forget_cupti_clock() {
  cupti_clock = nullptr;
  cupti_offset_ns = 0;
}

}  // namespace cudaprof
