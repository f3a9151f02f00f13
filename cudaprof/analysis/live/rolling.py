"""Values over the last minutes, in a fixed amount of memory. Time is cut into *bins*."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.trace.arrays import Times

Values = NDArray[np.float64]
SECOND_NS = 10**9
HISTORY_NS = 120 * SECOND_NS
# The bins of all that is shown.
BIN_NS = SECOND_NS // 2
BIN_COUNT = HISTORY_NS // BIN_NS
# The history that is shown ends before the latest event, so a little more is kept.
KEPT_NS = HISTORY_NS + 4 * BIN_NS


class Rolling:
    """A value for each bin. `combine`, such as `np.add`, joins the values of one bin, which begins as `empty`."""

    def __init__(self, combine: np.ufunc, empty: float, bin_ns: int = BIN_NS) -> None:
        self._combine = combine
        self._empty = empty
        self._bin_ns = bin_ns
        self._values = np.full(KEPT_NS // bin_ns, empty, float)
        self._first_bin = 0

    def add(self, times_ns: Times, values: NDArray[Any]) -> None:
        if not len(times_ns):
            return
        bins = times_ns // self._bin_ns
        first_bin = int(bins.max()) + 1 - len(self._values)
        if first_bin > self._first_bin:
            self._values = self._from(first_bin, len(self._values))
            self._first_bin = first_bin
        is_kept = bins >= self._first_bin
        self._combine.at(self._values, bins[is_kept] - self._first_bin, values[is_kept].astype(float))

    def until(self, end_ns: int) -> Values:
        """Returns the bins of the `HISTORY_NS` before this edge of a bin."""
        return self._from((end_ns - HISTORY_NS) // self._bin_ns, HISTORY_NS // self._bin_ns)

    def _from(self, first_bin: int, count: int) -> Values:
        values = np.full(count, self._empty, float)
        shift = first_bin - self._first_bin
        kept = self._values[max(shift, 0) : max(shift + count, 0)]
        values[max(-shift, 0) :][: len(kept)] = kept
        return values


class Level:
    """A value that holds until it changes, such as the memory in use. A bin has the highest that it reached."""

    def __init__(self) -> None:
        self._peaks = Rolling(np.fmax, np.nan)
        self._changed_ns = 0
        self.value = np.nan

    def add(self, times_ns: Times, values: NDArray[Any]) -> None:
        """Takes the next changes, in their order."""
        if not len(times_ns):
            return
        times_ns = np.maximum.accumulate(np.append(self._changed_ns, times_ns))
        values = np.append(self.value, values)
        edges_ns = edges_between(int(times_ns[0]), int(times_ns[-1]), BIN_NS)[1:-1]
        self._peaks.add(edges_ns, values[np.searchsorted(times_ns, edges_ns, "right") - 1])
        self._peaks.add(times_ns[1:], values[1:])
        self._changed_ns = int(times_ns[-1])
        self.value = float(values[-1])

    def until(self, end_ns: int) -> Values:
        return np.where(bin_starts(end_ns) > self._changed_ns, self.value, self._peaks.until(end_ns))


def edges_between(first_ns: int, last_ns: int, bin_ns: int) -> Times:
    """Returns the edges of the bins that cover these times, or of as many of the last ones as are kept."""
    return np.arange(max(first_ns, last_ns - KEPT_NS) // bin_ns, last_ns // bin_ns + 2) * bin_ns


def bin_starts(end_ns: int) -> Times:
    return np.arange(end_ns - HISTORY_NS, end_ns, BIN_NS)
