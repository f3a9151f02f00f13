"""Gives the kernels of whatever file has some."""

from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.source.binaries import read_binary
from cudaprof.source.compiling import BuildSettings, compile_kernels
from cudaprof.source.kernel import CompiledKernel
from cudaprof.source.ptxas_log import read_ptxas_log

_BINARIES = (b"\x7fELF", b"!<arch>", b"\x50\xed\x55\xba")
_SOURCES = (".cu", ".cuh")


def analyze(path: Path, settings: BuildSettings, progress: Progress) -> list[CompiledKernel]:
    """For what is compiled already, the settings' architectures only choose among those that it has."""
    with path.open("rb") as file:
        is_binary = file.read(8).startswith(_BINARIES)
    if path.suffix.lower() in _SOURCES and not is_binary:
        if not (kernels := compile_kernels(path, settings, progress)):
            raise CudaprofError(f"{path} defines no kernel. A template counts only where it is instantiated.")
        return kernels
    if is_binary:
        kernels, why_none = read_binary(path, progress), "has no compiled kernel. PTX alone has no registers yet"
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            kernels, why_none = read_ptxas_log(lines), "is no .cu file or binary, and has no output of `ptxas -v`"
    if not kernels:
        raise CudaprofError(f"{path} {why_none}.")
    if missing := set(settings.archs) - (present := dict.fromkeys(kernel.arch for kernel in kernels)).keys():
        raise CudaprofError(f"{path} has no code for {min(missing)}. It has: {', '.join(present)}.")
    return [kernel for kernel in kernels if not settings.archs or kernel.arch in settings.archs]
