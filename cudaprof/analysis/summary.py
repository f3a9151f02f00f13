"""Tables that group calls: the summary, and the kernel, memcopy and API tables."""

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.labels import COPY_LABEL, MEMSET_LABEL, labels
from cudaprof.analysis.occupancies import JOIN_OCCUPANCIES, occupancies
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.memory import remembered
from cudaprof.trace.names import NameStyle
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace

LAUNCH_COLUMNS = (c.GRID, c.BLOCK, c.REGISTERS, c.STATIC_SHARED, c.DYNAMIC_SHARED)
_SPREAD = (c.MEAN, c.MEDIAN, c.MIN, c.MAX)
_SHARE = "100 * total_ns / nullif(sum(total_ns) OVER (), 0) AS share_percent"


def _statistics(duration: str, median: bool = True) -> str:
    """A median needs every duration in memory."""
    return f"""count(*) AS calls, count(*) - count({duration}) AS untimed_calls, sum({duration})::BIGINT AS total_ns,
        avg({duration}) AS mean_ns, {f"median({duration})" if median else "NULL"} AS median_ns,
        min({duration}) AS min_ns, max({duration}) AS max_ns"""


def _by_total(columns: tuple[c.Column, ...], data: pa.Table) -> Table:
    """Columns that count mishaps appear only when there were some."""
    shown = tuple(col for col in columns if col not in (c.UNTIMED, c.FAILED) or pc.sum(data[col.key]).as_py())
    return Table.of(shown, data, Order(c.TOTAL.key, descending=True))


@remembered
def summary_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    data = trace.query(
        f"""WITH labelled AS (
                SELECT label, 'kernel' AS kind, gpu_ns, cpu_ns, call_ns, NULL::BIGINT AS bytes
                FROM kernels JOIN kernel_labels USING (name_id)
                UNION ALL SELECT {COPY_LABEL}, 'memcopy', gpu_ns, cpu_ns, call_ns, bytes FROM memcopies
                UNION ALL SELECT {MEMSET_LABEL}, 'memset', gpu_ns, cpu_ns, call_ns, bytes FROM memsets),
            grouped AS (
                SELECT label, any_value(kind) AS kind, {_statistics("gpu_ns")}, sum(cpu_ns)::BIGINT AS cpu_ns,
                       sum(call_ns)::BIGINT AS call_ns, sum(bytes)::BIGINT AS total_bytes
                FROM labelled GROUP BY label)
            SELECT *, {_SHARE} FROM grouped JOIN labels USING (label) ORDER BY name""",
        progress,
        labels(trace, style).tables,
    )
    columns = (c.NAME, c.CALLS, c.UNTIMED, c.TOTAL, c.SHARE, *_SPREAD, c.CPU_TIME, c.CALL_TIME, c.TOTAL_BYTES, c.KIND)
    return _by_total(columns, data)


def kernel_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """One row for each kernel, launch configuration and device."""
    keys = ", ".join(["label", "device", *(field for column in LAUNCH_COLUMNS for field in column.fields)])
    named = labels(trace, style).tables
    grouped = trace.query(
        f"""SELECT {keys}, {_statistics("gpu_ns", median=False)}
            FROM kernels JOIN kernel_labels USING (name_id) GROUP BY ALL""",
        progress,
        named,
    )
    data = trace.query(
        f"SELECT * FROM grouped JOIN labels USING (label) {JOIN_OCCUPANCIES} ORDER BY {keys}",
        progress,
        {"grouped": grouped} | named | occupancies(trace, grouped),
    )
    return _by_total(
        (c.NAME, c.CALLS, c.UNTIMED, c.TOTAL, c.MEAN, c.OCCUPANCY, c.LIMITER, *LAUNCH_COLUMNS, c.DEVICE), data
    )


def memcopy_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """One row for each direction, pair of memory kinds and device."""
    data = trace.query(
        f"""SELECT direction, source_memory, target_memory, device, {_statistics("gpu_ns", median=False)},
                   sum(bytes)::BIGINT AS total_bytes, avg(bytes) AS mean_bytes,
                   1e9 * sum(bytes) FILTER (gpu_ns IS NOT NULL) / nullif(total_ns, 0) AS bytes_per_s
            FROM memcopies GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4""",
        progress,
    )
    kinds = (c.DIRECTION, c.SOURCE_MEMORY, c.TARGET_MEMORY)
    return _by_total(
        (*kinds, c.CALLS, c.UNTIMED, c.TOTAL, c.TOTAL_BYTES, c.MEAN_BYTES, c.BANDWIDTH, c.MEAN, c.DEVICE), data
    )


def api_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    data = trace.query(
        f"""WITH grouped AS (
                SELECT name_id, {_statistics("duration_ns")}, count(*) FILTER (result != 0) AS failed_calls
                FROM api_calls GROUP BY name_id)
            SELECT *, {_SHARE} FROM grouped JOIN names USING (name_id) ORDER BY name""",
        progress,
    )
    return _by_total((c.NAME, c.CALLS, c.FAILED, c.TOTAL, c.SHARE, *_SPREAD), data)
