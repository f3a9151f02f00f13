"""One open source file: its editor, its code, its problems, and a bar to steer them."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QStringListModel, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from cudaprof.compiler.analyzing import NO_KERNEL
from cudaprof.compiler.lens import Level, Measured
from cudaprof.compiler.ptx import Place
from cudaprof.compiler.source_text import line_of
from cudaprof.compiler.text_file import TextFile
from cudaprof.gui.editor.code_panes import TITLES, CodePanes, titled
from cudaprof.gui.editor.document import Document
from cudaprof.gui.editor.editor import Editor
from cudaprof.gui.editor.find_bar import FindBar
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.overlay import Overlay
from cudaprof.gui.editor.unit import Unit
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.state.actions import Actions
from cudaprof.results.units import counted, one_line
from cudaprof.system.remote.sources import shown_path

BUTTONS = ("show-ptx", "show-sass", "unoptimised", "build-settings", "build-run")
RESTORED = "Edits that were not saved last time have been restored. Undo goes back to the file as it is."
OVERTAKEN = (
    "Another program has changed this file, and your edits are unsaved. Save keeps yours; Source > Reload takes theirs."
)
_PROBLEM_ROWS = 4


class SourcePage(QWidget):
    place_wanted = Signal(Path, int, str)

    def __init__(self, file: TextFile, unit: Unit, actions: Actions) -> None:
        super().__init__()
        self.path, self.unit, self.document = file.path, unit, Document(file, self)
        self.editor = Editor(self.document.qt)
        self.overlay, self.code = Overlay(self.document, self.editor, unit), CodePanes(unit, self)
        self.banners, self.find_bar, self.problems = Banners(), FindBar(self.editor), QListWidget()
        self.go_to, self.archs = QLineEdit(placeholderText="Go to function, symbol or line (Ctrl+G)"), QComboBox()
        self.status, self.kept, self._title = theme.Line(muted=True), theme.label(muted=True), theme.Line(muted=True)
        self._symbols, self._shown = QStringListModel(self), unit.inspection
        self._guessed: tuple[str, int] | None = None
        self._lay_out(actions)
        self._connect()
        if self.document.restore_draft():
            self.banners.add(RESTORED, Severity.INFORMATION)

    def _lay_out(self, actions: Actions) -> None:
        self._bar, self.splitter = QWidget(), QSplitter(childrenCollapsible=False)
        bar = QHBoxLayout(self._bar)
        bar.setContentsMargins(0, 0, 0, 0)
        self.go_to.setFixedWidth(290)
        bar.addWidget(self.go_to)
        bar.addWidget(self.archs)
        bar.addWidget(self.status, 1)
        for key in BUTTONS:
            button = theme.button("")
            button.setDefaultAction(actions[key])
            bar.addWidget(button)
        for pane in (titled(self._title, self.editor), *self.code.holders.values()):
            self.splitter.addWidget(pane)
        self.splitter.setSizes([5400, 2300, 2300])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for part in (self._bar, self.banners, self.splitter, self.find_bar, self.problems, self.kept):
            layout.addWidget(part, part is self.splitter)
        self.setFocusProxy(self.editor)

    def _connect(self) -> None:
        completer = QCompleter(self._symbols, self)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.go_to.setCompleter(completer)
        completer.activated.connect(self.show_symbol)
        self.go_to.returnPressed.connect(self._on_typed)
        self.archs.textActivated.connect(self.unit.show_code)
        self.editor.cursorPositionChanged.connect(self._on_cursor)
        self.code.places_chosen.connect(lambda chosen: self._on_code_chosen(*chosen))
        self.problems.itemClicked.connect(self._on_problem)
        self.problems.itemActivated.connect(self._on_problem)

    @property
    def focused_pane(self) -> tuple[Editor | ListingView, str]:
        views = ((view, TITLES[key]) for key, view in self.code.views.items() if view.hasFocus())
        return next(views, (self.editor, self.path.name))

    def refresh(self, measured: Measured | None, is_edited: bool, is_debugging: bool) -> None:
        unit = self.unit
        if is_debugging != self.editor.isReadOnly():
            self.editor.setReadOnly(is_debugging)
            self.editor.setTextInteractionFlags(
                self.editor.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
            )
        self._bar.setVisible(not is_debugging)
        self.overlay.refresh(measured, is_edited)
        if self._guessed and unit.build:
            (function, position), self._guessed = self._guessed, None
            if position == self.editor.textCursor().position():
                self.show_line(0, function)
        self.code.refresh()
        if unit.inspection is not self._shown:
            self._shown = unit.inspection
            self._symbols.setStringList(self.code.symbols)
            self.overlay.put_first(self.code.function)
            self._on_cursor()
        self.archs.clear()
        self.archs.addItems([build.arch for build in unit.compiled.builds])
        self.archs.setCurrentText(unit.build.arch if unit.build else "")
        self.archs.setVisible(self.archs.count() > 1)
        self._title.setText(
            one_line(shown_path(self.path) + f", as compiled in {unit.path.name}" * (unit.path.resolve() != self.path))
        )
        self.status.setText(self._state())
        kept = [str(path) for build in unit.latest.builds for path in build.kept]
        self.kept.setText("Kept: " + ", ".join(kept))
        self.kept.setVisible(bool(kept) and not is_debugging)
        self._list_problems()
        self.banners.add(OVERTAKEN, Severity.WARNING) if self.document.is_overtaken else self.banners.withdraw(
            OVERTAKEN
        )
        if not self.document.modified:
            self.banners.withdraw(RESTORED)

    def _state(self) -> str:
        unit = self.unit
        if unit.is_compiling:
            return "Compiling…"
        if not unit.latest.builds:
            return "It does not compile."
        if not unit.build or not unit.build.kernels:
            return f"{unit.path.name} {NO_KERNEL}"
        elsewhere = sum(
            Path(kernel.file or "") != self.path and Path(kernel.file or "") in unit.files
            for kernel in unit.build.kernels
        )
        return counted(len(unit.build.kernels), "kernel") + f", {elsewhere} in other files" * bool(elsewhere)

    def _list_problems(self) -> None:
        """Warnings stand at their lines, and are listed only if they have none here."""
        listed = [each for each in self.unit.latest.diagnostics if each.is_error or each.file != self.path]
        self.problems.clear()
        for each in listed:
            where = f"{each.file.name}:{each.line}  " if each.file else ""
            sign = (Level.BAD if each.is_error else Level.WARNING).value
            item = QListWidgetItem(one_line(f"{sign}  {where}{each.message}"), self.problems)
            item.setToolTip(theme.tooltip(str(each)))
            item.setData(Qt.ItemDataRole.UserRole, each)
        self.problems.setVisible(bool(listed) and not self.editor.isReadOnly())
        self.problems.setFixedHeight(
            min(len(listed), _PROBLEM_ROWS) * self.problems.sizeHintForRow(0) + 22 if listed else 0
        )

    def _on_problem(self, item: QListWidgetItem) -> None:
        if (each := item.data(Qt.ItemDataRole.UserRole)).file:
            self.place_wanted.emit(each.file, each.line, "")

    def show_line(self, line: int, function: str = "") -> None:
        """`line` is as it was compiled. Without one, it is where `function` is defined, or seems to be until then."""
        self.code.function = function or self.code.function
        self.overlay.put_first(function)
        line = line or self.overlay.line_of(function)
        self.editor.go_to(
            self.overlay.line_now(line) if line else line_of(function, self.document.text) or self.editor.line
        )
        self._guessed = None if line else (function, self.editor.textCursor().position())
        self.editor.setFocus()

    def show_symbol(self, name: str) -> None:
        places = [place for place in self.code.show_symbol(name) if place.file in self.unit.files]
        if places:
            self.place_wanted.emit(places[-1].file, places[-1].line, name)
            self.code.show_symbol(name)

    def _on_typed(self) -> None:
        text = self.go_to.text().strip()
        fitting = sorted(
            (name for name in self.code.symbols if text.lower() in name.lower()),
            key=lambda name: ("::" in name.rpartition(")")[2], len(name)),
        )
        if text.isdecimal() and text.isascii():
            self.editor.go_to(int(text[:9]))
            self.editor.setFocus()
        elif fitting:
            self.show_symbol(next((name for name in fitting if name == text), fitting[0]))
        else:
            self.status.setText(f'No function or symbol has "{text}" in its name.')

    def _on_cursor(self) -> None:
        self.code.show_place(self.overlay.place(self.editor.line))

    def _on_code_chosen(self, view: ListingView, places: tuple[Place, ...]) -> None:
        """The innermost place in this file. One in another of the user's files is only named."""
        own = next((place for place in places if place.file == self.path), None)
        if own:
            with QSignalBlocker(self.editor):
                self.editor.go_to(self.overlay.line_now(own.line))
            self.editor.viewport().update()
            self.editor.gutter.update()
        self.code.show_place(own or places[0], but=view)
        self.status.setText(", inlined at ".join(f"{place.file.name}:{place.line}" for place in places))
