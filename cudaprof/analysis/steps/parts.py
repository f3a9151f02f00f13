"""Joins the turns that are only parts of a step, as the stacks show.

A loop runs the same code in each *turn*. So if a call from one place in the code is always followed by the same call
from another, the two are not two turns. They are the halves of a step, its stages, or layers with different module
paths. A *marker* is the place of a call that seems to occur once in each turn, and its *origin* numbers its stack.
"""

import numpy as np

from cudaprof.analysis.steps.origins import Origins, has_module, shared_frames
from cudaprof.analysis.steps.sequence import Sequence
from cudaprof.trace.arrays import Integers, gather, pieces


def without_parts(sequence: Sequence, markers: Integers) -> Integers:
    """Keeps the marker of each step's last part. Origins that follow each other in no fixed order all stay."""
    origins = sequence.origins
    if origins is None:
        return markers
    of_markers = sequence.origins_at(markers)
    changes = np.flatnonzero(of_markers[1:] != of_markers[:-1])
    if not len(changes):
        return markers
    is_part = np.zeros(len(origins), bool)
    for origin, following in _fixed_successors(of_markers, changes, len(origins)):
        is_part[origin] = not _may_be_alternatives(origins, origin, following)
    kept = np.asarray(markers[~gather(is_part, of_markers)])
    # A program without any loop has its steps written out, unless these are the layers of one call of a model.
    common_callers = shared_frames(origins.frames(of_markers[0]), origins.frames(of_markers[-1]))
    return kept if len(kept) > 1 or has_module(common_callers) else markers


def _fixed_successors(of_markers: Integers, changes: Integers, origin_count: int) -> list[tuple[int, int]]:
    """Returns the pairs of origins that only occur one straight after the other, except for the way back to the first.

    `changes` has the indices of the markers after which the origin changes.
    """
    counts = np.zeros(origin_count, np.int64)
    firsts = np.full(origin_count, len(of_markers))
    for part in pieces(len(of_markers)):
        counts += np.bincount(of_markers[part], minlength=origin_count)
        np.minimum.at(firsts, of_markers[part], np.arange(part.start, part.stop))
    # If an origin is always followed by the same one, any of its changes tells by which.
    before = of_markers[changes]
    after = of_markers[changes + 1]
    successors = np.zeros(origin_count, of_markers.dtype)
    successors[before] = after
    followed = np.bincount(before[gather(successors, before) == after], minlength=origin_count)
    # The recording may have ended between the two.
    is_fixed = (followed >= np.maximum(counts - 1, 1)) & (followed == counts[successors])
    leading = np.flatnonzero(is_fixed & (firsts < firsts[successors]))
    return list(zip(leading.tolist(), successors[leading].tolist(), strict=True))


def _may_be_alternatives(origins: Origins, first: int, second: int) -> bool:
    """Tells whether two origins may each be a whole step, as under `if step % 2` and its `else`."""
    first_frames = origins.frames(first)
    second_frames = origins.frames(second)
    if not (first_frames and second_frames):
        return True
    callers = shared_frames(first_frames, second_frames)
    depth = len(callers)
    if has_module(callers) or depth in (len(first_frames), len(second_frames)):
        return False
    return origins.blocks.may_be_branches(callers, first_frames[depth], second_frames[depth])
