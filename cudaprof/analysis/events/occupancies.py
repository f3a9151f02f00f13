"""The theoretical occupancy of the launch configurations in a trace."""

from typing import Any

import pyarrow as pa

from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.occupancy import occupancy
from cudaprof.trace.schema import SHARED_BYTES
from cudaprof.trace.trace import Trace

_THREADS = "TRY(block_x * block_y * block_z)"
_BARRIERS = "coalesce(barriers, 0)"
_SCHEMA = pa.schema(
    [(key, pa.int32()) for key in ("on_device", "threads", "with_registers", "with_shared", "with_barriers")]
    + [("worked_out", pa.float64()), ("limiter", pa.string())]
)

JOIN_OCCUPANCIES = f"""LEFT JOIN occupancies
    ON (on_device = device AND threads = {_THREADS} AND with_registers = registers AND with_shared = {SHARED_BYTES}
        AND with_barriers = {_BARRIERS})"""
OCCUPANCY = "coalesce(stated_occupancy, worked_out) AS occupancy_percent"


def occupancies(trace: Trace, kernels: pa.Table) -> dict[str, pa.Table]:
    """The table that `JOIN_OCCUPANCIES` needs for these launches. It leaves out devices of unknown architecture."""
    configurations = trace.query(
        f"""SELECT device AS on_device, threads, registers AS with_registers, with_shared, with_barriers, major, minor
            FROM (SELECT DISTINCT device, {_THREADS} AS threads, registers, {SHARED_BYTES} AS with_shared,
                                  {_BARRIERS} AS with_barriers FROM launches)
            JOIN devices USING (device) WHERE threads > 0 AND registers >= 0 AND with_shared >= 0""",
        given={"launches": kernels},
    )
    rows: list[dict[str, Any]] = []
    for row in configurations.to_pylist():
        if architecture := ARCHITECTURES.get((row["major"], row["minor"])):
            needs = (row["threads"], row["with_registers"], row["with_shared"], row["with_barriers"])
            reached = occupancy(architecture, *needs)
            rows.append(row | {"worked_out": reached.occupancy_percent, "limiter": reached.limiter})
    return {"occupancies": pa.Table.from_pylist(rows, _SCHEMA)}
