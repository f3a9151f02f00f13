"""A program under cuda-gdb: its start and end, and the thread in focus."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cudaprof.collector.command import Command
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields, Gdb
from cudaprof.debugger.position import LANES, Focus, Frame, Lane, Position, SmKey, WarpKey, table_rows
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.sites import OnOutput, start_gdb
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

T = TypeVar("T")

MOST_ELEMENTS = 256
MOST_FRAMES = 200
NOT_ON_GPU = "The focus is on the host. Stop in a kernel, or choose one of its warps in CUDA Info."
_NO_SUCH_THREAD = "No such thread is on the GPU now: it has ended, or has not begun, or never will."
_WITH_SOURCE_LINES = 4  # A mode of -data-disassemble.
_SETTINGS = (
    "mi-async on",
    "breakpoint pending on",
    "may-call-functions off",
    "print repeats unlimited",
    f"print elements {MOST_ELEMENTS}",
    # A small address in shared memory would be named after whichever function has that offset.
    "print symbol off",
)
_OPTIONAL_SETTINGS = (
    "cuda coalescing off",  # A plain gdb, which serves for host code, lacks this.
    "debuginfod enabled off",  # Some builds of either gdb lack this.
)


class Debugger:
    """Reads a stopped program and moves the focus in it. `position` is None unless the program is stopped.

    The focus is the thread, of the GPU or of the host, that the user looks at. gdb answers for one thread at a time.
    The `switch` methods move both the focus and gdb to another thread. The `visit` methods move only gdb.
    """

    def __init__(self, command: Command, on_output: OnOutput) -> None:
        self.command = command
        self.radix = Radix.DECIMAL
        self.position: Position | None = None
        self._stop_count = 0
        self._remembered: dict[Hashable, Any] = {}
        self._fetched_sources: set[str] = set()
        self._site = start_gdb(command, on_output)
        self.gdb = Gdb(self._site, command.paths)

    def prepare(self) -> None:
        """Sets gdb up. Call it once, before the program runs."""
        for setting in _SETTINGS:
            self.gdb.ask(f"-gdb-set {setting}")
        for setting in _OPTIONAL_SETTINGS:
            with suppress(Refused):
                self.gdb.ask(f"-gdb-set {setting}")
        self.gdb.ask(f"-inferior-tty-set {self._site.open_terminal()}")
        # gdb itself was started with another SHELL, which the program should not inherit.
        shell = self.command.environment.get("SHELL", "/bin/sh")
        self.gdb.console(f"set environment SHELL={shell}")

    def close(self) -> None:
        """Ends gdb and the program. Any thread may call it."""
        self.gdb.close()

    def set_radix(self, radix: Radix) -> None:
        self.gdb.ask(f"-gdb-set output-radix {radix.value}")
        self.radix = radix

    @property
    def here(self) -> Position:
        """The position. Raises Refused unless the program is stopped."""
        if not self.position:
            raise Refused("The program is not stopped.")
        return self.position

    @property
    def focus(self) -> Focus:
        """The GPU's thread in focus. Raises Refused if the focus is on the host."""
        if not self.here.focus:
            raise Refused(NOT_ON_GPU)
        return self.here.focus

    def evaluate(self, expression: str) -> str:
        """Returns an expression's value as gdb prints it."""
        answer = self.gdb.ask("-data-evaluate-expression {}", expression)
        return str(answer.get("value", ""))

    def number(self, expression: str) -> int:
        """Returns an expression's value as an unsigned number of 64 bits."""
        return int(self.evaluate(f"(unsigned long long)({expression})"), 0)

    def disassemble(self, start: int, end: int) -> list[Fields]:
        """Returns gdb's listing of the instructions that begin from `start` to just before `end`.

        It has an entry for each source line, with its instructions under `line_asm_insn`. Where gdb knows no
        lines, each entry is an instruction itself.
        """
        return list(self.gdb.ask(f"-data-disassemble -s {start} -e {end} -- {_WITH_SOURCE_LINES}")["asm_insns"])

    def remembered(self, key: Hashable, work: Callable[[], T]) -> T:
        """Returns the result of `work`, which is kept under `key` until the program goes on."""
        if key not in self._remembered:
            self._remembered[key] = work()
        result: T = self._remembered[key]
        return result

    def table(self, name: str, scope: str = "") -> list[Fields]:
        """Returns the rows of one of cuda-gdb's tables. They are cached, so the table must not depend on the focus."""
        command = f"-cuda-info-{name} {scope}".strip()
        return self.remembered(command, lambda: table_rows(self.gdb.ask(command)))

    def warps(self, sm: SmKey) -> dict[WarpKey, Fields]:
        """Returns cuda-gdb's row for each warp on a multiprocessor."""
        rows = self.table("warps", f"device {sm.device} sm {sm.sm}")
        return {WarpKey(sm.device, sm.sm, int(row["warp"])): row for row in rows}

    def warp_row(self, warp: WarpKey) -> Fields | None:
        """Returns cuda-gdb's row for a warp, or None if that warp slot of the multiprocessor is empty."""
        return self.warps(warp.sm_key).get(warp)

    def leave(self) -> None:
        """Forgets the stop, since the program is about to go on."""
        self.position = None
        self._remembered = {}

    def arrive(self, stop: Fields) -> Position:
        """Takes gdb's record of a stop, and returns where the program now stands."""
        self._stop_count += 1
        self._remembered = {}
        return self._update_position(Focus.from_record(stop), int(stop.get("thread-id", 1)))

    def switch(self, where: str) -> Position:
        """Moves the focus to the GPU's thread that `where` names in cuda-gdb's syntax, such as `sm 3 warp 2`.

        The chosen frame stays chosen, if that thread has the same function at that level.
        """
        before = self.here
        try:
            answer = self.gdb.ask(f"-cuda-focus-switch {where}")
        except Refused as error:
            raise Refused(_NO_SUCH_THREAD) from error
        focus = Focus.from_record(answer) or before.focus
        after = self._update_position(focus, before.host_thread)
        level = before.level
        if 0 < level < len(after.frames) and after.frames[level].function == before.frame.function:
            return self.select_frame(level)
        return after

    def switch_to_host(self, thread: int) -> Position:
        self.gdb.console(f"thread {thread}")
        return self._update_position(None, thread)

    def select_frame(self, level: int) -> Position:
        self.gdb.ask(f"-stack-select-frame {level}")
        self.position = replace(self.here, level=level)
        return self.position

    @contextmanager
    def looking_around(self) -> Iterator[Position]:
        """Allows visits to other threads, and turns gdb back to the position afterwards."""
        position = self.here
        try:
            yield position
        finally:
            if position.focus:
                self.visit_lane(position.focus.warp_key, position.focus.lane)
            else:
                self.visit_host()
            if position.level:
                self.gdb.ask(f"-stack-select-frame {position.level}")

    def visit_lane(self, warp: WarpKey, lane: int) -> None:
        """Turns gdb to a lane and leaves `position` as it is. Use it within `looking_around`."""
        self.gdb.ask(f"-cuda-focus-switch {warp.lane_words(lane)}")

    def visit_host(self) -> None:
        """Turns gdb to the host and leaves `position` as it is. Use it within `looking_around`."""
        self.gdb.console(f"thread {self.here.host_thread}")

    def _update_position(self, focus: Focus | None, host_thread: int) -> Position:
        """Sets `position` from the thread that gdb has been turned to, and returns it."""
        stack = self.gdb.ask(f"-stack-list-frames 0 {MOST_FRAMES - 1}")["stack"]
        frames = tuple(map(Frame.from_record, stack))
        self._fetch_sources(frames)
        lanes: tuple[Lane, ...] = ()
        if focus:
            lanes = self.remembered(("lanes", focus.warp_key), self._read_lanes)
        self.position = Position(
            stop_number=self._stop_count, focus=focus, host_thread=host_thread, frames=frames, lanes=lanes
        )
        return self.position

    def _fetch_sources(self, frames: tuple[Frame, ...]) -> None:
        """Downloads the frames' sources if the program runs on a remote host. Each file is tried once."""
        new_sources = {frame.file for frame in frames if frame.line} - self._fetched_sources
        if not new_sources:
            return
        self._fetched_sources |= new_sources
        with suppress(CudaprofError):  # The window says that a source is missing.
            self.command.paths.fetch(map(Path, new_sources), Progress())

    def _read_lanes(self) -> tuple[Lane, ...]:
        rows = table_rows(self.gdb.ask("-cuda-info-lanes"))
        listed = {int(row["lane"]): Lane.from_row(row) for row in rows}
        return tuple(listed.get(number, Lane()) for number in range(LANES))
