"""Single calls, arranged for the height plot and the plots of one kernel's durations."""

import math
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.calls.peaks import Peaks
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.work import load_work
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Times, gather
from cudaprof.trace.remembering import remembered_as_bulk
from cudaprof.trace.trace import Trace

FEWEST_BINS = 10
MOST_BINS = 60
# Durations that differ by more than this factor are binned by their logarithm.
WIDE_SPREAD = 20
# This many durations are enough to tell the timer's resolution, its *tick*.
_CALLS_FOR_TICK = 4096
# Where all calls took equally long, their bin has this many empty ones on each side.
_BINS_BESIDE = 5
# A bin's width is then that duration divided by this.
_BINS_PER_DURATION = 50


@remembered_as_bulk
def call_peaks(trace: Trace, field: str, progress: Progress) -> Peaks:
    """Returns an index of the longest calls by `field`, which is `gpu_ns` or `cpu_ns`."""
    return Peaks(load_work(trace, progress).timed(field))


def longest_call_ns(trace: Trace, field: str, progress: Progress) -> int:
    """Returns the largest `gpu_ns` or `cpu_ns` of any call, without loading the calls."""
    return int(trace.query(f"SELECT coalesce(max({field}), 0) FROM work", progress)[0][0].as_py())


@dataclass(frozen=True, eq=False)
class Binned:
    """A histogram. Each count is of the calls from one edge (inclusive) to the next (exclusive)."""

    edges_ns: Integers
    counts: Integers
    is_logarithmic: bool


@dataclass(frozen=True, eq=False)
class Durations:
    """The timed calls of one name, in order. `calls` are their rows in the profiler output."""

    calls: Indices
    starts_ns: Times
    gpu_ns: Integers
    median_ns: float

    def histogram(self) -> Binned:
        least_ns = int(self.gpu_ns.min())
        after_ns = int(self.gpu_ns.max()) + 1
        bins = int(np.clip(2 * math.sqrt(len(self.gpu_ns)), FEWEST_BINS, MOST_BINS))
        is_logarithmic = least_ns > 0 and after_ns > WIDE_SPREAD * least_ns
        edges_ns: Integers
        if is_logarithmic:
            edges_ns = np.unique(np.geomspace(least_ns, after_ns, bins + 1).round().astype(np.int64))
        else:
            edges_ns = self._even_edges(least_ns, after_ns, bins)
        counts, _ = np.histogram(self.gpu_ns, edges_ns)
        return Binned(edges_ns, counts, is_logarithmic)

    def _even_edges(self, least_ns: int, after_ns: int, bins: int) -> Integers:
        # Bins that hold unequal numbers of the timer's ticks would show a false pattern.
        tick_ns = max(int(np.gcd.reduce(self.gpu_ns[:_CALLS_FOR_TICK] - least_ns)), 1)
        width_ns = math.ceil((after_ns - least_ns) / (bins * tick_ns)) * tick_ns
        if width_ns < after_ns - least_ns:
            return np.arange(least_ns, after_ns + width_ns, width_ns)

        # All calls took equally long. Empty bins on both sides give the plot an axis.
        width_ns = max(least_ns // _BINS_PER_DURATION, 1)
        bins_before = min(least_ns, _BINS_BESIDE)  # No edge may be negative.
        last_edge = 1 + _BINS_BESIDE  # The calls' own bin lies between the edges 0 and 1.
        return least_ns + width_ns * np.arange(-bins_before, last_edge + 1)


def durations(trace: Trace, style: NameStyle, name: str, progress: Progress) -> Durations | None:
    """Returns the calls of this kernel or copy, or None if none of them was timed."""
    work = load_work(trace, progress)
    all_labels = labels(trace, style)
    events = work.events
    # Calls that differ only in their times share a *shape*, and `events.keys` has each call's shape.
    shape_has_name = work.labels_of_shapes(all_labels) == all_labels.texts.index(name).as_py()
    calls = np.flatnonzero(gather(shape_has_name, events.keys)).astype(np.int32)
    if not len(calls):
        return None
    gpu_ns = gather(events.durations, calls)
    return Durations(calls, gather(events.starts, calls), gpu_ns, float(np.median(gpu_ns)))
