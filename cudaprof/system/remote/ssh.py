"""Runs shell scripts on a host. Whatever comes back is untrusted."""

import atexit
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from io import BufferedReader
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from cudaprof.errors import CudaprofError
from cudaprof.system.family import kill_child
from cudaprof.system.progress import Progress

# The longest answer that we take from a host.
MOST_BYTES = 256 << 20
_PIECE_BYTES = 1 << 16
# Any login shell, csh and fish too, passes this on unchanged. The script is the first line of the input, in octal.
_COMMAND = """exec sh -c 'read -r s; eval "$(printf "$s")"'"""
# Our script prints this line first, since a login script may print other lines before it.
_BEGINNING = "cudaprof begins"
_MOST_LINES_BEFORE = 1000
_SSH_FAILED = 255
_COMPLAINT_BYTES = 500


class Disconnected(CudaprofError):
    """The connection was lost. What was asked for may have happened, or not."""


def shell_words(*arguments: object) -> str:
    """Quotes the arguments as one line for a shell."""
    return shlex.join(map(str, arguments))


def on_host(path: str) -> str:
    """Returns a path for a script, which begins in the home folder and would take a leading dash for an option."""
    return path if path.startswith("/") else "./" + re.sub("^~(/|$)", "", path)


@dataclass(frozen=True)
class Host:
    """Another machine, by the name that the user would give to ssh."""

    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?!-)(ssh://)?[\w.@:%+\[\]-]+", self.name, re.ASCII) or not self.name.strip("."):
            raise CudaprofError(f'"{self.name}" names no host. Write it as for ssh: an alias, or USER@HOST.')

    def __str__(self) -> str:
        return self.name

    def start(self, script: str, errors: IO[bytes] | int) -> "Popen[bytes]":
        """Starts a script on the host. Ctrl+C does not reach it."""
        line = _in_octal(script)
        command = [*_ssh(self), "-T", "--", self.name, _COMMAND]
        with _without_keyboard_signals():
            process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors)
        assert process.stdin
        with suppress(OSError):  # If ssh has failed, the next read reports why.
            process.stdin.write(b"echo; echo %b; %b\n" % (_BEGINNING.encode(), line))
            process.stdin.flush()
        return process

    @contextmanager
    def connected(self, script: str, progress: Progress) -> Iterator["Connection"]:
        """Runs a script for as long as the block lasts."""
        with tempfile.TemporaryFile() as errors:
            process = self.start(script, errors)
            connection = Connection(self, process, errors)
            try:
                with progress.interruptible(partial(kill_child, process)):
                    connection.begin()
                    yield connection
            finally:
                kill_child(process)
                with suppress(OSError), process:
                    pass  # Leaving the block closes its pipes and waits for it.

    def attempt(self, script: str, progress: Progress, data: bytes = b"") -> tuple[int, bytes, str]:
        """Returns a script's exit status, output and end of stderr. It must read `data` before it prints much."""
        with self.connected(script, progress) as connection:
            connection.send(data, last=True)
            output = connection.output.read(MOST_BYTES + 1)
            if len(output) > MOST_BYTES:
                raise CudaprofError(f"{self} answered with more than {MOST_BYTES >> 20} MiB.")
            return connection.status(), output, connection.complaint

    def run(self, script: str, progress: Progress, data: bytes = b"") -> bytes:
        """Returns a script's output, and raises if it fails."""
        status, output, complaint = self.attempt(script, progress, data)
        if status:
            raise CudaprofError(f"On {self}: {complaint or f'a command failed with exit code {status}'}")
        return output


class Connection:
    """The input and the output of a script that runs on a host."""

    def __init__(self, host: Host, process: "Popen[bytes]", errors: IO[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._host = host
        self._process = process
        self._errors = errors
        self._input = process.stdin
        self.output = process.stdout

    def begin(self) -> None:
        """Reads past whatever the login printed before our script began."""
        for _ in range(_MOST_LINES_BEFORE):
            line = self.output.readline(_PIECE_BYTES)
            if line == f"{_BEGINNING}\n".encode():
                return
            if not line:
                self.status()  # It raises if the fault is ssh's.
                break
        raise CudaprofError(f"{self._host} did not start a shell. {self.complaint}")

    def send(self, data: bytes, last: bool = False) -> None:
        with suppress(OSError):  # The next read reports the failure.
            self._input.write(data)
            if last:
                self._input.close()
            else:
                self._input.flush()

    def read(self, count: int) -> bytes:
        """Reads exactly `count` bytes, or raises."""
        data = self.output.read(count)
        if len(data) < count:
            self.status()  # It raises if the fault is ssh's.
            raise CudaprofError(f"{self._host} stopped answering. {self.complaint}")
        return data

    def read_some(self) -> bytes:
        assert isinstance(self.output, BufferedReader)
        return self.output.read1(_PIECE_BYTES)

    def status(self) -> int:
        """Waits for the script's exit status. Raises `Disconnected` if it was ssh that failed."""
        status = self._process.wait()
        if status == _SSH_FAILED or status < 0:
            raise Disconnected(f"There is no connection to {self._host}. {self.complaint}".strip())
        return status

    @property
    def complaint(self) -> str:
        """The end of what was written to stderr, on one line."""
        size = self._errors.seek(0, os.SEEK_END)
        self._errors.seek(max(size - _COMPLAINT_BYTES, 0))
        return " ".join(self._errors.read(_COMPLAINT_BYTES).decode(errors="replace").split())


def _in_octal(script: str) -> bytes:
    """Escapes every byte that a shell or printf might interpret."""
    return re.sub(rb"[^\w /.,:;=()]", lambda match: b"\\%03o" % ord(match[0]), os.fsencode(script))


@contextmanager
def _without_keyboard_signals() -> Iterator[None]:
    """Keeps Ctrl+C from what is started meanwhile.

    Starting ssh in a new session would do that too, but ssh could then not ask for a password.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGQUIT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@cache
def _ssh(host: Host) -> tuple[str, ...]:
    """Returns the ssh command. Unless the user has set otherwise, scripts share one login and notice a dead line."""
    ssh = shutil.which("ssh")
    if not ssh:
        raise CudaprofError("ssh was not found. Install OpenSSH's client.")
    # -G prints the settings that ssh would use for this host.
    settings = subprocess.run([ssh, "-G", "--", host.name], stdin=DEVNULL, capture_output=True, check=False).stdout
    options = ["RemoteCommand=none", "ClearAllForwardings=yes"]
    if b"\nserveraliveinterval 0\n" in settings:
        options.append("ServerAliveInterval=10")
    if b"\nconnecttimeout none\n" in settings:
        options.append("ConnectTimeout=30")
    if b"\ncontrolpath " not in settings and sys.platform != "win32":
        socket = Path(tempfile.mkdtemp(prefix="cudaprof-"), "ssh")
        options += ["ControlMaster=auto", f'ControlPath="{socket}"', "ControlPersist=600"]
        atexit.register(_log_out, ssh, socket, host)
    return ssh, *(f"-o{option}" for option in options)


def _log_out(ssh: str, socket: Path, host: Host) -> None:
    with suppress(OSError):
        subprocess.run([ssh, "-S", socket, "-O", "exit", "--", host.name], capture_output=True, check=False)
    shutil.rmtree(socket.parent, ignore_errors=True)
