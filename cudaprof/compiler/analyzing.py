"""Reads the compiled kernels out of a source, a binary or a build's log."""

import io
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cudaprof.compiler.binaries import read_binary
from cudaprof.compiler.build_settings import NATIVE_ARCH, BuildSettings
from cudaprof.compiler.compiling import Build, compile_source
from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel, Doubt
from cudaprof.compiler.locating import SOURCES, units_of
from cudaprof.compiler.ptxas_log import read_build_log
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import encoding_of

NO_KERNEL = "defines no kernel. A template counts only where it is instantiated."
# How an ELF file, a static library and a fatbin begin.
_BINARY_MAGIC = (b"\x7fELF", b"!<arch>", b"\x50\xed\x55\xba")
_MAGIC_BYTES = max(len(magic) for magic in _BINARY_MAGIC)
# A header's units are the sources that include it. At most this many are tried, until one instantiates a kernel.
_MOST_UNITS = 8


@dataclass(frozen=True)
class Analyzed:
    """A file's kernels. Only a source has `builds`."""

    kernels: list[CompiledKernel]
    builds: list[Build] = field(default_factory=list)


def analyze(path: Path, settings: BuildSettings, progress: Progress, usual_arch: str = NATIVE_ARCH) -> Analyzed:
    """Returns a file's kernels, or raises if it has none.

    A source is compiled for the settings' architectures, or else for `usual_arch`. In a binary or a log,
    the settings' architectures only filter the kernels.
    """
    with path.open("rb") as file:  # It may be a pipe, which can be read only once.
        start = file.read(_MAGIC_BYTES)
        if start.startswith(_BINARY_MAGIC):
            kernels = _kernels_of_binary(path, progress)
        elif path.suffix.lower() == ".cu":
            return _analyze_source(path, settings, progress, usual_arch)
        elif path.suffix.lower() in SOURCES:
            return _analyze_header(path, settings, progress, usual_arch)
        else:
            kernels = _kernels_of_log(path, start + file.read())
    return Analyzed(_for_archs(path, kernels, settings.archs))


def _analyze_source(path: Path, settings: BuildSettings, progress: Progress, usual_arch: str) -> Analyzed:
    builds = compile_source(path, settings, progress, usual_arch)
    kernels = _kernels_of_builds(builds)
    if not kernels:
        raise CudaprofError(f"{path} {NO_KERNEL}")
    return Analyzed(kernels, builds)


def _analyze_header(path: Path, settings: BuildSettings, progress: Progress, usual_arch: str) -> Analyzed:
    """Compiles sources that include a header, or the header itself if there are none."""
    header = path.resolve()
    units = list(islice(units_of(header, [], progress), _MOST_UNITS))
    for unit in units or [header]:
        builds = compile_source(unit, settings, progress, usual_arch)
        kernels = [kernel for kernel in _kernels_of_builds(builds) if kernel.file == str(header)]
        if kernels:
            return Analyzed(kernels, builds)
    raise CudaprofError(f"{path} {NO_KERNEL}")


def _kernels_of_builds(builds: list[Build]) -> list[CompiledKernel]:
    return [kernel for build in builds for kernel in build.kernels]


def _kernels_of_binary(path: Path, progress: Progress) -> list[CompiledKernel]:
    kernels = read_binary(path, progress)
    if not kernels:
        raise CudaprofError(f"{path} has no compiled kernel. PTX alone has no registers yet.")
    return kernels


def _kernels_of_log(path: Path, data: bytes) -> list[CompiledKernel]:
    kernels = read_build_log(io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace"))
    if not kernels:
        raise CudaprofError(f"{path} is no .cu file or binary, and has no output of `ptxas -v`.")
    mixed = [kernel for kernel in kernels if kernel.doubt is Doubt.MIXED]
    if mixed and all(kernel.doubt for kernel in kernels):
        raise CudaprofError(f"{path} has no whole report of {mixed[0].name}. {Doubt.MIXED.value}")
    return kernels


def _for_archs(path: Path, kernels: list[CompiledKernel], archs: tuple[str, ...]) -> list[CompiledKernel]:
    """Returns the kernels for these architectures or for an unknown one. Without `archs`, returns all."""
    if not archs:
        return kernels
    present = list(dict.fromkeys(kernel.arch for kernel in kernels))
    if missing := set(archs) - set(present):
        raise CudaprofError(f"{path} has no code for {min(missing)}. It has: {', '.join(present)}.")
    return [kernel for kernel in kernels if kernel.arch in archs or kernel.arch == UNKNOWN_ARCH]
