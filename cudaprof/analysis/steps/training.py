"""Finds the steps of a training loop.

An *update* is a kernel that changes the model's parameters. A *round* is a forward pass, a backward pass and the
updates that they lead to, with any passes before them that only gather gradients or evaluate. A step is one round of
each optimiser. `lasts` has the *place* of each round's last update, its index in the order of launch.
"""

import numpy as np

from cudaprof.analysis.steps.landmarks import ends_of_bursts, last_of_each_run, marks_at_landmarks
from cudaprof.analysis.steps.levels import share_in_usual_turns
from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks
from cudaprof.analysis.steps.optimizers import ends_of_steps
from cudaprof.analysis.steps.passes import Passes, find_passes
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers

# Where no backward pass shows, at least this share of the calls must lie in rounds of usual length. Otherwise the
# kernel only happens to be named like an optimiser's.
_LEAST_SHARE_IN_ROUNDS = 0.2
# Plain gradient descent adds once to each parameter. A pass that is followed by less than this share of that number of
# additions only gathered gradients.
_LEAST_SHARE_OF_ADDITIONS = 0.4
# A single addition may only sum up the loss. And a model's parameters are fixed, so their number takes few values.
_LEAST_PARAMETERS = 2
_MOST_DIFFERENT_COUNTS = 8


def optimizer_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps of a training loop, or returns None if no optimiser runs."""
    passes = find_passes(sequence, region)
    updates = sequence.places_of(sequence.focus.roles.update, region)
    if passes is None:
        lasts = ends_of_bursts(sequence, region, updates)
        if len(lasts) >= LEAST_REPEATS and share_in_usual_turns(lasts) < _LEAST_SHARE_IN_ROUNDS:
            return None
    else:
        if len(updates) < LEAST_REPEATS and sequence.origins is not None:
            updates = sequence.places_of_shapes(sequence.origins.is_update, region)
        if len(updates) < LEAST_REPEATS:
            updates = _plain_updates(sequence, region, passes)
        lasts = _ends_of_rounds(updates, passes)
    if len(lasts) < LEAST_REPEATS:
        return None
    lasts = ends_of_steps(sequence, updates, lasts, passes)
    return marks_at_landmarks(sequence, region, lasts, Evidence.OPTIMIZER)


def _ends_of_rounds(updates: Integers, passes: Passes) -> Integers:
    """Keeps the last update of each round."""
    # An optimiser may update each layer within the backward pass. So only a forward call ends a series of updates.
    before_forward_calls = last_of_each_run(updates, passes.forward)
    # An optimiser may also multiply matrices itself, as Muon does. So a new round needs a new backward pass too.
    return last_of_each_run(before_forward_calls, passes.backward_starts)


def _plain_updates(sequence: Sequence, region: Region, passes: Passes) -> Integers:
    """Returns the places of updates that no name gives away: the additions between a backward pass and the next input.

    That is how plain SGD shows, and an update that was written by hand.
    """
    roles = sequence.focus.roles
    no_updates = np.zeros(0, np.int64)
    if not roles.matrix.any():
        return no_updates  # This is no network. A solver has forward and backward sweeps too.
    inputs = sequence.places_of(roles.upload | roles.lookup, region)
    after_passes = passes.backward_ends + 1
    next_inputs = np.minimum(_next(inputs, after_passes, region), _next(passes.forward, after_passes, region))

    additions = sequence.places_of(roles.addition, region)
    counts = np.searchsorted(additions, next_inputs) - np.searchsorted(additions, after_passes)
    parameters = np.sort(counts)[-LEAST_REPEATS]  # The largest count that recurs.
    if parameters < _LEAST_PARAMETERS or len(np.unique(counts)) > _MOST_DIFFERENT_COUNTS:
        return no_updates
    is_updated = counts >= _LEAST_SHARE_OF_ADDITIONS * parameters
    # These bounds open and close in turn, so an addition lies within a pair if an odd number of them precede it.
    bounds = np.column_stack([after_passes, next_inputs])[is_updated].ravel()
    return np.asarray(additions[np.searchsorted(bounds, additions, "right") % 2 == 1])


def _next(places: Integers, starts: Integers, region: Region) -> Integers:
    """Returns the first of the places from each start on, or the region's end if there is none."""
    return np.asarray(np.append(places, region.stop)[np.searchsorted(places, starts)])
