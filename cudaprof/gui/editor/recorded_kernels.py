"""The recorded kernels of one open file: which variant of each is shown, and where its lines now stand."""

from collections import defaultdict

from PySide6.QtCore import QObject, Signal

from cudaprof.analysis.stalls.results import Code, SourceLine
from cudaprof.compiler.edits import moved_lines
from cudaprof.compiler.python_source import definitions, is_python, written_name
from cudaprof.compiler.source_text import first_line_of, line_of
from cudaprof.gui.editor.document import Document
from cudaprof.sessions.recorded_files import stand_in_text
from cudaprof.sessions.recorded_source import RecordedSource, Variant

# This stands for a line whose text the session did not keep. No line of a source has this character.
_UNKNOWN_LINE = "\0"


class RecordedKernels(QObject):
    """Follows the recorded lines through edits.

    A *family* is the variants of one kernel, the costliest first. One of each family is shown, and `chosen` is the
    one whose SASS is shown. It also has the lines that several kernels share.
    """

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.source: RecordedSource | None = None
        self.families: list[list[Variant]] = []
        # The variant that is shown of each family, with the one that was chosen last in front.
        self.shown: list[Variant] = []
        self._wanted_name = ""
        self._wanted_code: Code | None = None
        self._text = ""
        self._lines: list[str] = []
        self._recorded_to_current: dict[int, int] = {}
        document.qt.contentsChanged.connect(self._on_edited)

    @property
    def sampled(self) -> list[Variant]:
        """The shown variants that have samples, the chosen one first."""
        return [variant for variant in self.shown if variant.stalls]

    @property
    def chosen(self) -> Variant | None:
        return next(iter(self.sampled), None)

    def set_source(self, source: RecordedSource | None) -> None:
        if self.source:  # In another session, an autotuner may have chosen another variant.
            self._wanted_code = None
        self.source = source
        families = defaultdict(list)
        for variant in source.variants if source else ():
            # Overloads differ in their lines. Python has no overloads, and its first lines may differ by variant.
            line = None if is_python(self._document.path) else variant.first_line
            families[written_name(variant.name), line].append(variant)
        self.families = list(families.values())
        self.shown = [family[0] for family in self.families]
        self._follow_edits()
        self.choose_named(self._wanted_name, self._wanted_code)
        self.changed.emit()

    def family_of(self, variant: Variant) -> list[Variant]:
        return next(family for family in self.families if variant in family)

    def choose(self, variant: Variant) -> None:
        self._wanted_name = variant.name
        self._wanted_code = variant.code
        if variant is not self.shown[0]:
            family = self.family_of(variant)
            self.shown = [variant, *(other for other in self.shown if other not in family)]
            self.changed.emit()

    def choose_named(self, name: str, code: Code | None) -> None:
        """Chooses a kernel's variant with this code, or else its costliest. If none has been read yet, it waits."""
        self._wanted_name = name
        self._wanted_code = code
        variants = [variant for variant in (self.source.variants if self.source else ()) if variant.name == name]
        if variants:
            self.choose(next((variant for variant in variants if code and variant.code == code), variants[0]))

    def prefer(self, name: str) -> None:
        """Chooses a kernel's costliest variant, unless another of its variants is chosen."""
        if name != self._wanted_name:
            self.choose_named(name, None)

    def choose_at(self, line: int) -> None:
        """Chooses a kernel that has code from a line, unless the chosen one has."""
        for variant in self.sampled:
            if self.place_at(variant, line):
                self.choose(variant)
                return

    def current_line(self, variant: Variant, place: SourceLine | None) -> int | None:
        """Returns where one of a variant's lines now is, or None if it is gone or in another file."""
        return self._recorded_to_current.get(variant.line_of(place) or 0)

    def place_at(self, variant: Variant, line: int) -> SourceLine | None:
        """Returns how a variant's samples know a line of the editor, or None if it has no code from there."""
        places = (line_stalls.place for line_stalls in variant.stalls.lines) if variant.stalls else ()
        return next((place for place in places if self.current_line(variant, place) == line), None)

    def is_edited(self, variant: Variant, place: SourceLine | None) -> bool:
        """Tells whether a line that is still there now reads differently."""
        recorded_line = variant.line_of(place)
        if not self.source or recorded_line not in self._recorded_to_current:
            return False
        return self.source.lines[recorded_line - 1] != self._lines[self._recorded_to_current[recorded_line] - 1]

    def declaration_lines(self) -> dict[Variant, int]:
        """Returns the line on which the kernel of each shown variant now begins, if this file defines it."""
        in_python = {}
        if is_python(self._document.path):
            in_python = {found.name: found.first_line for found in reversed(definitions(self._text))}
        lines = {
            variant: in_python.get(written_name(variant.name)) or self._declared(variant) for variant in self.shown
        }
        return {variant: line for variant, line in lines.items() if line}

    def _declared(self, variant: Variant) -> int | None:
        if self._text == stand_in_text(variant.name):
            return 1
        line = self._recorded_to_current.get(variant.first_line or 0)
        if is_python(self._document.path):
            return line
        line = line or line_of(variant.name, self._text)
        return first_line_of(self._lines, line) if line else None

    def _on_edited(self) -> None:
        if self.shown and self._document.text != self._text:
            self._follow_edits()
            self.changed.emit()

    def _follow_edits(self) -> None:
        self._text = self._document.text
        self._lines = [line.rstrip() for line in self._text.split("\n")]
        recorded = self.source.lines if self.source and self.shown else ()
        known = [_UNKNOWN_LINE if line is None else line for line in recorded]
        moved = moved_lines(known, self._lines)
        if None in recorded:  # Without its neighbours, nothing tells which line is the edited form of another.
            moved = {old: new for old, new in moved.items() if known[old - 1] == self._lines[new - 1]}
        self._recorded_to_current = moved
