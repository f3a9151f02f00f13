"""The theoretical occupancy of the launch configurations in a trace."""

from typing import Any

import pyarrow as pa

from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.occupancy import occupancy
from cudaprof.trace.schema import SHARED_BYTES
from cudaprof.trace.trace import Trace

# A damaged file may hold sizes whose product overflows.
_THREADS = "TRY(block_x * block_y * block_z)"
_BARRIERS = "coalesce(barriers, 0)"
# The table `occupancies`. No column is named like a kernel's, so a query can join both tables and select `*`.
_SCHEMA = pa.schema(
    {
        "on_device": pa.int32(),
        "threads": pa.int32(),
        "with_registers": pa.int32(),
        "with_shared": pa.int32(),
        "with_barriers": pa.int32(),
        "theoretical_percent": pa.float64(),
        "limiter": pa.string(),
    }
)

# A query of kernels that includes this join can select `OCCUPANCY` and `limiter`.
JOIN_OCCUPANCIES = f"""LEFT JOIN occupancies
    ON (on_device = device AND threads = {_THREADS} AND with_registers = registers AND with_shared = {SHARED_BYTES}
        AND with_barriers = {_BARRIERS})"""
# An occupancy that the imported file states wins over the calculated one.
OCCUPANCY = "coalesce(stated_occupancy, theoretical_percent) AS occupancy_percent"


def occupancies(trace: Trace, kernels: pa.Table) -> dict[str, pa.Table]:
    """Returns the table that `JOIN_OCCUPANCIES` needs for these kernels, to give to a query.

    The table has a row for each launch configuration, except on devices of unknown architecture.
    """
    configurations = trace.query(
        f"""SELECT device AS on_device, threads, registers AS with_registers, with_shared, with_barriers, major, minor
            FROM (SELECT DISTINCT device, {_THREADS} AS threads, registers, {SHARED_BYTES} AS with_shared,
                                  {_BARRIERS} AS with_barriers FROM launches)
            JOIN devices USING (device) WHERE threads > 0 AND registers >= 0 AND with_shared >= 0""",
        given={"launches": kernels},
    )
    rows: list[dict[str, Any]] = []
    for row in configurations.to_pylist():
        architecture = ARCHITECTURES.get((row["major"], row["minor"]))
        if architecture:
            reached = occupancy(
                architecture, row["threads"], row["with_registers"], row["with_shared"], row["with_barriers"]
            )
            rows.append(row | {"theoretical_percent": reached.occupancy_percent, "limiter": reached.limiter})
    return {"occupancies": pa.Table.from_pylist(rows, _SCHEMA)}
