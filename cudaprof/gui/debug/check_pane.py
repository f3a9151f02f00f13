"""Runs the memory check, and lists its errors."""

from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from cudaprof.collector.command import Command
from cudaprof.debugger.checking import check
from cudaprof.debugger.sanitizer import TITLES, Check, Tool
from cudaprof.debugger.terminal import Terminal
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.tasks import Tasks
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress


class CheckPane(QWidget):
    place_wanted = Signal(Path, int)

    def __init__(self, debugging: Debugging, actions: Actions, tasks: Tasks) -> None:
        super().__init__()
        self._debugging, self._tasks, self._folder = debugging, tasks, Path()
        self.grid, self.verdict, self.is_running = Grid(), theme.label(), False
        self.found: Check | None = None
        self._radix = debugging.radix
        buttons = [theme.button("") for _ in Tool]
        for button, tool in zip(buttons, Tool, strict=True):
            button.setDefaultAction(actions[tool])
        self.verdict.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.grid.when_empty = "Choose a check above. It runs the program under compute-sanitizer."
        for chosen in (self.grid.clicked, self.grid.activated):
            chosen.connect(lambda index: self._open(index.row()))
        debugging.changed.connect(lambda: None if debugging.radix is self._radix else self._list())
        lay_out(self, [*buttons, self.verdict], self.grid)

    def run(self, command: Command, tool: Tool) -> None:
        def work(progress: Progress) -> Check:
            with closing(Terminal(self._debugging.output_arrived.emit)) as terminal:
                return check(command, tool, progress, DEVNULL, terminal.descriptor)

        self._folder = command.folder
        self._show(None, f"Running {tool}. The program is far slower than usual.", is_running=True)
        self._tasks.start(self, f"Running {tool}", work, self._show, lambda why: self._show(None, why))

    def _show(self, found: Check | None, why_none: str = "", is_running: bool = False) -> None:
        self.found, self.is_running = found, is_running
        self.verdict.clear()
        if found:
            count = counted(len(found.errors), "error") if found.errors else "no errors"
            why_none = f"{found.tool} found {count}" + (
                "." if found.errors or found.is_complete else ", but did not see all."
            )
            self.verdict.setText(" ".join([why_none, *found.warnings]))
        self.grid.say(why_none)
        self._list()
        self._debugging.changed.emit()

    def _list(self) -> None:
        self._radix, errors = self._debugging.radix, self.found.errors if self.found else []

        def look(row: int, column: int) -> Look:
            return Look(errors[row].cells(self._radix)[column], "" if column else errors[row].file or "")

        self.grid.show_cells(list(TITLES.items()), len(errors), look)
        self.grid.fit_columns()

    def _open(self, row: int) -> None:
        if self.found and (error := self.found.errors[row]).file:
            self.place_wanted.emit(self._folder / error.file, error.line or 0)
