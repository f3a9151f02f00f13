"""The code behind an event. All stacks of a process form one tree, in which each is stored once.

A stack holds more than functions. From the root, the stack of a backward kernel reads:

    python    train.py:20 in main
    module    layers.3.mlp.up_proj
    python    linear.py:134 in Linear.forward
    operator  aten::linear
    operator  aten::addmm
    backward  AddmmBackward0
    operator  aten::mm

So backward work stands beneath the forward operator that caused it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from cudaprof.trace.ids import hash64
from cudaprof.trace.ownership import Owner, is_generated_text, starts_worker


class FrameKind(StrEnum):
    PYTHON = "python"
    NATIVE = "native"
    MODULE = "module"
    OPERATOR = "operator"
    # A node of PyTorch's autograd graph. All that stands beneath it ran in the backward pass.
    BACKWARD = "backward"


@dataclass(frozen=True, slots=True)
class Frame:
    """One step of a stack."""

    kind: FrameKind
    # A function, an operator, an autograd node, or a module's path. An outermost module is named by its class.
    name: str
    file: str | None = None
    line: int | None = None
    owner: Owner = Owner.PLATFORM
    # A module's class, or the binary that holds a native function.
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Site:
    """What a stack comes down to: the innermost line of the user's, and the innermost module and operator."""

    user_function: str | None = None
    user_file: str | None = None
    user_line: int | None = None
    module: str | None = None
    operator: str | None = None
    is_backward: bool = False


@dataclass(frozen=True, slots=True)
class _Node:
    parent_id: int | None
    frame: Frame
    site: Site
    # Whether the site's line is the user's, and not that of a package which stands in for it.
    has_user_frame: bool
    # The file of the program's outermost Python frame.
    outermost_file: str | None


class StackWriter:
    """Gives out the ids of one process's stacks. Equal stacks have equal ids in all processes."""

    def __init__(self) -> None:
        self._nodes: dict[int, _Node] = {}

    def below(self, parent_id: int | None, frame: Frame) -> int:
        """Returns the id of the stack that is the parent's, or the empty one, with this frame added."""
        stack_id = hash64(ascii((parent_id, frame.kind.value, frame.name, frame.file, frame.line, frame.detail)))
        if stack_id not in self._nodes:
            self._nodes[stack_id] = self._new_node(parent_id, frame)
        return stack_id

    def add(self, frames: Iterable[Frame], parent_id: int | None = None) -> int | None:
        """Returns the id of the stack with these further frames, the outermost first."""
        for frame in frames:
            parent_id = self.below(parent_id, frame)
        return parent_id

    def site(self, stack_id: int) -> Site:
        """Returns what a stack comes down to."""
        return self._nodes[stack_id].site

    def frames(self) -> list[Frame]:
        """Returns the last frame of each stack."""
        return [node.frame for node in self._nodes.values()]

    def rows(self) -> list[dict[str, Any]]:
        """Returns the rows of the table `stacks`."""
        return [
            {"stack_id": stack_id, "parent_id": node.parent_id, **_values(node.frame), **_values(node.site)}
            for stack_id, node in self._nodes.items()
        ]

    def _new_node(self, parent_id: int | None, frame: Frame) -> _Node:
        site = Site()
        has_user_frame = False
        outermost_file = None
        # What lies above the start of a worker process is not the user's, whatever its file is called.
        if parent_id is not None and not starts_worker(frame.file):
            site = self._nodes[parent_id].site
            has_user_frame = self._nodes[parent_id].has_user_frame
            outermost_file = self._nodes[parent_id].outermost_file
        if frame.kind is FrameKind.PYTHON:
            outermost_file = outermost_file or frame.file
            if is_generated_text(frame.file, frame.name, outermost_file):
                frame = replace(frame, owner=Owner.PLATFORM)

        if frame.kind is FrameKind.MODULE:
            site = replace(site, module=frame.name)
        elif frame.kind is FrameKind.OPERATOR:
            site = replace(site, operator=frame.name)
        elif frame.kind is FrameKind.BACKWARD:
            site = replace(site, operator=frame.name, is_backward=True)
        elif frame.owner is Owner.USER or (frame.owner is Owner.PACKAGE and not has_user_frame):
            site = replace(site, user_function=frame.name, user_file=frame.file, user_line=frame.line)
            has_user_frame = frame.owner is Owner.USER
        return _Node(parent_id, frame, site, has_user_frame, outermost_file)


def _values(described: Frame | Site) -> dict[str, Any]:
    """Does what `asdict` does, without its slow copy of each value."""
    return {name: getattr(described, name) for name in described.__slots__}
