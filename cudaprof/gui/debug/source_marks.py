"""Breakpoints and the stopped line, in the open sources."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from cudaprof.compiler.edits import moved_lines
from cudaprof.debugger.breakpoints import SET
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.editor.editor import Dot
from cudaprof.gui.editor.page import SourcePage
from cudaprof.gui.editor.pages import SourcePages


class SourceMarks(QObject):
    """A breakpoint's line counts in the file as it is saved, and moves when that changes."""

    def __init__(self, debugging: Debugging, sources: SourcePages) -> None:
        super().__init__(debugging)
        self._debugging, self._sources = debugging, sources
        self._waiting: list[tuple[str, dict[int, int]]] = []
        sources.added.connect(self._adopt)
        debugging.changed.connect(self._refresh)
        debugging.moved.connect(self._show_place)

    def _adopt(self, page: SourcePage) -> None:
        page.editor.gutter_clicked.connect(partial(self.toggle, page))
        page.editor.blockCountChanged.connect(self._refresh)
        page.document.file_changed.connect(partial(self._follow_file, str(page.path)))
        self._refresh()

    def at(self, page: SourcePage, line: int) -> Breakpoint | None:
        """The one at a line of the editor, or a new one for it."""
        saved = next((saved for saved, now in _lines_now(page).items() if now == line), None)
        if saved is None:
            self._debugging.tell("This line is new. Save the file first.")
            return None
        new = Breakpoint(str(page.path), saved)
        places = new.place, replace(new, file=page.path.name).place
        return next((old for old in self._debugging.plan.breakpoints if old.place in places), new)

    def toggle(self, page: SourcePage, line: int) -> None:
        if chosen := self.at(page, line):
            edit = Plan.without_breakpoint if chosen in self._debugging.plan.breakpoints else Plan.with_breakpoint
            self._debugging.keeper.edit(lambda plan: edit(plan, chosen))

    def _follow_file(self, file: str, old: str, new: str) -> None:
        """A program that is being debugged still has the old lines, so they move once it has ended."""
        self._waiting.append((file, moved_lines(old.split("\n"), new.split("\n"))))
        self._refresh()

    def _refresh(self) -> None:
        debugging, place = self._debugging, self._debugging.place
        while self._waiting and debugging.state is State.OFF:
            debugging.keeper.edit(partial(Plan.changed, change=partial(_moved, *self._waiting.pop(0))))
        standing = Path(place.file).resolve() if place and place.file else None
        for page in self._sources.pages:
            own = [each for each in debugging.plan.breakpoints if each.file in (str(page.path), page.path.name)]
            now = _lines_now(page) if own or page.path == standing else {}
            dots = {now[each.line]: self._dot(each) for each in own if each.line in now}
            page.editor.show_debugger(dots, now.get(place.line, 0) if place and page.path == standing else 0)
        self._sources.set_debugging(debugging.state is not State.OFF)

    def _dot(self, each: Breakpoint) -> Dot:
        states = self._debugging.breakpoint_states
        is_live = each.enabled and (self._debugging.state is State.OFF or states.get(each, SET).startswith(SET))
        return Dot.HOLLOW if not is_live else Dot.CONDITIONAL if each.condition else Dot.FULL

    def _show_place(self) -> None:
        """The keyboard's focus stays where it is."""
        place, position = self._debugging.place, self._debugging.position
        frames = (place, *position.frames[position.level :]) if place and position else ()
        if own := next((frame for frame in frames if frame.line and Path(frame.file).is_file()), None):
            self._sources.reveal(Path(own.file), own.line)


def _lines_now(page: SourcePage) -> dict[int, int]:
    return moved_lines(page.document.file.text.split("\n"), page.document.text.split("\n"))


def _moved(file: str, moved: dict[int, int], old: Breakpoint) -> Breakpoint:
    """One whose line is gone goes to the next that is left."""
    if old.file != file:
        return old
    return replace(old, line=moved.get(min((line for line in moved if line >= old.line), default=0), old.line))
