"""What became of each source line, from comparing the code with an unoptimised build's."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from cudaprof.source.kernel import CompiledKernel, name_of
from cudaprof.source.listing import Listing
from cudaprof.source.liveness import liveness
from cudaprof.source.ptx import Function, Place

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NOTHING = re.compile(r"\s*#.*|(?:[\s{}();,]|else\b|do\b)*")


class Fate(Enum):
    CODE = "", "It has code."
    INLINED = "inlined", "It has code, which stands in the functions that call it."
    MERGED = "folded or merged", "It was worked out when compiling, or became part of another line's code."
    REMOVED = "removed", "It left no code, because its result is never stored."
    UNUSED = "not called", "No kernel calls this function directly."
    NONE = (
        "",
        "It has no code of its own, as a declaration, part of a longer statement or a branch that is never taken.",
    )

    def __init__(self, word: str, explanation: str) -> None:
        self.word, self.explanation = word, explanation

    @property
    def has_code(self) -> bool:
        return self in (Fate.CODE, Fate.INLINED)


@dataclass(frozen=True)
class Fates:
    """`removed` has the lines of each kernel, by its name, that were."""

    lines: dict[Place, Fate]
    removed: dict[str, list[int]]


def fates(
    kernels: Sequence[CompiledKernel],
    sass: Listing,
    unoptimised: Mapping[str, Function],
    text_of: Callable[[Path], list[str]],
) -> Fates:
    """A line of a template has the best fate that it has in any instance."""
    gone = {kernel.name for kernel in kernels if kernel.optimised_away}
    entries = [symbol for symbol, function in unoptimised.items() if function.is_kernel]
    found, possible = liveness(unoptimised, entries), defaultdict(set)
    for row in (row for row in sass.rows if row.is_code):
        for at, place in enumerate(row.places):
            possible[place].add(Fate.CODE if at == len(row.places) - 1 else Fate.INLINED)

    spans: dict[str, list[Place]] = {}
    for symbol, function in unoptimised.items():
        if not (start := function.place):
            continue
        own = [
            (at, s.places[0]) for at, s in enumerate(function.statements) if s.places and s.places[0].file == start.file
        ]
        last = max((place.line for _, place in own), default=start.line)
        spans[symbol] = [Place(start.file, line) for line in range(start.line + 1, last + 1)]
        for place in spans[symbol]:
            possible[place].add(Fate.NONE if symbol in found.live else Fate.UNUSED)
        for at, place in own if symbol in found.live else ():
            if place == start and last > start.line:
                continue
            if at in found.live[symbol] and name_of(symbol) not in gone:
                possible[place].add(Fate.MERGED)
            elif at in found.working[symbol]:
                possible[place].add(Fate.REMOVED)

    code = {file: _without_comments(text_of(file)) for file in {place.file for place in possible}}
    lines = {place: next(fate for fate in Fate if fate in own) for place, own in possible.items()}
    lines = {
        place: fate
        for place, fate in lines.items()
        if fate.has_code or not _NOTHING.fullmatch("".join(code[place.file][place.line - 1 : place.line]))
    }
    removed = {name_of(s): [p.line for p in spans.get(s, ()) if lines.get(p) is Fate.REMOVED] for s in entries}
    return Fates(lines, removed)


def _without_comments(lines: list[str]) -> list[str]:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "\n".join(lines)).split("\n")
