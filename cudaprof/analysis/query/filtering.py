"""Applies a filter. The result is a trace like any other, so every table and plot obeys it without knowing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.extent import NO_CLOCK
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, TRANSFER_NAMES, kernels_matching, matching
from cudaprof.analysis.ranges.attribution import attribution, owner_sql
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.schema import EVENT_TABLES, WORK_TABLES
from cudaprof.trace.trace import Narrowing, Trace

MOST_OFFERED_RANGES = 200


def filtered(trace: Trace, wanted: Filter, progress: Progress) -> Trace:
    conditions: dict[str, list[str]] = {table: ["true"] for table in (*EVENT_TABLES, "totals")}
    tables, in_range = {}, None

    def require(condition: str, *of: str) -> None:
        for table in of:
            conditions[table].append(condition)

    if wanted.span and not trace.has_clock:
        raise CudaprofError(f"{NO_CLOCK} It cannot be filtered by time.")
    if span := wanted.span:
        overlaps = f"start_ns < {span.end_ns} AND (end_ns > {span.start_ns} OR start_ns >= {span.start_ns})"
        launched = f"launch_start_ns BETWEEN {span.start_ns} AND {span.end_ns - 1}"
        require(f"({overlaps} OR (start_ns IS NULL AND {launched}))", *WORK_TABLES)
        require(overlaps, "api_calls", "activities")
        require(f"start_ns < {span.end_ns} AND coalesce(end_ns >= {span.start_ns}, true)", "ranges")
    if wanted.pid is not None:
        require(f"process IN (SELECT process FROM processes WHERE pid = {wanted.pid:d})", *conditions)
    for key, value in (("device", wanted.device), ("stream", wanted.stream)):
        if value is not None:
            require(f"{key} = {value:d}", *WORK_TABLES)
    if wanted.name:
        transfers = np.flatnonzero(matching(pa.array(TRANSFER_NAMES), wanted.name)).tolist()
        functions = trace.query("SELECT name_id, name FROM names WHERE kind = 'api'")
        tables["named_kernels"] = pa.table({"name_id": kernels_matching(trace, wanted.name)})
        tables["named_functions"] = functions.filter(matching(functions["name"], wanted.name)).select(["name_id"])
        require("name_id IN (FROM named_kernels)", "kernels")
        require(f"{COPY_LABEL} IN {transfers}", "memcopies")
        require(str(MEMSET_LABEL in transfers), "memsets")
        named = "name_id IN (FROM named_kernels UNION FROM named_functions)"
        label = f"CASE kind WHEN 'memset' THEN {MEMSET_LABEL} WHEN 'memcopy' THEN {COPY_LABEL} END"
        require(f"({named} OR {label} IN {transfers})", "totals")
    if wanted != Filter(pid=wanted.pid, name=wanted.name):  # Totals tell neither where nor when.
        require("false", "totals")
    if wanted.nvtx_range is not None:
        in_range = _in_range(trace, wanted.nvtx_range, progress)
        require(f"in_range({owner_sql('launch_thread')}, launch_start_ns)", *WORK_TABLES)
        require(f"in_range({owner_sql('thread')}, start_ns)", "api_calls", "activities")
    if wanted.picks_work:
        launches = "(process::BIGINT << 32) + correlation"
        kept = f"{launches} IN (SELECT {launches} FROM work)"
        by_name_alone = wanted.device is None and wanted.stream is None
        require(f"({kept} OR name_id IN (FROM named_functions))" if by_name_alone else kept, "api_calls")
    joined = {table: " AND ".join(listed) for table, listed in conditions.items()}
    return trace.narrowed(Narrowing(wanted, joined, tables, in_range))


def _in_range(trace: Trace, name: str, progress: Progress) -> Callable[[pa.Array, pa.Array], pa.Array]:
    ranges = attribution(trace, progress)
    covered = ranges.covered(ranges.named(trace, name))

    def in_range(owners: pa.Array, times: pa.Array) -> pa.Array:
        own, inferred = ranges.slots(owners.to_numpy(), times.to_numpy())
        return pa.array(covered[own] | covered[inferred])

    return in_range


@dataclass(frozen=True)
class FilterChoices:
    """What there is to filter by: values, with their titles."""

    devices: dict[int, str]
    streams: dict[int, str]
    pids: dict[int, str]
    nvtx_ranges: dict[str, str]


def filter_choices(trace: Trace, progress: Progress) -> FilterChoices:
    def listed(sql: str) -> dict:  # type: ignore[type-arg]
        return dict(zip(*trace.whole.query(sql, progress).to_pydict().values(), strict=True))

    return FilterChoices(
        listed("SELECT device, concat_ws(': ', 'Device ' || device, name) FROM devices ORDER BY 1"),
        listed(
            "SELECT stream, 'Stream ' || stream FROM (SELECT DISTINCT stream FROM work) WHERE stream >= 0 ORDER BY 1"
        ),
        listed(
            """SELECT pid, concat_ws(': ', 'Process ' || pid, program, 'rank ' || rank) FROM processes
               WHERE pid IS NOT NULL ORDER BY process"""
        ),
        listed(
            f"""SELECT name, name AS title FROM (
                    SELECT name FROM ranges JOIN names USING (name_id) WHERE style NOT IN ('mark', 'python')
                    GROUP BY name ORDER BY sum(duration_ns) DESC NULLS FIRST LIMIT {MOST_OFFERED_RANGES})
                ORDER BY lower(name)"""
        ),
    )
