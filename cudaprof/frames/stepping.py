"""One whole run of a shader, and the moves of a debugger within it. A move only chooses among the run's steps.

A step is one instruction that was run, and its depth is the number of functions on its stack.
A shader's texts are its source files and its listing, which is the disassembly.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from cudaprof.debugger.running import Move
from cudaprof.frames.helper.protocol import Answer, Origin

# What the disassembly is called among a shader's texts.
LISTING = "SPIR-V"
_DISCARD = re.compile(r"\s*(Kill|TerminateInvocation|DemoteToHelperInvocation\w*)\(")


@dataclass(frozen=True)
class Pixel:
    """A pixel that a draw shades."""

    event: int
    x: int
    y: int

    def neighbour(self, direction: int) -> Self:
        return replace(self, x=self.x + direction)

    def __str__(self) -> str:
        return f"pixel {self.x},{self.y}"


@dataclass(frozen=True)
class Vertex:
    """A vertex that a draw transforms. `row` is its place in the draw."""

    event: int
    row: int
    instance: int = 0

    def neighbour(self, direction: int) -> Self:
        return replace(self, row=self.row + direction)

    def __str__(self) -> str:
        if self.instance:
            return f"vertex {self.row} of instance {self.instance}"
        return f"vertex {self.row}"


# What a shader is run for.
Invocation = Pixel | Vertex


class Line(NamedTuple):
    """A line of one of a shader's texts. `file` names a source or the `LISTING`."""

    file: str
    number: int


@dataclass(frozen=True)
class Step:
    """The instruction that runs next. `line` is its source line, or without debug information its listing line.

    `stack` names the functions that are under way, the outermost first.
    """

    line: Line
    listing_line: Line
    stack: tuple[str, ...]

    def line_in(self, file: str) -> int:
        """Returns the step's line in one of the texts, or 0 if it has none there."""
        for line in (self.listing_line, self.line):
            if line.file == file:
                return line.number
        return 0


@dataclass(frozen=True, eq=False)
class ShaderRun:
    """All steps of one invocation. `texts` has, by name, the listing and the sources that the steps pass through.

    `is_whole` is false if the run was too long to follow to its end.
    """

    invocation: Invocation
    texts: dict[str, str]
    steps: list[Step]
    is_whole: bool

    @classmethod
    def read(cls, invocation: Invocation, answer: Answer) -> Self:
        sources = {name: text for name, text in answer["files"] if text.strip()}
        names_by_index = {index: name for index, (name, _) in enumerate(answer["files"]) if name in sources}
        steps = _read_steps(answer, names_by_index)
        used_files = {step.line.file for step in steps}
        texts = {name: text for name, text in sources.items() if name in used_files}
        texts[LISTING] = answer["listing"]
        return cls(invocation, texts, steps, answer["is_whole"])

    @property
    def last(self) -> int:
        """The index of the last step, at which the shader has ended."""
        return len(self.steps) - 1

    @property
    def is_discarded(self) -> bool:
        """True if the run passes an instruction that discards its pixel."""
        listing = self.texts[LISTING].split("\n")
        discarding_lines = {number for number, text in enumerate(listing, start=1) if _DISCARD.match(text)}
        return any(step.listing_line.number in discarding_lines for step in self.steps)

    @property
    def has_source(self) -> bool:
        return any(name != LISTING for name in self.texts)

    def after(self, start: int, move: Move, breakpoints: Collection[Line] = ()) -> int:
        """Returns the index of the step at which a move from the step `start` stops."""
        start_depth = len(self.steps[start].stack)
        lines_by_depth = self._lines_by_depth(start)
        for index in range(start + 1, self.last):
            step = self.steps[index]
            depth = len(step.stack)
            enters_function = depth > len(self.steps[index - 1].stack)
            # A return into the middle of the caller's line does not begin a new line.
            begins_line = enters_function or lines_by_depth.get(depth) != step.line
            lines_by_depth[depth] = step.line
            is_at_breakpoint = step.listing_line in breakpoints or (begins_line and step.line in breakpoints)
            if is_at_breakpoint or _ends_move(move, depth - start_depth, begins_line):
                return index
        return self.last

    def step_like(self, other: "ShaderRun", other_index: int) -> int:
        """Returns the index of the step that matches step `other_index` of another run, or 0 if none does.

        The nth visit to an instruction matches this run's nth visit to it, or its last visit if there are fewer.
        """
        if other_index == other.last:
            return self.last
        line = other.steps[other_index].listing_line
        visits = [index for index, step in enumerate(self.steps) if step.listing_line == line]
        if not visits:
            return 0
        earlier_visits = sum(step.listing_line == line for step in other.steps[:other_index])
        return visits[min(earlier_visits, len(visits) - 1)]

    def _lines_by_depth(self, index: int) -> dict[int, Line]:
        """Returns the current line of each function on the stack at step `index`, by the function's depth."""
        depth = len(self.steps[index].stack)
        lines = {depth: self.steps[index].line}
        for step in reversed(self.steps[:index]):
            if len(lines) >= depth:
                break
            if 0 < len(step.stack) < depth:
                lines.setdefault(len(step.stack), step.line)
        return lines


def _ends_move(move: Move, levels_deeper: int, begins_line: bool) -> bool:
    """Returns whether a move is over at a step that is `levels_deeper` calls deeper than the move's start."""
    has_returned = levels_deeper < 0
    match move:
        case Move.INTO_INSTRUCTION:
            return True
        case Move.OVER_INSTRUCTION:
            return levels_deeper <= 0
        case Move.INTO:
            return has_returned or begins_line
        case Move.OVER:
            return has_returned or (begins_line and levels_deeper == 0)
        case Move.OUT:
            return has_returned
        case Move.CONTINUE:
            return False


def _read_steps(answer: Answer, source_names: dict[int, str]) -> list[Step]:
    """Returns the steps. A step without a source line takes the latest one before it, or else the run's first."""
    origins = [Origin(*fields) for fields in answer["origins"]]
    listing_lines = [Line(LISTING, origin.listing_line) for origin in origins]
    source_lines = {
        index: Line(source_names[origin.file], origin.line)
        for index, origin in enumerate(origins)
        if origin.file in source_names and origin.line
    }
    origin_indices = answer["origin_of_steps"]
    source_line = next((source_lines[index] for index in origin_indices if index in source_lines), None)
    steps = []
    for index, signatures in zip(origin_indices, answer["stacks"], strict=True):
        source_line = source_lines.get(index, source_line)
        functions = tuple(signature.partition("(")[0] for signature in signatures)
        steps.append(Step(source_line or listing_lines[index], listing_lines[index], functions))
    return steps
