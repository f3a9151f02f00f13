"""Makes stacks of a snapshot's frames.

Python's frames are kept. The native frames among them are those of Python and PyTorch themselves, and count only where
they name an operator or a node of the backward pass.
"""

import re

import msgspec
from msgspec import Struct

from cudaprof.readers.input.numbers import INT32_LIMIT
from cudaprof.readers.memory.columns import ALLOCATING_OPERATOR
from cudaprof.readers.snapshot.content import Frames
from cudaprof.trace.ownership import python_owner
from cudaprof.trace.stacks import Frame, FrameKind, StackWriter

_NATIVE_FILE = re.compile(r"\?*|.*\.(c|cc|cpp|cxx|cu|cuh|h|hpp|tcc|inc|S|o|so[.\d]*)")
# As in `at::_ops::add_Tensor::call(...)`, where the name of an overload follows that of the operator.
_OPERATOR = re.compile(r"at::_ops::(?P<name>\w+?)(_[A-Z]\w*|_dim\w*|_dtype\w*|_int|_out)?::call\b")
_BACKWARD_NODE = re.compile(r"torch::autograd::(generated::)?(?P<name>\w+Backward\w*|AccumulateGrad)::apply\b")


class _Frame(Struct):
    name: str
    filename: str = ""
    line: int = 0


class SnapshotStacks:
    """Gives out the `stack_id` of lists of frames. Those must outlive it, since it knows frames by their identities."""

    def __init__(self, writer: StackWriter) -> None:
        self._writer = writer
        self._id_of_frames: dict[tuple[int, ...], int | None] = {}
        # By a stack and the identity of a further frame.
        self._id_below: dict[tuple[int | None, int], int | None] = {}

    def id_of(self, frames: Frames) -> int | None:
        if not frames:
            return None
        identities = tuple(map(id, frames))
        if identities not in self._id_of_frames:
            stack_id = None
            for frame in reversed(msgspec.convert(frames, list)):
                stack_id = self._below(stack_id, frame)
            self._id_of_frames[identities] = stack_id
        return self._id_of_frames[identities]

    def _below(self, parent_id: int | None, stated: object) -> int | None:
        key = (parent_id, id(stated))
        if key not in self._id_below:
            frame = _frame(msgspec.convert(stated, _Frame))
            self._id_below[key] = self._writer.below(parent_id, frame) if frame else parent_id
        return self._id_below[key]


def _frame(stated: _Frame) -> Frame | None:
    if operator := _OPERATOR.match(stated.name):
        name = f"aten::{operator['name']}"
        return None if ALLOCATING_OPERATOR.fullmatch(name) else Frame(FrameKind.OPERATOR, name)
    if node := _BACKWARD_NODE.match(stated.name):
        return Frame(FrameKind.BACKWARD, node["name"])
    if _NATIVE_FILE.fullmatch(stated.filename) or "::" in stated.name or not 0 < stated.line < INT32_LIMIT:
        return None
    return Frame(FrameKind.PYTHON, stated.name, stated.filename, stated.line, python_owner(stated.filename))
