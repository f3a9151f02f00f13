"""One open source file: its editor, its compiled or its recorded code, the compiler's messages, and a toolbar."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QFont, QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSplitter, QVBoxLayout, QWidget

from cudaprof.analysis.stalls.results import Code, SourceLine
from cudaprof.compiler.analyzing import NO_KERNEL
from cudaprof.compiler.lens import Measured
from cudaprof.compiler.ptx import Places
from cudaprof.compiler.python_source import definition_of, is_python
from cudaprof.compiler.source_text import line_of
from cudaprof.compiler.text_file import TextFile
from cudaprof.gui.editor.code_panes import TITLES, CodePanes, titled
from cudaprof.gui.editor.document import Document
from cudaprof.gui.editor.editing import comment_marker, toggle_comment
from cudaprof.gui.editor.editor import Editor
from cudaprof.gui.editor.find_bar import FindBar
from cudaprof.gui.editor.go_to_field import GoToField
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.overlay import Overlay
from cudaprof.gui.editor.problem_list import ProblemList
from cudaprof.gui.editor.recorded_kernels import RecordedKernels
from cudaprof.gui.editor.recorded_notes import Links
from cudaprof.gui.editor.recorded_pane import RecordedPane
from cudaprof.gui.editor.unit import TranslationUnit
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.state.actions import Actions
from cudaprof.results.units import counted, one_line
from cudaprof.sessions.kept_copies import is_kept_copy
from cudaprof.sessions.recorded_source import Variant
from cudaprof.system.remote.sources import shown_path

REPLACE_KEYS = "Ctrl+H"
_COMPILED_CODE_ACTIONS = ("show-ptx", "show-sass", "unoptimised")
_BUTTON_ACTIONS = ("show-recorded", *_COMPILED_CODE_ACTIONS, "build-settings", "build-run")
# The widths of the source, the PTX, the SASS and the recorded code. Qt scales them down to fit.
_PANE_WIDTHS = [5400, 2300, 2300, 3200]
_ONLY_KEPT_LINES = "The file was not found. These are its lines that have code, as the session kept them."
_NO_SAMPLES = "For the cost of each line, record with the counters “stalls”."
_RESTORED = "Edits that were not saved last time have been restored. Undo goes back to the file as it is."
_CHANGED_ELSEWHERE = (
    "Another program has changed this file, and your edits are unsaved. Save keeps yours; Source > Reload takes theirs."
)


class _Guess(NamedTuple):
    """A function that was searched for in the text, since its line was not yet known, and where the cursor went.

    With a `place`, that line of the recorded function is wanted, and not its definition.
    """

    function: str
    cursor_position: int
    place: SourceLine | None = None


class SourcePage(QWidget):
    """A file's editor. Its `unit` is the source, with its headers, that the file is compiled in.

    `code` holds the unit's two listings, PTX and SASS. The label `kept` names the files that a build left.
    `recorded` has the session's kernels of this file, and `recorded_pane` their code. That stands in the place of the
    listings while the page `shows_recorded`.
    """

    place_wanted = Signal(Path, int, str)  # A file, a line, and the function to prefer there.
    recorded_wanted = Signal()
    sampled_line_wanted = Signal(object, object)  # A kernel's stalls, and one of their lines in another file.

    def __init__(self, file: TextFile, unit: TranslationUnit, actions: Actions) -> None:
        super().__init__()
        self.path = file.path
        self.unit = unit
        self.document = Document(file, self)
        self.is_kept_copy = is_kept_copy(self.path)
        self.editor = Editor(self.document.qt, is_python(self.path))
        self.recorded = RecordedKernels(self.document)
        self.recorded_pane = RecordedPane(self.recorded)
        self.wants_recorded = True
        links = Links(
            go_to=self._on_line_typed, go_to_other_file=self.sampled_line_wanted.emit, show_changes=self._show_changes
        )
        self.overlay = Overlay(self.document, self.editor, unit, self.recorded, links)
        self.code = CodePanes(unit, self)
        self.go_to = GoToField()
        self.archs = QComboBox()
        self.status = theme.Line(muted=True)
        self.banners = Banners()
        self.find_bar = FindBar(self.editor)
        self.problems = ProblemList(self.path)
        self.kept = theme.label(muted=True)
        self._title = theme.Line(muted=True)
        self._buttons = {action_id: theme.button("") for action_id in _BUTTON_ACTIONS}
        self._bar = self._make_bar(actions)
        self._shown_inspection = unit.inspection
        self._guess: _Guess | None = None
        self._has_told_of_copy = False
        self.go_to.offer(self.code.symbols)
        self._lay_out()
        self._connect()
        # The menu binds Ctrl+=, which is on the key that most keyboards also have + on.
        plus = QShortcut(QKeySequence("Ctrl++"), self, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
        plus.activated.connect(lambda: self.editor.zoom_wanted.emit(1))
        if self.document.restore_draft():
            self.banners.add(_RESTORED, Severity.INFORMATION)

    def _make_bar(self, actions: Actions) -> QWidget:
        bar = QWidget()
        layout = QHBoxLayout(bar)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.go_to)
        layout.addWidget(self.archs)
        layout.addWidget(self.status, stretch=1)
        for action_id, button in self._buttons.items():
            button.setDefaultAction(actions[action_id])
            layout.addWidget(button)
        return bar

    def _lay_out(self) -> None:
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(titled(self._title, self.editor))
        for holder in self.code.holders.values():
            splitter.addWidget(holder)
        splitter.addWidget(self.recorded_pane)
        splitter.setSizes(_PANE_WIDTHS)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._bar)
        layout.addWidget(self.banners)
        layout.addWidget(splitter, stretch=1)
        layout.addWidget(self.find_bar)
        layout.addWidget(self.problems)
        layout.addWidget(self.kept)
        self.setFocusProxy(self.editor)

    def _connect(self) -> None:
        self.go_to.line_chosen.connect(self._on_line_typed)
        self.go_to.symbol_chosen.connect(self.show_symbol)
        self.go_to.failed.connect(self.status.setText)
        self.archs.textActivated.connect(self.unit.choose_arch)
        self.editor.cursorPositionChanged.connect(self._show_code_at_cursor)
        self.code.places_chosen.connect(self._on_code_chosen)
        self.recorded.changed.connect(self._refresh_recorded)
        self.recorded_pane.line_chosen.connect(self._go_quietly_to)
        self.problems.place_wanted.connect(lambda file, line: self.place_wanted.emit(file, line, ""))

    @property
    def shows_recorded(self) -> bool:
        return self.wants_recorded and self.recorded.chosen is not None and not self.unit.unoptimised

    @property
    def focused_pane(self) -> tuple[Editor | ListingView, str]:
        """The listing that has the focus, or else the editor, with its title."""
        for title, view in self._titled_listings:
            if view.hasFocus():
                return view, title
        return self.editor, self.path.name

    @property
    def _titled_listings(self) -> list[tuple[str, ListingView]]:
        return [*((TITLES[key], view) for key, view in self.code.views.items()), *self.recorded_pane.views.items()]

    def begin_replacing(self) -> None:
        """Opens the bar for replacing, on the selected text if that lies within a line."""
        selected = self.editor.textCursor().selectedText()
        if selected and "\N{PARAGRAPH SEPARATOR}" not in selected:
            self.find_bar.field.setText(selected)
        self.find_bar.open(self.editor, self.path.name, replacing=True)

    def toggle_comment(self) -> None:
        toggle_comment(self.editor.textCursor(), comment_marker(self.path))

    def use_font(self, font: QFont) -> None:
        if font.pointSizeF() != self.editor.font().pointSizeF():
            self.editor.use_font(font)
            for _, view in self._titled_listings:
                view.use_font(font)

    def event(self, event: QEvent) -> bool:
        """Takes the key for replacing from the debugger's Hex, unless the debugger has made the page read-only."""
        is_replace_key = isinstance(event, QKeyEvent) and QKeySequence(event.keyCombination()) == QKeySequence(
            REPLACE_KEYS
        )
        if not is_replace_key or self.editor.isReadOnly():
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.begin_replacing()
        event.accept()
        return True

    def show_line(self, line: int, function: str = "") -> None:
        """Goes to a line as it was compiled or, if `line` is 0, to the definition of `function`."""
        if function:
            self.code.function = function
            self.recorded.prefer(function)
        self.overlay.put_first(function)
        compiled_line = line or self.overlay.line_of(function)
        if compiled_line:
            self.editor.go_to(self.overlay.current_line(compiled_line))
            self._guess = None
        else:
            self.editor.go_to(self._searched_line(function) or self.editor.line)
            self._guess = _Guess(function, self.editor.textCursor().position())
        self.editor.setFocus()

    def show_recorded_line(self, function: str, code: Code | None, place: SourceLine | None) -> None:
        """Goes to a line as the samples of `function` know it, once those have been read."""
        self.show_line(line=0, function=function)
        self.recorded.choose_named(function, code)
        if place:
            self._guess = _Guess(function, self.editor.textCursor().position(), place)
            self._correct_guess()

    def _searched_line(self, function: str) -> int | None:
        if is_python(self.path) and (definition := definition_of(function, self.document.text)):
            return definition.line
        for variant, line in self.recorded.declaration_lines().items():
            if variant.name == function:
                return line
        return line_of(function, self.document.text)

    def show_symbol(self, name: str) -> None:
        """Goes to a function or a variable in the listings, and to its source, which may be a header."""
        if not self.code.symbols:  # The name is then that of a recorded kernel.
            self.show_line(line=0, function=name)
            return
        # Inlined code has several places, the innermost first.
        places = self.code.show_symbol(name)
        users_places = [place for place in places if place.file in self.unit.files]
        if users_places:
            outermost = users_places[-1]
            self.place_wanted.emit(outermost.file, outermost.line, name)
            self.code.show_symbol(name)  # Moving the cursor has scrolled the listings, so scroll them back.

    def refresh(self, measured: Measured | None, is_edited: bool, is_debugging: bool) -> None:
        """Shows the unit's results. While debugging, the page shows only its text, read-only."""
        self.editor.is_debugging = is_debugging
        self._set_read_only(is_debugging or self.is_kept_copy)
        self.overlay.refresh(measured, is_edited)
        self._correct_guess()
        self._refresh_code()
        self._refresh_recorded()
        self._refresh_bar()
        self._refresh_title()
        self._refresh_banners()
        self.problems.show_diagnostics(self.unit.latest.diagnostics)
        kept_files = [str(path) for build in self.unit.latest.builds for path in build.kept]
        self.kept.setText("Kept: " + ", ".join(kept_files))

        self._bar.setVisible(not is_debugging)
        self.problems.setVisible(self.problems.count() > 0 and not is_debugging)
        self.kept.setVisible(bool(kept_files) and not is_debugging)

    def _set_read_only(self, is_read_only: bool) -> None:
        if is_read_only != self.editor.isReadOnly():
            self.editor.setReadOnly(is_read_only)
            self.find_bar.show_replace_row(False)
            # Qt hides a read-only editor's cursor, but the user needs it to choose the line for a breakpoint.
            flags = self.editor.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
            self.editor.setTextInteractionFlags(flags)

    def _correct_guess(self) -> None:
        """Goes to a function's true line once that is known, unless the user has moved the cursor."""
        guess = self._guess
        if not guess or guess.cursor_position != self.editor.textCursor().position():
            return
        variant = self.recorded.chosen
        if guess.place:
            if variant and (line := self.recorded.current_line(variant, guess.place)):
                self._guess = None
                self.editor.go_to(line)
        elif self.unit.build or (self.recorded.shown and not self.unit.is_compiling):
            self.show_line(line=0, function=guess.function)
            self._guess = None

    def _refresh_recorded(self) -> None:
        notes = self.overlay.recorded_notes
        self.recorded_pane.refresh(notes.why_stale if notes else "")

    def _show_changes(self, variant: Variant) -> None:
        self.recorded.choose(variant)
        self.recorded_pane.show_changes()
        self.recorded_wanted.emit()

    def _refresh_code(self) -> None:
        self.code.refresh()
        if not self.unit.inspection:
            variants = self.recorded.source.variants if self.recorded.source else ()
            self.go_to.offer(list(dict.fromkeys(variant.name for variant in variants)))
        if self.unit.inspection is not self._shown_inspection:
            self._shown_inspection = self.unit.inspection
            if self.unit.inspection:
                self.go_to.offer(self.code.symbols)
            self.overlay.put_first(self.code.function)
            self._show_code_at_cursor()

    def _refresh_bar(self) -> None:
        self.archs.clear()
        self.archs.addItems([build.arch for build in self.unit.compiled.builds])
        if self.unit.build:
            self.archs.setCurrentText(self.unit.build.arch)
        self.archs.setVisible(self.archs.count() > 1)
        self.status.setText(self._status_text())
        self._buttons["show-recorded"].setVisible(self.recorded.chosen is not None)
        for action_id in _COMPILED_CODE_ACTIONS:
            self._buttons[action_id].setVisible(self.unit.for_nvcc and not self.shows_recorded)
        self._buttons["build-settings"].setVisible(self.unit.for_nvcc)
        self._buttons["build-run"].setVisible(not self.is_kept_copy)

    def _status_text(self) -> str:
        unit = self.unit
        if not unit.for_nvcc:
            return _NO_SAMPLES if self.recorded.shown and not self.recorded.chosen else ""
        if unit.is_compiling:
            return "Compiling…"
        if not unit.latest.builds:
            return "It does not compile."
        if not unit.build or not unit.build.kernels:
            return f"{unit.path.name} {NO_KERNEL}"
        text = counted(len(unit.build.kernels), "kernel")
        other_files = {str(file) for file in unit.files if file != self.path}
        elsewhere = [kernel for kernel in unit.build.kernels if kernel.file in other_files]
        if elsewhere:
            text += f", {len(elsewhere)} in other files"
        return text

    def _refresh_title(self) -> None:
        title = shown_path(self.path)
        if self.is_kept_copy:
            title = f"{self.path.name}, from the session"
        elif self.unit.path.resolve() != self.path:
            title += f", as compiled in {self.unit.path.name}"
        self._title.setText(one_line(title))

    def _refresh_banners(self) -> None:
        if self.document.is_overtaken:
            self.banners.add(_CHANGED_ELSEWHERE, Severity.WARNING)
        else:
            self.banners.withdraw(_CHANGED_ELSEWHERE)
        if self.is_kept_copy and self.recorded.chosen and self.recorded.chosen.file and not self._has_told_of_copy:
            self._has_told_of_copy = True
            self.banners.add(_ONLY_KEPT_LINES, Severity.INFORMATION)
        if not self.document.modified:
            self.banners.withdraw(_RESTORED)

    def _on_line_typed(self, line: int) -> None:
        self.editor.go_to(line)
        self.editor.setFocus()

    def _show_code_at_cursor(self) -> None:
        self.code.show_place(self.overlay.compiled_place(self.editor.line))
        self.recorded.choose_at(self.editor.line)
        self.recorded_pane.show_line(self.editor.line)

    def _go_quietly_to(self, line: int) -> None:
        """Moves the cursor for a click in a listing, which must not scroll that listing."""
        with QSignalBlocker(self.editor):
            self.editor.go_to(line)
        self.editor.update_all()

    def _on_code_chosen(self, view: ListingView, places: Places) -> None:
        """Goes to the source of a listing's row. Inlined code has several places: the innermost in this file wins."""
        in_this_file = next((place for place in places if place.file == self.path), None)
        if in_this_file:
            self._go_quietly_to(self.overlay.current_line(in_this_file.line))
        self.code.show_place(in_this_file or places[0], unmoved=view)
        self.status.setText(", inlined at ".join(f"{place.file.name}:{place.line}" for place in places))
