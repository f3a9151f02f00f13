"""Applies a filter. The result is a trace like any other, so every table and plot obeys it without knowing."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from cudaprof.analysis.events.labels import kernels_matching, matching
from cudaprof.analysis.query import range_filter
from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import DEVICE, NAME, STREAM, Rows, StoredTable
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.needs import Need, UnmetNeed
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import API_CALLS, STORED_TABLES
from cudaprof.trace.trace import Trace
from cudaprof.trace.views import Narrowing

MOST_OFFERED_RANGES = 200
_HAS_MATCHING_NAME = "name_id IN (FROM matching_names)"
# One number for a launch call. Its correlation alone may repeat in another process.
_LAUNCH_ID = "(process::BIGINT << 32) + correlation"


def filtered(trace: Trace, wanted: Filter, progress: Progress) -> Trace:
    """Returns the part of the whole trace that the filter keeps."""
    trace = trace.whole
    if wanted.span and Need.TIMESTAMPS not in trace.offers:
        raise UnmetNeed(trace, Need.TIMESTAMPS, "It cannot be filtered by time.")

    conditions = {}
    for table in STORED_TABLES.values():
        if table.rows is not Rows.FACTS and trace.has(table.name):
            tests = [test for test in _conditions(table, wanted) if test != "true"]
            if wanted.span and table.work_kind and _has_all_times(trace, table.name, progress):
                # This hides nothing more, but lets DuckDB skip the row groups outside the span.
                tests.append(f"start_ns < {wanted.span.end_ns} AND end_ns >= {wanted.span.start_ns}")
            if tests:
                conditions[table.name] = " AND ".join(tests)
    tables = _matching_names(trace, wanted.name, progress) if wanted.name else {}
    joins = {}
    if wanted.nvtx_range is not None:
        in_range = range_filter.RangeFilter(trace, wanted.nvtx_range, progress)
        tables[range_filter.TABLE] = in_range.stretches
        # Ranges, samples and blocks of memory get no join, and stay as context for the work that is kept.
        for table in STORED_TABLES.values():
            if trace.has(table.name) and (join := in_range.join_sql(table)):
                joins[table.name] = join
    return trace.narrowed(Narrowing(wanted, conditions, tables, joins))


@remembered
def _has_all_times(trace: Trace, table: str, progress: Progress) -> bool:
    """Tells whether every row has a start and an end. The files' statistics answer that."""
    untimed = [f"SELECT 1 FROM {table} WHERE {time} IS NULL" for time in ("start_ns", "end_ns")]
    return not len(trace.query(f"{' UNION ALL '.join(untimed)} LIMIT 1", progress))


def _conditions(table: StoredTable, wanted: Filter) -> list[str]:
    """Returns what a row of the table must meet, in SQL."""
    conditions = []
    if wanted.span:
        conditions.append(_in_span(table, wanted.span))
    if wanted.pid is not None:
        conditions.append(f"process IN (SELECT process FROM processes WHERE pid = {wanted.pid:d})")
    for field, value in ((DEVICE, wanted.device), (STREAM, wanted.stream)):
        if value is None:
            continue
        if table.has(field):
            conditions.append(f"{field.name} = {value:d}")
        elif table.rows is Rows.TOTALS:
            conditions.append("false")  # Totals may include what ran on other devices and streams.
    if wanted.nvtx_range is not None and table.rows is Rows.TOTALS:
        conditions.append("false")  # Totals may include what was launched outside the range.
    if table is API_CALLS:  # A call follows the work that it launched, so `_is_kept_call` also tests its name.
        if wanted.picks_work:
            conditions.append(_is_kept_call(wanted))
    elif wanted.name and table.obeys_name_filter:
        conditions.append(_has_name(table))
    return conditions


