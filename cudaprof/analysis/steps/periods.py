"""Finds turns that differ from one another and recur in a fixed order. One round of that order is a *period*.

A *turn* is one round of a loop, and `markers` has the place of each turn's last call in the order of launch.
"""

import numpy as np

from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.sequence import Sequence
from cudaprof.trace.arrays import Integers, Mask

LONGEST_PERIOD = 128
_SAMPLED_CALLS = 1 << 18
# The turns that break a period may number at most this share of the unusual turns.
_EXCEPTIONS = 0.1
# Turns are nearly all alike if at most this share of them differs from the others.
_FEW_UNUSUAL = 0.2


def signatures_of_turns(sequence: Sequence, markers: Integers, counted: Mask | None = None) -> Integers:
    """Returns a number for each of the last turns, which is the same for turns with the same kernels and grids.

    If `counted` is given, only the calls whose labels it marks go into that number.
    """
    focus = sequence.focus
    of_shapes = (focus.label_of_shape.astype(np.int64) + 1) * (focus.blocks + 1)
    if counted is not None:
        of_shapes[~counted[focus.label_of_shape]] = 0
    return _sum_by_turn(of_shapes, sequence.shapes, markers)


def signatures_by_names(sequence: Sequence, markers: Integers, counted: Mask) -> Integers:
    """Returns a number for each of the last turns, which is the same if they have each `counted` label as often."""
    of_labels = np.square(np.arange(len(counted)) + 1) * counted  # Different sets of squares seldom have one sum.
    return _sum_by_turn(of_labels, sequence.labels, markers)


def _sum_by_turn(values: Integers, keys: Integers, markers: Integers) -> Integers:
    """Sums the values of the calls in each of the last turns. `keys` has each call's index into `values`."""
    markers = markers[markers >= min(markers[-1] - _SAMPLED_CALLS, markers[-2])]
    of_calls = values[keys[markers[0] + 1 : markers[-1] + 1]]
    return np.add.reduceat(of_calls, markers[:-1] - markers[0])


def count_unusual(signatures: Integers) -> int:
    """Counts the turns that differ from the most common kind of turn."""
    _, counts = np.unique(signatures, return_counts=True)
    return int(len(signatures) - counts.max())


def are_nearly_all_alike(signatures: Integers) -> bool:
    return count_unusual(signatures) <= _FEW_UNUSUAL * len(signatures)


def shortest_period(signatures: Integers, longest: int) -> int:
    """Returns after how many turns their order starts over, or 1 if they are alike or have no such order."""
    # Turns that changed once and for all agree at any distance. So only as many count as unusual as there are changes.
    changes = int(np.sum(signatures[1:] != signatures[:-1]))
    unusual_turns = min(count_unusual(signatures), changes)
    if unusual_turns < LEAST_REPEATS:
        return 1
    for period in range(2, min(longest, len(signatures) // LEAST_REPEATS) + 1):
        mismatches = np.sum(signatures[period:] != signatures[:-period])
        if mismatches <= _EXCEPTIONS * unusual_turns:
            return period
    return 1


def last_of_each_period(markers: Integers, period: int) -> Integers:
    """Keeps one marker in each period. It counts from the end, since warm-up may have added turns at the start."""
    return markers[(len(markers) - 1) % period :: period]
