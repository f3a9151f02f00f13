"""Tells whether a series, with a value for the end of each step, keeps rising. A cache that levels off does not."""

import numpy as np

from cudaprof.trace.arrays import Integers

# A series is judged by the lowest value in each of this many parts, since what is freed now and then is no leak.
PARTS = 4
# It has levelled off if its last rise between two parts is below this share of the first.
_LEVELLED_SHARE = 0.3
# It has also levelled off if it has been flat for more than this many times its longest earlier pause.
_LONG_PAUSES = 2
# A size that is replaced by a larger one may be chance, unless that happens this many times in a row.
_LEAST_REPLACEMENTS = 6
# A pool doubles if each of this many rises, and each pause between them, exceeds the last by this factor.
_LEAST_DOUBLINGS = 4
_DOUBLING_FACTOR = 1.5


def accumulating_part(counts: Integers) -> slice | None:
    """Returns the steps in which ever more blocks are live, or None if their number does not keep rising."""
    changes = np.diff(counts)
    if not np.any(changes > 0):
        return None
    first = 0
    if np.all(changes >= 0):  # A leak may begin late, but must last for one part of the run.
        first = int(np.argmax(changes > 0))
    if len(counts) - first < max(PARTS, len(counts) / PARTS):
        return None
    rises = np.diff(counts[first:][_lowest_of_parts(counts[first:])])
    if rises.min() <= 0 or rises[-1] < _LEVELLED_SHARE * rises[0] or _has_gone_flat(counts[first:]):
        return None
    return slice(first, None)


def rises_with_every_step(levels: Integers) -> bool:
    """Tells whether each value exceeds the last, as when a tensor is concatenated with more and more."""
    return len(levels) > _LEAST_REPLACEMENTS and bool(np.all(np.diff(levels) > 0))


def rise_per_step(levels: Integers) -> int:
    """Returns the slope from the lowest value of the first part to that of the last, or 0 if it falls."""
    first, *_, last = _lowest_of_parts(levels)
    # What rises only now and then is measured over whole periods, from just before one rise to just before another.
    before_rises = first + np.flatnonzero(np.diff(_floor(levels)[first : last + 2]) > 0)
    if len(before_rises) > 1:
        first, *_, last = before_rises.tolist()
    return max(round(int(levels[last] - levels[first]) / (last - first)), 0)


def rise_within_pool(levels: Integers) -> int:
    """Returns how fast a pool fills that doubles whenever it is full, as XLA's does, or 0 if that has stopped."""
    full_steps = np.flatnonzero(np.diff(levels) > 0)[-_LEAST_DOUBLINGS:]
    if len(full_steps) < _LEAST_DOUBLINGS:
        return 0
    rises = np.diff(levels)[full_steps]
    if not _doubles(rises) or not _doubles(np.diff(full_steps)):
        return 0
    first, *_, last = full_steps.tolist()
    rise = round(int(levels[last] - levels[first]) / (last - first))
    is_overdue = rise * (len(levels) - 1 - last) > _DOUBLING_FACTOR * rises[-1]
    return 0 if is_overdue else max(rise, 0)


def _doubles(series: Integers) -> bool:
    return bool(np.all(series[1:] >= _DOUBLING_FACTOR * series[:-1]))


def _lowest_of_parts(series: Integers) -> list[int]:
    """Returns the position of each part's lowest value."""
    return [int(part[np.argmin(series[part])]) for part in np.array_split(np.arange(len(series)), PARTS)]


def _floor(series: Integers) -> Integers:
    """Returns for each step what stays live through all later ones."""
    return np.minimum.accumulate(series[::-1])[::-1]


def _has_gone_flat(counts: Integers) -> bool:
    rising_steps = np.flatnonzero(np.diff(_floor(counts)) > 0) + 1
    longest_pause = np.diff(rising_steps, prepend=0).max()
    return bool(len(counts) - 1 - rising_steps[-1] > _LONG_PAUSES * longest_pause)
