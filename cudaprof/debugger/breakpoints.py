"""Keeps gdb's breakpoints equal to the user's."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields, Gdb
from cudaprof.debugger.plan import Breakpoint, require_harmless
from cudaprof.system.remote.sources import SourcePaths


@dataclass(frozen=True)
class BreakpointState:
    """Says whether a breakpoint can stop the program. `text` tells the user so, or why not."""

    is_set: bool
    text: str


BreakpointStates = dict[Breakpoint, BreakpointState]

SET = BreakpointState(is_set=True, text="set")
_PENDING = BreakpointState(is_set=False, text="not found in the code that is loaded")
_BAD_CONDITION = BreakpointState(is_set=False, text="its condition cannot be evaluated there, so it never stops")


class Breakpoints:
    """The user's breakpoints in gdb, which knows each by a number."""

    def __init__(self, gdb: Gdb, paths: SourcePaths) -> None:
        self._gdb = gdb
        self._paths = paths
        self._numbers: dict[Breakpoint, str] = {}
        self._refused: BreakpointStates = {}
        # For `never_set`. Once a breakpoint is set, its entry is final. Until then it is gdb's last objection.
        self._best_state_by_number: dict[str, BreakpointState] = {}
        gdb.on_breakpoint = self._note_state

    def set_exactly(self, wanted: Iterable[Breakpoint]) -> None:
        """Sets the enabled breakpoints, and deletes all others. A refused breakpoint is not tried again."""
        enabled = [point for point in wanted if point.enabled]
        for point in list(self._numbers):
            if point not in enabled:
                self._delete(self._numbers.pop(point))
        self._refused = {point: state for point, state in self._refused.items() if point in enabled}
        for point in enabled:
            if point in self._numbers or point in self._refused:
                continue
            try:
                self._numbers[point] = self._insert(point)
            except Refused as error:
                self._refused[point] = BreakpointState(is_set=False, text=str(error))

    def numbered(self, number: str) -> Breakpoint | None:
        """Returns the user's breakpoint that has this number in gdb, if there is one."""
        for point, its_number in self._numbers.items():
            if its_number == number:
                return point
        return None

    def states(self) -> BreakpointStates:
        """Returns how each enabled breakpoint stands now."""
        states = dict(self._refused)
        if self._numbers:
            rows = self._rows_by_number()
            for point, number in self._numbers.items():
                states[point] = _state(rows.get(number, {}), point.line)
        return states

    def never_set(self) -> BreakpointStates:
        """Returns the breakpoints that were at no time set, with the reasons.

        This goes by the states noted earlier, since a program unloads its kernels at its end and gdb cannot then tell.
        """
        states = dict(self._refused)
        for point, number in self._numbers.items():
            state = self._best_state_by_number.get(number, _PENDING)
            if not state.is_set:
                states[point] = state
        return states

    def _note_state(self, row: Fields) -> None:
        state = _state(row)
        best = self._best_state_by_number.get(row["number"], _PENDING)
        if state != _PENDING and not best.is_set:
            self._best_state_by_number[row["number"]] = state

    def _insert(self, point: Breakpoint) -> str:
        """Sets a breakpoint in gdb and returns its number. With -f, it is pending until its code is loaded."""
        require_harmless(point.condition)
        location, name = self._location(point)
        row = self._gdb.ask(f"-break-insert -f {location}", name).get("bkpt")
        if not row:
            raise Refused(_PENDING.text)
        number = str(row["number"])
        if not point.condition:
            self._note_state(row)
            return number
        if "pending" in row:
            # gdb would disable a pending breakpoint at the program's start if its condition were added afterwards.
            # So the breakpoint is set anew, together with the condition (-c).
            self._delete(number)
            row = self._gdb.ask(f"-break-insert -f -c {{}} {location}", point.condition, name)["bkpt"]
            return str(row["number"])
        try:
            self._force_condition(number, point.condition)
        except Refused:
            self._delete(number)
            raise
        self._note_state(self._rows_by_number()[number])
        return number

    def _location(self, point: Breakpoint) -> tuple[str, str]:
        """Returns gdb's options for a breakpoint's place, and the name that is to be quoted into their `{}`."""
        if point.function:
            return "--function {}", point.function
        path = Path(point.file)
        return f"--source {{}} --line {point.line}", self._paths.there(path) or path.name

    def _force_condition(self, number: str, condition: str) -> None:
        """Adds a condition by force, since cuda-gdb knows none of a kernel's names before the kernel is loaded."""
        self._gdb.ask(f"-break-condition --force {number} {{}}", condition)
        for warning in self._gdb.warnings:
            if "syntax error" in warning:
                raise Refused(warning)

    def _delete(self, number: str) -> None:
        self._gdb.ask(f"-break-delete {number}")

    def _rows_by_number(self) -> dict[str, Fields]:
        rows = self._gdb.ask("-break-list")["BreakpointTable"]["body"]
        return {row["number"]: row for row in rows}


def _state(row: Fields, wanted_line: int = 0) -> BreakpointState:
    """Returns the state in a row of gdb's table. The text says so if gdb chose a line other than `wanted_line`."""
    locations = row.get("locations", [row])
    resolved = [location for location in locations if location.get("addr", "").startswith("0x")]
    # A kernel's line also has a location in its launch stub on the host, which cuda-gdb disables.
    enabled = [location for location in resolved if location["enabled"] == "y"]
    if enabled:
        lines = {int(location.get("line", 0)) for location in enabled}
        if wanted_line and wanted_line not in lines:
            return BreakpointState(is_set=True, text=f"set, at line {min(lines)}, the next with code")
        return SET
    # With a capital N, gdb marks a location at which the condition is invalid.
    if any(location["enabled"].startswith("N") for location in resolved):
        return _BAD_CONDITION
    return _PENDING
