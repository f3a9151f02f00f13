"""The kernels that have hardware counters, by launch configuration and by name."""

from collections import defaultdict

import pyarrow as pa

from cudaprof.analysis.counters.metrics import AVERAGED, averaged
from cudaprof.analysis.summary.tables import kernel_table
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Record, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace


@remembered
def counted_rows(trace: Trace, style: NameStyle, progress: Progress) -> list[Record]:
    """Returns the rows of the kernel table that have metrics, the most time first."""
    if not trace.has("counters"):
        return []
    rows = kernel_table(trace, style, progress).records()
    return [row for row in rows if any(row.get(column.key) is not None for column in AVERAGED)]


def metrics_by_name(trace: Trace, style: NameStyle, progress: Progress) -> dict[str, Record]:
    """Returns each kernel's metrics, with the time of its counted launch configurations as `total_ns`."""
    groups = defaultdict(list)
    for row in counted_rows(trace, style, progress):
        groups[row["name"]].append(row)
    return {name: averaged(rows) | {"total_ns": _total_ns(rows)} for name, rows in groups.items()}


def _total_ns(rows: list[Record]) -> int | None:
    """Returns the time of the rows, or None if none has a time."""
    times = [row["total_ns"] for row in rows if row["total_ns"] is not None]
    return sum(times) if times else None


def metrics_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each name, and a column for each metric that at least one row has."""
    rows = [{"name": name} | row for name, row in metrics_by_name(trace, style, progress).items()]
    metrics = [column for column in (c.BOUND, *AVERAGED) if any(column.key in row for row in rows)]
    columns = (c.NAME, c.TOTAL, *metrics)
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.float64()) for column in columns])
    return Table.of(columns, pa.Table.from_pylist(rows, schema), Order(c.TOTAL.key, descending=True))
