"""Finds the loops that a program runs one after another, and leaves out those of set-up and autotuning.

A *place* is an index into the `Sequence` of GPU calls, and a `Region` is a stretch of places. A call's *label* is a
number for its name, and its *shape* a number for all but its times.
"""

import numpy as np

from cudaprof.analysis.steps.annotations import Annotations
from cudaprof.analysis.steps.marks import Evidence, Marks
from cudaprof.analysis.steps.repetition import repeating_steps
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.analysis.steps.tokens import token_steps
from cudaprof.analysis.steps.training import optimizer_steps
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import gather
from cudaprof.trace.trace import Trace

_MOST_SEARCHES = 16
# A region is not searched if it has at most this share of the time of the loops found so far.
_NEGLIGIBLE = 0.02
# An autotuner adds a call of its own to every trial. It shows by at least this share and this number of such calls,
# beside at least this many new kernels.
_TRIAL_SHARE = 0.1
_LEAST_TRIALS = 10
_LEAST_VARIANTS = 3
# Without such calls, at least this many and this share of a region's new matrix kernels first run in its second half.
_LEAST_LATE_VARIANTS = 5
_LATE_SHARE = 0.2
_SAMPLED_CALLS = 1 << 16


def find_loops(trace: Trace, sequence: Sequence, progress: Progress) -> list[Marks]:
    """Returns the program's own loops in their order. At most one of them is marked by an NVTX range."""
    annotations = Annotations(trace, sequence, progress)
    annotated = annotations.called_step()
    if annotated is None:
        # No range is named like a step. Another range may still be the step, if it fits the busiest loop of kernels.
        loops = _search(sequence, [], progress)
        busiest = max(loops, key=lambda loop: sequence.kernel_ns(loop.region(sequence)), default=None)
        annotated = annotations.agreeing_with(busiest)
        if annotated is None:
            return loops
    return _search(sequence, [annotated], progress)


def is_autotuning(sequence: Sequence, region: Region) -> bool:
    """Tells whether the region tries variants of kernels, one after another."""
    focus = sequence.focus
    stride = max(len(region) // _SAMPLED_CALLS, 1) | 1  # An odd stride less often hits the same call of a loop.
    shapes = sequence.shapes[region.places][::stride]
    # A kernel is new at the place where it is launched for the first time.
    new_places = np.searchsorted(sequence.launches, focus.launches[focus.first_launches])
    is_inside = (region.start <= new_places) & (new_places < region.stop)
    labels = focus.label_of_shape[shapes]
    if focus.roles.trial[labels].sum() >= max(_LEAST_TRIALS, _TRIAL_SHARE * len(shapes)):
        return bool(is_inside.sum() >= _LEAST_VARIANTS or focus.roles.only_in_trial[labels].sum() >= _LEAST_TRIALS)

    # cuDNN adds no call of its own. But a loop launches all its kernels early, while a search keeps launching new ones.
    new_labels = focus.label_of_shape[focus.events.keys[focus.first_launches]]
    is_matrix = focus.roles.matrix[new_labels]
    new_matrix_places = new_places[is_inside & is_matrix]
    late_count = np.sum(new_matrix_places > region.start + len(region) // 2)
    if late_count < max(_LEAST_LATE_VARIANTS, _LATE_SHARE * len(new_matrix_places)):
        return False
    # A search also drops most of what it tried, so those kernels are missing from the calls after the region.
    tried = np.unique(new_labels[is_inside & is_matrix])
    kept = focus.label_of_shape[sequence.shapes[region.stop :][:_SAMPLED_CALLS]]
    return bool(np.sum(~np.isin(tried, kept)) >= _LEAST_TRIALS)


def _search(sequence: Sequence, known: list[Marks], progress: Progress) -> list[Marks]:
    """Returns the `known` loop, if any, and the others. It searches the largest region without a loop first."""
    loops = list(known)
    tuning: list[Marks] = []
    unsearched = _around(sequence.whole, known[0].region(sequence)) if known else [sequence.whole]
    for _ in range(_MOST_SEARCHES):
        progress.check()
        known_ns = sum(_weight_ns(sequence, loop.region(sequence)) for loop in loops)
        unsearched = [region for region in unsearched if _weight_ns(sequence, region) > _NEGLIGIBLE * known_ns]
        if not unsearched:
            break
        region = max(unsearched, key=lambda region: _weight_ns(sequence, region))
        unsearched.remove(region)
        loop = optimizer_steps(sequence, region) or token_steps(sequence, region) or repeating_steps(sequence, region)
        if loop is None or len(loop) < 2:
            continue
        covered = loop.region(sequence)
        unsearched += _around(region, covered)
        if loop.evidence is Evidence.KERNELS and is_autotuning(sequence, covered):
            tuning.append(loop)
        elif not _only_initialises(sequence, covered) or len(covered) > len(sequence) / 2:
            loops.append(loop)
    # Autotuning with no loop after it was the program's purpose, as in a benchmark, so it counts as a loop.
    if not known:
        last_opened = max((loop.opens[0] for loop in loops), default=-np.inf)
        loops += [loop for loop in tuning if loop.opens[0] > last_opened]
    return sorted(loops, key=lambda loop: int(loop.opens[0]))


def _around(region: Region, taken: Region) -> list[Region]:
    """Returns what is left of a region before and after the part that is taken."""
    before = Region(region.start, max(taken.start, region.start))
    after = Region(min(taken.stop, region.stop), region.stop)
    return [before, after]


def _weight_ns(sequence: Sequence, region: Region) -> int:
    """Returns how much a region matters, in nanoseconds.

    That is its kernel time or, if longer, the time that it spans, since copies and the host's time matter too.
    """
    if not len(region):
        return 0
    starts = sequence.focus.events.starts
    spanned_ns = starts[sequence.calls[region.stop - 1]] - starts[sequence.calls[region.start]]
    return max(int(spanned_ns), sequence.kernel_ns(region))


def _only_initialises(sequence: Sequence, region: Region) -> bool:
    """Tells whether a region does nothing but set a model up.

    Such a region looks like a loop, since each of the model's parameters is made or uploaded by the same calls.
    """
    roles = sequence.focus.roles
    return not gather(roles.kernel & ~roles.initialiser, sequence.labels[region.places]).any()
