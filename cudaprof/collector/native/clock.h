// One clock for all that a process records, whichever CUPTI uses. That is the wall clock on Linux, but not under WSL.
#pragma once
#include <cstdint>

namespace cudaprof {

// The system's time of day, in nanoseconds since 1970. Safe in a signal handler.
int64_t wall_ns();

// The time by which events are stamped. It counts from 1970 too, but keeps pace with CUPTI once that has started.
int64_t now_ns();

// Converts a time from CUPTI's records. Zero, which means "not collected", stays zero.
int64_t from_cupti_ns(uint64_t timestamp);

// Reads CUPTI's clock, and returns whether that worked.
using CuptiClock = bool (*)(uint64_t* timestamp);

// Lets `now_ns` go by CUPTI's clock, and returns what is added to that: 0 if it is the wall clock.
// Giving CUPTI our clock instead would zero kernels' times in CUPTI 12.6 to 13.0.
int64_t follow_cupti_clock(CuptiClock clock);

// For a forked child, which must not call its parent's CUPTI.
void forget_cupti_clock();

}  // namespace cudaprof