def _in_span(table: StoredTable, span: Span) -> str:
    if table.rows is Rows.TOTALS:
        return "false"  # Totals have no times.
    if table.rows is Rows.RANGES:
        # A range that was never closed has no end, and is kept.
        return f"start_ns < {span.end_ns} AND coalesce(end_ns >= {span.start_ns}, true)"
    if table.rows is Rows.LIFETIMES:
        return f"coalesce(start_ns < {span.end_ns}, true) AND coalesce(end_ns >= {span.start_ns}, true)"
    if table.rows is Rows.SAMPLES:
        # The last reading before the span tells the value at its start. The final reading has no `until_ns`.
        return f"time_ns < {span.end_ns} AND coalesce(until_ns > {span.start_ns} OR time_ns >= {span.start_ns}, true)"

    start = table.start_column
    # The test after OR keeps an event of no length that lies just at the span's start.
    overlaps = f"{start} < {span.end_ns} AND ({table.end_column} > {span.start_ns} OR {start} >= {span.start_ns})"
    if not table.has_launch:
        return overlaps
    # An event whose own times were lost counts by its launch.
    launched = f"launch_start_ns BETWEEN {span.start_ns} AND {span.end_ns - 1}"
    return f"({overlaps} OR ({start} IS NULL AND {launched}))"


def _has_name(table: StoredTable) -> str:
    alternatives = []
    if table.has(NAME):
        alternatives.append(_HAS_MATCHING_NAME)
    if table.name_sql:
        alternatives.append(f"({table.name_sql}) IN (FROM matching_{table.name}_names)")
    if not alternatives:
        return "true"
    return f"({' OR '.join(alternatives)})"


def _is_kept_call(wanted: Filter) -> str:
    """Returns SQL that keeps an API call if its work is kept or, under a filter by name alone, its name matches."""
    # These tables' names stand for the views that are already filtered.
    launched = [f"SELECT {_LAUNCH_ID} FROM {table.name}" for table in STORED_TABLES.values() if table.has_launch]
    launched_kept_row = f"{_LAUNCH_ID} IN ({' UNION ALL '.join(launched)})"
    if wanted.device is None and wanted.stream is None:
        return f"({launched_kept_row} OR {_HAS_MATCHING_NAME})"
    return launched_kept_row


def _matching_names(trace: Trace, text: str, progress: Progress) -> dict[str, pa.Table]:
    """Returns the tables that `_has_name` refers to."""
    others = trace.query("SELECT name_id, name FROM names WHERE kind NOT IN ('kernel', 'graph')", progress)
    other_ids = others["name_id"].filter(matching(others["name"], text))
    name_ids = pa.chunked_array([kernels_matching(trace, text), *other_ids.chunks], pa.int64())
    tables = {"matching_names": pa.table({"name_id": name_ids})}

    for table in STORED_TABLES.values():
        if table.name_sql and trace.has(table.name):
            names = trace.query(f"SELECT DISTINCT {table.name_sql} AS name FROM {table.name}", progress)
            tables[f"matching_{table.name}_names"] = names.filter(matching(names["name"], text))
    return tables


@dataclass(frozen=True)
class FilterChoices:
    """What there is to filter by: values, with their titles."""

    devices: dict[int, str]
    streams: dict[int, str]
    pids: dict[int, str]
    nvtx_ranges: dict[str, str]


def filter_choices(trace: Trace, progress: Progress) -> FilterChoices:
    """Lists the choices of the whole trace, whatever its filter is now."""

    def titles_by_value(sql: str) -> dict[Any, str]:
        values, titles = trace.whole.query(sql, progress).to_pydict().values()
        return dict(zip(values, titles, strict=True))

    devices = "SELECT device, concat_ws(': ', 'Device ' || device, name) FROM devices ORDER BY device"
    streams = """SELECT stream, 'Stream ' || stream FROM (SELECT DISTINCT stream FROM work)
                 WHERE stream >= 0 ORDER BY stream"""
    pids = """SELECT pid, concat_ws(': ', 'Process ' || pid, program, 'rank ' || rank) FROM processes
              WHERE pid IS NOT NULL ORDER BY process"""
    longest_ranges = f"""
        SELECT name, name AS title FROM (
            SELECT name FROM ranges JOIN names USING (name_id) WHERE style NOT IN ('mark', 'python')
            GROUP BY name ORDER BY sum(duration_ns) DESC NULLS FIRST LIMIT {MOST_OFFERED_RANGES})
        ORDER BY lower(name)"""
    return FilterChoices(
        devices=titles_by_value(devices),
        streams=titles_by_value(streams),
        pids=titles_by_value(pids),
        nvtx_ranges=titles_by_value(longest_ranges),
    )
