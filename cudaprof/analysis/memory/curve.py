"""How many bytes are live over time. A block is live from its start until just before its end."""

from itertools import pairwise

import numpy as np

from cudaprof.trace.arrays import Times, distinct, gather, pieces, stable_order
from cudaprof.trace.filter import LATEST_NS, Span

# The end of a block that was never freed.
NEVER = LATEST_NS
ALL_TIME = Span(-LATEST_NS, LATEST_NS)
Sizes = Times


class Curve:
    """The sum of some blocks' sizes over time, which is their *level*. A look-up takes two binary searches."""

    def __init__(self, starts: Times, ends: Times, sizes: Sizes) -> None:
        """`starts` must rise."""
        by_end = stable_order(ends[ends != NEVER])
        freed = gather(np.flatnonzero(ends != NEVER), by_end)
        del by_end
        self.allocation_times = starts
        self.free_times: Times = gather(ends, freed)
        self._freed_sums = _sums_from_zero(gather(sizes, freed))
        del freed
        self._allocated_sums = _sums_from_zero(sizes)

    def at(self, times_ns: Times) -> Sizes:
        """Returns the level at each of these times."""
        return self.allocated_by(times_ns) - self._freed_by(times_ns)

    def allocated_by(self, times_ns: Times) -> Sizes:
        """Returns the sum of all allocations up to each of these times, whether or not they were freed."""
        return np.asarray(self._allocated_sums[np.searchsorted(self.allocation_times, times_ns, "right")])

    def level(self, time_ns: int) -> int:
        return int(self.at(np.array([time_ns]))[0])

    @property
    def span(self) -> Span | None:
        """The time from the first change to just after the last, or None without blocks."""
        if not len(self.allocation_times):
            return None
        last_ns = max(self.allocation_times[-1], self.free_times[-1:].max(initial=-LATEST_NS))
        return Span(int(self.allocation_times[0]), int(last_ns) + 1)

    def peak(self, span: Span = ALL_TIME) -> tuple[int, int]:
        """Returns the first time in the span at which the level is highest, and that level."""
        peak_ns = span.start_ns
        peak_bytes = self.level(peak_ns)
        first, after = np.searchsorted(self.allocation_times, [span.start_ns, span.end_ns])
        rises = self.allocation_times[first:after]
        # Of several allocations at one time only the last has the full sum, which does for a maximum.
        allocated = self._allocated_sums[first + 1 : after + 1]
        for part in pieces(len(rises)):
            levels = allocated[part] - self._freed_by(rises[part])
            if levels.max() > peak_bytes:
                peak_ns = int(rises[part][levels.argmax()])
                peak_bytes = int(levels.max())
        return peak_ns, peak_bytes

    def extremes(self, edges: Times) -> Times:
        """Returns the rising times at which the level is highest or lowest between each edge and the next."""
        highest = self._extremes(self.allocation_times, edges, sign=1)
        lowest = self._extremes(self.free_times, edges, sign=-1)
        return distinct(np.array([*highest, *lowest], np.int64))

    def changes(self, span: Span) -> tuple[Times, Times]:
        """Returns the times in the span at which blocks are allocated, and those at which they are freed."""
        return _within(self.allocation_times, span), _within(self.free_times, span)

    def _freed_by(self, times_ns: Times) -> Sizes:
        return np.asarray(self._freed_sums[np.searchsorted(self.free_times, times_ns, "right")])

    def _extremes(self, changes: Times, edges: Times, sign: int) -> list[int]:
        bounds = np.searchsorted(changes, edges)
        stretches = [changes[start:stop] for start, stop in pairwise(bounds) if stop > start]
        return [int(times[np.argmax(sign * self.at(times))]) for times in stretches]


def _within(times: Times, span: Span) -> Times:
    first, after = np.searchsorted(times, [span.start_ns, span.end_ns])
    return times[first:after]


def _sums_from_zero(sizes: Sizes) -> Sizes:
    """Returns the sum of no size, of the first, of the first two, and so on."""
    sums = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=sums[1:])
    return sums
