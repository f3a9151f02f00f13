"""Runs the CUDA toolkit's programs."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from cudaprof.compiler.host_toolkit import build_on_host
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

_QUOTED_WORDS_OF_TOOL = 40
_QUOTED_WORDS_OF_BUILD = 60


def _search_path() -> str:
    """Returns PATH, followed by the toolkit's usual folder and the bin folders of NVIDIA's Python packages.

    cudaprof installs these packages because some installs of nvcc lack the disassemblers.
    """
    folders = [os.environ.get("PATH", os.defpath), "/usr/local/cuda/bin"]
    folders += [str(folder) for folder in Path(sysconfig.get_path("purelib")).glob("nvidia/cu*/bin")]
    return os.pathsep.join(folders)


def last_words(output: str, count: int = _QUOTED_WORDS_OF_TOOL) -> str:
    """Returns the end of a program's output on one line, to be quoted in a message."""
    return " ".join(output.split()[-count:])


def run_tool(name: str, arguments: list[str], progress: Progress, folder: Path | None = None) -> tuple[bool, str]:
    """Runs one of the toolkit's programs. Returns whether it succeeded, and all that it printed."""
    search_path = _search_path()
    program = shutil.which(name, path=search_path)
    if not program:
        raise CudaprofError(f"{name} was not found. Install the CUDA toolkit, and put its bin folder on PATH.")
    progress.report(f"Running {name}")
    return progress.run([program, *arguments], {"PATH": search_path}, folder)


def run_build(command: Sequence[str], folder: Path, progress: Progress) -> None:
    """Runs the user's build command, on a remote host if the folder belongs to one. Raises if it fails."""
    progress.report(f"Running {command[0]}")
    if sources := HostSources.holding(folder):
        succeeded, output = build_on_host(sources, command, folder, progress)
    else:
        succeeded, output = progress.run(list(command), {"PATH": _search_path()}, folder)
    if not succeeded:
        ending = last_words(output, _QUOTED_WORDS_OF_BUILD)
        raise CudaprofError(f"`{shlex.join(command)}` failed. It ended with: {ending}")
