"""One run of a program on another host. It goes on there whatever becomes of the connection."""

import errno
import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from signal import Signals
from typing import TypeVar

from cudaprof.collector import injection
from cudaprof.collector.agent import Agent
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import Ending
from cudaprof.collector.relay_process import Log, write_all
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Connection, Disconnected, on_host, words
from cudaprof.system.remote.transfer import download, list_files

T = TypeVar("T")
RECONNECT_AFTER_S = (0.2, 1, 3, 10)
_FRAME = struct.Struct("<cI")
_LARGEST_FRAME = 1 << 16
_STOP = b"s"
_STATUS = re.compile(rb"(\d{1,18}) (\d{1,18})")
_JOURNAL = re.compile(rb"\d+ (\d{1,19}) \S*\n(?:(-?\d{1,3}) (-?\d{1,18}) (-|user|limit) ([01]) ([01]))? *")
_SPOOL = re.compile(r"\d{1,10}-\d{1,19}\.spool", re.ASCII)
_STOPPERS = {b"user": "user", b"limit": "time limit"}
# The host's numbers, which are Linux's on any laptop.
_SIGNALS = {"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGUSR1": 10, "SIGUSR2": 12, "SIGTERM": 15}
_SIGPIPE = 13


class Gone(CudaprofError):
    """The host does not have the run."""


class RemoteRun:
    def __init__(self, agent: Agent, settings: Settings, name: str, control: Control, progress: Progress) -> None:
        self._agent, self._settings, self._control, self._progress = agent, settings, control, progress
        self._host, self.folder = agent.host, agent.home / "runs" / name
        self._received = {b"1": 0, b"2": 0}
        self._has_advanced = False

    def start(self, cupti: PurePosixPath) -> None:
        settings, relays = self._settings, self._control.output in (Output.RELAYED, Output.DIRECT)
        targets = ([1] if os.path.sameopenfile(1, 2) else [1, 2]) if relays else []
        own = injection.variables(settings, injection.Places.of(self._agent.libraries, cupti, self.folder), 0)
        job = [
            "c" + ("".join("t" if os.isatty(target) else "p" for target in targets) or "t"),
            f"d{on_host(settings.working_folder or '')}",
            f"l{round((settings.time_limit_s or 0) * 1e9)}",
            *(f"={key}={value}" for key, value in settings.environment),
            *(f"{'+' if k in injection.LISTS else '@' if k in injection.TIMES else '='}{k}={own[k]}" for k in own),
            *(f"a{word}" for word in (settings.program, *settings.arguments)),
            ".",
        ]
        script = f"{words('mkdir', '-p', '-m700', self.folder)} && {self._agent.script('start', self.folder)}"
        if failure := self._host.run(script, self._progress, os.fsencode("\0".join(job) + "\0")):
            self.remove()
            raise self._start_error(failure.decode(errors="replace"))

    def _start_error(self, failure: str) -> CudaprofError:
        settings, (what, _, number) = self._settings, failure.partition(" ")
        cause = os.strerror(int(number[:3])) if number.isdecimal() else failure[:200]
        if what == "folder":
            return CudaprofError(f"The working folder {settings.working_folder} on {self._host}: {cause}.")
        if what != "program":
            return CudaprofError(f"{self.folder} on {self._host} cannot be written: {cause}.")
        remedy = " Paths count from its home folder, or the working folder. A login script's PATH may not apply."
        remedy *= number == str(errno.ENOENT)
        return CudaprofError(f"{settings.program} cannot start on {self._host}: {cause}.{remedy}")

    def follow(self, log_path: Path, number: int, cuda_version: int) -> Journal:
        """Until the program has ended."""
        log = Log(str(log_path) if self._control.output is not Output.DIRECT else os.devnull)
        try:
            said = self.persisting(lambda: self._follow(log, Status(number, 0, None, log_path)))
        finally:
            log.close()
        if not said:
            raise Gone(f"{self._host} does not have the recording {self.folder}.")
        if not (found := _JOURNAL.fullmatch(said)):
            raise CudaprofError(f"The recording {self.folder} on {self._host} is damaged.")
        ending = Ending(int(found[2]), int(found[3]), _STOPPERS.get(found[4])) if found[2] else None
        return Journal(int(found[1]), str(self._host), None, ending, found[5] == b"1", found[6] == b"1", cuda_version)

    def _follow(self, log: Log, status: Status) -> bytes:
        control, script = self._control, self._agent.script("follow", self.folder, *self._received.values())
        with self._host.connected(script, self._progress) as connection:
            is_stopping = False
            while True:
                kind, length = _FRAME.unpack(connection.read(_FRAME.size))
                if length > _LARGEST_FRAME:
                    raise CudaprofError(f"{self._host} sent something that is no part of a recording.")
                data, self._has_advanced = connection.read(length), True
                if kind == b"e":
                    control.pending_signals.clear()
                    return data
                if kind in self._received:
                    self._received[kind] += length
                    log.add(data)
                    self._relay(int(kind), data, connection)
                elif (found := _STATUS.fullmatch(data)) and control.on_status:
                    control.on_status(Status(status.run, int(found[1]) / 1e9, int(found[2]), status.log))
                if control.stop_requested and not is_stopping:
                    is_stopping = True
                    connection.send(_STOP)
                while control.pending_signals:
                    connection.send(bytes([_SIGNALS[Signals(control.pending_signals.popleft()[0]).name]]))

    def _relay(self, target: int, data: bytes, connection: Connection) -> None:
        if self._control.output in (Output.RELAYED, Output.DIRECT):
            try:
                write_all(target, data)
            except BrokenPipeError:
                connection.send(bytes([_SIGPIPE]))
            except OSError:
                pass  # The session has it.

    def bring(self, spool: SpoolFolder) -> None:
        def copy() -> None:
            files = list_files(self._host, [str(self.folder)], self._progress, "-maxdepth", "1")
            named = {PurePosixPath(file.path).name: file for file in files}
            download(self._host, {spool.path / n: named[n] for n in named if _SPOOL.fullmatch(n)}, self._progress)

        self.persisting(copy)

    def remove(self) -> None:
        with suppress(CudaprofError):
            self._host.run(words("rm", "-rf", self.folder), self._progress)
            return
        self._control.on_notice(f"{self.folder} was left on {self._host}, and can be removed.")

    def persisting(self, work: Callable[[], T]) -> T:
        """Connects again, unless the user would rather stop."""
        control, pauses = self._control, list(RECONNECT_AFTER_S)
        while True:
            self._has_advanced = False
            try:
                return work()
            except Disconnected:
                pauses = list(RECONNECT_AFTER_S) if self._has_advanced else pauses
                if not pauses or (not self._has_advanced and (control.pending_signals or control.stop_requested)):
                    raise
            if len(pauses) == len(RECONNECT_AFTER_S):
                control.on_notice(f"The connection to {self._host} was lost. Connecting again.")
            time.sleep(pauses.pop(0))
