"""Shows in a file's editor what compiling it found: kernels' lenses, the compiler's messages and lines' fates.

The notes and the heat of the recorded kernels join these. Where nothing was compiled, their lenses stand in.

A lens is the figures and advice that stand above a kernel. A line's fate is what the compiler did with it,
such as removing it. The unit is the source, with its headers, that the file was compiled in.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from cudaprof.compiler.diagnostics import Diagnostic
from cudaprof.compiler.edits import moved_lines
from cudaprof.compiler.fates import Fate
from cudaprof.compiler.lens import Lens, Level, Line, Measured, lenses, not_measured
from cudaprof.compiler.ptx import Place
from cudaprof.compiler.python_source import definitions, is_python
from cudaprof.compiler.source_text import first_line_of
from cudaprof.gui.editor.document import Document
from cudaprof.gui.editor.editor import Editor, Mark
from cudaprof.gui.editor.notes import Note, lens_notes, runtime_note
from cudaprof.gui.editor.recorded_kernels import RecordedKernels
from cudaprof.gui.editor.recorded_notes import MOST_NAME_CHARACTERS, Links, RecordedNotes
from cudaprof.gui.editor.unit import Analysis, TranslationUnit
from cudaprof.gui.look import theme
from cudaprof.results.shortening import shorten
from cudaprof.results.units import one_line

# The editor scrolls by whole lines, so one line's notes must fit in this share of its height.
_MOST_HEIGHT_SHARE = 0.75
_MOST_MESSAGES_OF_LINE = 3


class Overlay(QObject):
    """Keeps results at their lines, though the text may have been edited since it was compiled.

    So a line has two numbers: the compiled one, and the current one in the editor. `lenses` is keyed by the
    compiled line of a kernel's name. A kernel has a lens for each instance of its template and each architecture.
    """

    def __init__(
        self, document: Document, editor: Editor, unit: TranslationUnit, recorded: RecordedKernels, links: Links
    ) -> None:
        super().__init__(editor)
        self._document = document
        self._editor = editor
        self._unit = unit
        self._recorded = recorded
        self._links = links
        self._measured: Measured | None = None
        self._changed_ns: int | None = None
        self.lenses: dict[int, list[Lens]] = {}
        self._first_shown: dict[int, int] = {}  # For each key of `lenses`, the index of the lens on top.
        self._compiled_to_current: dict[int, int] = {}
        self._current_to_compiled: dict[int, int] = {}
        self._messages: dict[int, list[Note]] = {}  # By the current line.
        editor.mark_of = self._mark
        editor.blockCountChanged.connect(self._follow_edits)
        editor.resized.connect(self._show_notes)
        recorded.changed.connect(self._show_recorded)

    @property
    def recorded_notes(self) -> RecordedNotes | None:
        source = self._recorded.source
        return RecordedNotes(self._recorded, source, self._changed_ns, self._links) if source else None

    def current_line(self, compiled_line: int) -> int:
        return self._compiled_to_current.get(compiled_line, compiled_line)

    def compiled_place(self, current_line: int) -> Place | None:
        """Returns where a line was when it was compiled, or None if it is new."""
        if current_line not in self._current_to_compiled:
            return None
        return Place(self._document.path, self._current_to_compiled[current_line])

    def lens_at(self, current_line: int) -> Lens | None:
        """Returns the first lens shown for the last kernel that begins at or above a line."""
        lines_above = [line for line in self.lenses if self.current_line(line) <= current_line]
        if lines_above:
            return self._in_shown_order(max(lines_above))[0]
        notes = self.recorded_notes
        above = {line: variant for variant, line in self._recorded.declaration_lines().items() if line <= current_line}
        return notes.lens_of(above[max(above)]) if notes and above else None

    def line_of(self, kernel_name: str) -> int:
        """Returns a kernel's compiled line, or 0 if it has none in this file."""
        for line, instances in self.lenses.items():
            if any(lens.kernel.name == kernel_name for lens in instances):
                return line
        return 0

    def put_first(self, kernel_name: str) -> None:
        """Shows this instance above the others of its template."""
        for line, instances in self.lenses.items():
            names = [lens.kernel.name for lens in instances]
            if kernel_name in names:
                self._show_first(line, names.index(kernel_name))

    def refresh(self, measured: Measured | None, is_edited: bool) -> None:
        """Shows the unit's results, with the `measured` figures of the active session.

        `is_edited` tells whether any of the unit's files has unsaved edits.
        """
        unit = self._unit
        kernels = [kernel for kernel in unit.compiled.kernels if kernel.file == str(self._document.path)]
        self._measured = measured
        self._changed_ns = None if is_edited else unit.changed_ns
        removed_lines = unit.inspection.fates.removed if unit.inspection else {}
        self.lenses = defaultdict(list)
        for lens in lenses(kernels, measured, self._changed_ns, removed_lines):
            self.lenses[lens.kernel.line or 1].append(lens)  # A kernel with no known line stands at the top.
        self._show_heat()
        self._follow_edits()

    def _show_recorded(self) -> None:
        self._show_heat()
        self._show_notes()

    def _show_heat(self) -> None:
        notes = self.recorded_notes
        self._editor.show_heat(notes.heats() if notes else {})

    def _follow_edits(self) -> None:
        unit = self._unit
        moved = self._moved_since(unit.compiled)
        self._compiled_to_current = moved
        self._current_to_compiled = {current: compiled for compiled, current in moved.items()}

        if unit.latest is not unit.compiled:  # A later text failed to compile, and the messages have its lines.
            moved = self._moved_since(unit.latest)
        errors_first = sorted(unit.latest.diagnostics, key=lambda diagnostic: not diagnostic.is_error)
        self._messages = defaultdict(list)
        for diagnostic in errors_first:
            if diagnostic.file == self._document.path and diagnostic.line in moved:
                self._messages[moved[diagnostic.line]].append(_message_note(diagnostic))
        self._show_notes()

    def _moved_since(self, analysis: Analysis) -> dict[int, int]:
        """Returns the current number of each line that is still there, by its number in the analysis."""
        analysed_lines = analysis.texts.get(self._document.path)
        if not analysed_lines:
            return {}
        return moved_lines(analysed_lines, self._document.text.split("\n"))

    def _show_notes(self) -> None:
        compiled_lines = self._unit.compiled.texts.get(self._document.path, [])
        notes: dict[int, list[Note]] = defaultdict(list)
        for line in self.lenses:
            declaration_start = first_line_of(compiled_lines, line)
            if declaration_start in self._compiled_to_current:
                notes[self._compiled_to_current[declaration_start]] = self._kernel_notes(line)
        if recorded_notes := self.recorded_notes:
            self._add_recorded(notes, recorded_notes)
        if is_python(self._document.path):
            for definition in definitions(self._document.text):
                if definition.is_kernel and definition.first_line not in notes:
                    notes[definition.first_line] = [runtime_note(not_measured(self._measured))]
        for line, messages in self._messages.items():
            notes[line] += messages[:_MOST_MESSAGES_OF_LINE]
        self._editor.show_notes(notes)

    def _add_recorded(self, notes: dict[int, list[Note]], recorded_notes: RecordedNotes) -> None:
        for variant, line in self._recorded.declaration_lines().items():
            if not self._unit.compiled.builds:
                notes[line] += recorded_notes.heading(variant) + lens_notes(recorded_notes.lens_of(variant))
            elif variant.stalls:
                notes[line] += recorded_notes.heading(variant)
            notes[line] += recorded_notes.above_kernel(variant)
        for line, line_notes in recorded_notes.above_lines().items():
            notes[line] += line_notes

    def _in_shown_order(self, line: int) -> list[Lens]:
        instances = self.lenses[line]
        first = self._first_shown.get(line, 0) % len(instances)
        return instances[first:] + instances[:first]

    def _show_first(self, line: int, index: int) -> None:
        self._first_shown[line] = index
        self._show_notes()

    def _kernel_notes(self, line: int) -> list[Note]:
        """Returns the notes of as many of a kernel's instances as fit, and a link to the rest."""
        instances = self._in_shown_order(line)
        short_names = shorten([lens.kernel.name for lens in instances], MOST_NAME_CHARACTERS)
        most_height = _MOST_HEIGHT_SHARE * self._editor.viewport().height()
        notes: list[Note] = []
        for shown_count, lens in enumerate(instances):
            notes_with_lens = notes + self._heading_notes(lens, short_names) + self._lens_notes(lens)
            if notes and self._editor.lay_out(notes_with_lens).height > most_height:
                show_next = partial(self._show_first, line, self._first_shown.get(line, 0) + shown_count)
                left_out = len(instances) - shown_count
                return [*notes, Note(f"Show the next of {left_out:,} more", follow=show_next)]
            notes = notes_with_lens
        return notes

    def _heading_notes(self, lens: Lens, short_names: dict[str, str]) -> list[Note]:
        """Returns a heading that tells a lens from the others at its line, if there are others."""
        words = []
        if len(short_names) > 1:
            words.append(short_names[lens.kernel.name])
        if len(self._unit.compiled.builds) > 1:
            words.append(lens.kernel.arch)
        if not words:
            return []
        return [Note(one_line(", ".join(words)), is_heading=True)]

    def _lens_notes(self, lens: Lens) -> list[Note]:
        unit = self._unit
        static = lens.static  # What the compiler reported, whereas `lens.runtime` was measured.
        if unit.is_compiling or unit.latest is not unit.compiled or self._document.modified:
            static = Line(Level.UNKNOWN, f"before the last change: {static.text}")
        notes = lens_notes(replace(lens, static=static))
        if lens.kernel.optimised_away:
            text = "Back to the optimised build" if unit.unoptimised else "Show the unoptimised build"
            notes.append(Note(text, follow=unit.toggle_unoptimised))
        return notes

    def _mark(self, current_line: int) -> Mark | None:
        """Returns the mark that shows a line's fate, or None if it has no fate or was edited since."""
        inspection = self._unit.inspection
        place = self.compiled_place(current_line)
        if not inspection or not place:
            return None
        fate = inspection.fates.lines.get(place)
        if not fate or self._is_edited(current_line, place):
            return None
        colour = theme.shades().error_text if fate is Fate.REMOVED else None
        return Mark(fate.word, fate.explanation, dimmed=not fate.has_code, colour=colour)

    def _is_edited(self, current_line: int, place: Place) -> bool:
        compiled_text = self._unit.compiled.texts[place.file][place.line - 1]
        current_text = self._document.qt.findBlockByNumber(current_line - 1).text()
        return self._document.modified and current_text != compiled_text


def _message_note(diagnostic: Diagnostic) -> Note:
    if diagnostic.is_error:
        return Note(diagnostic.message, Level.BAD, "Error")
    return Note(diagnostic.message, Level.WARNING, "Warning")
