"""What became of each source line, from comparing the code with an unoptimised build's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from cudaprof.compiler.assignments import unread_assignments
from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.listing import Listing
from cudaprof.compiler.liveness import Liveness, liveness
from cudaprof.compiler.ptx import Function, Place
from cudaprof.compiler.source_text import SourceTexts

# A directive, or nothing but punctuation, `else` and `do`.
_NO_STATEMENT = re.compile(r"\s*#.*|(?:[\s{}();,]|else\b|do\b)*")


class Fate(Enum):
    """What became of a line. Of several fates that a line may have, the best counts: that of the lowest `rank`.

    Each member's value is its rank, the word that marks such a line, and an explanation.
    """

    CODE = 1, "", "It has code."
    INLINED = 2, "inlined", "It has code, which stands in the functions that call it."
    MERGED = (
        3,
        "folded or merged",
        "It was worked out when compiling, or became part of another line's code.",
    )
    REMOVED = 4, "removed", "It left no code, because its result is never stored."
    UNUSED = 5, "not called", "No kernel calls this function directly."
    NONE = (
        6,
        "",
        "It has no code of its own, as a declaration, part of a longer statement or a branch that is never taken.",
    )

    def __init__(self, rank: int, word: str, explanation: str) -> None:
        self.rank = rank
        self.word = word
        self.explanation = explanation

    @property
    def has_code(self) -> bool:
        return self in (Fate.CODE, Fate.INLINED)


@dataclass(frozen=True)
class Fates:
    """The fate of each line. `removed` has each kernel's removed lines, by the kernel's name."""

    lines: dict[Place, Fate]
    removed: dict[str, list[int]]


@dataclass(frozen=True)
class _Body:
    """The source lines of a function of the unoptimised build.

    `places` are the lines after its opening brace. `statements` has the source line of each
    PTX statement, by its index in the function.
    """

    places: list[Place]
    statements: dict[int, Place]


def fates(
    kernels: Sequence[CompiledKernel],
    sass: Listing,
    unoptimised: Mapping[str, Function],
    texts: SourceTexts,
) -> Fates:
    """Returns each line's fate. A line of a template gets its best fate among the instances."""
    kernel_symbols = [symbol for symbol, function in unoptimised.items() if function.is_kernel]
    reached = liveness(unoptimised, kernel_symbols)
    optimised_away = {kernel.name for kernel in kernels if kernel.optimised_away}
    bodies = {symbol: _body_of(function, texts) for symbol, function in unoptimised.items()}

    judge = _Judge(texts)
    judge.note_code(sass)
    for symbol, body in bodies.items():
        if symbol in reached:
            judge.note_called(body, reached[symbol], name_of(symbol) in optimised_away)
        else:
            judge.note_not_called(body)
    for symbol, body in bodies.items():
        if symbol in reached:
            judge.remove_unread_assignments(body)

    removed = {name_of(symbol): judge.removed_lines(bodies[symbol]) for symbol in kernel_symbols}
    return Fates(judge.fates, removed)


def _body_of(function: Function, texts: SourceTexts) -> _Body:
    start = function.place
    if not start:
        return _Body([], {})
    statements = {}
    for index, statement in enumerate(function.statements):
        if statement.places and statement.places[0].file == start.file:
            statements[index] = statement.places[0]
    last_line = max((place.line for place in statements.values()), default=start.line)
    if last_line > start.line:
        # The statements on the signature's line only load the parameters.
        statements = {index: place for index, place in statements.items() if place != start}

    opening_line = _opening_line(start, last_line, texts)
    places = [Place(start.file, line) for line in range(opening_line + 1, last_line + 1)]
    return _Body(places, statements)


def _opening_line(start: Place, last_line: int, texts: SourceTexts) -> int:
    """Returns the line with a function's opening brace, since a signature may take several."""
    for line in range(start.line, last_line + 1):
        if "{" in texts.line(Place(start.file, line)):
            return line
    return start.line


class _Judge:
    """Gathers evidence on lines, and keeps the best fate of each in `fates`."""

    def __init__(self, texts: SourceTexts) -> None:
        self.fates: dict[Place, Fate] = {}
        self._texts = texts
        # Lines with a statement that both leads to an effect and is more than a copy or a jump.
        self._with_live_work: set[Place] = set()

    def note_code(self, sass: Listing) -> None:
        """Notes the lines that the optimised build has instructions for."""
        for row in sass.rows:
            if row.is_code and row.places:
                *inlined, outermost = row.places
                self._note(outermost, Fate.CODE)
                for place in inlined:
                    self._note(place, Fate.INLINED)

    def note_not_called(self, body: _Body) -> None:
        for place in body.places:
            self._note(place, Fate.UNUSED)

    def note_called(self, body: _Body, statements: Liveness, is_optimised_away: bool) -> None:
        """Notes why each line of a called function would have no code. A line with code keeps its better fate."""
        for place in body.places:
            self._note(place, Fate.NONE)
        for index, place in body.statements.items():
            is_live = index in statements.live and not is_optimised_away
            does_work = index in statements.working
            if is_live:
                self._note(place, Fate.MERGED)
                if does_work:
                    self._with_live_work.add(place)
            elif does_work:
                self._note(place, Fate.REMOVED)

    def remove_unread_assignments(self, body: _Body) -> None:
        """Marks unread assignments as removed. This overrules the other evidence, so call it last."""
        code = {place: self._texts.code(place) for place in body.places}
        removed = {place for place in body.places if self.fates.get(place) is Fate.REMOVED}
        idle = {place for place in body.places if self._is_idle(place)}
        for place in unread_assignments(code, removed, idle):
            self.fates[place] = Fate.REMOVED

    def removed_lines(self, body: _Body) -> list[int]:
        return [place.line for place in body.places if self.fates.get(place) is Fate.REMOVED]

    def _is_idle(self, place: Place) -> bool:
        """Returns whether a line has a statement, but no optimised code and no live work in the unoptimised build."""
        fate = self.fates.get(place)
        return fate is not None and not fate.has_code and place not in self._with_live_work

    def _note(self, place: Place, fate: Fate) -> None:
        """Keeps the fate if it is the line's best so far. A line with neither code nor a statement gets no fate."""
        known = self.fates.get(place)
        if known and known.rank <= fate.rank:
            return
        if fate.has_code or not _NO_STATEMENT.fullmatch(self._texts.code(place)):
            self.fates[place] = fate
