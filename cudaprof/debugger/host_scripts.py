"""Shell scripts that find and start cuda-gdb or compute-sanitizer on another host."""

from dataclasses import dataclass

from cudaprof.collector.command import Command
from cudaprof.errors import CudaprofError
from cudaprof.readers.nvidia_programs import Program
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import on_host, shell_words

# Exit codes of the script in `check_host`.
_NO_TOOL = 101
_NO_PROGRAM = 102


@dataclass(frozen=True)
class ProgramOnHost:
    """What a host says of a program. `first_bytes` tell a script from a binary."""

    first_bytes: bytes
    lacks_debug_info: bool


def script_start(command: Command) -> str:
    """Returns shell code that enters the program's folder, sets its variables and puts the toolkit on PATH."""
    steps = [shell_words("cd", on_host(command.folder.as_posix()))]
    for name, value in command.environment.items():
        steps.append(shell_words("export", f"{name}={value}"))
    steps.append("PATH=$PATH:/usr/local/cuda/bin")
    return " && ".join(steps) + " || exit; "


def tool_on_host(tool: Program) -> str:
    """Returns a shell word for a tool: the value of the host's environment variable for it, or else its command."""
    return f'"${{{tool.variable}:-{tool.command}}}"'


def check_host(command: Command, tool: Program, progress: Progress) -> ProgramOnHost:
    """Looks at the program on its host. Raises if the host lacks the tool or the program."""
    host = command.paths.host
    assert host
    name = command.arguments[0]
    # The script prints the program's first four bytes, and then what cuobjdump says of debug information and of each
    # kernel's registers (REG:).
    script = f"""{script_start(command)} command -v {tool_on_host(tool)} >/dev/null || exit {_NO_TOOL}
        p=$(command -v {shell_words(name)}) && [ -f "$p" ] && [ -x "$p" ] || exit {_NO_PROGRAM}
        head -c 4 "$p"; cuobjdump -res-usage "$p" 2>&1 | grep -E 'has debug info|REG:' | sort -u | tail -n 99"""
    status, output, complaint = host.attempt(script, progress)
    if status == _NO_TOOL:
        raise CudaprofError(
            f"{tool.title} was not found on {host}. Set {tool.variable} to it in the session's environment."
        )
    if status == _NO_PROGRAM:
        raise CudaprofError(
            f"No such program on {host}: {name}. Paths count from the working folder, or the home folder."
        )
    if status:
        raise CudaprofError(f"On {host}: {complaint}")
    has_kernels = b"REG:" in output
    return ProgramOnHost(
        first_bytes=output[:4],
        lacks_debug_info=has_kernels and b"has debug info" not in output,
    )
