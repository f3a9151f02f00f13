"""The theoretical occupancy of the launch configurations in a trace."""

from typing import Any

import pyarrow as pa

from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.occupancy import occupancy
from cudaprof.trace.trace import Trace

_THREADS = "TRY(block_x * block_y * block_z)"
SHARED_BYTES = "coalesce(static_shared_bytes + dynamic_shared_bytes, shared_bytes)"
_SCHEMA = pa.schema(
    [(key, pa.int32()) for key in ("on_device", "threads", "with_registers", "with_shared")]
    + [("worked_out", pa.float64()), ("limiter", pa.string())]
)

JOIN_OCCUPANCIES = f"""LEFT JOIN occupancies
    ON (on_device = device AND threads = {_THREADS} AND with_registers = registers AND with_shared = {SHARED_BYTES})"""
OCCUPANCY = "coalesce(stated_occupancy, worked_out) AS occupancy_percent"


def occupancies(trace: Trace, kernels: pa.Table) -> dict[str, pa.Table]:
    """The table that `JOIN_OCCUPANCIES` needs for these launches. It leaves out devices of unknown architecture."""
    configurations = trace.query(
        f"""SELECT device AS on_device, threads, registers AS with_registers, with_shared, major, minor
            FROM (SELECT DISTINCT device, {_THREADS} AS threads, registers, {SHARED_BYTES} AS with_shared FROM launches)
            JOIN devices USING (device) WHERE threads > 0 AND registers >= 0 AND with_shared >= 0""",
        given={"launches": kernels},
    )
    rows: list[dict[str, Any]] = []
    for row in configurations.to_pylist():
        if architecture := ARCHITECTURES.get((row["major"], row["minor"])):
            found = occupancy(architecture, row["threads"], row["with_registers"], row["with_shared"])
            rows.append(row | {"worked_out": found.occupancy_percent, "limiter": found.limiter})
    return {"occupancies": pa.Table.from_pylist(rows, _SCHEMA)}
