"""Puts the nodes of a spool together into stacks.

The collector writes stacks as a tree. A *node* is one level of a stack, and names its parent, which is its caller.
An event names only the innermost node of its stack.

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

# The stack number that stands for no stack.
NO_STACK = 0
_NO_PARENT = 0


class NodeStacks:
    """The whole stacks of one process.

    The spool knows a stack by its innermost node's id, and the stored trace by a `stack_id`. Both take 64 bits.
    So each stack also gets a small *stack number* here, for arrays that have a row for each call.
    """

    def __init__(self, spool: SpoolFile, frames: NodeFrames, writer: StackWriter) -> None:
        self._writer = writer
        stack_ids = _write_stacks(spool, frames, writer)
        # A stack number is an index into these two arrays. Both begin with an entry for `NO_STACK`.
        self._node_ids = np.array([_NO_PARENT, *sorted(stack_ids)], np.uint64)
        self._stack_ids = pa.array([stack_ids.get(node_id) for node_id in self._node_ids.tolist()], pa.int64())

    def numbers(self, node_ids: Records) -> Integers:
        """Returns the number of the stack that ends in each node, or `NO_STACK`."""
        numbers = np.searchsorted(self._node_ids, node_ids, "right") - 1
        return np.where(self._node_ids[numbers] == node_ids, numbers, NO_STACK)

    def ids(self, numbers: Integers) -> pa.Array:
        """Returns the `stack_id` of each stack number, which is null for `NO_STACK`."""
        return pc.take(self._stack_ids, numbers)

    def site(self, number: int) -> Site:
        """Returns the user's line, the module and the operator of a stack."""
        if number == NO_STACK:
            return Site()
        return self._writer.site(self._stack_ids[number].as_py())


def _write_stacks(spool: SpoolFile, frames: NodeFrames, writer: StackWriter) -> dict[int, int]:
    """Gives the writer all stacks that are whole, from the outermost nodes inwards. Returns their ids by node."""
    children = _children_by_parent(spool)
    stack_ids: dict[int, int] = {}
    # The last frame of the stack that ends in each node. A node may add no frame of its own.
    innermost_frames: dict[int, Frame | None] = {}
    waiting = children.pop(_NO_PARENT, [])
    while waiting:
        node = waiting.pop()
        node_frames = frames.of(node)
        if node_frames is None:
            continue  # A part of it is lost. Its descendants are never reached either.
        caller = innermost_frames.get(node.parent)
        if node_frames == [caller] and _is_bare_library(node_frames[0]):
            node_frames = []  # A library's calls within itself make one frame.
        innermost_frames[node.id] = node_frames[-1] if node_frames else caller
        stack_id = writer.add(node_frames, stack_ids.get(node.parent))
        if stack_id is not None:
            stack_ids[node.id] = stack_id
        waiting += children.pop(node.id, [])
    return stack_ids


def _children_by_parent(spool: SpoolFile) -> dict[int, list[Node]]:
    """Returns the nodes by their parents' ids. A node that was written several times is listed once."""
    nodes = spool.all(RecordKind.NODE)
    _, first_rows = np.unique(nodes["id"], return_index=True)
    children: dict[int, list[Node]] = {}
    for node in map(Node._make, nodes[first_rows].tolist()):
        if node.id != _NO_PARENT:  # Only a damaged spool has such an id.
            children.setdefault(node.parent, []).append(node)
    return children


def _is_bare_library(frame: Frame) -> bool:
    """Tells whether the frame names no line, and lies in a library of the system's or of CUDA's."""
    return frame.kind is FrameKind.NATIVE and frame.owner is Owner.PLATFORM and frame.file is None
