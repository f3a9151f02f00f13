"""Keeps gdb's breakpoints equal to the user's."""

from collections.abc import Iterable
from pathlib import Path

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields, Gdb
from cudaprof.debugger.plan import Breakpoint, require_harmless
from cudaprof.system.remote.sources import SourcePaths

SET = "set"
PENDING = "not found in the code that is loaded"
BAD_CONDITION = "its condition cannot be evaluated there, so it never stops"


class Breakpoints:
    def __init__(self, gdb: Gdb, paths: SourcePaths) -> None:
        self._gdb, self._paths = gdb, paths
        self._numbers: dict[Breakpoint, str] = {}
        self._refused: dict[Breakpoint, str] = {}
        self._ever: dict[str, str] = {}
        gdb.on_breakpoint = self._note

    def _note(self, row: Fields) -> None:
        if (state := _state(row)) != PENDING and self._ever.get(row["number"]) != SET:
            self._ever[row["number"]] = state

    def never_set(self) -> dict[Breakpoint, str]:
        """With the reasons. At its end a program unloads its kernels, so gdb can no longer tell."""
        ever = {each: self._ever.get(number, PENDING) for each, number in self._numbers.items()}
        return self._refused | {each: state for each, state in ever.items() if state != SET}

    def make(self, wanted: Iterable[Breakpoint]) -> None:
        enabled = [each for each in wanted if each.enabled]
        for old in [old for old in self._numbers if old not in enabled]:
            self._gdb.ask(f"-break-delete {self._numbers.pop(old)}")
        self._refused = {old: why for old, why in self._refused.items() if old in enabled}
        for new in [new for new in enabled if new not in self._numbers and new not in self._refused]:
            try:
                self._numbers[new] = self._insert(new)
            except Refused as error:
                self._refused[new] = str(error)

    def _insert(self, new: Breakpoint) -> str:
        """A condition is added afterwards, by force: before a kernel is loaded, cuda-gdb knows none of its names."""
        require_harmless(new.condition)
        file = self._paths.there(Path(new.file)) or Path(new.file).name
        place = ("--function {}", new.function) if new.function else (f"--source {{}} --line {new.line}", file)
        if not (inserted := self._gdb.ask(f"-break-insert -f {place[0]}", place[1]).get("bkpt")):
            raise Refused(PENDING)
        if new.condition and "pending" in inserted:  # With one added afterwards, gdb would disable it at the start.
            self._gdb.ask(f"-break-delete {inserted['number']}")
            return str(self._gdb.ask(f"-break-insert -f -c {{}} {place[0]}", new.condition, place[1])["bkpt"]["number"])
        number = str(inserted["number"])
        try:
            if new.condition:
                self._gdb.ask(f"-break-condition --force {number} {{}}", new.condition)
                if flaw := next((said for said in self._gdb.warnings if "syntax error" in said), None):
                    raise Refused(flaw)
        except Refused:
            self._gdb.ask(f"-break-delete {number}")
            raise
        self._note(self._rows()[number] if new.condition else inserted)
        return number

    def _rows(self) -> dict[str, Fields]:
        return {row["number"]: row for row in self._gdb.ask("-break-list")["BreakpointTable"]["body"]}

    def numbered(self, number: str) -> Breakpoint | None:
        return next((each for each, own in self._numbers.items() if own == number), None)

    def states(self) -> dict[Breakpoint, str]:
        rows = self._rows() if self._numbers else {}
        return self._refused | {each: _state(rows.get(number, {}), each.line) for each, number in self._numbers.items()}


def _state(row: Fields, line: int = 0) -> str:
    """A kernel's line also has a place in its launch stub on the host, which cuda-gdb disables."""
    places = [place for place in row.get("locations", [row]) if place.get("addr", "").startswith("0x")]
    if live := [place for place in places if place["enabled"] == "y"]:
        lines = {int(place.get("line", 0)) for place in live}
        return SET + f", at line {min(lines)}, the next with code" * bool(line and line not in lines)
    return BAD_CONDITION if any(place["enabled"].startswith("N") for place in places) else PENDING
