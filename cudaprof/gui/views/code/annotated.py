"""A source file with the costs of its lines. It is worked out off the UI thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cudaprof.analysis.code.margin import SourceText, margin_table, source_text
from cudaprof.gui.editor.inks import Ink
from cudaprof.gui.views.code.inking import Pieces, inked
from cudaprof.results import columns as c
from cudaprof.results.table import Record, Table
from cudaprof.results.units import duration, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

OMISSION = "⋯"
_TAB_COLUMNS = 4
_MOST_LINE_CHARACTERS = 1000


@dataclass(frozen=True)
class SourceLine:
    """A line of the file or, without a `number`, a mark for lines that are left out."""

    number: int | None
    # The text as the file has it, for copying. `pieces` has what is shown.
    text: str
    pieces: Pieces

    @property
    def shown_text(self) -> str:
        return "".join(text for text, _ in self.pieces)


@dataclass(frozen=True)
class Measure:
    """What a margin shows. `whole` includes all that a line calls, and `own` does not. `note` stands beside those."""

    whole: c.Column
    own: c.Column
    note: Callable[[Record], str]
    hint: str


def margin_note(costs: Record) -> str:
    """Returns a note on what a line spent besides kernels. A wait covers the copy that it waits for."""
    if costs[c.WAIT_TIME.key]:
        return f"waits {duration(costs[c.WAIT_TIME.key])}"
    if costs[c.TRANSFER_TIME.key]:
        return f"copies {duration(costs[c.TRANSFER_TIME.key])}"
    return ""


KERNEL_TIME = Measure(
    whole=c.INCLUSIVE_TIME,
    own=c.KERNEL_TIME,
    note=margin_note,
    hint="The margin has each line's kernel time, with all that it calls.",
)


@dataclass(frozen=True, eq=False)
class AnnotatedFile:
    """A file's lines, and the table `margin` with the costs of each line that some stack passes through."""

    path: str
    lines: Sequence[SourceLine]
    margin: Table
    # Why only some lines are shown, or "" if the whole file is.
    why_partial: str
    measure: Measure = KERNEL_TIME

    @cached_property
    def margin_rows(self) -> Mapping[int | None, int]:
        """The rows of `margin`, by the numbers of their lines."""
        return {line: row for row, line in enumerate(self.margin.data[c.LINE.key].to_pylist())}

    @cached_property
    def largest(self) -> float:
        """The amount at which a line's bar is full."""
        return self.margin.largest(self.measure.whole) or 1

    def costs_of(self, line: SourceLine) -> Record | None:
        if line.number not in self.margin_rows:
            return None
        return self.margin.record(self.margin_rows[line.number])

    def index_of(self, number: int | None) -> int | None:
        """Returns where the line of this number stands in `lines`."""
        if number is None:
            return None
        return next((index for index, line in enumerate(self.lines) if line.number == number), None)


def remembered_file(trace: Trace, path: str, progress: Progress) -> AnnotatedFile:
    return trace.results.recall((annotate, path), lambda: annotate(trace, path, progress))


def annotate(trace: Trace, path: str, progress: Progress) -> AnnotatedFile:
    """Returns the file with the costs that the trace's filter keeps."""
    text = source_text(trace, path, progress)
    margin = margin_table(trace, path, progress)
    is_python = _is_python(trace, path, progress)
    if text.is_whole:
        return AnnotatedFile(path, _lines(text.lines, is_python), margin, why_partial="")

    # A line with costs is shown even if its text is unknown.
    known = dict.fromkeys(margin.data[c.LINE.key].to_pylist(), "") | text.lines
    return AnnotatedFile(path, _scattered_lines(known, is_python), margin, _why_partial(text))


def _is_python(trace: Trace, path: str, progress: Progress) -> bool:
    """Asks the stacks, since a script or a notebook's cell need not end in ".py"."""
    files = trace.query("SELECT DISTINCT file FROM stacks WHERE kind = 'python'", progress)["file"]
    return path in files.to_pylist()


def _lines(texts: Mapping[int, str], is_python: bool) -> list[SourceLine]:
    shown = [one_line(text[:_MOST_LINE_CHARACTERS].expandtabs(_TAB_COLUMNS)) for text in texts.values()]
    pieces_of_lines = inked(shown, is_python)
    return [SourceLine(number, texts[number], pieces) for number, pieces in zip(texts, pieces_of_lines, strict=True)]


def _scattered_lines(texts: Mapping[int, str], is_python: bool) -> list[SourceLine]:
    """Returns the lines with a mark for each gap. Each is lexed alone, since the end of a string may be missing."""
    lines: list[SourceLine] = []
    for number in sorted(texts):
        if lines and number - 1 not in texts:
            lines.append(SourceLine(None, OMISSION, [(OMISSION, Ink.COMMENT)]))
        lines += _lines({number: texts[number]}, is_python)
    return lines


def _why_partial(text: SourceText) -> str:
    if not text.lines:
        return "The session kept no text of this file."
    return "Only the lines that the session kept: the file is not here, or has changed."
