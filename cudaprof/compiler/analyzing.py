"""Gives the kernels of whatever file has some."""

import io
from itertools import islice
from pathlib import Path

from cudaprof.compiler.binaries import read_binary
from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.compiler.compiling import Build, compile_source
from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel
from cudaprof.compiler.locating import SOURCES, units_of
from cudaprof.compiler.ptxas_log import MIXED, read_build_log
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import encoding_of

NO_KERNEL = "defines no kernel. A template counts only where it is instantiated."
_BINARIES = (b"\x7fELF", b"!<arch>", b"\x50\xed\x55\xba")
# Each is compiled in turn, until one instantiates a kernel of the header.
_MOST_UNITS = 8


def analyze(
    path: Path, settings: BuildSettings, progress: Progress, usual_arch: str = "native"
) -> tuple[list[CompiledKernel], list[Build]]:
    """What is compiled already has no builds, and the settings' architectures only choose among those that it has."""
    with path.open("rb") as file:  # It may be a pipe, which can be read only once.
        start = file.read(max(map(len, _BINARIES)))
        if start.startswith(_BINARIES):
            kernels = _of_binary(path, progress)
        elif path.suffix.lower() in SOURCES:
            return _of_source(path, settings, progress, usual_arch)
        else:
            kernels = _of_log(path, start + file.read())
    if missing := set(settings.archs) - (present := dict.fromkeys(kernel.arch for kernel in kernels)).keys():
        raise CudaprofError(f"{path} has no code for {min(missing)}. It has: {', '.join(present)}.")
    return [kernel for kernel in kernels if not settings.archs or kernel.arch in (*settings.archs, UNKNOWN_ARCH)], []


def _of_source(
    path: Path, settings: BuildSettings, progress: Progress, usual_arch: str
) -> tuple[list[CompiledKernel], list[Build]]:
    units = [path]
    if path.suffix.lower() != ".cu":
        units = list(islice(units_of(path.resolve(), [], progress), _MOST_UNITS)) or [path.resolve()]
    for unit in units:
        builds = compile_source(unit, settings, progress, usual_arch)
        compiled = (kernel for build in builds for kernel in build.kernels)
        if kernels := [kernel for kernel in compiled if unit is path or kernel.file == str(path.resolve())]:
            return kernels, builds
    raise CudaprofError(f"{path} {NO_KERNEL}")


def _of_binary(path: Path, progress: Progress) -> list[CompiledKernel]:
    if not (kernels := read_binary(path, progress)):
        raise CudaprofError(f"{path} has no compiled kernel. PTX alone has no registers yet.")
    return kernels


def _of_log(path: Path, data: bytes) -> list[CompiledKernel]:
    kernels = read_build_log(io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace"))
    if not kernels:
        raise CudaprofError(f"{path} is no .cu file or binary, and has no output of `ptxas -v`.")
    if all(kernel.doubt for kernel in kernels) and (mixed := [kernel for kernel in kernels if kernel.doubt == MIXED]):
        raise CudaprofError(f"{path} has no whole report of {mixed[0].name}. {MIXED}")
    return kernels
