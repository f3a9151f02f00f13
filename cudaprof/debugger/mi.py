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
from cudaprof.debugger.sites import Site
from cudaprof.system.remote.sources import SourcePaths

# The named values in one of gdb's records.
Fields = dict[str, Any]

_EXIT_WITHIN_S = 2
_MOST_WARNINGS = 20
_LAST_WORDS_LINES = 3
_LAST_WORDS_CHARACTERS = 400
# Prompts, `*running`, all of gdb's notices (which begin with =) but two, and empty lines.
_IGNORED_LINE = re.compile(r"\(gdb\)|\*running|=(?!thread-group-started|breakpoint-modified)|$")


def quoted(text: str) -> str:
    """Returns `text` as a C string, which gdb takes as one argument whatever it holds."""
    if "\0" in text:
        raise Refused("A NUL character cannot be passed to the debugger.")
    return '"' + "".join(map(_escaped, os.fsencode(text))) + '"'


def _escaped(byte: int) -> str:
    character = chr(byte)
    if " " <= character <= "~" and character not in '"\\':
        return character
    return f"\\{byte:03o}"


def _refusal(error: Fields) -> Refused:
    return Refused(" ".join(error["msg"].split()))


class Gdb:
    """Sends commands to gdb and reads its records. One thread asks and waits; any thread may interrupt or close.

    `warnings` are gdb's since the last `ask`. `on_breakpoint` is called when gdb has changed
    a breakpoint and `on_end` when gdb has ended, both on the thread that reads its records.
    """

    def __init__(self, site: Site, paths: SourcePaths) -> None:
        self.warnings: deque[str] = deque(maxlen=_MOST_WARNINGS)
        self.on_breakpoint: Callable[[Fields], object] = lambda _: None
        self.on_end: Callable[[], object] = lambda: None
        self._site = site
        self._process = site.process
        self._paths = paths
        # In both queues, None says that gdb has ended.
        self._answers: SimpleQueue[Fields | None] = SimpleQueue()
        self._stops: SimpleQueue[Fields | None] = SimpleQueue()
        self._write_lock = Lock()
        self._token = 0  # The number prefixed to the latest command, which gdb repeats in its answer.
        self._program_pid = 0
        self._program_runs = False
        self._printed: list[str] = []  # gdb's console output, which `console` returns.
        self._last_words: deque[str] = deque(maxlen=_LAST_WORDS_LINES)  # Quoted if gdb ends unexpectedly.
        self._reader = Thread(target=self._read, name="cudaprof: reading the debugger")
        self._reader.start()

    def ask(self, command: str, *data: str) -> Fields:
        """Sends a command and returns its answer. Raises Refused if that is an error.

        `command` must be our own text. Anything else goes in `data`, whose items are quoted and fill the `{}`s.
        """
        if data:
            command = command.format(*map(quoted, data))
        self._token += 1
        self.warnings.clear()
        self._write(f"{self._token}{command}")
        answer = self._next(self._answers)
        while answer["token"] != self._token:
            answer = self._next(self._answers)
        if answer["message"] == "error":
            raise _refusal(answer["payload"])
        return answer["payload"] or {}

    def console(self, command: str) -> str:
        """Runs a console command, for what the machine interface lacks, and returns what it printed."""
        self._printed = []
        self.ask("-interpreter-exec console {}", command)
        return "".join(self._printed)

    def wait_for_stop(self) -> Fields:
        """Returns the record of the program's next stop. Raises Refused if gdb could not run it."""
        self._printed = []
        stop = self._next(self._stops)
        if "msg" in stop:  # An error came in place of a stop.
            raise _refusal(stop)
        return stop

    def interrupt(self) -> None:
        self._write("-exec-interrupt")

    def close(self) -> None:
        """Ends gdb, the program, and whatever either has started."""
        if self._program_pid:
            self._site.kill_program(self._program_pid)
        self._write("-gdb-exit")
        with suppress(TimeoutExpired):  # Given time, cuda-gdb removes its temporary files.
            self._process.wait(_EXIT_WITHIN_S)
        self._site.close()
        self._reader.join()
        with self._write_lock, suppress(OSError), self._process:
            pass  # Leaving a process's context closes its pipes.

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with self._write_lock, suppress(OSError, ValueError):  # If gdb has ended, the reader says so.
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _next(self, queue: SimpleQueue[Fields | None]) -> Fields:
        record = queue.get()
        if record is None:
            queue.put(None)  # Every later question fails too.
            raise DebuggerGone(self._why_gone())
        return record

    def _why_gone(self) -> str:
        ending = Ending(self._process.wait(), wall_ns=0)
        message = f"{self._site.name} stopped unexpectedly ({ending})."
        if self._last_words:
            last_words = " ".join(self._last_words)[-_LAST_WORDS_CHARACTERS:]
            message += f" It last said: {last_words}"
        return message

    def _read(self) -> None:
        assert self._process.stdout
        try:
            for raw_line in self._process.stdout:
                line = raw_line.decode(errors="replace").rstrip()
                if not _IGNORED_LINE.match(line):
                    self._dispatch(self._parse(line))
        finally:
            self._answers.put(None)
            self._stops.put(None)
            self.on_end()

    def _parse(self, line: str) -> Fields:
        try:
            record = parse_response(line)
        except ValueError:  # A line that cannot be parsed counts as plain output.
            return {"type": "output", "message": None, "payload": line}
        if self._paths != SourcePaths():  # The default leaves every path as it is.
            self._translate_paths(record["payload"])
        return record

    def _translate_paths(self, value: object) -> None:
        """Changes every source's path within `value` into the path that it has on this machine."""
        if isinstance(value, list):
            for item in value:
                self._translate_paths(item)
        elif isinstance(value, dict):
            if isinstance(value.get("fullname"), str):
                value["fullname"] = str(self._paths.here(value["fullname"]))
            for item in value.values():
                self._translate_paths(item)

    def _dispatch(self, record: Fields) -> None:
        kind = record["type"]
        message = record["message"]
        payload = record["payload"]
        # A command may still fail after gdb has answered that the program runs.
        if message == "stopped" or (message == "error" and self._program_runs):
            self._program_runs = False
            self._stops.put(payload or {})
        elif kind == "result":
            self._last_words.clear()
            if message == "running":
                self._program_runs = True
            self._answers.put(record)
        elif message == "breakpoint-modified":
            self.on_breakpoint(payload["bkpt"])
        elif message == "thread-group-started":
            if not self._program_pid:  # The first process is the program.
                self._program_pid = int(payload["pid"])
        elif kind == "console":
            self._printed.append(payload)
        elif kind == "log":
            self.warnings.append(payload.strip())
            self._note_last_words(payload)
        elif kind == "output":
            self._note_last_words(payload)

    def _note_last_words(self, text: str) -> None:
        if not text.startswith("..."):  # Those are rows of gdb's own backtrace.
            self._last_words.append(text.strip())
