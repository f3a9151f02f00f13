"""Gives the kernels of whatever file has some."""

from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.source.binaries import read_binary
from cudaprof.source.build_settings import BuildSettings
from cudaprof.source.compiling import Build, compile_source
from cudaprof.source.kernel import CompiledKernel
from cudaprof.source.locating import SOURCES, unit_of
from cudaprof.source.ptxas_log import read_ptxas_log

NO_KERNEL = "defines no kernel. A template counts only where it is instantiated."
_BINARIES = (b"\x7fELF", b"!<arch>", b"\x50\xed\x55\xba")


def analyze(
    path: Path, settings: BuildSettings, progress: Progress, usual_arch: str = "native"
) -> tuple[list[CompiledKernel], list[Build]]:
    """What is compiled already has no builds, and the settings' architectures only choose among those that it has."""
    with path.open("rb") as file:
        is_binary = file.read(8).startswith(_BINARIES)
    if path.suffix.lower() in SOURCES and not is_binary:
        unit = path if path.suffix.lower() == ".cu" else unit_of(path.resolve(), [], progress)
        builds = compile_source(unit, settings, progress, usual_arch)
        own = (kernel for build in builds for kernel in build.kernels)
        if not (kernels := [kernel for kernel in own if unit is path or kernel.file == str(path.resolve())]):
            raise CudaprofError(f"{path} {NO_KERNEL}")
        return kernels, builds
    if is_binary:
        kernels, why_none = read_binary(path, progress), "has no compiled kernel. PTX alone has no registers yet"
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            kernels, why_none = read_ptxas_log(lines), "is no .cu file or binary, and has no output of `ptxas -v`"
    if not kernels:
        raise CudaprofError(f"{path} {why_none}.")
    if missing := set(settings.archs) - (present := dict.fromkeys(kernel.arch for kernel in kernels)).keys():
        raise CudaprofError(f"{path} has no code for {min(missing)}. It has: {', '.join(present)}.")
    return [kernel for kernel in kernels if not settings.archs or kernel.arch in settings.archs], []
