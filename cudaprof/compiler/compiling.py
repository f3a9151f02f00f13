"""Compiles a .cu file's device code, and places its kernels in the source."""

import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.build_settings import BuildSettings, Invocation
from cudaprof.compiler.diagnostics import CompileError, Diagnostic, read_diagnostics
from cudaprof.compiler.host_toolkit import nvcc_on_host
from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.preprocessed import Preprocessed
from cudaprof.compiler.ptx import Function, read_functions
from cudaprof.compiler.ptxas_log import read_ptxas_log
from cudaprof.compiler.text_file import source_lines
from cudaprof.compiler.toolkit import run_tool
from cudaprof.compiler.vanishing import vanished
from cudaprof.errors import CudaprofError, explain
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

UNOPTIMISED = ("-g", "-G")


@dataclass(frozen=True, eq=False)
class Build:
    """For one architecture. `files` has the lines of the source and of the user's own headers."""

    source: Path
    invocation: Invocation
    arch: str
    kernels: list[CompiledKernel]
    ptx: str
    cubin: bytes
    files: dict[Path, list[str]]
    diagnostics: list[Diagnostic]
    kept: tuple[Path, ...] = ()


def compile_source(
    source: Path, settings: BuildSettings, progress: Progress, usual_arch: str = "native"
) -> list[Build]:
    invocation = settings.invocation(source)
    with ThreadPoolExecutor(thread_name_prefix="cudaprof-nvcc") as pool:
        builds = pool.map(lambda a: compile_for(source, a, invocation, progress), invocation.archs or [usual_arch])
        return [_keep(build, settings) for build in builds]


@contextmanager
def _nvcc(
    source: Path, invocation: Invocation, ours: Sequence[str], output: str | Path, progress: Progress
) -> Iterator[tuple[Path, str]]:
    """Gives what it made and what it said. nvcc hands its paths to a shell, so it sees the source only through a file
    of ours that includes it."""
    if any(character in str(source.absolute()) for character in '"\n\\'):
        raise CudaprofError(f"{source} cannot be compiled: its path has a quotation mark, a backslash or a line break.")
    sources = HostSources.holding(source)
    if not sources and not invocation.folder.is_dir():
        raise CudaprofError(f"nvcc is to run in {invocation.folder}, which does not exist. Configure the build again.")
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        unit, made, flags = Path(scratch, "unit.cu"), Path(scratch, output), [*ours, *invocation.flags]
        flags += ["-lineinfo"] * (not {"-G", "--device-debug"} & set(flags))
        if sources:
            succeeded, said = nvcc_on_host(sources, source, flags, invocation.folder, made, progress)
        else:
            unit.write_bytes(b'#include "%b"\n' % bytes(source.absolute()))
            flags = ["--keep", f"--keep-dir={scratch}", *flags, str(unit), "-o", str(made)]
            succeeded, said = run_tool("nvcc", flags, progress, invocation.folder)
        if not succeeded or not (sources or made.exists()):
            diagnostics = read_diagnostics(said, invocation.folder)
            _fetch_from_own_host(source, [each.file for each in diagnostics if each.file], progress)
            raise CompileError(source, diagnostics, said)
        yield made, said


def _fetch_from_own_host(source: Path, files: Sequence[Path], progress: Progress) -> None:
    """Brings the files that the compiler named, if the source is a host's.

    A source can name any path with `#line`, so the paths themselves must not choose the host.
    """
    if sources := HostSources.holding(source):
        sources.fetch(files, progress)


def compile_for(source: Path, arch: str, invocation: Invocation, progress: Progress) -> Build:
    with _nvcc(source, invocation, ["-cubin", f"-arch={arch}", "-Xptxas=-v"], "out.cubin", progress) as (cubin, said):
        ptx = cubin.with_name("unit.ptx").read_text("utf-8", "replace")
        preprocessed = Preprocessed(cubin.with_name("unit.cpp1.ii").read_bytes(), invocation.folder)
        _fetch_from_own_host(source, list(preprocessed.own_files()), progress)
        functions = read_functions(ptx, invocation.folder)
        kernels = [_placed(kernel, functions.get(kernel.symbol)) for kernel in read_ptxas_log(said.splitlines())]
        build = Build(
            source.absolute(),
            invocation,
            match[1] if (match := re.search(r"^\.target (\w+)", ptx, re.MULTILINE)) else arch,
            sorted(kernels, key=lambda kernel: (kernel.file or "", kernel.line or 0, kernel.symbol)),
            ptx,
            cubin.read_bytes(),
            {file: source_lines(file) for file in preprocessed.own_files() | {source.resolve()} if file.is_file()},
            read_diagnostics(said, invocation.folder),
        )
        gone = vanished(
            kernels, functions, cubin, preprocessed, partial(unoptimised_functions, build, progress), progress
        )
    return replace(build, kernels=[replace(k, optimised_away=k in gone) if k.line else k for k in build.kernels])


def unoptimised_functions(build: Build, progress: Progress) -> dict[str, Function]:
    """None, for code that only builds optimised."""
    ours = ["-ptx", f"-arch={build.arch}", "-w", *UNOPTIMISED]
    with suppress(CompileError), _nvcc(build.source, build.invocation, ours, "out.ptx", progress) as (ptx, _):
        return read_functions(ptx.read_text("utf-8", "replace"), build.invocation.folder)
    return {}


def build_program(
    source: Path, settings: BuildSettings, flags: Sequence[str], target: Path, progress: Progress
) -> None:
    """For this machine's GPU, unless the settings name others."""
    invocation = settings.invocation(source)
    targets = [f"-gencode=arch=compute_{arch[3:]},code=[{arch},compute_{arch[3:]}]" for arch in invocation.archs]
    output = target if HostSources.holding(source) else "program"
    with _nvcc(source, invocation, [*(targets or ["-arch=native"]), *flags], output, progress) as (program, _):
        if program == target:
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # It may be running.
        shutil.copy(program, target)


def _keep(build: Build, settings: BuildSettings) -> Build:
    """A file that cannot be kept is only a warning."""
    kept, diagnostics = [], list(build.diagnostics)
    for kind in settings.kept if settings.keep else ():
        path = Path(settings.keep or "", f"{build.source.stem}.{build.arch}.{kind}").absolute()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(build.cubin if kind == "cubin" else build.ptx.encode())
            kept.append(path)
        except OSError as error:
            diagnostics.append(Diagnostic(False, f"{path.name} was not kept. {explain(error)}"))
    return replace(build, kept=tuple(kept), diagnostics=diagnostics)


def _placed(kernel: CompiledKernel, function: Function | None) -> CompiledKernel:
    if not function or not (place := function.place):
        return kernel
    return replace(kernel, file=str(place.file), line=place.line, most_threads=function.most_threads)
