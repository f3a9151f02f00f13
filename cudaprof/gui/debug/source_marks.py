"""Marks the breakpoints, and the line where the program has stopped, in the open sources. A page is one open file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from cudaprof.compiler.edits import moved_lines
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.editor.editor import Dot
from cudaprof.gui.editor.page import SourcePage
from cudaprof.gui.editor.pages import SourcePages


@dataclass(frozen=True)
class _FileChange:
    """A change to a saved file. `new_lines` gives the new number of each old line that remains."""

    file: str
    new_lines: dict[int, int]

    def applied_to(self, plan: Plan) -> Plan:
        return plan.changed(self._moved)

    def _moved(self, point: Breakpoint) -> Breakpoint:
        """Returns a breakpoint at its new line. If its line is gone, the breakpoint goes to the next remaining line."""
        if point.file != self.file:
            return point
        remaining_lines = [line for line in self.new_lines if line >= point.line]
        if not remaining_lines:
            return point
        return replace(point, line=self.new_lines[min(remaining_lines)])


class SourceMarks(QObject):
    """Marks the editors' margins, and sets a breakpoint on a click there.

    A breakpoint's line number refers to the saved file, not to the editor's text. It moves when the file changes.
    """

    def __init__(self, debugging: Debugging, sources: SourcePages) -> None:
        super().__init__(debugging)
        self._debugging = debugging
        self._sources = sources
        self._waiting_changes: list[_FileChange] = []
        sources.added.connect(self._connect_page)
        debugging.changed.connect(self._refresh)
        debugging.moved.connect(self._show_place)

    def breakpoint_at(self, page: SourcePage, editor_line: int) -> Breakpoint | None:
        """Returns the existing breakpoint at a line of an editor, or else a new breakpoint for that line.

        For a line that has not been saved yet, this tells the user so and returns None.
        """
        saved_lines = {now: saved for saved, now in _editor_lines(page).items()}
        if editor_line not in saved_lines:
            self._debugging.tell("This line is new. Save the file first.")
            return None
        saved_line = saved_lines[editor_line]
        for point in self._breakpoints_in(page):
            if point.line == saved_line:
                return point
        return Breakpoint(str(page.path), saved_line)

    def toggle(self, page: SourcePage, editor_line: int) -> None:
        point = self.breakpoint_at(page, editor_line)
        if not point:
            return
        if point in self._debugging.plan.breakpoints:
            self._debugging.keeper.edit(lambda plan: plan.without_breakpoint(point))
        else:
            self._debugging.keeper.edit(lambda plan: plan.with_breakpoint(point))

    def _connect_page(self, page: SourcePage) -> None:
        page.editor.gutter_clicked.connect(partial(self.toggle, page))
        page.editor.blockCountChanged.connect(self._refresh)
        page.document.file_changed.connect(partial(self._on_file_changed, str(page.path)))
        self._refresh()

    def _breakpoints_in(self, page: SourcePage) -> list[Breakpoint]:
        """Returns the breakpoints that name a page's file, by its path or by its bare name."""
        names = (str(page.path), page.path.name)
        return [point for point in self._debugging.plan.breakpoints if point.file in names]

    def _on_file_changed(self, file: str, old_text: str, new_text: str) -> None:
        new_lines = moved_lines(old_text.split("\n"), new_text.split("\n"))
        self._waiting_changes.append(_FileChange(file, new_lines))
        self._refresh()

    def _refresh(self) -> None:
        is_debugging = self._debugging.state is not State.OFF
        # A program that is being debugged still has the old lines, so its breakpoints move once it has ended.
        while self._waiting_changes and not is_debugging:
            self._debugging.keeper.edit(self._waiting_changes.pop(0).applied_to)
        place = self._debugging.place
        stopped_lines = {}
        if place and place.file:
            stopped_lines[Path(place.file).resolve()] = place.line
        for page in self._sources.pages:
            self._mark(page, stopped_lines.get(page.path, 0))
        self._sources.set_debugging(is_debugging)

    def _mark(self, page: SourcePage, stopped_line: int) -> None:
        """Shows a page's breakpoints, and the line where the program has stopped. A `stopped_line` of 0 is none."""
        points = self._breakpoints_in(page)
        editor_lines = {}
        if points or stopped_line:  # Comparing the texts takes time, so pages without a mark skip it.
            editor_lines = _editor_lines(page)
        dots = {editor_lines[point.line]: self._dot(point) for point in points if point.line in editor_lines}
        page.editor.show_debugger(dots, editor_lines.get(stopped_line, 0))

    def _dot(self, point: Breakpoint) -> Dot:
        if not point.enabled:
            return Dot.HOLLOW
        state = self._debugging.breakpoint_states.get(point)
        if self._debugging.state is not State.OFF and state and not state.is_set:
            return Dot.HOLLOW
        return Dot.CONDITIONAL if point.condition else Dot.FULL

    def _show_place(self) -> None:
        """Shows the source of the chosen stack frame, or of its nearest caller with a source. Keyboard focus stays."""
        place = self._debugging.place
        position = self._debugging.position
        if not place or not position:
            return
        for frame in (place, *position.frames[position.level :]):
            if frame.line and Path(frame.file).is_file():
                self._sources.reveal(Path(frame.file), frame.line)
                return


def _editor_lines(page: SourcePage) -> dict[int, int]:
    """Returns where each line of the saved file now stands in the editor."""
    return moved_lines(page.document.file.text.split("\n"), page.document.text.split("\n"))
