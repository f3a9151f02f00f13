"""A gdb process, spoken to through its machine interface."""

import os
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from subprocess import TimeoutExpired
from threading import Lock, Thread
from typing import Any

from pygdbmi.gdbmiparser import parse_response

from cudaprof.collector.ending import Ending
from cudaprof.debugger.errors import DebuggerGone, Refused
from cudaprof.debugger.sites import Here, OnHost
from cudaprof.system.remote.sources import SourcePaths

Fields = dict[str, Any]
_EXIT_WITHIN_S = 2


def quoted(text: str) -> str:
    """As one argument, whatever it holds."""
    if "\0" in text:
        raise Refused("A NUL character cannot be passed to the debugger.")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(text)) + '"'


class Gdb:
    """One thread asks and waits. Any may interrupt or close. `warnings` are those since the last question."""

    def __init__(self, site: Here | OnHost, paths: SourcePaths) -> None:
        self._site, self._paths, self._name, self._process = site, paths, site.name, site.process
        self._answers: SimpleQueue[Fields | None] = SimpleQueue()
        self._stops: SimpleQueue[Fields | None] = SimpleQueue()
        self._writing, self._token, self._program_pid = Lock(), 0, 0
        self._printed: list[str] = []
        self._last_words: deque[str] = deque(maxlen=3)
        self._running = False
        self.warnings: deque[str] = deque(maxlen=20)
        self.on_breakpoint: Callable[[Fields], object] = lambda _: None
        self.on_end: Callable[[], object] = lambda: None
        self._reader = Thread(target=self._read, name="cudaprof: reading the debugger")
        self._reader.start()

    def ask(self, command: str, *data: str) -> Fields:
        """`command` is our own text. Each of `data` is quoted into a `{}` of it."""
        line = command.format(*map(quoted, data)) if data else command
        self._token += 1
        self.warnings.clear()
        self._write(f"{self._token}{line}")
        while (answer := self._next(self._answers))["token"] != self._token:
            pass
        if answer["message"] == "error":
            raise Refused(" ".join(answer["payload"]["msg"].split()))
        return answer["payload"] or {}

    def console(self, command: str) -> str:
        """For what the machine interface lacks. Gives what the command printed."""
        self._printed = []
        self.ask("-interpreter-exec console {}", command)
        return "".join(self._printed)

    def wait_for_stop(self) -> Fields:
        self._printed = []
        if "msg" in (stop := self._next(self._stops)):
            raise Refused(" ".join(stop["msg"].split()))
        return stop

    def interrupt(self) -> None:
        self._write("-exec-interrupt")

    def close(self) -> None:
        """Ends the program too, and whatever either has started."""
        if self._program_pid:
            self._site.kill_program(self._program_pid)
        self._write("-gdb-exit")
        with suppress(TimeoutExpired):  # Given time, cuda-gdb removes its temporary files.
            self._process.wait(_EXIT_WITHIN_S)
        self._site.close()
        self._reader.join()
        with self._writing, suppress(OSError), self._process:
            pass

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # The reader tells of its end.
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _next(self, queue: "SimpleQueue[Fields | None]") -> Fields:
        if (record := queue.get()) is None:
            queue.put(None)
            said = f" It last said: {' '.join(self._last_words)[-400:]}" * bool(self._last_words)
            raise DebuggerGone(f"{self._name} stopped unexpectedly ({Ending(self._process.wait(), 0)}).{said}")
        return record

    def _read(self) -> None:
        assert self._process.stdout
        try:
            for line in self._process.stdout:
                self._take(line.decode(errors="replace").rstrip())
        finally:
            self._answers.put(None)
            self._stops.put(None)
            self.on_end()

    def _translate(self, value: object) -> None:
        """Makes every source's path this machine's."""
        if isinstance(value, dict) and isinstance(path := value.get("fullname"), str):
            value["fullname"] = str(self._paths.here(path))
        for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            self._translate(inner)

    def _take(self, line: str) -> None:
        if re.match(r"\(gdb\)|\*running|=(?!thread-group-started|breakpoint-modified)|$", line):
            return
        try:
            record = parse_response(line)
        except ValueError:
            record = {"type": "output", "message": None, "payload": line}
        kind, message, payload = record["type"], record["message"], record["payload"]
        if self._paths != SourcePaths():
            self._translate(payload)
        if message == "stopped" or (message == "error" and self._running):  # It may fail after it has begun to run.
            self._running = False
            self._stops.put(payload or {})
        elif kind == "result":
            self._last_words.clear()
            self._running |= message == "running"
            self._answers.put(record)
        elif message == "breakpoint-modified":
            self.on_breakpoint(payload["bkpt"])
        elif message == "thread-group-started":
            self._program_pid = self._program_pid or int(payload["pid"])
        elif kind == "console":
            self._printed.append(payload)
        elif kind == "log":
            self.warnings.append(payload.strip())
        if kind in ("output", "log") and not payload.startswith("..."):  # Those are rows of its own backtrace.
            self._last_words.append(payload.strip())
