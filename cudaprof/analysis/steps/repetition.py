"""Finds a program's steps by repetition alone, where no range, optimiser or token shows them.

Take a program that launches `load, (multiply, add) x 12, save` 50 times. `load` and `save` occur 50 times, and the
other two 600 times, so it has two nested loops. Each is a `Level`, and one round of it is a *turn*. Its `markers` tell
where each turn has its `save`, or its `add`, by that call's index in the order of launch. Its `body` has a *label*, or
number, for each name in a turn. `nesting` decides that the 50 turns are the steps, and the 600 their layers.
"""

import numpy as np

from cudaprof.analysis.steps.levels import KERNELS_OF_A_STEP, Level, Occurrences, nested_levels
from cudaprof.analysis.steps.marks import (
    LEAST_REPEATS,
    Evidence,
    Marks,
    calls_after_marker,
    calls_beyond_markers,
    marks_at,
)
from cudaprof.analysis.steps.nesting import FEW_PARTS, MOST_LAYERS, PRODUCTS_OF_A_MODEL, Nesting, looks_like_a_layer
from cudaprof.analysis.steps.periods import (
    LONGEST_PERIOD,
    are_nearly_all_alike,
    count_unusual,
    last_of_each_period,
    shortest_period,
    signatures_of_turns,
)
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers, gather

# Whether a turn belongs to its loop is tested on this many of the loop's rarest calls.
_TELLING_CALLS = 8
# An embedding is looked for among this many calls before the first layer.
_CALLS_OF_A_PASS = 5000
# A step that trains has at least this many times the matrix kernels of an evaluation's batch.
_TRAINING_PRODUCTS = 2
# The line of a loop's first or last marker is compared with those of this many markers.
_NEIGHBOURS = 100


