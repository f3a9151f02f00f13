"""Where the debugger and its program run: on this machine, or on a host that is reached by ssh."""

import codecs
import re
import signal
from collections.abc import Callable
from queue import SimpleQueue
from subprocess import PIPE, STDOUT, Popen
from threading import Thread
from typing import Protocol

from cudaprof.collector.agent import Agent, chosen_folder
from cudaprof.collector.command import Command
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.host_scripts import ProgramOnHost, check_host, script_start, tool_on_host
from cudaprof.debugger.terminal import Terminal
from cudaprof.errors import CudaprofError
from cudaprof.readers.nvidia_programs import Program
from cudaprof.system.family import Family, kill_child
from cudaprof.system.progress import Cancelled, Progress
from cudaprof.system.remote.ssh import Host, shell_words

OnOutput = Callable[[str], object]

CUDA_GDB = Program(
    title="cuda-gdb, which is part of the CUDA toolkit,",
    command="cuda-gdb",
    usual_places=("usr/local/cuda/bin/cuda-gdb",),
)
# No greeting, no .gdbinit, and the machine interface. The program and its arguments follow.
_OPTIONS = ("-q", "-nx", "--interpreter=mi3", "--args")
_ELF_MAGIC = b"\x7fELF"
_TERMINAL_NAME = re.compile(rb"/dev/[\w/]+\n")
_LONGEST_TERMINAL_NAME = 100


class Site(Protocol):
    """A gdb that has been started. `name` is what messages call it, and `process` has its input and output."""

    name: str
    process: Popen[bytes]

    def open_terminal(self) -> str:
        """Provides a terminal for the program, whose output is passed on, and returns its name. Call it once."""

    def kill_program(self, pid: int) -> None:
        """Sees to it that the program ends. `pid` is what gdb reported."""

    def close(self) -> None:
        """Ends gdb and whatever it has started."""


def start_gdb(command: Command, on_output: OnOutput) -> Site:
    """Starts gdb where the program is to run. `on_output` gets the program's output, on another thread."""
    if command.paths.host:
        return _OnHost(command.paths.host, command, on_output)
    return _Here(command, on_output)


def check_debuggable_on_host(command: Command, progress: Progress) -> ProgramOnHost:
    """Looks at the program on its host. Raises unless the host has cuda-gdb and a program that it can run."""
    program = check_host(command, CUDA_GDB, progress)
    _require_binary(command.arguments[0], program.first_bytes)
    return program


def _require_binary(name: str, first_bytes: bytes) -> None:
    if first_bytes.startswith(b"#!"):
        raise CudaprofError(f"{name} is a script. Debug its interpreter, as in `python {name}`.")
    if not first_bytes.startswith(_ELF_MAGIC):
        raise CudaprofError(f"{name} is not a program for Linux.")


class _Here:
    """gdb on this machine."""

    def __init__(self, command: Command, on_output: OnOutput) -> None:
        gdb = CUDA_GDB.find().absolute()
        with command.executable.open("rb") as file:
            _require_binary(command.arguments[0], file.read(len(_ELF_MAGIC)))
        self.name = gdb.name
        self._family = Family()  # gdb, and every process that it starts.
        self.process = self._family.start(
            [str(gdb), *_OPTIONS, str(command.executable), *command.arguments[1:]],
            # gdb quotes the arguments for sh, and hands them to whichever shell SHELL names.
            command.environment | {"SHELL": "/bin/sh"},
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=command.folder,
            start_new_session=True,
        )
        self._terminal = Terminal(on_output)

    def open_terminal(self) -> str:
        return self._terminal.name

    def kill_program(self, pid: int) -> None:
        # The program may have ended long ago, and an unrelated process may have its pid now.
        if program := self._family.member_known_as(pid):
            self._family.send_to_group_of(program, signal.SIGKILL)

    def close(self) -> None:
        self._family.end()
        self._terminal.close()


class _OnHost:
    """gdb on another host, run by the `tend` command of the agent, our small native program there.

    If the connection is lost, the agent ends gdb and all that gdb has started.
    """

    def __init__(self, host: Host, command: Command, on_output: OnOutput) -> None:
        self.name = f"cuda-gdb on {host}"
        self._host = host
        self._on_output = on_output
        self._progress = Progress()
        self._reader: Thread | None = None
        self._agent = Agent.on(host, chosen_folder(), self._progress)
        gdb = f"{tool_on_host(CUDA_GDB)} {shell_words(*_OPTIONS, *command.arguments)}"
        tended_gdb = f"export SHELL=/bin/sh; exec {self._agent.script('tend')} {gdb}"
        self.process = host.start(script_start(command) + tended_gdb, STDOUT)

    def open_terminal(self) -> str:
        """Makes a second ssh connection, which a thread reads until `close`, and waits for the terminal's name."""
        answers: SimpleQueue[str | Refused] = SimpleQueue()
        self._reader = Thread(target=self._relay, args=[answers], name="cudaprof: reading the program's output")
        self._reader.start()
        answer = answers.get()
        if isinstance(answer, Refused):
            raise answer
        return answer

    def _relay(self, answers: SimpleQueue[str | Refused]) -> None:
        """Opens a terminal on the host and passes its output on.

        The first of the `answers` is the terminal's name, or an error. Later ones are never read.
        """
        try:
            with self._host.connected(self._agent.script("terminal"), self._progress) as ssh:
                first_line = ssh.output.readline(_LONGEST_TERMINAL_NAME)
                if not _TERMINAL_NAME.fullmatch(first_line):
                    raise CudaprofError(f"{self._host} has no terminal for the program. {ssh.complaint}")
                answers.put(first_line.decode().strip())
                for text in codecs.iterdecode(iter(ssh.read_some, b""), "utf-8", "replace"):
                    self._on_output(text)
        except (CudaprofError, Cancelled) as error:
            answers.put(Refused(str(error)))
        except OSError as error:
            answers.put(Refused(f"A terminal on {self._host} cannot be opened: {error.strerror or error}."))
        finally:
            # Whatever else ends this thread, `open_terminal` must not wait for ever.
            answers.put(Refused(f"A terminal on {self._host} cannot be opened."))

    def kill_program(self, pid: int) -> None:
        """Does nothing, since the agent ends the program once gdb has ended."""

    def close(self) -> None:
        kill_child(self.process)
        self._progress.cancel()
        if self._reader:
            self._reader.join()
