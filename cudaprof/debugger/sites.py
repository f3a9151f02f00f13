"""Where the debugger and its program run: on this machine, or on a host."""

import codecs
import re
import signal
from collections.abc import Callable
from queue import SimpleQueue
from subprocess import PIPE, STDOUT
from threading import Thread

from cudaprof.collector.agent import Agent, chosen_folder
from cudaprof.collector.command import Command
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.terminal import Terminal
from cudaprof.errors import CudaprofError
from cudaprof.readers.nvidia_programs import Program
from cudaprof.system.family import Family, kill_child
from cudaprof.system.progress import Cancelled, Progress
from cudaprof.system.remote.ssh import Host, on_host, words

CUDA_GDB = Program("cuda-gdb, which is part of the CUDA toolkit,", "cuda-gdb", ("usr/local/cuda/bin/cuda-gdb",))
OnOutput = Callable[[str], object]
_OPTIONS = ("-q", "-nx", "--interpreter=mi3", "--args")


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


class Here:
    def __init__(self, command: Command, on_output: OnOutput) -> None:
        program = CUDA_GDB.find().absolute()
        with command.executable.open("rb") as file:
            require_program(command.arguments[0], file.read(4))
        self.name = program.name
        self._family = Family()
        self.process = self._family.start(
            [str(program), *_OPTIONS, str(command.executable), *command.arguments[1:]],
            # gdb quotes the arguments for sh, and hands them to whichever shell this names.
            command.environment | {"SHELL": "/bin/sh"},
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=command.folder,
            start_new_session=True,
        )
        self._terminal = Terminal(on_output)

    def terminal_name(self) -> str:
        return self._terminal.name

    def kill_program(self, pid: int) -> None:
        """`pid` is what gdb reported. The program may have ended long ago, and a stranger may have its number."""
        if program := self._family.member_known_as(pid):
            self._family.send_to_group_of(program, signal.SIGKILL)

    def close(self) -> None:
        self._family.end()
        self._terminal.close()


class OnHost:
    """If the connection is lost, the agent there ends gdb and all that it has started."""

    def __init__(self, host: Host, command: Command, on_output: OnOutput) -> None:
        self._host = host
        self._on_output = on_output
        self.name = f"cuda-gdb on {host}"
        self._progress = Progress()
        self._reader: Thread | None = None
        self._agent = Agent.on(host, chosen_folder(), self._progress)
        gdb = f"{tool_on_host(CUDA_GDB)} {words(*_OPTIONS, *command.arguments)}"
        started = f"export SHELL=/bin/sh; exec {self._agent.script('tend')} {gdb}"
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
            with self._host.connected(self._agent.script("terminal"), self._progress) as ssh:
                if not re.fullmatch(rb"/dev/[\w/]+\n", name := ssh.output.readline(100)):
                    raise CudaprofError(f"{self._host} has no terminal for the program. {ssh.complaint}")
                names.put(name.decode().strip())
                for text in codecs.iterdecode(iter(ssh.read_some, b""), "utf-8", "replace"):
                    self._on_output(text)
        except (CudaprofError, Cancelled) as error:
            names.put(CudaprofError(str(error)))

    def kill_program(self, pid: int) -> None:
        """The agent does, once gdb has ended."""

    def close(self) -> None:
        kill_child(self.process)
        self._progress.cancel()
        if self._reader:
            self._reader.join()


def start_gdb(command: Command, on_output: OnOutput) -> Here | OnHost:
    host = command.paths.host
    return OnHost(host, command, on_output) if host else Here(command, on_output)
