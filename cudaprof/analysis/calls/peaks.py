"""Finds the largest value in each of many stretches of a long array, at a cost that follows the stretches."""

import numpy as np

from cudaprof.analysis.timeline.rows import NOTHING
from cudaprof.trace.arrays import Indices, Integers, pieces

_FAN = 8


class Peaks:
    """A pyramid: each level holds, for every `_FAN` entries of the one below, where their largest value is."""

    def __init__(self, values: Integers) -> None:
        self.values = values
        self._levels: list[Indices] = []
        while (length := len(self._levels[-1] if self._levels else values) // _FAN * _FAN) > 0:
            parts = (self._places(len(self._levels), np.arange(part.start, part.stop)) for part in pieces(length))
            self._levels.append(np.concatenate([self._best(part.reshape(-1, _FAN)) for part in parts], dtype=np.int32))

    def _places(self, level: int, at: Integers) -> Integers:
        return self._levels[level - 1][at] if level else at

    def _best(self, places: Integers) -> Integers:
        return np.asarray(places[np.arange(len(places)), self.values[places].argmax(axis=1)])

    def find(self, first: Integers, after: Integers) -> Integers:
        """Where the largest of each `values[first:after]` is, or `NOTHING` if that is empty."""
        best = np.where(first < after, first, NOTHING)
        unsettled = np.flatnonzero(after - first > 1)
        first, after, steps = first[unsettled], after[unsettled], np.arange(_FAN - 1)
        for level in range(len(self._levels) + 1):
            if not len(unsettled):
                break
            # The entries at both ends; whole groups between them are left to the next level.
            ends = np.hstack([first[:, None] + steps, after[:, None] - 1 - steps]).clip(
                first[:, None], after[:, None] - 1
            )
            best[unsettled] = self._best(np.hstack([best[unsettled, None], self._places(level, ends)]))
            first, after = -(-first // _FAN), after // _FAN
            left = first < after
            unsettled, first, after = unsettled[left], first[left], after[left]
        return best
