import sys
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
    from cudaprof.compiler.lens import Measured


def _percent(text: str) -> float:
    if not 0 <= (percent := float(text.removesuffix("%"))) <= 100:
        raise ValueError(text)
    return percent


class Shown(StrEnum):
    SOURCE = "source"
    PTX = "ptx"
    SASS = "sass"


def analyze(
    file: Annotated[Path, typer.Argument(help="A .cu file, a cubin, a program or library, or a log of ptxas -v.")],
    arch: Annotated[
        list[str] | None, typer.Option("--arch", metavar="ARCH", help="Such as sm_90. May be repeated.")
    ] = None,
    include: Annotated[list[str] | None, typer.Option("--include", "-I", metavar="FOLDER", help="For headers.")] = None,
    define: Annotated[list[str] | None, typer.Option("--define", "-D", metavar="NAME[=VALUE]", help="A macro.")] = None,
    flags: Annotated[
        str, typer.Option("--flags", metavar="FLAGS", help="Further flags for nvcc, quoted as in a shell.")
    ] = "",
    compile_commands: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the flags from this compile_commands.json.")
    ] = None,
    keep: Annotated[Path | None, output_option(metavar="FOLDER", help="Keep the PTX and the cubin there.")] = None,
    block: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_THREADS, help="Threads per block. Else the best.")
    ] = None,
    session: Annotated[
        str | None, typer.Option("--session", "-s", metavar="SOURCE", help="Add what this session measured.")
    ] = None,
    kernel: Annotated[str, typer.Option(metavar="WORDS", help="Only kernels whose names have these words.")] = "",
    show: Annotated[Shown | None, typer.Option(help="Print the code, or what became of each source line.")] = None,
    unoptimised: Annotated[
        bool, typer.Option("--unoptimised", help="Build with -G, which keeps unused loops.")
    ] = False,
    fail_on_spills: Annotated[bool, typer.Option("--fail-on-spills", help="Exit 1 if a kernel may spill.")] = False,
    fail_below: Annotated[
        float | None, typer.Option(metavar="PERCENT", parser=_percent, help="Exit 1 if an occupancy is lower.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each kernel's registers, shared memory, spills and occupancy. Needs no GPU."""
    from cudaprof.compiler.analyzing import analyze
    from cudaprof.compiler.build_settings import BuildSettings, parse_archs, split_words
    from cudaprof.compiler.inspecting import inspect

    given = (*split_words(flags, "flags"), *["-G"] * unoptimised)
    settings = BuildSettings(
        parse_archs(arch or ()), tuple(include or ()), tuple(define or ()), given, compile_commands, keep
    )
    if show and format is not Format.TABLE:
        raise CudaprofError("--show prints text. Leave out --format.")
    with terminal.progress_bar() as progress:
        measured, usual_arch = _measured(session, progress) if session else (None, "native")
        if ":" in str(file) and not file.exists():
            file = _from_host(file, progress)
            settings = replace(settings, folder=file.parent)
        Thread(target=import_module, args=["cudaprof.reports.kernels"]).start()  # That takes as long as nvcc may.
        compiled, builds = analyze(file, settings, progress, usual_arch)
        if show and not builds:
            raise CudaprofError(f"--show needs the source, and {file} is compiled already.")
        inspections = [inspect(build, progress) for build in builds if show]
    from cudaprof.compiler.lens import lenses
    from cudaprof.reports import kernels as reports

    if not (chosen := [each for each in compiled if reports.has_words(each.name, kernel)]):
        raise CudaprofError(f'No kernel of {file} has "{kernel}" in its name.')
    changed_ns = max(path.stat().st_mtime_ns for path in (file, *(path for build in builds for path in build.files)))
    found = lenses(chosen, measured, changed_ns, block=block)
    kernels = [reports.lens_record(lens, bool(measured)) for lens in found]
    for build, inspection in zip(builds, inspections, strict=False):
        print(reports.code_text(build, inspection, str(show), kernel))
    if format is not Format.TABLE:
        terminal.print_records("kernels", kernels, format, [])
    elif not show:
        print(reports.kernels_text(kernels, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    terminal.warn(dict.fromkeys(each.message for build in builds for each in build.diagnostics if not each.file))
    if kept := [path for build in builds for path in build.kept]:
        terminal.notice(f"The PTX and the cubin are in {kept[0].parent}.")
    for failure in (failures := list(reports.gate_failures(kernels, fail_on_spills, fail_below))):
        terminal.notice(failure)
    if failures:
        raise typer.Exit(terminal.GATE_FAILED)


def _measured(session: str, progress: Progress) -> tuple["Measured", str]:
    from cudaprof.sessions.measured import measured, usual_arch
    from cudaprof.sessions.opening import open_source

    opened = open_source(session, 1, progress)
    return measured(opened, progress), usual_arch(opened.session)


def _from_host(file: Path, progress: Progress) -> Path:
    from cudaprof.compiler.locating import is_source
    from cudaprof.sessions.opening import Source

    named = Source.parse(file)
    return named.code(progress) if is_source(named.path) else named.local(progress).path
