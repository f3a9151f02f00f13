"""The list of breakpoints, with their conditions and states.

The breakpoints are part of the project's `Plan`, which `debugging.keeper` edits and stores.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from cudaprof.debugger.breakpoints import BreakpointState, BreakpointStates
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import Breakpoint, Plan, require_harmless
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.dialogs import questions
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions

_HEADINGS = (
    ("Place", "A line or a function. Double-click a line to see it."),
    ("Condition", "It stops only for a thread for which this is true."),
    ("State", "A kernel's code is loaded when it is first launched."),
)


def ask_condition(parent: QWidget, debugging: Debugging, point: Breakpoint) -> None:
    """Asks for a breakpoint's condition and puts it into the plan. Asks again if the condition has side effects."""
    label = "Stop only where this is true, such as threadIdx.x == 5:"
    suggestion = point.condition
    while True:
        condition = questions.ask_text(parent, "Condition", label, suggestion)
        if condition is None:
            return
        try:
            require_harmless(condition)
        except Refused as error:
            label = str(error)
            suggestion = condition
        else:
            debugging.keeper.edit(partial(Plan.with_breakpoint, new=replace(point, condition=condition)))
            return


class BreakpointsPane(QWidget):
    """Lists and edits the breakpoints. `place_wanted` asks for a file to be shown at a line."""

    place_wanted = Signal(Path, int)

    def __init__(self, debugging: Debugging, actions: Actions, open_files: Callable[[], list[Path]]) -> None:
        super().__init__()
        self._debugging = debugging
        self._open_files = open_files
        self._shown: tuple[tuple[Breakpoint, ...], BreakpointStates] | None = None

        self.grid = Grid()
        self.grid.when_empty = "There are no breakpoints. Click beside a line's number, or type one above."
        self.grid.activated.connect(self._open)
        self.new = QLineEdit(placeholderText="Add FILE:LINE or a function, and perhaps: if CONDITION")
        self.new.returnPressed.connect(self._add)
        self.condition = theme.button("Condition…")
        self.condition.clicked.connect(self._ask_condition)
        self.switch = theme.button("Enable or Disable")
        self.switch.clicked.connect(lambda: self._edit_chosen(_with_enabled_toggled))
        self.remove = theme.button("Remove")
        self.remove.clicked.connect(lambda: self._edit_chosen(Plan.without_breakpoint))
        every_launch = theme.button("")
        every_launch.setDefaultAction(actions["every-launch"])
        lay_out(self, [self.new, self.condition, self.switch, self.remove, every_launch], self.grid)

        debugging.changed.connect(self._refresh)
        self._refresh()

    def _chosen_or_complain(self) -> list[Breakpoint]:
        """Returns the selected breakpoints, and tells the user if there is none."""
        rows = self.grid.selected_rows
        if not rows:
            self._debugging.tell("Choose a breakpoint first.")
        return [self._debugging.plan.breakpoints[row] for row in rows]

    def _ask_condition(self) -> None:
        if chosen := self._chosen_or_complain():
            ask_condition(self, self._debugging, chosen[0])

    def _edit_chosen(self, edit: Callable[[Plan, Breakpoint], Plan]) -> None:
        chosen = self._chosen_or_complain()

        def edit_each(plan: Plan) -> Plan:
            for point in chosen:
                plan = edit(plan, point)
            return plan

        self._debugging.keeper.edit(edit_each)

    def _add(self) -> None:
        text = self.new.text().strip()
        try:
            point = Breakpoint.parse(text, self._folder_for(text))
        except Refused as error:
            self._debugging.tell(str(error))
        else:
            self._debugging.keeper.edit(lambda plan: plan.with_breakpoint(point))
            self.new.clear()

    def _folder_for(self, typed_place: str) -> Path:
        """Returns the folder for a typed FILE:LINE: that of an open file named FILE, or else the working folder."""
        for path in self._open_files():
            if typed_place.startswith(f"{path.name}:"):
                return path.parent
        return Path.cwd()

    def _open(self, index: QModelIndex) -> None:
        point = self._debugging.plan.breakpoints[index.row()]
        if point.file:
            self.place_wanted.emit(Path(point.file), point.line)

    def _refresh(self) -> None:
        breakpoints = self._debugging.plan.breakpoints
        states = self._debugging.breakpoint_states
        if self._shown == (breakpoints, states):
            return
        self._shown = (breakpoints, states)
        rows = [_cells(point, states.get(point)) for point in breakpoints]
        self.grid.show_cells(_HEADINGS, len(rows), lambda row, column: rows[row][column])
        self.grid.fit_columns()


def _with_enabled_toggled(plan: Plan, point: Breakpoint) -> Plan:
    return plan.with_breakpoint(replace(point, enabled=not point.enabled))


def _cells(point: Breakpoint, state: BreakpointState | None) -> list[Look]:
    """Returns a breakpoint's row. `state` is None until a debugger has been told of the breakpoint."""
    if not point.enabled:
        state_text = "disabled"
    elif state:
        state_text = state.text
    else:
        state_text = "enabled"
    return [
        Look(str(point), tip=point.file, muted=not point.enabled),
        Look(point.condition, muted=not point.enabled),
        Look(state_text, muted=not point.enabled),
    ]
