"""Finds how many barriers each kernel in a spool file takes, from the modules that its process loaded."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile


def barriers_of_shapes(file: SpoolFile, shapes: Records) -> pa.Array:
    """Returns the barriers of each shape (what alike launches share), or null if no module tells or modules differ."""
    functions = file.all(RecordKind.FUNCTION)
    launched = functions[np.isin(functions["name"], shapes["name"])]
    # Triton compiles several functions of one name. Each variant is the registers of a launch, and the barriers.
    variants = defaultdict(set)
    for name, registers, barriers in launched.tolist():
        variants[name].add((max(registers, FEWEST_LAUNCHED_REGISTERS), barriers))
    launches = shapes[["name", "registers"]].tolist()
    return pa.array([_barriers(variants[name], registers) for name, registers in launches], pa.int32())


def _barriers(variants: set[tuple[int, int]], launched_registers: int) -> int | None:
    """Returns the barriers that all variants agree on, or else those of the variants with the launch's registers."""
    counts = {barriers for _, barriers in variants}
    if len(counts) > 1:
        counts = {barriers for registers, barriers in variants if registers == launched_registers}
    return counts.pop() if len(counts) == 1 else None
