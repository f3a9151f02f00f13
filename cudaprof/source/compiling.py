"""Compiles a .cu file's device code, and places its kernels in the source."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError, explain
from cudaprof.progress import Progress
from cudaprof.source.build_settings import BuildSettings, Invocation
from cudaprof.source.diagnostics import CompileError, Diagnostic, read_diagnostics
from cudaprof.source.kernel import CompiledKernel
from cudaprof.source.ptx import Function, Place, read_functions
from cudaprof.source.ptxas_log import read_ptxas_log
from cudaprof.source.toolkit import run_tool

UNOPTIMISED = ("-g", "-G")
_NO_WORK = re.compile(r"ret$|bar(rier)?\.")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^\s*#[^\n]*", re.DOTALL | re.MULTILINE)
_EMPTY_BODY = re.compile(r"[^{]*\{(?:[\s;]|return\b|__sync\w+\(\))*\}")
_INCLUDED = re.compile(rb'^# 1 "([^"<]+)" 1$', re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Build:
    """For one architecture. `files` are the source and its headers, but for the toolkit's and the system's."""

    source: Path
    invocation: Invocation
    arch: str
    kernels: list[CompiledKernel]
    ptx: str
    cubin: bytes
    files: frozenset[Path]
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
    source: Path, invocation: Invocation, ours: Sequence[str], output: str, progress: Progress
) -> Iterator[tuple[Path, str]]:
    """Gives what it made and what it said. nvcc hands its paths to a shell, so it sees the source only through a file
    of ours that includes it."""
    if any(character in str(source.resolve()) for character in '"\n\\'):
        raise CudaprofError(f"{source} cannot be compiled: its path has a quotation mark, a backslash or a line break.")
    if not invocation.folder.is_dir():
        raise CudaprofError(f"nvcc is to run in {invocation.folder}, which does not exist. Configure the build again.")
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        unit, made = Path(scratch, "unit.cu"), Path(scratch, output)
        unit.write_bytes(b'#include "%b"\n' % bytes(source.resolve()))
        flags = [*ours, "--keep", f"--keep-dir={scratch}", *invocation.flags]
        flags += ["-lineinfo"] * (not {"-G", "--device-debug"} & set(flags))
        succeeded, said = run_tool("nvcc", [*flags, str(unit), "-o", str(made)], progress, invocation.folder)
        if not succeeded or not made.exists():
            raise CompileError(source, read_diagnostics(said, invocation.folder), said)
        yield made, said


def compile_for(source: Path, arch: str, invocation: Invocation, progress: Progress) -> Build:
    with _nvcc(source, invocation, ["-cubin", f"-arch={arch}", "-Xptxas=-v"], "out.cubin", progress) as (cubin, said):
        ptx = cubin.with_name("unit.ptx").read_text("utf-8", "replace")
        functions, kernels = read_functions(ptx, invocation.folder), read_ptxas_log(said.splitlines())
        placed = [_placed(kernel, functions.get(kernel.symbol)) for kernel in kernels]
        return Build(
            source.resolve(),
            invocation,
            match[1] if (match := re.search(r"^\.target (\w+)", ptx, re.MULTILINE)) else arch,
            sorted(placed, key=lambda kernel: (kernel.file or "", kernel.line or 0, kernel.symbol)),
            ptx,
            cubin.read_bytes(),
            _own_files(cubin.with_name("unit.cpp1.ii").read_bytes(), invocation.folder) | {source.resolve()},
            read_diagnostics(said, invocation.folder),
        )


def unoptimised_ptx(build: Build, progress: Progress) -> str:
    ours = ["-ptx", f"-arch={build.arch}", "-w", *UNOPTIMISED]
    with _nvcc(build.source, build.invocation, ours, "out.ptx", progress) as (ptx, _):
        return ptx.read_text("utf-8", "replace")


def build_program(
    source: Path, settings: BuildSettings, flags: Sequence[str], target: Path, progress: Progress
) -> None:
    """For this machine's GPU, unless the settings name others."""
    invocation = settings.invocation(source)
    targets = [f"-gencode=arch=compute_{arch[3:]},code=[{arch},compute_{arch[3:]}]" for arch in invocation.archs]
    with _nvcc(source, invocation, [*(targets or ["-arch=native"]), *flags], "program", progress) as (program, _):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # It may be running.
        shutil.copy(program, target)


def _own_files(preprocessed: bytes, folder: Path) -> frozenset[Path]:
    """The preprocessor marks the system's headers as such, but not the toolkit's."""
    names = set(_INCLUDED.findall(preprocessed))
    files = {(folder / os.fsdecode(name)).resolve() for name in names}
    toolkits = [file.parent for file in files if file.name == "cuda_runtime.h"]
    return frozenset(file for file in files if not any(map(file.is_relative_to, toolkits)))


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
    vanished = all(_NO_WORK.match(each.text) for each in function.statements) and _has_statements(place)
    return replace(
        kernel, file=str(place.file), line=place.line, most_threads=function.most_threads, optimised_away=vanished
    )


def _has_statements(place: Place) -> bool | None:
    """A kernel that was written empty has lost nothing. With #line, the file may not exist."""
    if not place.file.is_file():
        return None
    from_there = "\n".join(place.file.read_text("utf-8", "replace").split("\n")[place.line - 1 :])
    return not _EMPTY_BODY.match(_COMMENT.sub("", from_there))
