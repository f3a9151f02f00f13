"""A program under cuda-gdb: its start and end, and the thread in focus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cudaprof.collector.command import Command
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields, Gdb
from cudaprof.debugger.position import LANES, Focus, Frame, Lane, Position, WarpKey, rows_of
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.sites import start_gdb
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

T = TypeVar("T")
MOST_ELEMENTS = 256
MOST_FRAMES = 200
NOT_ON_GPU = "The focus is on the host. Stop in a kernel, or choose one of its warps in CUDA Info."
_SETTINGS = (
    *("mi-async on", "breakpoint pending on", "may-call-functions off"),
    *("print repeats unlimited", f"print elements {MOST_ELEMENTS}"),
    "print symbol off",  # A small address in shared memory would be named after whichever function has that offset.
)
# A plain gdb, which serves for host code, lacks the first, and some builds of either lack the second.
_OPTIONAL_SETTINGS = ("cuda coalescing off", "debuginfod enabled off")


class Debugger:
    """`position` is None unless the program is stopped."""

    def __init__(self, command: Command, on_output: Callable[[str], object]) -> None:
        self.command, self.radix = command, Radix.DECIMAL
        self.position: Position | None = None
        self._stops, self._remembered, self._fetched = 0, dict[Any, Any](), set[str]()
        self._site = start_gdb(command, on_output)
        self.gdb = Gdb(self._site, command.paths)

    def prepare(self) -> None:
        for setting in _SETTINGS:
            self.gdb.ask(f"-gdb-set {setting}")
        for setting in _OPTIONAL_SETTINGS:
            with suppress(Refused):
                self.gdb.ask(f"-gdb-set {setting}")
        self.gdb.ask(f"-inferior-tty-set {self._site.terminal_name()}")
        self.gdb.console(f"set environment SHELL={self.command.environment.get('SHELL', '/bin/sh')}")

    def close(self) -> None:
        """May be called from any thread."""
        self.gdb.close()

    def set_radix(self, radix: Radix) -> None:
        self.gdb.ask(f"-gdb-set output-radix {radix.value}")
        self.radix = radix

    @property
    def here(self) -> Position:
        if not self.position:
            raise Refused("The program is not stopped.")
        return self.position

    @property
    def focus(self) -> Focus:
        if not self.here.focus:
            raise Refused(NOT_ON_GPU)
        return self.here.focus

    def evaluate(self, expression: str) -> str:
        return str(self.gdb.ask("-data-evaluate-expression {}", expression).get("value", ""))

    def number(self, expression: str) -> int:
        return int(self.evaluate(f"(unsigned long long)({expression})"), 0)

    def remembered(self, key: object, work: Callable[[], T]) -> T:
        """Until the program goes on."""
        if key not in self._remembered:
            self._remembered[key] = work()
        result: T = self._remembered[key]
        return result

    def table(self, name: str, of: str = "") -> list[Fields]:
        """One of cuda-gdb's that does not depend on the focus."""
        return self.remembered((name, of), lambda: rows_of(self.gdb.ask(f"-cuda-info-{name} {of}".strip())))

    def warps(self, device: int, sm: int) -> dict[int, Fields]:
        return {int(row["warp"]): row for row in self.table("warps", f"device {device} sm {sm}")}

    def leave(self) -> None:
        self.position, self._remembered = None, {}

    def arrive(self, stop: Fields) -> Position:
        self._stops += 1
        self._remembered = {}
        return self._settle(Focus.of(stop), int(stop.get("thread-id", 1)))

    def _settle(self, focus: Focus | None, host_thread: int) -> Position:
        frames = tuple(map(Frame.of, self.gdb.ask(f"-stack-list-frames 0 {MOST_FRAMES - 1}")["stack"]))
        if news := {frame.file for frame in frames if frame.line} - self._fetched:
            self._fetched |= news
            with suppress(CudaprofError):  # The window says that a source is missing.
                self.command.paths.fetch(map(Path, news), Progress())
        lanes = self.remembered(("lanes", focus.warp_key), self._lanes) if focus else ()
        self.position = Position(self._stops, focus, host_thread, frames, 0, lanes)
        return self.position

    def _lanes(self) -> tuple[Lane, ...]:
        listed = {int(row["lane"]): Lane.of(row) for row in rows_of(self.gdb.ask("-cuda-info-lanes"))}
        return tuple(listed.get(lane, Lane()) for lane in range(LANES))

    def switch(self, where: str) -> Position:
        """`where` is in cuda-gdb's words. The chosen frame stays, if that thread has the same."""
        before = self.here
        try:
            focus = Focus.of(self.gdb.ask(f"-cuda-focus-switch {where}")) or before.focus
        except Refused as error:
            raise Refused("No such thread is on the GPU now: it has ended, or has not begun, or never will.") from error
        frames = self._settle(focus, before.host_thread).frames
        if before.level and before.level < len(frames) and frames[before.level].function == before.frame.function:
            return self.select_frame(before.level)
        return self.here

    def switch_to_host(self, thread: int) -> Position:
        self.gdb.console(f"thread {thread}")
        return self._settle(None, thread)

    def select_frame(self, level: int) -> Position:
        self.gdb.ask(f"-stack-select-frame {level}")
        self.position = replace(self.here, level=level)
        return self.position

    def visit(self, warp: WarpKey | None, lane: int = 0) -> None:
        """Turns gdb alone to a lane, or to the host. Use it `looking_around`."""
        if warp:
            self.gdb.ask("-cuda-focus-switch device {} sm {} warp {} lane {}".format(*warp, lane))
        else:
            self.gdb.console(f"thread {self.here.host_thread}")

    @contextmanager
    def looking_around(self) -> Iterator[Position]:
        here = self.here
        try:
            yield here
        finally:
            self.visit(here.focus.warp_key, here.focus.lane) if here.focus else self.visit(None)
            if here.level:
                self.gdb.ask(f"-stack-select-frame {here.level}")
