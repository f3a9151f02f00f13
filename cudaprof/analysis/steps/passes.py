"""Tells a network's backward passes from its forward passes.

A *place* is a call's index in the order of launch, and its *shape* is a number for all about it but its times.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.arrays import Integers, Mask, gather

# A layer that runs backward has also run forward. So where there are this many times as many backward calls, most
# forward calls have gone unrecognised.
_MOST_BACKWARD_PER_FORWARD = 4


@dataclass(frozen=True, eq=False)
class Passes:
    """The calls that are known to belong to a pass. Many calls are in neither kind of pass, or do not show it.

    `forward` has the places of forward calls. The other arrays have an entry for each backward pass: the places of its
    first and its last call, and the number of its calls.
    """

    forward: Integers
    backward_starts: Integers
    backward_ends: Integers
    backward_calls: Integers


def find_passes(sequence: Sequence, region: Region) -> Passes | None:
    """Returns the passes in a region, or None unless forward and backward passes are seen to take turns."""
    for forward_shapes, backward_shapes in _ways_to_tell(sequence):
        shapes = sequence.shapes[region.places]
        is_directed = gather(forward_shapes | backward_shapes, shapes)
        is_backward = gather(backward_shapes, shapes[is_directed])
        # Each forward call ends the backward pass before it, if there is one.
        edges = np.flatnonzero(np.diff(is_backward, prepend=False, append=False))
        firsts, afters = edges.reshape(-1, 2).T
        if len(firsts) >= LEAST_REPEATS:
            places = region.start + np.flatnonzero(is_directed)
            return Passes(places[~is_backward], places[firsts], places[afters - 1], afters - firsts)
    return None


def _ways_to_tell(sequence: Sequence) -> Iterator[tuple[Mask, Mask]]:
    """Yields the shapes of forward calls and those of backward calls, by the most reliable evidence first."""
    focus = sequence.focus
    origins = sequence.origins
    if origins is not None and origins.is_backward.any():
        yield focus.roles.matrix[focus.label_of_shape] & origins.has_stack & ~origins.is_backward, origins.is_backward

    named_backward = focus.shapes & focus.roles.backward[focus.label_of_shape]
    if not named_backward.any():
        return

    # PyTorch launches the whole backward pass from a thread of its own, unless a CUDA graph replays it.
    threads = focus.values("launch_thread")
    is_known = threads != 0
    backward_threads = np.unique(threads[named_backward & is_known])
    if len(backward_threads) == 1:
        is_on_that_thread = threads == backward_threads[0]
        other_products = focus.roles.matrix[focus.label_of_shape] & is_known & ~is_on_that_thread
        if (focus.shapes & other_products).any():
            yield other_products, is_on_that_thread

    named_forward = focus.shapes & focus.roles.forward[focus.label_of_shape]
    calls = focus.values("calls")
    if calls[named_backward].sum() <= _MOST_BACKWARD_PER_FORWARD * calls[named_forward].sum():
        yield named_forward, named_backward
