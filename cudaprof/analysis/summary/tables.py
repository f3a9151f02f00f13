"""Tables that group calls: the summary, and the kernel, memcopy and API tables.

A *label* is the number of a name of GPU work. `labels` gives the queries their tables `kernel_labels` and `labels`.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.counters.launches import COUNTED_SETS, counted_launches
from cudaprof.analysis.counters.metrics import RawMetrics, derived
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, STATED_WORK, labels
from cudaprof.analysis.events.occupancies import JOIN_OCCUPANCIES, OCCUPANCY, occupancies
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

LAUNCH_COLUMNS = (c.GRID, c.BLOCK, c.REGISTERS, c.STATIC_SHARED, c.DYNAMIC_SHARED)
_SPREAD = (c.MEAN, c.MEDIAN, c.MIN, c.MAX)
_SHARE = "100 * total_ns / nullif(sum(total_ns) OVER (), 0) AS share_percent"
# Some files have no single calls, only the table `totals`. This SQL sums up its rows, as `_statistics` sums up calls.
_STATED = """sum(calls)::BIGINT AS calls, coalesce(sum(calls) FILTER (total_ns IS NULL), 0)::BIGINT AS untimed_calls,
    sum(total_ns)::BIGINT AS total_ns, sum(total_ns) / sum(calls) FILTER (total_ns IS NOT NULL) AS mean_ns,
    min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(total_bytes)::BIGINT AS total_bytes"""
# These columns appear only if some row is not zero in them.
_MISHAPS = (c.UNTIMED, c.FAILED)
# `__syncthreads` takes one barrier, which limits nothing.
_USUAL_BARRIERS = 1


def launch_columns(trace: Trace) -> tuple[c.Column, ...]:
    """Returns the columns of a launch configuration, with the sum of shared memory if the source tells only that."""
    if trace.has("shared_bytes"):
        return (*LAUNCH_COLUMNS, c.SHARED)
    return LAUNCH_COLUMNS


def _statistics(duration: str, with_median: bool = True) -> str:
    """Returns SQL that sums up a column of durations. A median needs every duration in memory."""
    median = f"median({duration})" if with_median else "NULL"
    return f"""count(*) AS calls, count(*) - count({duration}) AS untimed_calls, sum({duration})::BIGINT AS total_ns,
        avg({duration}) AS mean_ns, {median} AS median_ns, min({duration}) AS min_ns, max({duration}) AS max_ns"""


def _by_total(columns: tuple[c.Column, ...], data: pa.Table) -> Table:
    """Makes a table that is sorted by total time, without those of the `_MISHAPS` that are all zero."""
    shown = tuple(column for column in columns if column not in _MISHAPS or pc.sum(data[column.key]).as_py())
    return Table.of(shown, data, Order(c.TOTAL.key, descending=True))


def digest(trace: Trace, progress: Progress) -> dict[str, Any]:
    """Returns what the command `summary` needs of a whole trace, with full names, to be stored as JSON."""
    return {"summary": _to_json(_summary(trace, NameStyle.FULL, progress)), "api": _to_json(_api(trace, progress))}


def adopt_digest(trace: Trace, stored: dict[str, Any]) -> None:
    """Takes over what `digest` returned, so that the events need not be read."""
    summary = _from_json(stored["summary"])
    api = _from_json(stored["api"])
    trace.results.recall((_summary, NameStyle.FULL), lambda: summary)
    trace.results.recall(_api, lambda: api)


def _to_json(data: pa.Table) -> list[Any]:
    type_names = [str(field.type) for field in data.schema]
    return [type_names, data.to_pydict()]


def _from_json(stored: list[Any]) -> pa.Table:
    type_names, columns = stored
    types = [pa.type_for_alias(name) for name in type_names]
    return pa.table(columns, pa.schema(zip(columns, types, strict=True)))


@remembered
def summary_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each name of GPU work."""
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
    """Returns a row for each kernel, launch configuration and device."""
    all_counters = counters(trace, progress)
    data = kernel_rows(trace, style, progress, has_counters=bool(all_counters.columns))

    time_columns = [c.NAME, c.CALLS, c.UNTIMED, c.TOTAL, c.MEAN]
    configuration_columns = [c.OCCUPANCY, c.LIMITER, *launch_columns(trace)]
    most_barriers = pc.max(data[c.BARRIERS.key]).as_py() or 0
    if most_barriers > _USUAL_BARRIERS:
        configuration_columns.append(c.BARRIERS)
    configuration_columns.append(c.DEVICE)
    fields = {field: data[field] for field in c.fields_of(time_columns + configuration_columns)}

    means = all_counters.means(data["sets"]) if all_counters.columns else {}
    metrics = derived(RawMetrics(all_counters, means, len(data)))
    fields |= means
    fields |= {column.key: values for column, values in metrics.items()}
    return _by_total((*time_columns, *metrics, *configuration_columns, *all_counters.shown_columns), pa.table(fields))


def kernel_rows(trace: Trace, style: NameStyle, progress: Progress, has_counters: bool) -> pa.Table:
    """Groups the kernels. If there are counters, the column `sets` lists each row's counter sets.

    A *counter set* is the id that joins one launch to its values in the table `counters`.
    """
    label_tables = labels(trace, style).tables
    launch_fields = ", ".join(c.fields_of(LAUNCH_COLUMNS))
    keys = f"label, device, {launch_fields}, shared_bytes, stated_occupancy, barriers"
    has_counter_pass = trace.has("counted")

    # The counter sets come from a separate pass if there was one, and else from this run's own launches.
    sets_of_run = ""
    if has_counters and not has_counter_pass:
        sets_of_run = ", list(counter_set) AS sets"
    grouped = trace.query(
        f"""SELECT {keys}, {_statistics("gpu_ns", with_median=False)}{sets_of_run}
            FROM kernels JOIN kernel_labels USING (name_id) GROUP BY ALL
            UNION ALL BY NAME
            SELECT label, {_STATED}{sets_of_run} FROM {STATED_WORK} WHERE kind = 'kernel' GROUP BY label""",
        progress,
        label_tables,
    )

    selected = f"*, {OCCUPANCY}"
    given = {"grouped": grouped} | label_tables | occupancies(trace, grouped)
    if has_counter_pass:
        selected += f", {COUNTED_SETS} AS sets"
        given |= counted_launches(trace, progress)
    return trace.query(
        f"""SELECT {selected}
            FROM grouped JOIN labels USING (label) {JOIN_OCCUPANCIES}
            WHERE kind = 'kernel' ORDER BY {keys}""",
        progress,
        given,
    )


def memcopy_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each direction, pair of memory kinds and device."""
    keys = "direction, source_memory, target_memory, device"
    data = trace.query(
        f"""SELECT {keys}, {_statistics("gpu_ns", with_median=False)},
                   sum(bytes)::BIGINT AS total_bytes, avg(bytes) AS mean_bytes,
                   1e9 * sum(bytes) FILTER (gpu_ns IS NOT NULL) / nullif(total_ns, 0) AS bytes_per_s
            FROM memcopies GROUP BY {keys}
            UNION ALL BY NAME SELECT direction, {_STATED} FROM totals WHERE kind = 'memcopy' GROUP BY direction
            ORDER BY {keys}""",
        progress,
    )
    kinds = (c.DIRECTION, c.SOURCE_MEMORY, c.TARGET_MEMORY)
    amounts = (c.CALLS, c.UNTIMED, c.TOTAL, c.TOTAL_BYTES, c.MEAN_BYTES, c.BANDWIDTH, c.MEAN)
    return _by_total((*kinds, *amounts, c.DEVICE), data)


def api_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each API function."""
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
