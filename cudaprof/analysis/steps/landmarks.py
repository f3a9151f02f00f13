"""Finds the steps that end in a known way: with an optimiser's update, or with the choice of a token.

Such a kernel is a *landmark*. A *place* is a call's index in the order of launch, and a *label* numbers its name.
A *burst* is a series of landmarks with no matrix kernel among them. `lasts` has the last place of each burst.
"""

import numpy as np

from cudaprof.analysis.steps.levels import share_in_usual_turns
from cudaprof.analysis.steps.marks import LEAST_REPEATS, Evidence, Marks, calls_after_marker, marks_at
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers

# A size of burst that makes up less than this share of all bursts is an exception, and not another optimiser's.
_LEAST_SHARE_OF_UPDATES = 0.1
_NEARLY_ALL = 0.9
_SAMPLED_STEPS = 200
# At least this share of the calls must lie in steps of usual length. Otherwise the landmark is incidental, such as an
# evaluation's argmax.
_LEAST_SHARE_IN_UPDATES = 0.2
_LEAST_SHARE_IN_TOKENS = 0.5


def optimizer_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps of a training loop, or returns None if no optimiser runs.

    A step ends when all optimisers have had their turn, however many passes it took to gather the gradients.
    """
    updates = sequence.places_of(sequence.focus.roles.update, region)
    lasts = _ends_of_bursts(sequence, region, updates)
    if len(lasts) < LEAST_REPEATS or share_in_usual_turns(lasts) < _LEAST_SHARE_IN_UPDATES:
        return None
    lasts = _of_the_last_optimizer(sequence, updates, lasts)
    return _marks(sequence, region, _of_the_last_pass(sequence, region, lasts), Evidence.OPTIMIZER)


def token_steps(sequence: Sequence, region: Region) -> Marks | None:
    """Marks the steps of text generation, or returns None if no tokens are chosen.

    A step ends with the choice of a token, in however many calls of generate().
    """
    lasts = _ends_of_bursts(sequence, region, sequence.places_of(sequence.focus.roles.sampler, region))
    if len(lasts) < LEAST_REPEATS or share_in_usual_turns(lasts) < _LEAST_SHARE_IN_TOKENS:
        return None
    if not _takes_input(sequence, lasts):
        return None
    return _marks(sequence, region, lasts, Evidence.TOKEN)


def _takes_input(sequence: Sequence, lasts: Integers) -> bool:
    """Tells whether most stretches between these places are whole passes of a model.

    A pass reads embeddings or an upload, or is waited for. Routing to experts in each layer does none of these.
    """
    roles = sequence.focus.roles
    lasts = lasts[:_SAMPLED_STEPS]
    sampled = Region(int(lasts[0]), int(lasts[-1]) + 1)
    inputs = sequence.places_of(roles.lookup | roles.upload, sampled)
    signs = np.sort(np.append(inputs, sampled.holding(sequence.waits)))
    signs_in_stretch = np.diff(np.searchsorted(signs, lasts))
    return bool(np.mean(signs_in_stretch > 0) > 0.5)


def _ends_of_bursts(sequence: Sequence, region: Region, places: Integers) -> Integers:
    """Keeps the last place of each burst. A burst before the first matrix kernel is dropped."""
    if len(places) < LEAST_REPEATS:
        return places[:0]
    products_before = np.searchsorted(sequence.places_of(sequence.focus.roles.matrix, region), places)
    ends_a_burst = np.append(np.diff(products_before) > 0, True)
    return np.asarray(places[ends_a_burst & (products_before > 0)])


def _of_the_last_optimizer(sequence: Sequence, updates: Integers, lasts: Integers) -> Integers:
    """Keeps the bursts of only the last optimiser, if several take turns, as in a GAN.

    Optimisers are told apart by their bursts' *size*: the number of thread blocks that their parameters need.
    """
    updates = updates[updates <= lasts[-1]]
    burst_of_update = np.searchsorted(lasts, updates)
    labels = sequence.labels[updates]
    blocks = sequence.focus.blocks[sequence.shapes[updates]]

    # Clipping, averaging or logging may add kernels now and then, so only the kernel in most bursts is measured.
    pairs = np.unique(labels.astype(np.int64) * len(lasts) + burst_of_update)
    bursts_of_label = np.bincount(pairs // len(lasts))
    measured = labels == bursts_of_label.argmax()
    sizes = np.bincount(burst_of_update[measured], blocks[measured], len(lasts))

    distinct_sizes, counts = np.unique(sizes, return_counts=True)
    recurs = counts >= max(LEAST_REPEATS, _LEAST_SHARE_OF_UPDATES * len(lasts))
    if recurs.sum() < 2 or counts[recurs].sum() < _NEARLY_ALL * len(lasts):
        return lasts
    turns: list[Integers] = [lasts[sizes == size] for size in distinct_sizes[recurs]]
    if max(places[0] for places in turns) > min(places[-1] for places in turns):
        return lasts  # One optimiser began after another had ended, so they took no turns.
    fewest = min(len(places) for places in turns)
    rarest = [places for places in turns if len(places) <= fewest + 1]
    return max(rarest, key=lambda places: int(places[-1]))


def _of_the_last_pass(sequence: Sequence, region: Region, lasts: Integers) -> Integers:
    """Keeps every second burst if two different passes alternate, which shows two optimisers of one size."""
    products = np.diff(np.searchsorted(sequence.places_of(sequence.focus.roles.matrix, region), lasts))
    if len(products) < 2 * LEAST_REPEATS:
        return lasts
    alternates = (products[2:] == products[:-2]) & (products[2:] != products[1:-1])
    if alternates.mean() < _NEARLY_ALL:
        return lasts
    return lasts[(len(lasts) - 1) % 2 :: 2]


def _marks(sequence: Sequence, region: Region, markers: Integers, evidence: Evidence) -> Marks:
    """Marks a step at each marker, which is the place of a step's last landmark.

    What follows the marker, such as reading the loss, is part of its step until the next pass gets its input.
    """
    roles = sequence.focus.roles
    following = sequence.labels[markers[-1] + 1 :][: calls_after_marker(sequence, region, markers)]
    begins_a_pass = (roles.upload | roles.lookup | roles.matrix)[following]
    kept = int(np.append(begins_a_pass, True).argmax())
    return marks_at(sequence, region, markers + kept, evidence)
