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

MOST_BYTES = 256 << 20
# Any login shell, csh and fish too, passes this on unchanged. The script is the first line of the input, in octal.
_COMMAND = """exec sh -c 'read -r s; eval "$(printf "$s")"'"""
# A login script may print before ours begins.
_BEGINNING = "cudaprof begins"
_MOST_LINES_BEFORE = 1000
_SSH_FAILED = 255


class Disconnected(CudaprofError):
    """What was asked for may have happened, or not."""


def words(*each: object) -> str:
    return shlex.join(map(str, each))


def on_host(path: str) -> str:
    """A script begins in the home folder, and would take a leading dash for an option."""
    return path if path.startswith("/") else "./" + re.sub("^~(/|$)", "", path)


@dataclass(frozen=True)
class Host:
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?!-)(ssh://)?[\w.@:%+\[\]-]+", self.name, re.ASCII) or not self.name.strip("."):
            raise CudaprofError(f'"{self.name}" names no host. Write it as for ssh: an alias, or USER@HOST.')

    def __str__(self) -> str:
        return self.name

    def start(self, script: str, errors: IO[bytes] | int) -> "Popen[bytes]":
        """Ctrl+C does not reach it."""
        line = re.sub(rb"[^\w /.,:;=()]", lambda odd: b"\\%03o" % odd[0][0], os.fsencode(script))
        command = [*_ssh(self), "-T", "--", self.name, _COMMAND]
        with _deaf():
            process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors)
        assert process.stdin
        with suppress(OSError):
            process.stdin.write(b"echo; echo %b; %b\n" % (_BEGINNING.encode(), line))
            process.stdin.flush()
        return process

    @contextmanager
    def connected(self, script: str, progress: Progress) -> Iterator["Connection"]:
        with tempfile.TemporaryFile() as errors:
            connection = Connection(self, process := self.start(script, errors), errors)
            try:
                with progress.interruptible(partial(kill_child, process)):
                    connection.begin()
                    yield connection
            finally:
                kill_child(process)
                with suppress(OSError), process:
                    pass

    def attempt(self, script: str, progress: Progress, data: bytes = b"") -> tuple[int, bytes, str]:
        """Its exit status, its output, and its last complaint. The script must read `data` before it prints much."""
        with self.connected(script, progress) as connection:
            connection.send(data, last=True)
            if len(output := connection.output.read(MOST_BYTES + 1)) > MOST_BYTES:
                raise CudaprofError(f"{self} answered with more than {MOST_BYTES >> 20} MiB.")
            return connection.status(), output, connection.complaint

    def run(self, script: str, progress: Progress, data: bytes = b"") -> bytes:
        status, output, complaint = self.attempt(script, progress, data)
        if status:
            raise CudaprofError(f"On {self}: {complaint or f'a command failed with exit code {status}'}")
        return output


class Connection:
    def __init__(self, host: Host, process: "Popen[bytes]", errors: IO[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._host, self._process, self._errors = host, process, errors
        self._input, self.output = process.stdin, process.stdout

    def begin(self) -> None:
        for _ in range(_MOST_LINES_BEFORE):
            if (line := self.output.readline(1 << 16)) == f"{_BEGINNING}\n".encode():
                return
            if not line:
                self.status()
                break
        raise CudaprofError(f"{self._host} did not start a shell. {self.complaint}")

    def send(self, data: bytes, last: bool = False) -> None:
        with suppress(OSError):  # Reading tells why.
            self._input.write(data)
            self._input.close() if last else self._input.flush()

    def read(self, count: int) -> bytes:
        """Exactly that many."""
        if len(data := self.output.read(count)) < count:
            self.status()
            raise CudaprofError(f"{self._host} stopped answering. {self.complaint}")
        return data

    def read_some(self) -> bytes:
        assert isinstance(self.output, BufferedReader)
        return self.output.read1(1 << 16)

    def status(self) -> int:
        if (status := self._process.wait()) == _SSH_FAILED or status < 0:
            raise Disconnected(f"There is no connection to {self._host}. {self.complaint}".strip())
        return status

    @property
    def complaint(self) -> str:
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 500, 0))
        return " ".join(self._errors.read(500).decode(errors="replace").split())


@contextmanager
def _deaf() -> Iterator[None]:
    """A session of its own would do as well, but there ssh could not ask for a password."""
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
    """Unless the user has chosen otherwise, all scripts share one login, and a dead connection is noticed."""
    if not (ssh := shutil.which("ssh")):
        raise CudaprofError("ssh was not found. Install OpenSSH's client.")
    shown = subprocess.run([ssh, "-G", "--", host.name], stdin=DEVNULL, capture_output=True, check=False).stdout
    options = ["RemoteCommand=none", "ClearAllForwardings=yes"]
    options += ["ServerAliveInterval=10"] * (b"\nserveraliveinterval 0\n" in shown)
    options += ["ConnectTimeout=30"] * (b"\nconnecttimeout none\n" in shown)
    if b"\ncontrolpath " not in shown and sys.platform != "win32":
        socket = Path(tempfile.mkdtemp(prefix="cudaprof-"), "ssh")
        options += ["ControlMaster=auto", f'ControlPath="{socket}"', "ControlPersist=600"]
        atexit.register(_log_out, ssh, socket, host)
    return ssh, *(f"-o{option}" for option in options)


def _log_out(ssh: str, socket: Path, host: Host) -> None:
    with suppress(OSError):
        subprocess.run([ssh, "-S", socket, "-O", "exit", "--", host.name], capture_output=True, check=False)
    shutil.rmtree(socket.parent, ignore_errors=True)
