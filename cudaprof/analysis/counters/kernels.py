"""The kernels that have hardware counters, by launch configuration and by name."""

from collections import defaultdict
from typing import Any

import pyarrow as pa

from cudaprof.analysis.counters.metrics import AVERAGED, averaged
from cudaprof.analysis.summary.tables import kernel_table
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

Row = dict[str, Any]


@remembered
def counted_rows(trace: Trace, style: NameStyle, progress: Progress) -> list[Row]:
    """Rows of the kernel table, the most time first."""
    rows = kernel_table(trace, style, progress).records() if trace.has("counters") else []
    return [row for row in rows if any(row.get(column.key) is not None for column in AVERAGED)]


def metrics_by_name(trace: Trace, style: NameStyle, progress: Progress) -> dict[str, Row]:
    """`total_ns` is the time of the launch configurations that were counted."""
    groups = defaultdict(list)
    for row in counted_rows(trace, style, progress):
        groups[row["name"]].append(row)
    return {name: averaged(rows) | {"total_ns": _total_ns(rows)} for name, rows in groups.items()}


def _total_ns(rows: list[Row]) -> int | None:
    """It is None, and not 0, if no row has a time."""
    times = [row["total_ns"] for row in rows if row["total_ns"] is not None]
    return sum(times) if times else None


def metrics_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """One row for each name."""
    rows = [{"name": name} | row for name, row in metrics_by_name(trace, style, progress).items()]
    columns = (c.NAME, c.TOTAL, *(each for each in (c.BOUND, *AVERAGED) if any(each.key in row for row in rows)))
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.float64()) for column in columns])
    return Table.of(columns, pa.Table.from_pylist(rows, schema), Order(c.TOTAL.key, descending=True))