def repeating_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps in a region, or returns None if nothing there repeats as steps do."""
    if len(region) < LEAST_REPEATS:
        return None
    occurrences = Occurrences(sequence, region)
    levels = nested_levels(sequence, region, occurrences)
    if not levels:
        return None
    loop = _loop_of_steps(sequence, levels, occurrences)
    training = _training_between_bursts(sequence, region, loop)
    if training is not None:
        return marks_at(sequence, region, training + calls_after_marker(sequence, region, training), Evidence.KERNELS)
    markers = _without_foreign_ends(sequence, region, _without_stray_markers(loop, occurrences))
    if len(markers) < 2:
        return None

    # Within an outer loop, the turns have been judged already. Without one, they may yet be only parts of something.
    has_outer_loop = len(loop) >= 2 * len(levels[0])
    if not has_outer_loop:
        markers = last_of_each_period(markers, _turns_in_a_step(sequence, loop, markers))
        if not loop.has_parts and _are_layers_of_one_pass(sequence, loop, markers):
            return None
    # Two turns could be chance, unless each holds a loop of its own.
    has_inner_loop = loop.has_parts or len(levels[-1]) >= 2 * len(loop)
    if len(markers) < LEAST_REPEATS and not has_inner_loop:
        return None
    last_calls = markers + calls_after_marker(sequence, region, markers)
    return marks_at(sequence, region, last_calls, Evidence.KERNELS)


def _loop_of_steps(sequence: Sequence, levels: list[Level], occurrences: Occurrences) -> Level:
    """Goes from the outermost loop inwards, until the next loop's turns are only the parts of a step.

    A level whose turns are unlike each other is no loop of the program. Its turns are either parts of a step, or groups
    of steps between their periodic work. So it is passed over, if a level within it may have steps.
    """
    loop = levels[0]
    for index, inner in enumerate(levels[1:], 1):
        nesting = Nesting(loop, inner, sequence, occurrences)
        if nesting.has_unlike_parts():
            if any(level.kernels >= KERNELS_OF_A_STEP for level in levels[index + 1 :]):
                continue
            break
        if not nesting.inner_turns_are_steps():
            break
        loop = inner
    return loop


def _training_between_bursts(sequence: Sequence, region: Region, loop: Level) -> Integers | None:
    """Returns the markers of a training loop, if the loop that was found is only its evaluation.

    The two are launched from different lines, and take turns. Training has a backward pass too, and so far more matrix
    kernels in a turn. That tells them apart where nothing names that pass or the optimiser, as with JAX.
    """
    if sequence.origins is None or not loop.products:
        return None
    focus = sequence.focus
    turn = loop.usual_turn
    is_own = np.isin(sequence.origins.of_shape, sequence.origins_at(np.arange(turn.start, turn.stop)))
    if is_own[focus.roles.matrix[focus.label_of_shape]].all():
        return None
    products = sequence.places_of(focus.roles.matrix, Region(int(loop.markers[0]), int(loop.markers[-1])))
    own = np.flatnonzero(gather(is_own, gather(sequence.shapes, products)))
    least_products = _TRAINING_PRODUCTS * loop.products
    pauses = np.flatnonzero(np.diff(own) > LEAST_REPEATS * least_products)
    if not len(pauses):
        return None
    between = Region(int(products[own[pauses[-1]]]) + 1, int(products[own[pauses[-1] + 1]]))
    occurrences = Occurrences(sequence, between)
    levels = nested_levels(sequence, between, occurrences)
    if not levels:
        return None
    other = _loop_of_steps(sequence, levels, occurrences)
    if other.products < least_products or looks_like_a_layer(other):
        return None
    markers = sequence.places_like(other.usual_turn.stop - 1, region)
    is_once_in_a_turn = abs(len(between.holding(markers)) - len(other)) <= 1
    return markers if is_once_in_a_turn else None


def _without_foreign_ends(sequence: Sequence, region: Region, markers: Integers) -> Integers:
    """Drops a first or last marker that another line launched than any near it, as one that fills the initial state."""
    origins = sequence.origins
    if origins is None or len(markers) <= LEAST_REPEATS:
        return markers
    other_calls_of_a_turn = int(np.diff(markers).min()) - 1
    if 2 * sum(calls_beyond_markers(sequence, region, markers)) >= other_calls_of_a_turn:
        return markers  # Each has its turn, even if that is a warm-up on another line.

    def is_foreign(inwards: Integers) -> bool:
        outermost, *others = sequence.origins_at(inwards[:_NEIGHBOURS]).tolist()
        lines = {origins.lines(origin) for origin in others}
        return origins.lines(outermost) not in lines and len(lines) < len(others)

    start = 1 if is_foreign(markers) else 0
    stop = -1 if is_foreign(markers[::-1]) else None
    return markers[start:stop]


def _without_stray_markers(loop: Level, occurrences: Occurrences) -> Integers:
    """Returns the loop's markers from its first true turn to its last.

    The marking call may also run before or after the loop, but then without the loop's other calls. So a true turn is
    one that has more than half of the rarest of those.
    """
    rarest_first = loop.body[np.argsort(occurrences.counts[loop.body], kind="stable")]
    telling_labels = rarest_first[:_TELLING_CALLS]
    found_in_turn = np.zeros(len(loop) - 1, np.int8)
    for label in telling_labels:
        calls_in_turn = np.diff(np.searchsorted(occurrences.of(label), loop.markers, "right"))
        found_in_turn += calls_in_turn > 0
    true_turns = np.flatnonzero(found_in_turn > len(telling_labels) / 2)
    if not len(true_turns):
        return loop.markers
    # Turn i lies between markers i and i + 1.
    return loop.markers[true_turns[0] : true_turns[-1] + 2]


def _turns_in_a_step(sequence: Sequence, loop: Level, markers: Integers) -> int:
    """Returns how many turns make one step, which is 1 unless they differ in their grids and recur in a fixed order.

    A network of three layers of different sizes, run again and again, has three turns in a step.
    """
    signatures = signatures_of_turns(sequence, markers)
    if are_nearly_all_alike(signatures) and not looks_like_a_layer(loop):
        return 1  # These are steps, of which a few do extra work.
    if loop.waits or loop.takes_input:
        return shortest_period(signatures, FEW_PARTS)  # A longer order is that of the batches in an epoch.
    return shortest_period(signatures, LONGEST_PERIOD)


def _are_layers_of_one_pass(sequence: Sequence, loop: Level, markers: Integers) -> bool:
    """Tells whether the turns are layers of a network that runs once. They follow an embedding, or differ in size."""
    has_few_products = 0 < loop.products < PRODUCTS_OF_A_MODEL
    if not has_few_products or loop.waits or len(markers) >= MOST_LAYERS:
        return False
    is_lookup = sequence.focus.roles.lookup
    first_marker = int(markers[0])
    earlier_labels = sequence.labels[max(first_marker - _CALLS_OF_A_PASS, 0) : first_marker]
    if is_lookup[earlier_labels].any() and not is_lookup[loop.body].any():
        return True
    signatures = signatures_of_turns(sequence, markers)
    return looks_like_a_layer(loop) and count_unusual(signatures) > len(signatures) / 2
