"""Compiles a .cu file's device code, and finds each kernel's source line."""

import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cudaprof.compiler.build_settings import NATIVE_ARCH, BuildSettings, Invocation
from cudaprof.compiler.diagnostics import CompileError, Diagnostic, read_diagnostics
from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.nvcc import fetch_named_files, run_nvcc
from cudaprof.compiler.preprocessed import Preprocessed
from cudaprof.compiler.ptx import Function, read_functions
from cudaprof.compiler.ptxas_log import read_ptxas_log
from cudaprof.compiler.source_text import source_lines
from cudaprof.compiler.vanishing import has_vanished, without_switched_off
from cudaprof.errors import explain
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

UNOPTIMISED = ("-g", "-G")
_PTX_TARGET = re.compile(r"^\.target (\w+)", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Build:
    """A source's device code for one architecture.

    `files` has the lines of the source and of the user's own headers. `kept` are the PTX and
    cubin files that the user asked to keep.
    """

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
    source: Path,
    settings: BuildSettings,
    progress: Progress,
    usual_arch: str = NATIVE_ARCH,
) -> list[Build]:
    """Returns a build for each architecture that the settings name, or else for `usual_arch`."""
    invocation = settings.invocation(source)
    archs = invocation.archs or (usual_arch,)
    with ThreadPoolExecutor(thread_name_prefix="cudaprof-nvcc") as pool:
        builds = pool.map(partial(compile_for, source, invocation=invocation, progress=progress), archs)
        return [_keep_files(build, settings) for build in builds]


def compile_for(source: Path, arch: str, invocation: Invocation, progress: Progress) -> Build:
    """Returns the build for one architecture, or raises `CompileError`."""
    flags = ["-cubin", f"-arch={arch}", "-Xptxas=-v"]
    with run_nvcc(source, invocation, flags, "out.cubin", progress) as run:
        ptx = run.kept_ptx.read_text("utf-8", "replace")
        cubin = run.product.read_bytes()
        preprocessed = Preprocessed(run.kept_preprocessed.read_bytes(), invocation.folder)
        users_files = preprocessed.users_files()
        fetch_named_files(source, users_files, progress)
        files = {file: source_lines(file) for file in users_files | {source.resolve()} if file.is_file()}

        functions = read_functions(ptx, invocation.folder)
        kernels = []
        for kernel in read_ptxas_log(run.output.splitlines()):
            function = functions.get(kernel.symbol)
            if function and function.place:
                kernel = replace(
                    kernel,
                    file=str(function.place.file),
                    line=function.place.line,
                    most_threads=function.most_threads,
                    optimised_away=has_vanished(kernel, function, run.product, preprocessed, progress),
                )
            kernels.append(kernel)

    if target := _PTX_TARGET.search(ptx):  # Only this tells what `native` stood for.
        arch = target[1]
    kernels = without_switched_off(kernels, partial(unoptimised_functions, source, arch, invocation, progress))
    return Build(
        source=source.absolute(),
        invocation=invocation,
        arch=arch,
        kernels=sorted(kernels, key=_source_order),
        ptx=ptx,
        cubin=cubin,
        files=files,
        diagnostics=read_diagnostics(run.output, invocation.folder),
    )


def _source_order(kernel: CompiledKernel) -> tuple[str, int, str]:
    return kernel.file or "", kernel.line or 0, kernel.symbol


def unoptimised_functions(source: Path, arch: str, invocation: Invocation, progress: Progress) -> dict[str, Function]:
    """Returns the PTX functions of a debug build by symbol, or nothing if that build fails."""
    flags = ["-ptx", f"-arch={arch}", "-w", *UNOPTIMISED]
    try:
        with run_nvcc(source, invocation, flags, "out.ptx", progress) as run:
            return read_functions(run.product.read_text("utf-8", "replace"), invocation.folder)
    except CompileError:
        return {}


def build_program(
    source: Path,
    settings: BuildSettings,
    flags: Sequence[str],
    target: Path,
    progress: Progress,
) -> None:
    """Builds a program of the source alone, for this machine's GPU unless the settings name others."""
    invocation = settings.invocation(source)
    flags = [*_architecture_flags(invocation.archs), *flags]
    if HostSources.holding(source):  # The source belongs to a remote host, and is built there.
        with run_nvcc(source, invocation, flags, target, progress):
            return  # The host has already moved the program to `target`.
    with run_nvcc(source, invocation, flags, "program", progress) as run:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # The old program may be running.
        shutil.copy(run.product, target)


def _architecture_flags(archs: Sequence[str]) -> list[str]:
    """Returns the flags that put both SASS and PTX into a program."""
    if not archs:
        return [f"-arch={NATIVE_ARCH}"]
    flags = []
    for arch in archs:
        virtual = arch.replace("sm_", "compute_")
        flags.append(f"-gencode=arch={virtual},code=[{arch},{virtual}]")
    return flags


def _keep_files(build: Build, settings: BuildSettings) -> Build:
    """Writes the files that the settings ask for. A failure to write only adds a warning."""
    if not settings.keep:
        return build
    contents = {}
    if settings.keeps_ptx:
        contents["ptx"] = build.ptx.encode()
    if settings.keeps_cubin:
        contents["cubin"] = build.cubin

    kept = []
    diagnostics = list(build.diagnostics)
    for suffix, data in contents.items():
        path = settings.keep.absolute() / f"{build.source.stem}.{build.arch}.{suffix}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            kept.append(path)
        except OSError as error:
            diagnostics.append(Diagnostic.warning(f"{path.name} was not kept. {explain(error)}"))
    return replace(build, kept=tuple(kept), diagnostics=diagnostics)
