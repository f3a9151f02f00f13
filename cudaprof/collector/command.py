"""Turns settings into a command that can be started, or says why they cannot be."""

import errno
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.system.remote.sources import SourcePaths

_LONGEST_FIRST_LINE = 200


@dataclass(frozen=True)
class Command:
    """A program that is ready to be started. `arguments` begin with its name.

    With `pid_file`, the command starts a tool such as nsys, which runs the program. The program's pid then appears
    in that file. If `paths.host` is set, the command runs there, and `environment` holds only the variables to add.
    """

    executable: Path
    arguments: tuple[str, ...]
    folder: Path
    environment: dict[str, str]
    pid_file: Path | None = None
    paths: SourcePaths = field(default_factory=SourcePaths)


def plain_command(settings: Settings) -> Command:
    """Returns the command without any collector. Without a host, raises if the program could not start."""
    settings.require_values()
    words = (settings.program, *settings.arguments)
    if settings.host:
        folder = Path(settings.working_folder or ".")
        return Command(
            executable=Path(settings.program),
            arguments=words,
            folder=folder,
            environment=dict(settings.environment),
            paths=settings.paths,
        )
    if sys.platform != "linux":
        raise CudaprofError("Recording needs Linux. Name a Linux machine as the host.")
    folder = Path(settings.working_folder or ".").absolute()
    if not folder.is_dir():
        raise CudaprofError(f"The working folder {folder} does not exist. Create it, or choose another.")
    environment = dict(os.environ)
    if folder != Path.cwd():
        environment["PWD"] = str(folder)
    environment |= dict(settings.environment)
    if profiler := environment.get("CUDA_INJECTION64_PATH"):
        raise CudaprofError(
            f"Another profiler is attached: CUDA_INJECTION64_PATH is {profiler}. "
            "CUDA serves only one. Run cudaprof outside that profiler, or unset the variable."
        )
    executable = _find_program(settings.program, folder, environment.get("PATH", os.defpath))
    return Command(executable=executable, arguments=words, folder=folder, environment=environment, paths=settings.paths)


def _find_program(program: str, folder: Path, search_path: str) -> Path:
    if os.sep not in program:
        return _find_on_path(program, folder, search_path)
    path = folder / program
    if not path.exists():
        # Tab completion gives a path from the shell's folder, which may not be the program's working folder.
        path = Path(program).absolute()
    if not path.exists():
        raise CudaprofError(f"No such program: {program} does not exist. Check the path, and that it has been built.")
    if path.is_dir():
        raise CudaprofError(f"{program} is a folder, not a program. Name the file to run.")
    if not os.access(path, os.X_OK):
        remedy = f"Record `python {program}`." if path.suffix == ".py" else f"Run `chmod +x {program}`."
        raise CudaprofError(f"{program} is not executable. {remedy}")
    return path


def _find_on_path(program: str, folder: Path, search_path: str) -> Path:
    if path := shutil.which(program, path=search_path):
        return Path(path).absolute()
    remedy = "Give its path."
    if (folder / program).is_file():
        remedy = f"Write ./{program} for the file in {folder}."
    raise CudaprofError(f"No such program: {program} is not on PATH. {remedy}")


def start_error(command: Command, error: OSError) -> CudaprofError:
    """Explains why the system refused to start a program whose file exists."""
    program = command.arguments[0]
    if error.errno == errno.ENOEXEC:
        return CudaprofError(f"{program} is not executable here: it is built for another system, or lacks a #! line.")
    if error.errno != errno.ENOENT:
        return CudaprofError(f"{program} cannot start: {error.strerror}.")
    # The file exists, so what is missing is whatever would run it.
    with command.executable.open("rb") as file:
        first_line = file.readline(_LONGEST_FIRST_LINE).decode(errors="replace").removesuffix("\n")
    missing = "its dynamic loader"
    if first_line.startswith("#!"):
        missing = f"its interpreter {first_line.removeprefix('#!')!r}"
    remedy = "Install it."
    if first_line.endswith("\r"):
        remedy = "Convert its line ends from CRLF to LF."
    return CudaprofError(f"{program} cannot start, because {missing} does not exist. {remedy}")
