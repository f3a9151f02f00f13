"""Where in the program each call was launched, in a run that has stacks.

A call's *origin* is a number for its stack, and its *shape* a number for all about it but its times.
"""

import re
from functools import cached_property

import numpy as np

from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.steps.blocks import Blocks
from cudaprof.analysis.steps.focus import Focus
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

# The other files of torch.optim clear gradients, set rates or average weights.
_OPTIMIZER_FILE = re.compile(r"(^|[/\\])torch[/\\]optim[/\\](?!optimizer|lr_scheduler|swa_utils)\w+\.py$")


class Origins:
    """The stacks of a trace's shapes. `of_shape` has each shape's origin. Work without a stack has one too."""

    def __init__(self, focus: Focus, stacks: Stacks) -> None:
        encoded = focus.work.shapes["stack_id"].dictionary_encode(null_encoding="encode")
        self.of_shape: Integers = encoded.indices.to_numpy()
        self.blocks = Blocks(stacks)
        self._stack_ids: list[int | None] = encoded.dictionary.to_pylist()
        self._stacks = stacks

    def __len__(self) -> int:
        return len(self._stack_ids)

    def frames(self, origin: int) -> list[Frame]:
        """Returns the frames of an origin, the outermost first."""
        return self._stacks.frames(self._stack_ids[origin])

    def lines(self, origin: int) -> tuple[Frame, ...]:
        """Returns the user's frames of an origin. The others may differ in a first call, which compiles."""
        return tuple(frame for frame in self.frames(origin) if frame.owner is Owner.USER)

    @cached_property
    def has_stack(self) -> Mask:
        """Marks the shapes that have a stack."""
        return self._of_shapes([stack_id is not None for stack_id in self._stack_ids])

    @cached_property
    def is_backward(self) -> Mask:
        """Marks the shapes that ran in a backward pass."""
        return self._of_shapes([bool(self._stacks.site(stack_id).is_backward) for stack_id in self._stack_ids])

    @cached_property
    def is_in_module(self) -> Mask:
        """Marks the shapes that a PyTorch module launched."""
        return self._of_shapes([self._stacks.site(stack_id).module is not None for stack_id in self._stack_ids])

    @cached_property
    def is_update(self) -> Mask:
        """Marks the shapes that one of PyTorch's optimisers launched itself, and not through a closure."""
        return self._of_shapes([_is_in_optimizer(self.frames(origin)) for origin in range(len(self))])

    def _of_shapes(self, of_origins: list[bool]) -> Mask:
        return np.array(of_origins, bool)[self.of_shape]


def shared_frames(first: list[Frame], second: list[Frame]) -> list[Frame]:
    """Returns the outer frames that two stacks have in common."""
    for depth, (frame, other) in enumerate(zip(first, second, strict=False)):
        if frame != other:
            return first[:depth]
    return first[: len(second)]


def has_module(frames: list[Frame]) -> bool:
    return any(frame.kind is FrameKind.MODULE for frame in frames)


def _is_in_optimizer(frames: list[Frame]) -> bool:
    files = [frame.file for frame in frames if frame.file]
    return bool(files and _OPTIMIZER_FILE.search(files[-1]))
