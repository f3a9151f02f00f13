"""The stack that is shown beside the source, and the words for its frames.

A *target* is what the chosen row, bar or flame stands for. Its work may come from many stacks, of which one is shown.
"""

from dataclasses import dataclass
from typing import Self

from cudaprof.analysis.code.charges import Charges, Origin, charges_of, is_function
from cudaprof.analysis.code.stacks import Stacks, module_label, stacks_of
from cudaprof.analysis.timeline.search import Target
from cudaprof.system.progress import Progress
from cudaprof.trace.stacks import Frame
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class ShownStack:
    """The one stack that stands for a target, and the line that is shown first."""

    # All stacks of the session. They know how to shorten a file's path.
    stacks: Stacks
    # The one stack's id and frames.
    origin: Origin
    # How many stacks the target has in all.
    stack_count: int
    file: str | None
    line: int | None

    @classmethod
    def of(cls, trace: Trace, target: Target, progress: Progress) -> Self:
        stacks = stacks_of(trace, progress)
        known_ids = target.stack_ids - {None}
        stack_id = _heaviest(charges_of(trace, progress), known_ids)
        site = stacks.site(stack_id)
        origin = Origin(stack_id, tuple(stacks.frames(stack_id)), site)
        if target.file is None:
            return cls(stacks, origin, len(known_ids), site.user_file, site.user_line)
        return cls(stacks, origin, len(known_ids), target.file, target.line)

    @property
    def heading(self) -> str:
        if self.stack_count > 1:
            return f"Heaviest of {self.stack_count:,} stacks"
        return "Stack"

    def frames(self, with_libraries: bool) -> tuple[Frame, ...]:
        """Returns the frames, the innermost first."""
        frames = self.origin.frames if with_libraries else self.origin.own_frames
        return frames[::-1]

    def label(self, frame: Frame) -> str:
        if is_function(frame):
            return function_label(frame.name, self.stacks.place(frame.file, frame.line))
        return module_label(frame.name, frame.detail)


def function_label(function: str, place: str | None) -> str:
    """Returns a text such as "train.py:21 in main". Code without debug information has no place."""
    return f"{place} in {function}" if place else function


def _heaviest(charges: Charges, stack_ids: frozenset[int | None]) -> int | None:
    """Returns the stack with most GPU time. A *charge* is an entry of `charges`: some costs, and their origin."""
    stacks_and_charges = [
        (origin.stack_id, charge) for charge, origin in enumerate(charges.origins) if origin.stack_id in stack_ids
    ]
    heaviest = charges.heaviest(stacks_and_charges)
    if heaviest is None:  # A stack that was only seen in a gap has no charge at all, so any will do.
        return next(iter(stack_ids), None)
    stack_id, _ = heaviest
    return stack_id
