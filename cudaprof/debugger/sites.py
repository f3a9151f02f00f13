"""Where the debugger and its program run: on this machine, or on a host."""

import codecs
import os
import re
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from subprocess import PIPE, STDOUT, Popen
from threading import Thread

from cudaprof.collector.agent import Agent, chosen_folder
from cudaprof.collector.command import Command
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.terminal import Terminal
from cudaprof.errors import CudaprofError
from cudaprof.hardware import process_tree
from cudaprof.progress import Cancelled, Progress
from cudaprof.readers.nvidia_programs import Program
from cudaprof.remote.ssh import Host, on_host, words

CUDA_GDB = Program("cuda-gdb, which is part of the CUDA toolkit,", "cuda-gdb", ("usr/local/cuda/bin/cuda-gdb",))
OnOutput = Callable[[str], object]
_OPTIONS = ("-q", "-nx", "--interpreter=mi3", "--args")
# Every process that the program starts inherits it, and is found by it at the end.
_MARK = "CUDAPROF_DEBUGGED"


def require_program(name: str, start: bytes) -> None:
    if start.startswith(b"#!"):
        raise CudaprofError(f"{name} is a script. Debug its interpreter, as in `python {name}`.")
    if not start.startswith(b"\x7fELF"):
        raise CudaprofError(f"{name} is not a program for Linux.")


def entering(command: Command) -> str:
    """The start of a script for a host: the program's folder and variables, and the toolkit on PATH."""
    exports = [words("export", f"{key}={value}") for key, value in command.environment.items()]
    folder = words("cd", on_host(command.folder.as_posix()))
    return " && ".join([folder, *exports, "PATH=$PATH:/usr/local/cuda/bin"]) + " || exit; "


def tool_on_host(tool: Program) -> str:
    return f'"${{{tool.variable}:-{tool.command}}}"'


def check_host(command: Command, tool: Program, progress: Progress) -> bool:
    """Raises if the host lacks the tool or the program. Gives whether that has kernels without debug information."""
    host, name = command.paths.host, command.arguments[0]
    assert host
    script = f"""{entering(command)} command -v {tool_on_host(tool)} >/dev/null || exit 101
        p=$(command -v {words(name)}) && [ -f "$p" ] && [ -x "$p" ] || exit 102
        head -c 4 "$p"; cuobjdump -res-usage "$p" 2>&1 | grep -E 'has debug info|REG:' | sort -u | tail -n 99"""
    status, said, complaint = host.attempt(script, progress)
    if status:
        raise CudaprofError(
            {
                101: f"{tool.title} was not found on {host}. Set {tool.variable} to it in the session's environment.",
                102: f"No such program on {host}: {name}. Paths count from the working folder, or the home folder.",
            }.get(status, f"On {host}: {complaint}")
        )
    if tool is CUDA_GDB:
        require_program(name, said)
    return b"REG:" in said and b"has debug info" not in said


def _kill(target: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)


class Here:
    def __init__(self, command: Command, on_output: OnOutput) -> None:
        program, self._mark = CUDA_GDB.find().absolute(), secrets.token_hex(8)
        with command.executable.open("rb") as file:
            require_program(command.arguments[0], file.read(4))
        self.name = program.name
        self.process = Popen(
            [str(program), *_OPTIONS, str(command.executable), *command.arguments[1:]],
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=command.folder,
            start_new_session=True,
            # gdb quotes the arguments for sh, and hands them to whichever shell this names.
            env=command.environment | {"SHELL": "/bin/sh", _MARK: self._mark},
        )
        self._terminal = Terminal(on_output)

    def terminal_name(self) -> str:
        return self._terminal.name

    def kill_program(self, pid: int) -> None:
        _kill(-pid)

    def close(self) -> None:
        _kill(-self.process.pid)
        for pid in process_tree.inheriting(f"{_MARK}={self._mark}".encode()):
            _kill(pid)
        self._terminal.close()


class OnHost:
    """If the connection is lost, gdb finds its input at an end, and ends the program."""

    def __init__(self, host: Host, command: Command, on_output: OnOutput) -> None:
        self._host, self._on_output, self._mark = host, on_output, f"{_MARK}={secrets.token_hex(8)}"
        self.name, self._progress = f"cuda-gdb on {host}", Progress()
        self._reader: Thread | None = None
        started = f"exec env SHELL=/bin/sh {self._mark} {tool_on_host(CUDA_GDB)} {words(*_OPTIONS, *command.arguments)}"
        self.process = host.start(entering(command) + started, STDOUT)

    def terminal_name(self) -> str:
        names: SimpleQueue[str | CudaprofError] = SimpleQueue()
        self._reader = Thread(target=self._relay, args=[names], name="cudaprof: reading the program's output")
        self._reader.start()
        if isinstance(name := names.get(), CudaprofError):
            raise Refused(str(name))
        return name

    def _relay(self, names: "SimpleQueue[str | CudaprofError]") -> None:
        try:
            with self._host.connected(
                Agent.on(self._host, chosen_folder(), self._progress).script("terminal"), self._progress
            ) as ssh:
                if not re.fullmatch(rb"/dev/[\w/]+\n", name := ssh.output.readline(100)):
                    raise CudaprofError(f"{self._host} has no terminal for the program. {ssh.complaint}")
                names.put(name.decode().strip())
                for text in codecs.iterdecode(iter(ssh.read_some, b""), "utf-8", "replace"):
                    self._on_output(text)
        except (CudaprofError, Cancelled) as error:
            names.put(CudaprofError(str(error)))

    def kill_program(self, pid: int) -> None:
        """`close` does."""

    def close(self) -> None:
        self.process.kill()
        with suppress(CudaprofError):
            found = f"grep -lsaF {self._mark} /proc/[0-9]*/environ | cut -d/ -f3"
            self._host.attempt(f"kill -9 $({found})", Progress())
        self._progress.cancel()
        if self._reader:
            self._reader.join()


def start_gdb(command: Command, on_output: OnOutput) -> Here | OnHost:
    host = command.paths.host
    return OnHost(host, command, on_output) if host else Here(command, on_output)
