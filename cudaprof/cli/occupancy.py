from dataclasses import asdict
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.errors import CudaprofError
from cudaprof.hardware import occupancy as calculator
from cudaprof.hardware.architectures import ARCHITECTURES, find_architecture
from cudaprof.hardware.tuning import MOST_REGISTERS, MOST_THREADS, occupancy_advice


def occupancy(
    arch: Annotated[str, typer.Option("--arch", metavar="ARCH", help="Such as sm_90 or 9.0.")],
    block: Annotated[int, typer.Option(metavar="N", min=1, max=MOST_THREADS, help="Threads per block.")],
    registers: Annotated[int, typer.Option(metavar="N", min=0, max=MOST_REGISTERS, help="Registers per thread.")],
    shared: Annotated[
        int, typer.Option(metavar="BYTES", min=0, help="Static and dynamic shared memory per block.")
    ] = 0,
    format: FormatOption = Format.TABLE,
) -> None:
    """Work out the theoretical occupancy of a launch, and what would raise it. Needs no GPU."""
    if not (architecture := find_architecture(arch)):
        known = ", ".join(each.name for each in ARCHITECTURES.values())
        raise CudaprofError(f'There is no architecture "{arch}". There are: {known}.')
    found = calculator.occupancy(architecture, block, registers, shared)
    record = asdict(found) | {"advice": occupancy_advice(architecture, block, registers, shared)}
    if format is Format.JSON:
        terminal.print_json(record)
    elif format is Format.CSV:
        terminal.print_records("", [record], format, [])
    else:
        limit = f", limited by {found.limiter}" * (found.limiter != "none")
        blocks = (
            f"{found.blocks_per_sm} per multiprocessor" if found.blocks_per_sm else "none fits, so it cannot launch"
        )
        print(f"Occupancy {found.occupancy_percent:.3g}%{limit}. Blocks: {blocks}.", *filter(None, [record["advice"]]))
