"""Finds the line of a loop that leads to an allocation. The allocating line itself often serves the whole program."""

import numpy as np

from cudaprof.analysis.memory.heaps import Heap
from cudaprof.trace.filter import Span
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame


def calling_line(heap: Heap, stack_id: int | None, loop: Span) -> Frame | None:
    """Returns the user's frame at which the stack parts from the others that allocate in the loop.

    If it parts from none, that is the caller of its innermost line. Returns None in place of that line itself.
    """
    path = _users_frames(heap, stack_id)
    if len(path) < 2:
        return None
    first, after = np.searchsorted(heap.allocated.starts, [loop.start_ns, loop.end_ns])
    numbers = np.flatnonzero(np.bincount(heap.allocated.stacks[first:after])).tolist()
    others = [_users_frames(heap, heap.stack_ids[number]) for number in numbers]
    for depth, frame in enumerate(path):
        others = [frames for frames in others if len(frames) > depth and _is_in_function(frames[depth], frame)]
        if any(frames[depth] != frame for frames in others):
            return None if frame == path[-1] else frame
    return path[-2]


def _users_frames(heap: Heap, stack_id: int | None) -> list[Frame]:
    return [frame for frame in heap.stacks.frames(stack_id) if frame.owner is Owner.USER and frame.line]


def _is_in_function(frame: Frame, other: Frame) -> bool:
    return (frame.file, frame.name) == (other.file, other.name)
