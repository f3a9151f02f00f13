"""Joins the rounds of optimisers that take turns, as in a GAN, into one step.

A *round* is a forward pass, a backward pass and one optimiser's updates. `updates` has the *places* of all update
kernels, which are their indices in the order of launch, and `lasts` that of each round's last.
"""

import numpy as np

from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.passes import Passes
from cudaprof.analysis.steps.periods import last_of_each_period, shortest_period, signatures_of_turns
from cudaprof.analysis.steps.sequence import Sequence
from cudaprof.trace.arrays import Integers

# A size of update that makes up less than this share of all rounds is an exception, and not another optimiser's.
_LEAST_SHARE_OF_ROUNDS = 0.08
_NEARLY_ALL = 0.9
# A step has at most this many rounds of optimisers of one size: five of a critic, and one of its generator.
_MOST_ROUNDS = 6
# Backward passes are of different networks if their numbers of calls differ by this factor. A smaller last batch may
# change that number too, but only a little.
_OTHER_NETWORK = 1.2
_SAMPLED_ROUNDS = 1000


def ends_of_steps(sequence: Sequence, updates: Integers, lasts: Integers, passes: Passes | None) -> Integers:
    """Keeps those of `lasts` at which every optimiser has had its turn."""
    of_rarest_size = _of_the_rarest_size(lasts, _sizes_of_updates(sequence, updates, lasts))
    if len(of_rarest_size) < len(lasts):
        return of_rarest_size
    period = _period_of_backward_passes(lasts, passes) if passes else 1
    if period == 1 and _rounds_alternate(sequence, lasts):
        period = 2
    return last_of_each_period(lasts, period)


def _sizes_of_updates(sequence: Sequence, updates: Integers, lasts: Integers) -> Integers:
    """Returns the *size* of each round's update: the number of thread blocks that its parameters need."""
    updates = updates[updates <= lasts[-1]]
    round_of_update = np.searchsorted(lasts, updates)
    labels = sequence.labels[updates].astype(np.int64)

    # Clipping, averaging or logging may launch more kernels now and then, some of them the same as the optimiser's.
    # So only one kernel is measured: of those that run in the most rounds, the one with the fewest calls.
    pairs = np.unique(labels * len(lasts) + round_of_update)
    rounds_of_label = np.bincount(pairs // len(lasts))
    in_most_rounds = np.flatnonzero(rounds_of_label == rounds_of_label.max())
    is_measured = labels == in_most_rounds[np.bincount(labels)[in_most_rounds].argmin()]
    blocks = sequence.focus.blocks[sequence.shapes[updates[is_measured]]]
    return np.bincount(round_of_update[is_measured], blocks, len(lasts)).astype(np.int64)


def _of_the_rarest_size(lasts: Integers, sizes: Integers) -> Integers:
    """Keeps the rounds of the optimiser that runs most rarely, or else last, if several sizes take turns."""
    distinct_sizes, counts = np.unique(sizes, return_counts=True)
    recurs = counts >= max(LEAST_REPEATS, _LEAST_SHARE_OF_ROUNDS * len(lasts))
    if recurs.sum() < 2 or counts[recurs].sum() < _NEARLY_ALL * len(lasts):
        return lasts
    optimizers: list[Integers] = [lasts[sizes == size] for size in distinct_sizes[recurs]]
    if max(rounds[0] for rounds in optimizers) > min(rounds[-1] for rounds in optimizers):
        return lasts  # One optimiser began after another had ended, so they took no turns.
    fewest = min(len(rounds) for rounds in optimizers)
    rarest = [rounds for rounds in optimizers if len(rounds) <= fewest + 1]
    return max(rarest, key=lambda rounds: int(rounds[-1]))


def _period_of_backward_passes(lasts: Integers, passes: Passes) -> int:
    """Returns how many rounds make a step, if their backward passes show different networks in a fixed order.

    An evaluation has no backward pass, so it cannot be mistaken for such an order however regularly it comes.
    """
    # Only a round's last pass is measured, since an epoch's last round may gather fewer passes than the others.
    last_passes = np.searchsorted(passes.backward_starts, lasts[-_SAMPLED_ROUNDS:], "right") - 1
    calls = passes.backward_calls[last_passes]
    period = shortest_period(calls, _MOST_ROUNDS)
    last_period = calls[-period:]
    return period if last_period.max() >= _OTHER_NETWORK * last_period.min() else 1


def _rounds_alternate(sequence: Sequence, lasts: Integers) -> bool:
    """Tells whether every second round multiplies other matrices than the one before, or gets other input."""
    roles = sequence.focus.roles
    return shortest_period(signatures_of_turns(sequence, lasts, roles.matrix | roles.upload), longest=2) == 2
