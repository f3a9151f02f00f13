"""One run of a shader, whole, and the moves of a debugger within it. They only choose among its steps."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from cudaprof.debugger.running import Move
from cudaprof.frames.engine import Answer

LISTING = "SPIR-V"
_DISCARD = re.compile(r"\s*(Kill|TerminateInvocation|DemoteToHelperInvocation\w*)\(")
Line = tuple[str, int]


@dataclass(frozen=True)
class Invocation:
    """The pixel at `x` and `y`, or the vertex in row `x` of instance `y`."""

    event: int
    is_pixel: bool
    x: int
    y: int = 0

    def __str__(self) -> str:
        return (
            f"pixel {self.x},{self.y}"
            if self.is_pixel
            else f"vertex {self.x}" + f" of instance {self.y}" * bool(self.y)
        )


@dataclass(frozen=True)
class Step:
    """What runs next. Without debug information, `line` is the listing's too."""

    line: Line
    listed: Line
    stack: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ShaderRun:
    """`texts` has the sources and the listing. Unless it `is_whole`, it was too long to follow to its end."""

    invocation: Invocation
    texts: dict[str, str]
    steps: list[Step]
    is_whole: bool

    @classmethod
    def read(cls, invocation: Invocation, answer: Answer) -> Self:
        texts = {name: text for name, text in answer["files"] if text.strip()}
        names = {at: name for at, (name, _) in enumerate(answer["files"]) if name in texts}
        lines = [(names[file], line) if file in names and line else None for file, line, _, _ in answer["steps"]]
        steps, known = list[Step](), next(filter(None, lines), None)
        for own, (_, _, listed, stack) in zip(lines, answer["steps"], strict=True):
            known = own or known  # An instruction without a line stays on the last one.
            functions = tuple(each.partition("(")[0] for each in stack)
            steps.append(Step(known or (LISTING, listed), (LISTING, listed), functions))
        used = {step.line[0] for step in steps}
        texts = {name: text for name, text in texts.items() if name in used}
        return cls(invocation, texts | {LISTING: answer["listing"]}, steps, answer["is_whole"])

    @property
    def last(self) -> int:
        return len(self.steps) - 1

    @property
    def is_discarded(self) -> bool:
        listing = self.texts[LISTING].split("\n")
        return any(_DISCARD.match(line) for at in {s.listed[1] for s in self.steps} for line in listing[at - 1 : at])

    @property
    def has_source(self) -> bool:
        return len(self.texts) > 1

    def after(self, at: int, move: Move, breakpoints: Collection[Line] = ()) -> int:
        start, steps = self.steps[at], self.steps
        lines = dict.fromkeys(range(len(start.stack)), start.line)
        for depth in range(len(start.stack) - 1):  # The lines that the callers stand at.
            lines[depth] = next((s.line for s in reversed(steps[:at]) if len(s.stack) == depth + 1), start.line)
        for number in range(at + 1, self.last):
            step, depth = steps[number], len(steps[number].stack)
            is_new_line = depth > len(steps[number - 1].stack) or lines.get(depth - 1) != step.line
            lines[depth - 1], deeper = step.line, depth - len(start.stack)
            stops = {
                Move.INTO_INSTRUCTION: True,
                Move.OVER_INSTRUCTION: deeper <= 0,
                Move.INTO: is_new_line or deeper < 0,
                Move.OVER: deeper < 0 or (is_new_line and not deeper),
                Move.OUT: deeper < 0,
            }
            if stops.get(move) or step.listed in breakpoints or (is_new_line and step.line in breakpoints):
                return number
        return self.last

    def like(self, other: "ShaderRun", at: int) -> int:
        """The step that stands where another run does, after as many visits, or else after its last one."""
        if at == other.last:
            return self.last
        place = other.steps[at].listed
        visits = [number for number, step in enumerate(self.steps) if step.listed == place]
        return visits[: sum(step.listed == place for step in other.steps[: at + 1])][-1] if visits else 0
