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


def _search_path() -> str:
    """Some installs of nvcc lack the disassemblers, which is why cudaprof brings NVIDIA's packages of them."""
    packaged = Path(sysconfig.get_path("purelib")).glob("nvidia/cu*/bin")
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/cuda/bin", *map(str, packaged)])


def run_tool(name: str, arguments: list[str], progress: Progress, folder: Path | None = None) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed."""
    if not (program := shutil.which(name, path=(path := _search_path()))):
        raise CudaprofError(f"{name} was not found. Install the CUDA toolkit, and put its bin folder on PATH.")
    progress.report(f"Running {name}")
    return progress.run([program, *arguments], {"PATH": path}, folder)


def run_build(command: Sequence[str], folder: Path, progress: Progress) -> None:
    progress.report(f"Running {command[0]}")
    if sources := HostSources.holding(folder):
        succeeded, said = build_on_host(sources, command, folder, progress)
    else:
        succeeded, said = progress.run(list(command), {"PATH": _search_path()}, folder)
    if not succeeded:
        raise CudaprofError(f"`{shlex.join(command)}` failed. It ended with: {' '.join(said.split()[-60:])}")
