"""The `analyze` command. It imports what it needs only once it runs, so that others start quickly."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, output_option
from cudaprof.errors import CudaprofError
from cudaprof.hardware.tuning import MOST_THREADS
from cudaprof.system.progress import Progress

if TYPE_CHECKING:
    from cudaprof.compiler.analyzing import Analyzed
    from cudaprof.compiler.build_settings import BuildSettings
    from cudaprof.compiler.compiling import Build
    from cudaprof.compiler.lens import Lens, Measured


class Shown(StrEnum):
    """What `--show` prints."""

    SOURCE = "source"
    PTX = "ptx"
    SASS = "sass"


def _percent(text: str) -> float:
    percent = float(text.removesuffix("%"))
    if not 0 <= percent <= 100:
        raise ValueError(text)
    return percent


def analyze(
    file: Annotated[
        Path,
        typer.Argument(help="A .cu file, a cubin, a program or library, or a log of ptxas -v."),
    ],
    arch: Annotated[
        list[str] | None,
        typer.Option("--arch", metavar="ARCH", help="Such as sm_90. May be repeated."),
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option("--include", "-I", metavar="FOLDER", help="For headers."),
    ] = None,
    define: Annotated[
        list[str] | None,
        typer.Option("--define", "-D", metavar="NAME[=VALUE]", help="A macro."),
    ] = None,
    flags: Annotated[
        str,
        typer.Option("--flags", metavar="FLAGS", help="Further flags for nvcc, quoted as in a shell."),
    ] = "",
    compile_commands: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the flags from this compile_commands.json."),
    ] = None,
    keep: Annotated[
        Path | None,
        output_option(metavar="FOLDER", help="Keep the PTX and the cubin there."),
    ] = None,
    block: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_THREADS, help="Threads per block. Else the best."),
    ] = None,
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="SOURCE", help="Add what this session measured."),
    ] = None,
    kernel: Annotated[
        str,
        typer.Option(metavar="WORDS", help="Only kernels whose names have these words."),
    ] = "",
    show: Annotated[
        Shown | None,
        typer.Option(help="Print the code, or what became of each source line."),
    ] = None,
    unoptimised: Annotated[
        bool,
        typer.Option("--unoptimised", help="Build with -G, which keeps unused loops."),
    ] = False,
    fail_on_spills: Annotated[
        bool,
        typer.Option("--fail-on-spills", help="Exit 1 if a kernel may spill."),
    ] = False,
    fail_below: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", parser=_percent, help="Exit 1 if an occupancy is lower."),
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each kernel's registers, shared memory, spills and occupancy. Needs no GPU."""
    from cudaprof.compiler.build_settings import NATIVE_ARCH, BuildSettings, parse_archs, split_words

    nvcc_flags = split_words(flags, "flags")
    if unoptimised:
        nvcc_flags += ("-G",)
    settings = BuildSettings(
        archs=parse_archs(arch or ()),
        includes=tuple(include or ()),
        defines=tuple(define or ()),
        flags=nvcc_flags,
        compile_commands=compile_commands,
        keep=keep,
    )
    if show and format is not Format.TABLE:
        raise CudaprofError("--show prints text. Leave out --format.")

    with terminal.progress_bar() as progress:
        measured = None
        usual_arch = NATIVE_ARCH
        if session:
            measured, usual_arch = _read_session(session, progress)
        if ":" in str(file) and not file.exists():
            file = _fetch_from_host(file, progress)
            settings = replace(settings, folder=file.parent)
        analyzed = _analyze_file(file, settings, usual_arch, progress)
        if show and not analyzed.builds:
            raise CudaprofError(f"--show needs the source, and {file} is compiled already.")
        lenses = _chosen_lenses(file, analyzed, kernel, measured, block)
        code_texts = []
        if show:
            code_texts = [_code_text(build, show, kernel, progress) for build in analyzed.builds]

    if show:
        print("\n".join(code_texts))
    else:
        _print_kernels(lenses, format, with_runtime=measured is not None)
    sys.stdout.flush()
    _tell_of_builds(analyzed.builds)
    _apply_gates(lenses, fail_on_spills, fail_below)


