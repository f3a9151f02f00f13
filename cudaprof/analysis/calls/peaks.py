"""Finds the largest value in each of many stretches of a long array, without scanning the stretches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.trace.arrays import Indices, Integers, pieces

# The index that is given for an empty stretch.
EMPTY = -1
_GROUP = 8


class Peaks:
    """An index of where the largest values are, or with `smallest` of where the smallest are.

    It is a pyramid. Level 0 is the values. Each further level holds, for every `_GROUP` entries of
    the level below, the index of the *best* (largest or smallest) value among them.
    """

    def __init__(self, values: NDArray[Any], smallest: bool = False) -> None:
        self.values = values
        self._find_best = np.argmin if smallest else np.argmax
        self._upper_levels: list[Indices] = []
        entries_below = len(values)
        while entries_below >= _GROUP:
            level_below = len(self._upper_levels)
            winners = []
            for part in pieces(entries_below // _GROUP * _GROUP):
                candidates = self._indices(level_below, np.arange(part.start, part.stop))
                winners.append(self._best_of_each(candidates.reshape(-1, _GROUP)))
            self._upper_levels.append(np.concatenate(winners, dtype=np.int32))
            entries_below //= _GROUP

    def _indices(self, level: int, entries: Integers) -> Integers:
        """Returns the indices of the values that these entries of a level stand for."""
        if level == 0:
            return entries
        return self._upper_levels[level - 1][entries]

    def _best_of_each(self, candidates: Integers) -> Integers:
        """Returns, from each row of indices, the one with the best value."""
        best_columns = self._find_best(self.values[candidates], axis=1)
        return np.asarray(candidates[np.arange(len(candidates)), best_columns])

    def find(self, first: Integers, after: Integers) -> Integers:
        """Returns the index of the best value of each `values[first:after]`, or `EMPTY`."""
        best = np.where(first < after, first, EMPTY)
        # The stretches that may still hold a better value. From here on, `first` and `after` bound only those,
        # and count in entries of the present level.
        unsettled = np.flatnonzero(after - first > 1)
        first = first[unsettled]
        after = after[unsettled]
        steps = np.arange(_GROUP - 1)
        level = 0
        while len(unsettled):
            # This level settles both ends of a stretch, and leaves the whole groups between to the next.
            # `entries` has a row for each stretch, with the few entries at either end of it.
            lowest = first[:, None]
            highest = after[:, None] - 1
            entries = np.hstack([lowest + steps, highest - steps]).clip(lowest, highest)
            candidates = np.hstack([best[unsettled, None], self._indices(level, entries)])
            best[unsettled] = self._best_of_each(candidates)

            first_group = (first + _GROUP - 1) // _GROUP
            after_group = after // _GROUP
            has_whole_groups = first_group < after_group
            unsettled = unsettled[has_whole_groups]
            first = first_group[has_whole_groups]
            after = after_group[has_whole_groups]
            level += 1
        return best
