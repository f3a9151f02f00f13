"""How many bytes are live over time. A block is live from its start until just before its end."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cudaprof.trace.arrays import Times, distinct, gather, marked, search_nearby, stable_order
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.spilling import drop_spilled_pages, scanned, spilled

# The end of a block that was never freed.
NEVER = LATEST_NS
ALL_TIME = Span(-LATEST_NS, LATEST_NS)
Sizes = Times


class Curve:
    """The sum of some blocks' sizes over time, which is their *level*. A look-up takes two binary searches."""

    def __init__(self, starts: Times, ends: Times, sizes: Sizes) -> None:
        """`starts` must rise."""
        freed = marked(ends != NEVER)
        freed = gather(freed, stable_order(gather(ends, freed)))
        self.allocation_times = starts
        self.free_times: Times = spilled(gather(ends, freed))
        drop_spilled_pages()
        self._freed_sums = spilled(_sums_from_zero(gather(sizes, freed)))
        del freed
        self._allocated_sums = spilled(_sums_from_zero(sizes))
        drop_spilled_pages()

    def at(self, times_ns: Times) -> Sizes:
        """Returns the level at each of these times."""
        return self.allocated_by(times_ns) - self._freed_by(times_ns)

    def allocated_by(self, times_ns: Times) -> Sizes:
        """Returns the sum of all allocations up to each of these times, whether or not they were freed."""
        return _sums_by(self.allocation_times, self._allocated_sums, times_ns)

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
        for part in scanned(after - first):
            time_ns, level = self._highest(first + part.start, first + part.stop)
            if level > peak_bytes:
                peak_ns = time_ns
                peak_bytes = level
        return peak_ns, peak_bytes

    def extremes(self, edges: Times) -> Times:
        """Returns the rising times at which the level is highest or lowest between each edge and the next."""
        highest = [self._highest(*places)[0] for places in _between(self.allocation_times, edges)]
        lowest = [self._lowest(*places) for places in _between(self.free_times, edges)]
        return distinct(np.array([*highest, *lowest], np.int64))

    def changes(self, span: Span) -> tuple[Times, Times]:
        """Returns the times in the span at which blocks are allocated, and those at which they are freed."""
        return _within(self.allocation_times, span), _within(self.free_times, span)

    def _freed_by(self, times_ns: Times) -> Sizes:
        return _sums_by(self.free_times, self._freed_sums, times_ns)

    def _highest(self, first: int, after: int) -> tuple[int, int]:
        """Returns the first time at which the level is highest among these allocations, and that level."""
        times_ns = self.allocation_times[first:after]
        freed = self._freed_sums[search_nearby(self.free_times, times_ns + 1)]
        # Of several allocations at one time only the last has the full sum, which does for a maximum.
        levels = self._allocated_sums[first + 1 : after + 1] - freed
        return int(times_ns[levels.argmax()]), int(levels.max())

    def _lowest(self, first: int, after: int) -> int:
        """Returns the first time at which the level is lowest among these frees."""
        times_ns = self.free_times[first:after]
        allocated = self._allocated_sums[search_nearby(self.allocation_times, times_ns + 1)]
        return int(times_ns[np.argmin(allocated - self._freed_sums[first + 1 : after + 1])])


def _sums_by(changes_ns: Times, sums: Sizes, times_ns: Times) -> Sizes:
    """Returns the sum of the changes up to each time."""
    counts = np.searchsorted(changes_ns, times_ns, "right")
    drop_spilled_pages()
    found = np.asarray(sums[counts])
    drop_spilled_pages()
    return found


def _between(times: Times, edges: Times) -> Iterator[tuple[int, int]]:
    """Yields the index of the first of the times between each edge and the next, and the index after the last."""
    for first, after in pairwise(np.searchsorted(times, edges).tolist()):
        if after > first:
            yield first, after
            drop_spilled_pages()


def _within(times: Times, span: Span) -> Times:
    first, after = np.searchsorted(times, [span.start_ns, span.end_ns])
    return times[first:after]


def _sums_from_zero(sizes: Sizes) -> Sizes:
    """Returns the sum of no size, of the first, of the first two, and so on."""
    sums = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=sums[1:])
    return sums