def _read_session(session: str, progress: Progress) -> tuple["Measured", str]:
    """Returns what a session measured, and the architecture to compile for."""
    from cudaprof.sessions.measured import measured, usual_arch
    from cudaprof.sessions.opening import open_source

    opened = open_source(session, 1, progress)
    return measured(opened, progress), usual_arch(opened.session)


def _fetch_from_host(file: Path, progress: Progress) -> Path:
    """Fetches a file that is named as HOST:PATH, and returns its local copy."""
    from cudaprof.compiler.locating import is_source
    from cudaprof.sessions.opening import Source

    named = Source.parse(file)
    if is_source(named.path):
        return named.editable_path(progress)
    return named.local(progress).path


def _analyze_file(file: Path, settings: "BuildSettings", usual_arch: str, progress: Progress) -> "Analyzed":
    from cudaprof.compiler import analyzing

    # Importing the reports takes as long as nvcc may, so the two are done side by side.
    Thread(target=import_module, args=["cudaprof.reports.kernels"]).start()
    return analyzing.analyze(file, settings, progress, usual_arch)


def _chosen_lenses(
    file: Path,
    analyzed: "Analyzed",
    words: str,
    measured: "Measured | None",
    block: int | None,
) -> list["Lens"]:
    """Returns a `Lens`, all that is reported of a kernel, for each kernel whose name has these words.

    Raises if no name has them.
    """
    from cudaprof.compiler.lens import lenses
    from cudaprof.reports.kernels import has_words

    chosen = [kernel for kernel in analyzed.kernels if has_words(kernel.name, words)]
    if not chosen:
        raise CudaprofError(f'No kernel of {file} has "{words}" in its name.')
    files = [file]
    for build in analyzed.builds:
        files += build.files
    changed_ns = max(path.stat().st_mtime_ns for path in files)
    return lenses(chosen, measured, changed_ns, block=block)


def _code_text(build: "Build", shown: Shown, words: str, progress: Progress) -> str:
    from cudaprof.compiler.inspecting import inspect
    from cudaprof.reports.kernels import ptx_text, sass_text, source_text

    inspection = inspect(build, progress)
    match shown:
        case Shown.SOURCE:
            return source_text(build, inspection.fates, words)
        case Shown.PTX:
            return ptx_text(build, inspection.ptx, words)
        case Shown.SASS:
            return sass_text(build, inspection.sass, words)


def _print_kernels(lenses: Sequence["Lens"], format: Format, with_runtime: bool) -> None:
    from cudaprof.reports.kernels import kernels_text, lens_record

    if format is Format.TABLE:
        print(kernels_text(lenses, with_runtime, terminal.width_of(sys.stdout)))
    else:
        records = [lens_record(lens, with_runtime) for lens in lenses]
        terminal.print_records("kernels", records, format)


def _tell_of_builds(builds: Sequence["Build"]) -> None:
    """Prints the warnings that belong to no line, and where files were kept."""
    warnings = []
    kept: list[Path] = []
    for build in builds:
        warnings += [diagnostic.message for diagnostic in build.diagnostics if not diagnostic.file]
        kept += build.kept
    terminal.warn(dict.fromkeys(warnings))  # Each warning once, in order.
    if kept:
        terminal.notice(f"The PTX and the cubin are in {kept[0].parent}.")


def _apply_gates(lenses: Sequence["Lens"], on_spills: bool, least_percent: float | None) -> None:
    """Names each kernel that fails --fail-on-spills or --fail-below, and exits if any does."""
    from cudaprof.reports.kernels import gate_failures

    failures = list(gate_failures(lenses, on_spills, least_percent))
    for failure in failures:
        terminal.notice(failure)
    if failures:
        raise typer.Exit(terminal.GATE_FAILED)
