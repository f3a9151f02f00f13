"""Tables that group calls: the summary, and the kernel, memcopy and API tables."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.counters.launches import COUNTED_SETS, counted_launches
from cudaprof.analysis.counters.metrics import RawMetrics, derived
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, STATED_WORK, labels
from cudaprof.analysis.events.occupancies import JOIN_OCCUPANCIES, OCCUPANCY, occupancies
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

LAUNCH_COLUMNS = (c.GRID, c.BLOCK, c.REGISTERS, c.STATIC_SHARED, c.DYNAMIC_SHARED)
_SPREAD = (c.MEAN, c.MEDIAN, c.MIN, c.MAX)
_SHARE = "100 * total_ns / nullif(sum(total_ns) OVER (), 0) AS share_percent"


def launch_columns(trace: Trace) -> tuple[c.Column, ...]:
    return (*LAUNCH_COLUMNS, *[c.SHARED] * trace.has("shared_bytes"))


def _statistics(duration: str, median: bool = True) -> str:
    """A median needs every duration in memory."""
    return f"""count(*) AS calls, count(*) - count({duration}) AS untimed_calls, sum({duration})::BIGINT AS total_ns,
        avg({duration}) AS mean_ns, {f"median({duration})" if median else "NULL"} AS median_ns,
        min({duration}) AS min_ns, max({duration}) AS max_ns"""


# The same, from a file that has totals alone.
_STATED = """sum(calls)::BIGINT AS calls, coalesce(sum(calls) FILTER (total_ns IS NULL), 0)::BIGINT AS untimed_calls,
    sum(total_ns)::BIGINT AS total_ns, sum(total_ns) / sum(calls) FILTER (total_ns IS NOT NULL) AS mean_ns,
    min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(total_bytes)::BIGINT AS total_bytes"""


def _by_total(columns: tuple[c.Column, ...], data: pa.Table) -> Table:
    """Columns that count mishaps appear only when there were some."""
    shown = tuple(col for col in columns if col not in (c.UNTIMED, c.FAILED) or pc.sum(data[col.key]).as_py())
    return Table.of(shown, data, Order(c.TOTAL.key, descending=True))


def digest(trace: Trace, progress: Progress) -> dict[str, Any]:
    """What `summary` needs of a whole trace, with full names, for JSON."""
    found = {"summary": _summary(trace, NameStyle.FULL, progress), "api": _api(trace, progress)}
    return {key: [[str(f.type) for f in data.schema], data.to_pydict()] for key, data in found.items()}


def adopt_digest(trace: Trace, known: dict[str, Any]) -> None:
    def table(types: list[str], columns: dict[str, list[Any]]) -> pa.Table:
        return pa.table(columns, pa.schema(zip(columns, map(pa.type_for_alias, types), strict=True)))

    summary, api = table(*known["summary"]), table(*known["api"])
    trace.results.recall((_summary, NameStyle.FULL), lambda: summary)
    trace.results.recall(_api, lambda: api)


@remembered
def summary_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    data = trace.small_results.recall((_summary, style), lambda: _summary(trace, style, progress))
    columns = (c.NAME, c.CALLS, c.UNTIMED, c.TOTAL, c.SHARE, *_SPREAD, c.CPU_TIME, c.CALL_TIME, c.TOTAL_BYTES, c.KIND)
    return _by_total(columns, data)


def _summary(trace: Trace, style: NameStyle, progress: Progress) -> pa.Table:
    return trace.query(
        f"""WITH labelled AS (
                SELECT label, gpu_ns, cpu_ns, call_ns, NULL::BIGINT AS bytes
                FROM kernels JOIN kernel_labels USING (name_id)
                UNION ALL SELECT {COPY_LABEL}, gpu_ns, cpu_ns, call_ns, bytes FROM memcopies
                UNION ALL SELECT {MEMSET_LABEL}, gpu_ns, cpu_ns, call_ns, bytes FROM memsets),
            grouped AS (
                SELECT label, {_statistics("gpu_ns")}, sum(cpu_ns)::BIGINT AS cpu_ns,
                       sum(call_ns)::BIGINT AS call_ns, sum(bytes)::BIGINT AS total_bytes
                FROM labelled GROUP BY label
                UNION ALL BY NAME SELECT label, {_STATED} FROM {STATED_WORK} GROUP BY label)
            SELECT *, {_SHARE} FROM grouped JOIN labels USING (label) ORDER BY name""",
        progress,
        labels(trace, style).tables,
    )


def kernel_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """One row for each kernel, launch configuration and device."""
    launch, counted, named = launch_columns(trace), counters(trace, progress), labels(trace, style).tables
    shown = ["label", "device", *(field for column in launch for field in column.fields)]
    keys = ", ".join(dict.fromkeys([*shown, "shared_bytes", "stated_occupancy", "barriers"]))
    sets = ", list(counter_set) AS sets" * (bool(counted.columns) and not trace.has("counted"))
    grouped = trace.query(
        f"""SELECT {keys}, {_statistics("gpu_ns", median=False)}{sets}
            FROM kernels JOIN kernel_labels USING (name_id) GROUP BY ALL
            UNION ALL BY NAME SELECT label, {_STATED}{sets} FROM {STATED_WORK} WHERE kind = 'kernel' GROUP BY label""",
        progress,
        named,
    )
    selected = f"*, {OCCUPANCY}"
    given = {"grouped": grouped} | named | occupancies(trace, grouped)
    if trace.has("counted"):
        selected += f", {COUNTED_SETS} AS sets"
        given |= counted_launches(trace, progress)
    data = trace.query(
        f"""SELECT {selected}
            FROM grouped JOIN labels USING (label) {JOIN_OCCUPANCIES}
            WHERE kind = 'kernel' ORDER BY {keys}""",
        progress,
        given,
    )
    if (pc.max(data[c.BARRIERS.key]).as_py() or 0) > 1:  # One is what __syncthreads takes, and limits nothing.
        launch = (*launch, c.BARRIERS)
    times, rest = (c.NAME, c.CALLS, c.UNTIMED, c.TOTAL, c.MEAN), (c.OCCUPANCY, c.LIMITER, *launch, c.DEVICE)
    fields = {field: data[field] for column in (*times, *rest) for field in column.fields}
    means = counted.means(data["sets"]) if counted.columns else {}
    metrics = derived(RawMetrics(counted, means, len(data)))
    raw = (column for column, name in zip(counted.columns, counted.names, strict=True) if name not in counted.of_sets)
    fields |= means | {column.key: values for column, values in metrics.items()}
    return _by_total((*times, *metrics, *rest, *raw), pa.table(fields))


def memcopy_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """One row for each direction, pair of memory kinds and device."""
    data = trace.query(
        f"""SELECT direction, source_memory, target_memory, device, {_statistics("gpu_ns", median=False)},
                   sum(bytes)::BIGINT AS total_bytes, avg(bytes) AS mean_bytes,
                   1e9 * sum(bytes) FILTER (gpu_ns IS NOT NULL) / nullif(total_ns, 0) AS bytes_per_s
            FROM memcopies GROUP BY 1, 2, 3, 4
            UNION ALL BY NAME SELECT direction, {_STATED} FROM totals WHERE kind = 'memcopy' GROUP BY 1
            ORDER BY 1, 2, 3, 4""",
        progress,
    )
    kinds = (c.DIRECTION, c.SOURCE_MEMORY, c.TARGET_MEMORY)
    return _by_total(
        (*kinds, c.CALLS, c.UNTIMED, c.TOTAL, c.TOTAL_BYTES, c.MEAN_BYTES, c.BANDWIDTH, c.MEAN, c.DEVICE), data
    )


def api_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    data = trace.small_results.recall(_api, lambda: _api(trace, progress))
    return _by_total((c.NAME, c.CALLS, c.FAILED, c.TOTAL, c.SHARE, *_SPREAD), data)


def _api(trace: Trace, progress: Progress) -> pa.Table:
    return trace.query(
        f"""WITH grouped AS (
                SELECT name_id, {_statistics("duration_ns")}, count(*) FILTER (result != 0) AS failed_calls
                FROM api_calls GROUP BY name_id
                UNION ALL BY NAME SELECT name_id, {_STATED} FROM totals WHERE kind = 'api' GROUP BY name_id)
            SELECT *, {_SHARE} FROM grouped JOIN names USING (name_id) ORDER BY name""",
        progress,
    )
