"""One run of a program on another host. The program keeps running even if the connection is lost.

The agent, our small native program on that host, starts the run and reports on it.
"""

import errno
import os
import re
import struct
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from signal import Signals
from typing import TypeVar

from cudaprof.collector import injection
from cudaprof.collector.agent import Agent
from cudaprof.collector.control import Control, Output, Status
from cudaprof.collector.ending import BY_TIME_LIMIT, BY_USER, Ending
from cudaprof.collector.passes import pass_of, settings_of_run
from cudaprof.collector.relay_process import Log, our_outputs, write_all
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.collector.standby.signs import DATA_FILE
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Connection, Disconnected, on_host, shell_words
from cudaprof.system.remote.transfer import download, list_files

T = TypeVar("T")
RECONNECT_AFTER_S = (0.2, 1, 3, 10)

# The agent sends messages, each of which has a header with its kind and its length.
_HEADER = struct.Struct("<cI")
_LARGEST_MESSAGE = 1 << 16
# The kinds of message that carry the program's output, each with the file descriptor to write it to.
_OUTPUTS = {b"1": 1, b"2": 2}
_END = b"e"  # The last message, which carries the journal. Any other kind carries a status.
_STATUS = re.compile(rb"(?P<elapsed_ns>\d{1,18}) (?P<kernels>\d{1,18})")
# The journal's first line has the agent's pid, the start time and the host's name.
# Its second line is there once the program has ended.
_JOURNAL = re.compile(
    rb"\d+ (?P<started_ns>\d{1,19}) \S*\n"
    rb"(?:(?P<status>-?\d{1,3}) (?P<wall_ns>-?\d{1,18}) (?P<stopped_by>-|user|limit)"
    rb" (?P<left_running>[01]) (?P<output_lost>[01]))? *"
)
_STOPPED_BY = {b"user": BY_USER, b"limit": BY_TIME_LIMIT}

# We send single bytes: this one, or the number of a signal.
_STOP = b"s"
# The host runs Linux, whose signal numbers may differ from this machine's.
_SIGNALS = {"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGUSR1": 10, "SIGUSR2": 12, "SIGPIPE": 13, "SIGTERM": 15}


class Gone(CudaprofError):
    """The host does not have the run."""


def run_folder(agent: Agent, session_id: str, number: int) -> PurePosixPath:
    """Returns where the agent's host keeps a run."""
    return agent.home / "runs" / f"{session_id}-{number}"


