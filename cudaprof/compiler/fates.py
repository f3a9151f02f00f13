"""Tells what the compiler made of each source line, which is called the line's *fate*.

The optimised code (SASS) shows which lines have instructions, but not why the others have none. For that the file is
also compiled without optimisation, to PTX, where nearly every line still has its statements:

    float scale = 2 * 3;      // Its statement leads to the store below, so the line was folded or merged.
    float unused = in[i];     // Its statement leads to no store, so the line was removed.
    out[i] = scale * in[i];   // The optimised code has instructions for it.

Each statement is evidence for a fate, and a line keeps the best fate for which there is any.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from cudaprof.compiler.assignments import unread_assignments
from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.listing import Listing
from cudaprof.compiler.liveness import Liveness, liveness
from cudaprof.compiler.ptx import Function, Place
from cudaprof.compiler.source_text import SourceTexts

# Matches a line that does nothing by itself: a directive, or only punctuation, `else` and `do`.
_DOES_NOTHING = re.compile(r"\s*#.*|(?:[\s{}();,]|else\b|do\b)*")


class _Meaning(NamedTuple):
    rank: int
    word: str
    explanation: str


class Fate(Enum):
    """What became of a line. The fate of the lowest `rank` is the best. `word` marks such a line in the editor."""

    CODE = _Meaning(rank=1, word="", explanation="It has code.")
    INLINED = _Meaning(rank=2, word="inlined", explanation="It has code, which stands in the functions that call it.")
    MERGED = _Meaning(
        rank=3,
        word="folded or merged",
        explanation="It was worked out when compiling, or became part of another line's code.",
    )
    REMOVED = _Meaning(rank=4, word="removed", explanation="It left no code, because its result is never stored.")
    UNUSED = _Meaning(rank=5, word="not called", explanation="No kernel calls this function directly.")
    NONE = _Meaning(
        rank=6,
        word="",
        explanation=(
            "It has no code of its own, as a declaration, part of a longer statement or a branch that is never taken."
        ),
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
    """The fate of each line. `removed` has the numbers of each kernel's removed lines, by the kernel's name."""

    lines: dict[Place, Fate]
    removed: dict[str, list[int]]


@dataclass(frozen=True)
class _Statement:
    """A statement of the unoptimised PTX, and the source line that it came from."""

    place: Place
    # It leads to something that can be seen outside its function, such as a store.
    is_needed: bool
    # It is more than a copy or a jump.
    does_work: bool


@dataclass(frozen=True)
class _Body:
    """A function of the unoptimised build. `places` are its source lines after the opening brace."""

    places: list[Place]
    # A kernel counts as called, and so does each function that a kernel reaches. Only these have `statements`.
    is_called: bool
    statements: list[_Statement]


# A line, and a fate that it may have.
_Evidence = tuple[Place, Fate]


def fates(
    kernels: Sequence[CompiledKernel],
    sass: Listing,
    unoptimised: Mapping[str, Function],
    texts: SourceTexts,
) -> Fates:
    """Returns each line's fate. `unoptimised` has the functions of that build, by their symbols.

    A line of a template gets its best fate among the instances.
    """
    kernel_symbols = [symbol for symbol, function in unoptimised.items() if function.is_kernel]
    liveness_of_called = liveness(unoptimised, kernel_symbols)
    for symbol in _optimised_away(kernels, liveness_of_called):
        # The optimiser found that nothing in this kernel is needed, whatever its unoptimised statements suggest.
        liveness_of_called[symbol] = Liveness(live=set(), working=liveness_of_called[symbol].working)
    bodies = {
        symbol: _body_of(function, liveness_of_called.get(symbol), texts) for symbol, function in unoptimised.items()
    }

    evidence = list(_evidence_of_optimised(sass))
    for body in bodies.values():
        evidence += _evidence_of_unoptimised(body)
    lines = _best_fates(evidence, texts)
    _mark_unread_assignments(lines, [body for body in bodies.values() if body.is_called], texts)

    removed = {}
    for symbol in kernel_symbols:
        removed[name_of(symbol)] = [place.line for place in _removed_places(bodies[symbol], lines)]
    return Fates(lines, removed)


def _optimised_away(kernels: Sequence[CompiledKernel], symbols: Iterable[str]) -> list[str]:
    """Returns those of the symbols that name a kernel of which the optimiser left nothing."""
    names = {kernel.name for kernel in kernels if kernel.optimised_away}
    return [symbol for symbol in symbols if name_of(symbol) in names]


def _body_of(function: Function, its_liveness: Liveness | None, texts: SourceTexts) -> _Body:
    """Describes a function. `its_liveness` is None if no kernel reaches it."""
    signature = function.place
    if not signature:
        return _Body(places=[], is_called=its_liveness is not None, statements=[])
    place_by_index = _places_of_statements(function, signature)
    last_line = max((place.line for place in place_by_index.values()), default=signature.line)
    opening_line = _opening_line(signature, last_line, texts)
    places = [Place(signature.file, line) for line in range(opening_line + 1, last_line + 1)]
    if its_liveness is None:
        return _Body(places, is_called=False, statements=[])

    statements = [
        _Statement(place, is_needed=index in its_liveness.live, does_work=index in its_liveness.working)
        for index, place in place_by_index.items()
    ]
    return _Body(places, is_called=True, statements=statements)


def _places_of_statements(function: Function, signature: Place) -> dict[int, Place]:
    """Returns the source line of each statement that came from the function's own file, by the statement's index."""
    place_by_index = {}
    for index, statement in enumerate(function.statements):
        if statement.places and statement.places[0].file == signature.file:
            place_by_index[index] = statement.places[0]
    has_several_lines = any(place.line > signature.line for place in place_by_index.values())
    if has_several_lines:
        # The statements on the signature's line then only load the parameters.
        return {index: place for index, place in place_by_index.items() if place != signature}
    return place_by_index


def _opening_line(signature: Place, last_line: int, texts: SourceTexts) -> int:
    """Returns the line with a function's opening brace, since a signature may take several."""
    for line in range(signature.line, last_line + 1):
        if "{" in texts.line(Place(signature.file, line)):
            return line
    return signature.line


