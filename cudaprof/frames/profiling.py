"""Replays a frame again and again, for the GPU time and statistics of each event, such as a draw or a copy."""

import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from cudaprof.frames.replay import Replay
from cudaprof.system.progress import Progress
from cudaprof.trace.schema import STATISTICS

# An idle GPU first has to raise its clocks.
_WARM_UP_S = 0.3
_REPLAY_FOR_S = 2
_LEAST_REPLAYS = 5
_MOST_REPLAYS = 25
_DURATION_COUNTER = "EventGPUDuration"
# A query that failed gives -1, which an unsigned counter shows as a huge number.
_LONGEST_BELIEVABLE_S = 3600
_LARGEST_BELIEVABLE_COUNT = 2**63 - 1


@dataclass(frozen=True)
class Timing:
    """An event's GPU time over the replays. `gpu_ns` is the median, and `spread_ns` half the interquartile range."""

    gpu_ns: int
    least_ns: int
    most_ns: int
    spread_ns: int


@dataclass(frozen=True)
class Timings:
    """The timing of each event that the driver timed, and how often the frame was replayed."""

    by_event: dict[int, Timing]
    replays: int


def measure_times(replay: Replay, progress: Progress) -> Timings:
    """Times each event. A software driver gets the fewest replays, since its times mean little."""
    most_replays = _LEAST_REPLAYS
    if not replay.is_software:
        most_replays = _MOST_REPLAYS
        _warm_up(replay)
    samples_ns: dict[int, list[int]] = defaultdict(list)
    deadline = time.monotonic() + _REPLAY_FOR_S
    replays = 0
    while replays < _LEAST_REPLAYS or (replays < most_replays and time.monotonic() < deadline):
        progress.report("Timing the draws", replays / _MOST_REPLAYS)
        for event, seconds in replay.counters([_DURATION_COUNTER]).get(_DURATION_COUNTER, ()):
            if 0 <= seconds < _LONGEST_BELIEVABLE_S:
                samples_ns[event].append(round(seconds * 1e9))
        replays += 1
    return Timings({event: _summarise(times_ns) for event, times_ns in samples_ns.items()}, replays)


def read_statistics(replay: Replay) -> dict[int, dict[str, int]]:
    """Returns for each event the pipeline statistics that the driver gave, by the keys of `STATISTICS`."""
    counters = replay.counters(list(STATISTICS.values()))
    statistics: dict[int, dict[str, int]] = defaultdict(dict)
    for key, counter in STATISTICS.items():
        for event, count in counters.get(counter, ()):
            if 0 <= count <= _LARGEST_BELIEVABLE_COUNT:
                statistics[event][key] = count
    return dict(statistics)


def _warm_up(replay: Replay) -> None:
    deadline = time.monotonic() + _WARM_UP_S
    while time.monotonic() < deadline:
        replay.counters([_DURATION_COUNTER])


def _summarise(samples_ns: list[int]) -> Timing:
    times_ns = sorted(samples_ns)
    quarter = len(times_ns) // 4
    return Timing(
        gpu_ns=round(median(times_ns)),
        least_ns=times_ns[0],
        most_ns=times_ns[-1],
        spread_ns=(times_ns[-1 - quarter] - times_ns[quarter]) // 2,
    )
