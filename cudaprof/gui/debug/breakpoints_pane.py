"""The list of breakpoints, with their conditions and how they stand."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import Breakpoint, Plan, require_harmless
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.dialogs import questions
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions

_COLUMNS = (
    ("Place", "A line or a function. Double-click a line to see it."),
    ("Condition", "It stops only for a thread for which this is true."),
    ("State", "A kernel's code is loaded when it is first launched."),
)


def ask_condition(parent: QWidget, debugging: Debugging, old: Breakpoint) -> None:
    label, condition = "Stop only where this is true, such as threadIdx.x == 5:", old.condition
    while (answer := questions.ask_text(parent, "Condition", label, condition)) is not None:
        try:
            new = replace(old, condition=require_harmless(answer))
        except Refused as error:
            label, condition = str(error), answer
        else:
            debugging.keeper.edit(partial(Plan.with_breakpoint, new=new))
            return


class BreakpointsPane(QWidget):
    place_wanted = Signal(Path, int)

    def __init__(self, debugging: Debugging, actions: Actions, open_files: Callable[[], list[Path]]) -> None:
        super().__init__()
        self._debugging, self._open_files, self.grid = debugging, open_files, Grid()
        self.new = QLineEdit(placeholderText="Add FILE:LINE or a function, and perhaps: if CONDITION")
        self.condition, self.switch, self.remove = map(theme.button, ("Condition…", "Enable or Disable", "Remove"))
        launches = theme.button("")
        launches.setDefaultAction(actions["every-launch"])
        self.grid.when_empty = "There are no breakpoints. Click beside a line's number, or type one above."
        self.new.returnPressed.connect(self._add)
        self.grid.activated.connect(lambda index: self._open(debugging.plan.breakpoints[index.row()]))
        self.condition.clicked.connect(self._ask_condition)
        self.switch.clicked.connect(
            lambda: self._edit(lambda plan, each: plan.with_breakpoint(replace(each, enabled=not each.enabled)))
        )
        self.remove.clicked.connect(lambda: self._edit(Plan.without_breakpoint))
        debugging.changed.connect(self._refresh)
        lay_out(self, [self.new, self.condition, self.switch, self.remove, launches], self.grid)
        self._shown: object = None
        self._refresh()

    def _chosen(self) -> list[Breakpoint]:
        if not (rows := self.grid.selected_rows):
            self._debugging.tell("Choose a breakpoint first.")
        return [self._debugging.plan.breakpoints[row] for row in rows]

    def _ask_condition(self) -> None:
        if chosen := self._chosen():
            ask_condition(self, self._debugging, chosen[0])

    def _edit(self, edit: Callable[[Plan, Breakpoint], Plan]) -> None:
        chosen = self._chosen()
        self._debugging.keeper.edit(lambda plan: reduce(edit, chosen, plan))

    def _add(self) -> None:
        """A bare name is that of an open file, if one has it."""
        text = self.new.text().strip()
        folder = next((path.parent for path in self._open_files() if text.startswith(f"{path.name}:")), Path.cwd())
        try:
            new = Breakpoint.parse(text, folder)
        except Refused as error:
            self._debugging.tell(str(error))
        else:
            self._debugging.keeper.edit(lambda plan: plan.with_breakpoint(new))
            self.new.clear()

    def _open(self, chosen: Breakpoint) -> None:
        if chosen.file:
            self.place_wanted.emit(Path(chosen.file), chosen.line)

    def _refresh(self) -> None:
        listed, states = self._debugging.plan.breakpoints, self._debugging.breakpoint_states

        def look(row: int, column: int) -> Look:
            each = listed[row]
            state = states.get(each, "enabled") if each.enabled else "disabled"
            return Look((str(each), each.condition, state)[column], "" if column else each.file, muted=not each.enabled)

        if self._shown != (listed, states):
            self._shown = listed, states
            self.grid.show_cells(_COLUMNS, len(listed), look)
            self.grid.fit_columns()
