"""Runs a check of the program under one of compute-sanitizer's tools, and lists the errors found."""

from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from cudaprof.collector.command import Command
from cudaprof.debugger.checking import check
from cudaprof.debugger.sanitizer import ERROR_COLUMNS, LINE_COLUMN, Check, CheckError, Tool
from cudaprof.debugger.terminal import Terminal
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.tasks import Tasks
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress

_HEADINGS = [(column.title, column.explanation) for column in ERROR_COLUMNS]


class CheckPane(QWidget):
    """The errors of the last check. `place_wanted` asks for a file to be shown at a line."""

    place_wanted = Signal(Path, int)

    def __init__(self, debugging: Debugging, actions: Actions, tasks: Tasks) -> None:
        super().__init__()
        self.is_running = False
        self._debugging = debugging
        self._tasks = tasks
        self._working_folder = Path()
        self._errors: list[CheckError] = []
        self._radix = debugging.radix  # Decimal or hexadecimal, as the errors were last listed.

        self.grid = Grid()
        self.grid.when_empty = "Choose a check above. It runs the program under compute-sanitizer."
        self.grid.clicked.connect(self._open)
        self.grid.activated.connect(self._open)
        self.verdict = theme.label()
        self.verdict.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        buttons: list[QWidget] = []
        for tool in Tool:
            button = theme.button("")
            button.setDefaultAction(actions[tool])
            buttons.append(button)
        lay_out(self, [*buttons, self.verdict], self.grid)
        debugging.changed.connect(self._follow_radix)

    def run(self, command: Command, tool: Tool) -> None:
        """Starts a check in the background. The program's output goes where a debugged program's would."""

        def work(progress: Progress) -> Check:
            with closing(Terminal(self._debugging.output_arrived.emit)) as terminal:
                return check(command, tool, progress, stdin=DEVNULL, output=terminal.descriptor)

        self._working_folder = command.folder
        self.is_running = True
        self._show([], why_empty=f"Running {tool}. The program is far slower than usual.")
        self._tasks.start(self, f"Running {tool}", work, self._on_done, self._on_failure)

    def _on_done(self, result: Check) -> None:
        self.is_running = False
        summary = _summary(result)
        self._show(result.errors, why_empty=summary, verdict=" ".join([summary, *result.warnings]))

    def _on_failure(self, why: str) -> None:
        self.is_running = False
        self._show([], why_empty=why)

    def _show(self, errors: list[CheckError], why_empty: str, verdict: str = "") -> None:
        self._errors = errors
        self.verdict.setText(verdict)
        self.grid.say(why_empty)
        self._list_errors()
        self._debugging.changed.emit()  # Some menu actions are disabled while a check is running.

    def _follow_radix(self) -> None:
        if self._debugging.radix is not self._radix:
            self._list_errors()

    def _list_errors(self) -> None:
        self._radix = self._debugging.radix
        errors = self._errors

        def look(row: int, column_number: int) -> Look:
            error = errors[row]
            column = ERROR_COLUMNS[column_number]
            text = column.show(error, self._radix)
            if column is LINE_COLUMN and error.file:
                return Look(text, tip=error.file)
            return Look(text)

        self.grid.show_cells(_HEADINGS, len(errors), look)
        self.grid.fit_columns()

    def _open(self, index: QModelIndex) -> None:
        error = self._errors[index.row()]
        if error.file:
            self.place_wanted.emit(self._working_folder / error.file, error.line or 0)


def _summary(result: Check) -> str:
    if result.errors:
        return f"{result.tool} found {counted(len(result.errors), 'error')}."
    if result.is_complete:
        return f"{result.tool} found no errors."
    return f"{result.tool} found no errors, but did not see all."