class RemoteRun:
    """The timed run or the extra pass with this `number`, of the session with this id."""

    def __init__(
        self, agent: Agent, settings: Settings, session_id: str, number: int, control: Control, progress: Progress
    ) -> None:
        self._agent = agent
        self._host = agent.host
        self._settings = settings_of_run(settings, number)
        self._number = number
        self._control = control
        self._progress = progress
        self._folder = run_folder(agent, session_id, number)
        # By kind of output. A new connection resumes each output at this offset.
        self._received_bytes = dict.fromkeys(_OUTPUTS, 0)
        self._has_received_message = False  # Over the present connection.

    def start(self, cupti: PurePosixPath) -> None:
        """Starts the program, with the host's CUPTI at this path."""
        make_folder = shell_words("mkdir", "-p", "-m700", self._folder)
        script = f"{make_folder} && {self._agent.script('start', self._folder)}"
        job = "".join(f"{word}\0" for word in self._job(cupti))
        failure = self._host.run(script, self._progress, os.fsencode(job))
        if failure:
            self.remove()
            raise self._start_error(failure.decode(errors="replace"))

    def _job(self, cupti: PurePosixPath) -> list[str]:
        """Describes the run as words for native/agent_run.cpp. A word's first character gives its meaning."""
        settings = self._settings
        folder = on_host(settings.working_folder or "")
        limit_ns = round((settings.time_limit_s or 0) * 1e9)
        job = [f"c{self._channels()}", f"d{folder}", f"l{limit_ns}"]  # Channels, directory, limit.
        job += [f"={name}={value}" for name, value in settings.environment]
        places = injection.Places.in_folder(self._agent.libraries, cupti, self._folder)
        variables = injection.variables(settings, places, pass_of(self._number))
        job += [_variable_word(name, value) for name, value in variables.items()]
        job += [f"a{word}" for word in (settings.program, *settings.arguments)]  # Arguments.
        job.append(".")  # Marks the end of the job.
        return job

    def _channels(self) -> str:
        """Returns a letter for each output that the program gets: t for a terminal, p for a pipe."""
        if not self._control.output.is_shown:
            return "t"
        return "".join("t" if os.isatty(fd) else "p" for fd in our_outputs())

    def _start_error(self, failure: str) -> CudaprofError:
        """Explains the agent's answer, which is the step that failed and an error number."""
        step, _, number = failure.partition(" ")
        # The host may send anything, so the answer is cut to a size that strerror and a message can take.
        cause = os.strerror(int(number[:3])) if number.isdecimal() else failure[:200]
        if step == "folder":
            return CudaprofError(f"The working folder {self._settings.working_folder} on {self._host}: {cause}.")
        if step != "program":
            return CudaprofError(f"{self._folder} on {self._host} cannot be written: {cause}.")
        message = f"{self._settings.program} cannot start on {self._host}: {cause}."
        if number == str(errno.ENOENT):
            message += " Paths count from its home folder, or the working folder. A login script's PATH may not apply."
        return CudaprofError(message)

    def follow(self, log_path: Path, cuda_version: int) -> Journal:
        """Passes output and signals on until the program has ended, and returns the run's journal."""
        log = Log(os.devnull if self._control.output is Output.DIRECT else str(log_path))
        try:
            raw_journal = self._reconnecting(lambda: self._follow(log, log_path))
        finally:
            log.close()
        if not raw_journal:
            raise Gone(f"{self._host} does not have the recording {self._folder}.")
        fields = _JOURNAL.fullmatch(raw_journal)
        if not fields:
            raise CudaprofError(f"The recording {self._folder} on {self._host} is damaged.")
        ending = None
        if fields["status"]:
            ending = Ending(int(fields["status"]), int(fields["wall_ns"]), _STOPPED_BY.get(fields["stopped_by"]))
        return Journal(
            started_ns=int(fields["started_ns"]),
            host=str(self._host),
            program=None,
            ending=ending,
            left_running=fields["left_running"] == b"1",
            output_lost=fields["output_lost"] == b"1",
            host_cuda_version=cuda_version,
        )

    def _follow(self, log: Log, log_path: Path) -> bytes:
        """Follows the run over one connection, and returns the agent's last message."""
        control = self._control
        script = self._agent.script("follow", self._folder, *self._received_bytes.values())
        with self._host.connected(script, self._progress) as connection:
            has_sent_stop = False
            while True:
                kind, data = self._receive(connection)
                if kind == _END:
                    control.pending_signals.clear()
                    return data
                if kind in _OUTPUTS:
                    self._received_bytes[kind] += len(data)
                    log.add(data)
                    self._relay(_OUTPUTS[kind], data, connection)
                else:
                    self._report_status(data, log_path)
                if control.stop_requested and not has_sent_stop:
                    has_sent_stop = True
                    connection.send(_STOP)
                while control.pending_signals:
                    received = control.pending_signals.popleft()
                    _send_signal(connection, Signals(received.number).name)

    def _receive(self, connection: Connection) -> tuple[bytes, bytes]:
        """Returns the kind and the data of the next message."""
        kind, length = _HEADER.unpack(connection.read(_HEADER.size))
        if length > _LARGEST_MESSAGE:
            raise CudaprofError(f"{self._host} sent something that is no part of a recording.")
        data = connection.read(length)
        self._has_received_message = True
        return kind, data

    def _report_status(self, data: bytes, log_path: Path) -> None:
        fields = _STATUS.fullmatch(data)
        if fields and self._control.on_status:
            elapsed_s = int(fields["elapsed_ns"]) / 1e9
            self._control.on_status(Status(self._number, elapsed_s, int(fields["kernels"]), log_path))

    def _relay(self, target: int, data: bytes, connection: Connection) -> None:
        if not self._control.output.is_shown:
            return
        try:
            write_all(target, data)
        except BrokenPipeError:
            _send_signal(connection, "SIGPIPE")
        except OSError:
            pass  # As on a full disk. The output is still in the session's log.

    def bring(self, spool: SpoolFolder) -> None:
        """Downloads the run's spool files into a folder here, with the lines of their native code and kernels."""
        # These import NumPy, which would delay the start.
        from cudaprof.readers.spool.binaries import fetch_symbols
        from cudaprof.readers.spool.kernel_code import fetch_sources

        def copy() -> None:
            wanted = {}
            for file in list_files(self._host, [str(self._folder)], self._progress, "-maxdepth", "1"):
                name = PurePosixPath(file.path).name
                if DATA_FILE.fullmatch(name):
                    wanted[spool.path / name] = file
            download(self._host, wanted, self._progress)
            spools = [path for path in wanted if path.suffix == ".spool"]
            fetch_symbols(spools, self._host, self._progress)
            fetch_sources(spools, self._host, self._progress)

        self._reconnecting(copy)

    def remove(self) -> None:
        """Removes the run from the host, or tells the user that it was left there."""
        try:
            self._host.run(shell_words("rm", "-rf", self._folder), self._progress)
        except CudaprofError:
            self._control.on_notice(f"{self._folder} was left on {self._host}, and can be removed.")

    def _reconnecting(self, work: Callable[[], T]) -> T:
        """Does the work again whenever the connection is lost.

        Gives up after several attempts in a row that brought no message. One such attempt is enough
        if the user has asked to stop or has sent a signal.
        """
        failures = 0
        while True:
            self._has_received_message = False
            try:
                return work()
            except Disconnected:
                if self._has_received_message:
                    failures = 0
                elif self._control.pending_signals or self._control.stop_requested:
                    raise
                if failures == len(RECONNECT_AFTER_S):
                    raise
            if failures == 0:
                self._control.on_notice(f"The connection to {self._host} was lost. Connecting again.")
            time.sleep(RECONNECT_AFTER_S[failures])
            failures += 1


def _variable_word(name: str, value: str) -> str:
    """Returns the word of a job that sets one of the collector's variables."""
    if name in injection.LIST_VARIABLES:
        return f"+{name}={value}"  # Appended to what the host has.
    if name in injection.TIME_VARIABLES:
        return f"@{name}={value}"  # Added to the time of the start.
    return f"={name}={value}"


def _send_signal(connection: Connection, name: str) -> None:
    connection.send(bytes([_SIGNALS[name]]))
