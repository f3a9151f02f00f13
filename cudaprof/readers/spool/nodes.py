"""Puts the nodes of a spool together into stacks.

A stack of which any node or name is missing counts as no stack, since what is left might name another line.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.spool.frames import Node, NodeFrames
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.arrays import Integers
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind, Site, StackWriter

# The place that stands for no stack.
NO_STACK = 0
_NO_PARENT = 0


class NodeStacks:
    """The whole stacks of one process. Each has a place: a small number, for use in arrays with a row for each call."""

    def __init__(self, spool: SpoolFile, frames: NodeFrames, writer: StackWriter) -> None:
        self._writer = writer
        stack_ids = _write_stacks(spool, frames, writer)
        # Both begin with the entry of `NO_STACK`.
        self._node_ids = np.array([_NO_PARENT, *sorted(stack_ids)], np.uint64)
        self._stack_ids = pa.array([stack_ids.get(node_id) for node_id in self._node_ids.tolist()], pa.int64())

    def places(self, node_ids: Records) -> Integers:
        """Returns the place of the stack that ends in each node, or `NO_STACK`."""
        places = np.searchsorted(self._node_ids, node_ids, "right") - 1
        return np.where(self._node_ids[places] == node_ids, places, NO_STACK)

    def ids(self, places: Integers) -> pa.Array:
        """Returns the `stack_id` of each place, which is null for `NO_STACK`."""
        return pc.take(self._stack_ids, places)

    def site(self, place: int) -> Site:
        if place == NO_STACK:
            return Site()
        return self._writer.site(self._stack_ids[place].as_py())


def _write_stacks(spool: SpoolFile, frames: NodeFrames, writer: StackWriter) -> dict[int, int]:
    """Gives the writer all stacks that are whole, from the outermost nodes inwards. Returns their ids by node."""
    nodes = spool.all(RecordKind.NODE)
    _, firsts = np.unique(nodes["id"], return_index=True)
    children: dict[int, list[Node]] = {}
    for node in map(Node._make, nodes[firsts].tolist()):
        if node.id != _NO_PARENT:
            children.setdefault(node.parent, []).append(node)

    stack_ids: dict[int, int] = {}
    innermost_frames: dict[int, Frame | None] = {}
    waiting = children.pop(_NO_PARENT, [])
    while waiting:
        node = waiting.pop()
        node_frames = frames.of(node)
        if node_frames is None:
            continue
        innermost = innermost_frames.get(node.parent)
        if node_frames == [innermost] and _is_bare_library(node_frames[0]):
            node_frames = []  # A library's calls within itself make one frame.
        innermost_frames[node.id] = node_frames[-1] if node_frames else innermost
        stack_id = writer.add(node_frames, stack_ids.get(node.parent))
        if stack_id is not None:
            stack_ids[node.id] = stack_id
        waiting += children.pop(node.id, [])
    return stack_ids


def _is_bare_library(frame: Frame) -> bool:
    return frame.kind is FrameKind.NATIVE and frame.owner is Owner.PLATFORM and frame.file is None