def _evidence_of_optimised(sass: Listing) -> Iterator[_Evidence]:
    """Yields the lines that have instructions."""
    for row in sass.rows:
        if row.is_code and row.places:
            # An instruction lists its own line, and then each call into which that line was inlined.
            *inlined, outermost = row.places
            yield outermost, Fate.CODE
            for place in inlined:
                yield place, Fate.INLINED


def _evidence_of_unoptimised(body: _Body) -> Iterator[_Evidence]:
    """Yields for each line of a function why it would have no instructions. If it has some, that fate is better."""
    for place in body.places:
        yield place, Fate.NONE if body.is_called else Fate.UNUSED
    for statement in body.statements:
        if statement.is_needed:
            yield statement.place, Fate.MERGED
        elif statement.does_work:
            yield statement.place, Fate.REMOVED


def _best_fates(evidence: Iterable[_Evidence], texts: SourceTexts) -> dict[Place, Fate]:
    """Returns each line's best fate. A line such as a lone brace gets one only if it has instructions."""
    best: dict[Place, Fate] = {}
    for place, fate in evidence:
        if place in best and best[place].rank <= fate.rank:
            continue
        if fate.has_code or not _DOES_NOTHING.fullmatch(texts.code(place)):
            best[place] = fate
    return best


def _mark_unread_assignments(lines: dict[Place, Fate], called: Sequence[_Body], texts: SourceTexts) -> None:
    """Changes `lines` so that assignments which nothing reads count as removed.

    Even the unoptimised build drops these, so they are found in the source text, and that overrules other evidence.
    """
    with_needed_work = set()
    for body in called:
        for statement in body.statements:
            if statement.is_needed and statement.does_work:
                with_needed_work.add(statement.place)
    without_code = {place for place, fate in lines.items() if not fate.has_code}
    # Neither build needs any work for these lines, so only they may turn out to be removed.
    idle = without_code - with_needed_work

    for body in called:
        code = {place: texts.code(place) for place in body.places}
        for place in unread_assignments(code, set(_removed_places(body, lines)), idle):
            lines[place] = Fate.REMOVED


def _removed_places(body: _Body, lines: Mapping[Place, Fate]) -> list[Place]:
    return [place for place in body.places if lines.get(place) is Fate.REMOVED]
