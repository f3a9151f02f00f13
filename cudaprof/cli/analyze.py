import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.errors import CudaprofError
from cudaprof.hardware.tuning import MOST_THREADS


def _percent(text: str) -> float:
    if not 0 <= (percent := float(text.removesuffix("%"))) <= 100:
        raise ValueError(text)
    return percent


def _arch(name: str) -> str:
    if not (match := re.fullmatch(r"(?:sm_?)?(\d\d?)\.?(\d[af]?)", name.strip().lower())):
        raise CudaprofError(f'"{name}" is no architecture. Write it as sm_90.')
    return f"sm_{match[1]}{match[2]}"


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
    keep: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep the PTX and the cubin there.")] = None,
    block: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_THREADS, help="Threads per block. Else the best.")
    ] = None,
    fail_on_spills: Annotated[bool, typer.Option("--fail-on-spills", help="Exit 1 if a kernel may spill.")] = False,
    fail_below: Annotated[
        float | None, typer.Option(metavar="PERCENT", parser=_percent, help="Exit 1 if an occupancy is lower.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each kernel's registers, shared memory, spills and occupancy. Needs no GPU."""
    from cudaprof.reports.kernels import gate_failures, kernels_text
    from cudaprof.source.analyzing import analyze
    from cudaprof.source.compiling import BuildSettings

    try:
        given = [*(f"-I{each}" for each in include or ()), *(f"-D{each}" for each in define or ()), *shlex.split(flags)]
    except ValueError as error:
        raise CudaprofError(f"The flags cannot be split: {str(error).lower()}.") from error
    archs = dict.fromkeys(_arch(name) for names in arch or () for name in names.split(","))
    with terminal.progress_bar() as progress:
        kernels = [kernel.record(block) for kernel in analyze(file, BuildSettings(list(archs), given, keep), progress)]
    if format is Format.TABLE:
        print(kernels_text(kernels, terminal.width_of(sys.stdout)))
    else:
        terminal.print_records("kernels", kernels, format, [])
    sys.stdout.flush()
    if keep and keep.is_dir():
        terminal.notice(f"The PTX and the cubin are in {keep.absolute()}.")
    for failure in (failures := list(gate_failures(kernels, fail_on_spills, fail_below))):
        terminal.notice(failure)
    if failures:
        raise typer.Exit(terminal.GATE_FAILED)
