from dataclasses import asdict
from enum import StrEnum
from itertools import groupby
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.errors import CudaprofError
from cudaprof.hardware.architectures import ARCHITECTURES, find_architecture
from cudaprof.hardware.tuning import (
    MOST_BARRIERS,
    MOST_REGISTERS,
    MOST_THREADS,
    BlockNeeds,
    curves,
    occupancy_advice,
    occupancy_text,
)


class Varied(StrEnum):
    BLOCK = "block"
    REGISTERS = "registers"
    SHARED = "shared"
    BARRIERS = "barriers"


def occupancy(
    arch: Annotated[str, typer.Option("--arch", metavar="ARCH", help="Such as sm_90 or 9.0.")],
    block: Annotated[int, typer.Option(metavar="N", min=1, max=MOST_THREADS, help="Threads per block.")],
    registers: Annotated[int, typer.Option(metavar="N", min=0, max=MOST_REGISTERS, help="Registers per thread.")],
    shared: Annotated[
        int, typer.Option(metavar="BYTES", min=0, help="Static and dynamic shared memory per block.")
    ] = 0,
    barriers: Annotated[
        int, typer.Option(metavar="N", min=0, max=MOST_BARRIERS, help="Barriers per block, as ptxas -v gives them.")
    ] = 1,
    over: Annotated[Varied | None, typer.Option(help="Print the curve over this, with the others held.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Work out the theoretical occupancy of a launch, and what would raise it. Needs no GPU."""
    architecture = find_architecture(arch)
    if not architecture:
        known = ", ".join(other.name for other in ARCHITECTURES.values())
        raise CudaprofError(f'There is no architecture "{arch}". There are: {known}.')
    needs = BlockNeeds(block, registers, shared, barriers)
    if over:
        _print_curve(curves(architecture, needs)[over], over.title(), format)
        return
    record = asdict(needs.occupancy(architecture)) | {"advice": occupancy_advice(architecture, needs)}
    if format is Format.JSON:
        terminal.print_json(record)
    elif format is Format.CSV:
        terminal.print_csv([record])
    else:
        print(occupancy_text(architecture, needs))


def _print_curve(percents: dict[int, float], title: str, format: Format) -> None:
    """Prints a row for each stretch of values that share an occupancy."""
    records = []
    shown = []
    for percent, stretch in groupby(percents, percents.__getitem__):
        values = list(stretch)
        records.append({"from": values[0], "to": values[-1], "occupancy_percent": percent})
        shown.append({title: f"{values[0]:,} to {values[-1]:,}", "Occupancy": f"{percent:.3g}%"})
    terminal.print_records("curve", records, format, shown)
