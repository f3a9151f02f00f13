"""Lays a unit's results over one of its files: the kernels' lines, the compiler's messages, and each line's fate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from cudaprof.compiler.edits import moved_lines
from cudaprof.compiler.fates import Fate
from cudaprof.compiler.lens import Lens, Level, Line, Measured, lenses
from cudaprof.compiler.ptx import Place
from cudaprof.compiler.source_text import first_line_of
from cudaprof.gui.editor.document import Document
from cudaprof.gui.editor.editor import Editor, Mark
from cudaprof.gui.editor.notes import Note
from cudaprof.gui.editor.unit import Analysis, Unit
from cudaprof.gui.look import theme
from cudaprof.results.shortening import shorten
from cudaprof.results.units import one_line

# The editor scrolls by whole lines, so one line's notes must fit in this share of it.
_MOST_HEIGHT = 0.75
_MOST_MESSAGES = 3


class Overlay(QObject):
    """Results count lines as they were compiled, and the editor as they are now."""

    def __init__(self, document: Document, editor: Editor, unit: Unit) -> None:
        super().__init__(editor)
        self._document, self._editor, self._unit = document, editor, unit
        self.lenses: dict[int, list[Lens]] = {}
        self._now: dict[int, int] = {}
        self._then: dict[int, int] = {}
        self._first: dict[int, int] = {}
        self._messages: dict[int, list[Note]] = {}
        editor.mark_of = self._mark
        editor.blockCountChanged.connect(self._follow_edits)
        editor.resized.connect(self._show)

    def line_now(self, compiled: int) -> int:
        return self._now.get(compiled, compiled)

    def place(self, line: int) -> Place | None:
        return Place(self._document.path, self._then[line]) if line in self._then else None

    def lens_at(self, line: int) -> Lens | None:
        """Of the last kernel that begins at or above it."""
        start = max((own for own in self.lenses if self.line_now(own) <= line), default=None)
        return None if start is None else self._turned(start)[0]

    def line_of(self, name: str) -> int:
        return next((line for line, own in self.lenses.items() if any(lens.kernel.name == name for lens in own)), 0)

    def put_first(self, name: str) -> None:
        for line, own in self.lenses.items():
            if name in (names := [lens.kernel.name for lens in own]):
                self._turn(line, names.index(name))

    def refresh(self, measured: Measured | None, is_edited: bool) -> None:
        unit, self.lenses = self._unit, defaultdict(list)
        kernels = [
            k for build in unit.compiled.builds for k in build.kernels if Path(k.file or "") == self._document.path
        ]
        removed = unit.inspection.fates.removed if unit.inspection else {}
        for lens in lenses(kernels, measured, None if is_edited else unit.changed_ns, removed):
            self.lenses[lens.kernel.line or 1].append(lens)
        self._follow_edits()

    def _moved(self, analysis: Analysis) -> dict[int, int]:
        compiled = analysis.texts.get(self._document.path)
        return moved_lines(compiled, self._document.text.split("\n")) if compiled else {}

    def _follow_edits(self) -> None:
        unit, self._messages = self._unit, defaultdict(list)
        self._now = self._moved(unit.compiled)
        self._then = {now: then for then, now in self._now.items()}
        moved = self._now if unit.latest is unit.compiled else self._moved(unit.latest)
        for each in sorted(unit.latest.diagnostics, key=lambda each: not each.is_error):
            if each.file == self._document.path and each.line in moved:
                note = (
                    Note(Level.BAD, "Error", each.message)
                    if each.is_error
                    else Note(Level.WARNING, "Warning", each.message)
                )
                self._messages[moved[each.line]].append(note)
        self._show()

    def _show(self) -> None:
        starts = {
            line: first_line_of(self._unit.compiled.texts.get(self._document.path, []), line) for line in self.lenses
        }
        notes = {self._now[start]: self._lens_notes(line) for line, start in starts.items() if start in self._now}
        self._editor.show_notes(
            notes | {at: notes.get(at, []) + own[:_MOST_MESSAGES] for at, own in self._messages.items()}
        )

    def _turned(self, line: int) -> list[Lens]:
        first = self._first.get(line, 0) % len(self.lenses[line])
        return self.lenses[line][first:] + self.lenses[line][:first]

    def _turn(self, line: int, first: int) -> None:
        self._first[line] = first
        self._show()

    def _lens_notes(self, line: int) -> list[Note]:
        """As many instances as fit."""
        instances, notes = self._turned(line), list[Note]()
        names, room = (
            shorten([lens.kernel.name for lens in instances], 70),
            _MOST_HEIGHT * self._editor.viewport().height(),
        )
        for at, lens in enumerate(instances):
            heading = [names[lens.kernel.name]] * (len(names) > 1) + [lens.kernel.arch] * (
                len(self._unit.compiled.builds) > 1
            )
            own = [*[Note(None, one_line(", ".join(heading)), "")] * bool(heading), *self._of(lens)]
            if notes and self._editor.block_of(notes + own).height > room:
                turn = partial(self._turn, line, self._first.get(line, 0) + at)
                return [*notes, Note(None, "", f"Show the next of {len(instances) - at:,} more", turn)]
            notes += own
        return notes

    def _of(self, lens: Lens) -> Iterator[Note]:
        unit, static = self._unit, lens.static
        if unit.is_compiling or unit.latest is not unit.compiled or self._document.modified:
            static = Line(Level.UNKNOWN, f"before the last change: {static.text}")
        yield Note(lens.runtime.level, "Runtime", lens.runtime.text)
        yield Note(static.level, "Static", static.text)
        yield from (Note(None, "", advice) for advice in lens.advice)
        if lens.kernel.optimised_away:
            title = "Back to the optimised build" if unit.unoptimised else "Show the unoptimised build"
            yield Note(None, "", title, partial(unit.show_code, unoptimised=not unit.unoptimised))

    def _mark(self, line: int) -> Mark | None:
        inspection, place = self._unit.inspection, self.place(line)
        if not inspection or not place or not (fate := inspection.fates.lines.get(place)):
            return None
        compiled: Sequence[str] = self._unit.compiled.texts[place.file]
        if compiled[place.line - 1] != self._document.qt.findBlockByNumber(line - 1).text() and self._document.modified:
            return None
        return Mark(fate.word, fate.explanation, not fate.has_code, theme.ERROR if fate is Fate.REMOVED else None)
