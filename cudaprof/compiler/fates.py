"""What became of each source line, from comparing the code with an unoptimised build's."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.listing import Listing
from cudaprof.compiler.liveness import liveness
from cudaprof.compiler.ptx import Function, Place
from cudaprof.compiler.text_file import without_comments

_TYPE = r"(?:const\s+)?(?:unsigned\s+)?(?:float|double|int|long|short|bool|auto|\w+_t)\s+"
_DECLARATION = re.compile(rf"\s*{_TYPE}(\w+)\s*[=;]")
_BARE = re.compile(rf"\s*{_TYPE}\w+;\s*")
_ASSIGNMENT = re.compile(rf"\s*(?:{_TYPE})?(\w+)\s*[-+*/]?=[^=;,]*;\s*")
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
    busy: set[Place] = set()
    for symbol, function in unoptimised.items():
        if not (start := function.place):
            continue
        own = [
            (at, s.places[0]) for at, s in enumerate(function.statements) if s.places and s.places[0].file == start.file
        ]
        last = max((place.line for _, place in own), default=start.line)
        signature = text_of(start.file)[start.line - 1 : last]
        opens = start.line + next((at for at, text in enumerate(signature) if "{" in text), 0)
        spans[symbol] = [Place(start.file, line) for line in range(opens + 1, last + 1)]
        for place in spans[symbol]:
            possible[place].add(Fate.NONE if symbol in found.live else Fate.UNUSED)
        for at, place in own if symbol in found.live else ():
            if place == start and last > start.line:
                continue
            if at in found.live[symbol] and name_of(symbol) not in gone:
                possible[place].add(Fate.MERGED)
                busy |= {place} if at in found.working[symbol] else set()
            elif at in found.working[symbol]:
                possible[place].add(Fate.REMOVED)

    code = {file: without_comments("\n".join(text_of(file))).split("\n") for file in {place.file for place in possible}}
    lines = {place: next(fate for fate in Fate if fate in own) for place, own in possible.items()}
    lines = {
        place: fate
        for place, fate in lines.items()
        if fate.has_code or not _NOTHING.fullmatch("".join(code[place.file][place.line - 1 : place.line]))
    }
    for span in (span for symbol, span in spans.items() if span and symbol in found.live):
        lines |= dict.fromkeys(
            _unused_assignments(span, lines, (lines.keys() & span) - busy, code[span[0].file]), Fate.REMOVED
        )
    removed = {name_of(s): [p.line for p in spans.get(s, ()) if lines.get(p) is Fate.REMOVED] for s in entries}
    return Fates(lines, removed)


def _unused_assignments(
    span: list[Place], lines: Mapping[Place, Fate], idle: set[Place], code: list[str]
) -> set[Place]:
    """Even an unoptimised build drops plain arithmetic whose result nothing reads, so that is told by its text."""
    texts = {place: "".join(code[place.line - 1 : place.line]) for place in span}
    own = {name for text in texts.values() if (match := _DECLARATION.match(text)) for name in match.groups()}
    assigned = {p: m[1] for p, text in texts.items() if (m := _ASSIGNMENT.fullmatch(text)) and m[1] in own}
    lost = {place for place in assigned if lines.get(place) is Fate.REMOVED}
    unused = {place for place in assigned if place in idle and not lines[place].has_code} | lost
    while True:
        kept = (
            t
            for p, t in texts.items()
            if p not in unused and lines.get(p) is not Fate.REMOVED and not _BARE.fullmatch(t)
        )
        read = {word for text in kept for word in re.findall(r"\w+", text)}
        if not (used := {place for place in unused - lost if assigned[place] in read}):
            names = {assigned[place] for place in unused}
            return {place for place in unused if names & set(re.findall(r"\w+", texts[place].partition("=")[2]))}
        unused -= used
