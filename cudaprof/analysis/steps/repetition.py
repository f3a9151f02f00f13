"""Finds a program's step by repetition alone: it decides which of the nested loops is the loop of steps.

A `Level` is one of those loops, and a *turn* is one round of it. Its *markers* are the indices of a call that occurs
once in each turn. Its *body* has the *labels* of a usual turn, which are numbers for the calls' names.
"""

from dataclasses import replace

import numpy as np

from cudaprof.analysis.steps.levels import Level, Occurrences, nested_levels
from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks, calls_after_marker, marks_at
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers

# One layer of a network has fewer matrix kernels (`Level.products`) than this.
_PRODUCTS_OF_A_MODEL = 16
# A network has fewer layers than this.
_MOST_LAYERS = 100
# At most this many inner turns are only the parts of a step, such as its stages or chunks.
_FEW_PARTS = 4
_MANY_TURNS = 10
# An inner loop varies if its number of turns is unusual in over this share of the outer turns, but within this factor.
_SOME_TURNS = 0.2
_MOST_VARIATION = 3
# A turn that the host waits for is a step if it has at least this many different kernels.
_KERNELS_OF_A_STEP = 3
# Turns may recur with a period of at most this many. Mismatches may number at most this share of the unusual turns.
_LONGEST_PERIOD = 128
_EXCEPTIONS = 0.1
_SAMPLED_CALLS = 1 << 18
# A turn belongs to its loop if it has more than half of the body's rarest labels, of which this many are tested.
_TELLING_LABELS = 8
# An embedding is looked for among this many calls before the first layer.
_CALLS_OF_A_PASS = 5000


def repeating_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps in a region, or returns None if nothing there repeats as steps do."""
    if len(region) < LEAST_REPEATS:
        return None
    occurrences = Occurrences(sequence, region)
    levels = nested_levels(sequence, region, occurrences)
    if not levels:
        return None
    step = levels[0]
    for inner in levels[1:]:
        if not _is_collection_of_steps(step, inner):
            break
        step = inner

    markers = _without_other_phases(step, occurrences)
    if len(markers) < 2:
        return None
    is_outermost = len(step) < 2 * len(levels[0])  # The outermost loop's turns hold fewer than two steps on average.
    if is_outermost:
        markers = _whole_periods(sequence, markers, step)
        if _are_layers_of_one_pass(sequence, replace(step, markers=markers)):
            return None
    # Two turns could be chance, unless each holds a loop of its own. The last level is the innermost.
    if len(markers) < LEAST_REPEATS and step is levels[-1]:
        return None
    return marks_at(sequence, region, markers + calls_after_marker(sequence, region, markers), Evidence.KERNELS)


def _looks_like_a_layer(level: Level) -> bool:
    return 0 < level.products < _PRODUCTS_OF_A_MODEL and level.kernels > 1 and not level.waits


def _is_collection_of_steps(outer: Level, inner: Level) -> bool:
    """Tells whether the inner loop's turns are the steps, and the outer's only epochs or the time between checks.

    If not, the outer loop's turns are the steps, and the inner's are their layers, stages or chunks.
    """
    turns_within = np.diff(np.searchsorted(inner.markers, outer.markers.astype(inner.markers.dtype)))
    few, usual, many = np.quantile(turns_within, [0.25, 0.5, 0.75])
    if few < 2:
        return True  # The outer marker is a kernel that some of the steps happen to use.
    if few == many <= _FEW_PARTS:
        return False
    if inner.products >= _PRODUCTS_OF_A_MODEL:
        return True
    varies = np.mean(turns_within != usual) > _SOME_TURNS and many <= _MOST_VARIATION * few
    # Periodic checks would come after a fixed number of turns. `votes` counts the calls that could be the marker.
    if varies and len(outer) >= _MANY_TURNS and outer.votes > 1:
        return False  # Each outer turn is a step that iterates until it is done, as a solver does.
    if inner.waits and inner.kernels >= _KERNELS_OF_A_STEP:
        return True
    if _looks_like_a_layer(inner) and usual < _MOST_LAYERS:
        return False
    # Nothing but the counts is left. A step mostly repeats far more often than its parts do within it.
    if inner.kernels > 1:
        return bool(len(outer) < _FEW_PARTS * usual)
    return bool(len(outer) <= _MANY_TURNS and len(outer) < usual)


def _without_other_phases(level: Level, occurrences: Occurrences) -> Integers:
    """Returns the level's markers from its first usual turn to its last.

    The marker may also occur before or after its loop, but then without the rest of the loop's body.
    """
    telling = level.body[np.argsort(occurrences.counts[level.body], kind="stable")[:_TELLING_LABELS]]
    present = np.zeros(len(level) - 1, np.int8)
    for label in telling:
        present += np.diff(np.searchsorted(occurrences.of(label), level.markers, "right")) > 0
    usual_turns = np.flatnonzero(2 * present > len(telling))
    if not len(usual_turns):
        return level.markers
    return level.markers[usual_turns[0] : usual_turns[-1] + 2]


def _signatures(sequence: Sequence, markers: Integers) -> Integers:
    """Returns a number for each of the last turns, which is the same for turns with the same kernels and grids."""
    markers = markers[markers >= min(markers[-1] - _SAMPLED_CALLS, markers[-2])]
    shapes = sequence.shapes[markers[0] + 1 : markers[-1] + 1]
    of_calls = (sequence.focus.label_of_shape[shapes].astype(np.int64) + 1) * (sequence.focus.blocks[shapes] + 1)
    return np.add.reduceat(of_calls, markers[:-1] - markers[0])


def _whole_periods(sequence: Sequence, markers: Integers, level: Level) -> Integers:
    """Joins turns that differ and recur in a fixed order, as layers of one kind in different sizes do.

    Returns the markers of the joined turns. Turns that are nearly all alike are not joined, since they are steps of
    which a few do extra work. The exception is turns that look like a network's layers.
    """
    signatures = _signatures(sequence, markers)
    _, counts = np.unique(signatures, return_counts=True)
    unusual_turns = len(signatures) - counts.max()
    are_nearly_all_alike = counts.max() >= _FEW_PARTS * unusual_turns
    if unusual_turns < LEAST_REPEATS or (are_nearly_all_alike and not _looks_like_a_layer(level)):
        return markers
    # Turns that each wait for their result and recur in a long order are the batches of an epoch.
    longest = _FEW_PARTS if level.waits else _LONGEST_PERIOD
    for period in range(2, min(longest, len(signatures) // LEAST_REPEATS) + 1):
        mismatches = np.sum(signatures[period:] != signatures[:-period])
        if mismatches <= _EXCEPTIONS * unusual_turns:
            return markers[(len(markers) - 1) % period :: period]
    return markers


def _are_layers_of_one_pass(sequence: Sequence, level: Level) -> bool:
    """Tells whether a level's turns are layers rather than steps.

    A network that runs once repeats too. Its layers follow an embedding, or else they differ in size.
    """
    if not 0 < level.products < _PRODUCTS_OF_A_MODEL or level.waits or len(level) >= _MOST_LAYERS:
        return False
    lookup = sequence.focus.roles.lookup
    first = int(level.markers[0])
    before = sequence.labels[max(first - _CALLS_OF_A_PASS, 0) : first]
    follows_embedding = lookup[before].any() and not lookup[level.body].any()
    _, counts = np.unique(_signatures(sequence, level.markers), return_counts=True)
    differ_in_size = level.kernels > 1 and 2 * counts.max() < counts.sum()
    return bool(follows_embedding or differ_in_size)
