"""Tells from the stacks how two rates of calls come about: by a loop within a loop, or by a branch within one.

These two programs launch the same kernels. Only the blocks around the calls tell them apart:

    for step in range(100):          for step in range(300):
        prepare()                        if step % 3 == 0:
        for stage in range(3):               rebuild()
            advance()                    advance()

A *turn* is one round of a loop, and an *origin* numbers a stack. The outer turn's *own* origins are those that the
inner turn lacks.
"""

import re
from enum import Enum, auto
from functools import reduce

import numpy as np

from cudaprof.analysis.steps.origins import Origins, has_module, shared_frames
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame

_NAMED_STEP = re.compile(r"step(?!s)", re.IGNORECASE)
_MOST_ORIGINS = 200


class Layout(Enum):
    UNKNOWN = auto()
    # The inner turns lie within a call of a PyTorch module, which makes own calls too.
    WITHIN_MODULE = auto()
    # The own calls stand in more blocks than the inner turn's, so they run only in some turns of the same loop.
    BRANCH = auto()
    # The inner turn's calls stand in more blocks than the own calls, so they have a loop to themselves.
    INNER_LOOP = auto()


def layout_of(sequence: Sequence, outer_turn: Region, inner_turn: Region) -> Layout:
    """Tells how a usual turn of the inner loop stands in the code, beside a usual turn of the outer."""
    origins = sequence.origins
    if origins is None:
        return Layout.UNKNOWN
    of_inner = np.unique(origins.of_shape[sequence.shapes[inner_turn.places]])
    of_outer = np.unique(origins.of_shape[sequence.shapes[outer_turn.places]])
    inner = [origins.frames(origin) for origin in of_inner[:_MOST_ORIGINS]]
    own = [origins.frames(origin) for origin in np.setdiff1d(of_outer, of_inner)[:_MOST_ORIGINS]]

    inner_blocks = _fewest_blocks(origins, inner)
    own_blocks = _fewest_blocks(origins, own)
    extra_blocks = 0 if inner_blocks is None or own_blocks is None else inner_blocks - own_blocks
    if extra_blocks < 0 or _is_fetched_by_framework(sequence, inner_turn, inner, own):
        return Layout.BRANCH
    callers = reduce(shared_frames, inner)
    if any(has_module(shared_frames(callers, frames)) for frames in own):
        return Layout.WITHIN_MODULE
    if extra_blocks > 0 and not _is_call_of_a_step(origins, inner, own):
        return Layout.INNER_LOOP
    return Layout.UNKNOWN


def _fewest_blocks(origins: Origins, stacks: list[list[Frame]]) -> int | None:
    """Returns the number of blocks around the call that has the fewest. The others may stand in branches."""
    counts = [origins.blocks.around(frames) for frames in stacks]
    return min((count for count in counts if count is not None), default=None)


def _is_fetched_by_framework(
    sequence: Sequence, inner_turn: Region, inner: list[list[Frame]], own: list[list[Frame]]
) -> bool:
    """Tells whether each inner turn is a whole call of a compiled function, and no own call is on a line of the user's.

    JAX downloads from a thread of its own, so the branch that reads a result does not show.
    """
    if not own or any(map(_is_users, own)) or not any(map(_is_users, inner)):
        return False
    _, before_callbacks = sequence.callbacks
    return len(inner_turn.holding(before_callbacks)) > 0


def _is_users(frames: list[Frame]) -> bool:
    return any(frame.owner is Owner.USER for frame in frames)


def _is_call_of_a_step(origins: Origins, inner: list[list[Frame]], own: list[list[Frame]]) -> bool:
    """Tells whether the inner loop calls a function that is named like a step, and has no loop of its own."""
    of_own_calls = {frame.name for frames in own for frame in frames}
    for frames in inner:
        for depth, frame in enumerate(frames):
            is_named = frame.owner is Owner.USER and _NAMED_STEP.search(frame.name) and frame.name not in of_own_calls
            if is_named and origins.blocks.around(frames[depth:]) == 0:
                return True
    return False
