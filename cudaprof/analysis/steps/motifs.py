"""Finds a loop that no single call marks, by the series of calls that it repeats. Such a series is a *motif*.

An array library runs the same few kernels for every formula. So each of them may occur several times in a step, and
again in a periodic check. A *place* is a call's index in the order of launch, and a *label* numbers its name.
"""

import numpy as np

from cudaprof.analysis.steps.periods import LONGEST_PERIOD
from cudaprof.trace.arrays import Integers

# A motif's repeats, one straight after another, must hold this share of the calls.
_LEAST_COVERED = 0.6


def find_motif(labels: Integers) -> Integers | None:
    """Returns the shortest series of labels whose repeats make up the longest stretch, if that holds most of them."""
    # Such a stretch holds the middle call, so the motif's length is the distance to another call of that name.
    from_middle = labels[len(labels) // 2 - 1 :]
    lengths = np.flatnonzero(from_middle == from_middle[0])[1:][:LONGEST_PERIOD]
    motif = None
    most_covered = _LEAST_COVERED * len(labels)
    for length in lengths.tolist():
        agrees = labels[length:] == labels[:-length]
        breaks = np.flatnonzero(np.concatenate([[True], ~agrees, [True]]))
        longest = int(np.diff(breaks).argmax())
        start = int(breaks[longest])
        stop = int(breaks[longest + 1]) - 1 + length
        if stop - start >= 2 * length and stop - start > most_covered:
            motif = labels[start : start + length]
            most_covered = stop - start
    return motif


def ends_of_motif(labels: Integers, motif: Integers, starts: Integers) -> Integers:
    """Returns the place of the motif's last call, for each of the places in `starts` at which it begins."""
    starts = starts[(starts >= 0) & (starts + len(motif) <= len(labels))]
    for offset, label in enumerate(motif):
        starts = starts[labels[starts + offset] == label]
    return starts + len(motif) - 1
