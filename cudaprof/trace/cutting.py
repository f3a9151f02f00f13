"""Cuts a stored process down to a `Selection`, the part of a run that the user asked for.

That is needed because our collector and nsys both record a little more.

Each part of a selection, such as its delay or its NVTX range, becomes a *condition*: the spans of time in which that
part holds. An event stays if it meets all conditions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from cudaprof.trace.arrays import Mask, Times
from cudaprof.trace.declaration import Rows, StoredTable
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import ALLOCATION_FAILURES, API_CALLS, KERNELS, NAMES, PROCESSES, RANGES, STORED_TABLES
from cudaprof.trace.selection import Selection
from cudaprof.trace.writer import BATCH_ROWS, open_parquet, read_parquet

_EARLIEST_NS = np.iinfo(np.int64).min
_LATEST_NS = np.iinfo(np.int64).max
_PROFILER_START = ("cudaProfilerStart", "cuProfilerStart")
_PROFILER_STOP = ("cudaProfilerStop", "cuProfilerStop")
# Takes a batch of a table's rows and the number of its first row, and returns the rows that stay.
_Sieve = Callable[[pa.RecordBatch, int], pa.RecordBatch]


class _Condition:
    """The spans of time in which one part of a selection holds. The spans may overlap.

    Without any span it never holds, as when the selected NVTX range was never opened.
    """

    def __init__(self, starts_ns: ArrayLike, ends_ns: ArrayLike) -> None:
        order = np.argsort(starts_ns)
        self._starts_ns = np.asarray(starts_ns, np.int64)[order]
        # For each span, the latest end of that span and of all that start before it.
        self._latest_ends_ns = np.maximum.accumulate(np.asarray(ends_ns, np.int64)[order])
        self.first_ns = int(self._starts_ns.min(initial=_LATEST_NS))
        self.last_ns = int(self._latest_ends_ns.max(initial=_EARLIEST_NS))

    def is_met(self, starts_ns: Times, ends_ns: Times) -> Mask:
        """Tells which of these intervals touch a span.

        An interval does if some spans have begun by its end, and the latest end among those is not before its start.
        """
        if not len(self._starts_ns):
            return np.zeros(len(starts_ns), bool)
        last_begun = np.searchsorted(self._starts_ns, ends_ns, "right") - 1
        has_any_begun = last_begun >= 0
        return np.asarray(has_any_begun & (self._latest_ends_ns[last_begun] >= starts_ns))


@dataclass(frozen=True)
class _Files:
    """The tables of the process that is being cut."""

    folder: Path
    process: StoredProcess

    def read(self, table: StoredTable, columns: Sequence[str]) -> pa.Table:
        if table.name not in self.process.tables:
            return table.schema.empty_table()
        with read_parquet(self.process.path(self.folder, table.name)) as file:
            return file.read(columns)

    def events_named(self, table: StoredTable, names: Sequence[str]) -> pa.Table:
        known = self.read(NAMES, ["name_id", "name"])
        name_ids = known["name_id"].filter(pc.is_in(known["name"], pa.array(names)))
        events = self.read(table, ["name_id", "start_ns", "end_ns"])
        return events.filter(pc.is_in(events["name_id"], name_ids))


def cut(folder: Path, process: StoredProcess, selection: Selection, started_ns: int) -> None:
    """Rewrites each table with times, so that it holds only what the selection keeps.

    `started_ns` is when the program was started, since 1970.
    """
    _cut(_Files(folder, process), selection, *selection.span_ns(started_ns))


def cut_to_span(folder: Path, process: StoredProcess, from_ns: int | None, until_ns: int | None) -> None:
    """Keeps only what was launched between two times since 1970. None is no limit."""
    _cut(_Files(folder, process), Selection(), from_ns, until_ns)


def _cut(files: _Files, selection: Selection, from_ns: int | None, until_ns: int | None) -> None:
    conditions = _time_conditions(files, selection, from_ns, until_ns)
    taken_kernels, counting_conditions = _take_kernels(files, conditions, selection)
    conditions += counting_conditions
    # Running out of memory matters whenever it happens, so failures stay, with all that held then.
    failures_ns = _times(files.read(ALLOCATION_FAILURES, ["time_ns"])["time_ns"])
    failures = _Condition(failures_ns, failures_ns)

    for table in STORED_TABLES.values():
        if not table.has_times or table.name not in files.process.tables or table is ALLOCATION_FAILURES:
            continue
        path = files.process.path(files.folder, table.name)
        # Whether a kernel or a sample stays depends on the others, so those are judged all at once.
        if table is KERNELS:
            _rewrite(path, table, _rows_marked(taken_kernels))
        elif table.rows is Rows.SAMPLES:
            _rewrite(path, table, _rows_marked(_samples_in_force(files, table, conditions, failures)))
        elif table.rows is Rows.LIFETIMES:
            _rewrite(path, table, _rows_live(conditions, failures))
        else:
            _rewrite(path, table, _rows_meeting(conditions, table))


def _time_conditions(
    files: _Files, selection: Selection, from_ns: int | None, until_ns: int | None
) -> list[_Condition]:
    """Returns the conditions of the delay and duration, the NVTX range and the profiler API, on the process's clock."""
    origin_ns = files.read(PROCESSES, ["origin_ns"])["origin_ns"][0].as_py()
    from_ns = from_ns - origin_ns if from_ns else _EARLIEST_NS
    until_ns = until_ns - origin_ns if until_ns else _LATEST_NS
    conditions = [_Condition([from_ns], [until_ns])]

    if selection.nvtx_range:
        ranges = files.events_named(RANGES, [selection.nvtx_range])
        conditions.append(_Condition(_times(ranges["start_ns"]), _times(ranges["end_ns"])))
    if selection.profiler_api:
        starts_ns = _times(files.events_named(API_CALLS, _PROFILER_START)["start_ns"])
        stops_ns = _times(files.events_named(API_CALLS, _PROFILER_STOP)["end_ns"])
        # Each start holds until the next stop, or for ever if none follows.
        stops_ns = np.sort(np.append(stops_ns, _LATEST_NS))
        next_stops_ns = stops_ns[np.searchsorted(stops_ns, starts_ns)]
        conditions.append(_Condition(starts_ns, next_stops_ns))
    return conditions


def _take_kernels(files: _Files, conditions: list[_Condition], selection: Selection) -> tuple[Mask, list[_Condition]]:
    """Applies `skip_kernels` and `take_kernels` to the kernels that meet the `conditions`.

    Returns which kernels stay, and further conditions that limit other events to the span of those kernels' launches.
    """
    kernels = files.read(KERNELS, ["launch_start_ns", "start_ns"])
    launches_ns = _beginnings(KERNELS, kernels)
    candidates = np.flatnonzero(_meet_all(conditions, launches_ns, launches_ns))
    launch_order = np.lexsort((_times(kernels["start_ns"])[candidates], launches_ns[candidates]))
    after_skipping = candidates[launch_order][selection.skip_kernels :]
    chosen = after_skipping[: selection.take_kernels]

    further_conditions = []
    if selection.skip_kernels and len(chosen):
        further_conditions.append(_Condition([launches_ns[chosen[0]]], [_LATEST_NS]))
    elif selection.skip_kernels:  # All kernels were skipped, so the selection never began.
        further_conditions.append(_Condition([], []))
    if len(chosen) == selection.take_kernels:  # If the limit was never reached, the span has no end.
        further_conditions.append(_Condition([_EARLIEST_NS], [launches_ns[chosen[-1]]]))

    taken = np.zeros(len(launches_ns), bool)
    taken[chosen] = True
    return taken, further_conditions


def _samples_in_force(files: _Files, table: StoredTable, conditions: list[_Condition], failures: _Condition) -> Mask:
    """Tells which samples still hold at some time that is kept. A series is the samples of one device and name."""
    samples = files.read(table, ["time_ns", *table.series_columns])
    times_ns = _times(samples["time_ns"])
    # A key of -1 stands for a device or a name that is not known.
    series = [np.asarray(samples[column].fill_null(-1)) for column in table.series_columns]
    order = np.lexsort((times_ns, *series))
    # `earlier[i]` and `later[i]` are the rows of two neighbours in that order.
    earlier = order[:-1]
    later = order[1:]

    is_same_series = np.ones(len(later), bool)
    for keys in series:
        is_same_series &= keys[earlier] == keys[later]
    # A sample holds until just before the next of its series, and the last one for ever.
    last_valid_ns = np.full(len(samples), _LATEST_NS)
    last_valid_ns[earlier[is_same_series]] = times_ns[later[is_same_series]] - 1
    last_valid_ns = np.maximum(times_ns, last_valid_ns)
    return _meet_all(conditions, times_ns, last_valid_ns) | failures.is_met(times_ns, last_valid_ns)


def _rewrite(path: Path, table: StoredTable, sieve: _Sieve) -> None:
    """Replaces the table's file by one with only the rows that the sieve keeps."""
    partial = path.with_suffix(".partial")
    with read_parquet(path) as source, open_parquet(partial, table, source.schema_arrow) as target:
        first_row = 0
        for batch in source.iter_batches(BATCH_ROWS):
            kept = sieve(batch, first_row)
            first_row += len(batch)
            if len(kept):
                target.write_batch(kept)
    partial.replace(path)


def _rows_marked(is_kept: Mask) -> _Sieve:
    """Returns a sieve that follows a mask of the whole table."""
    return lambda batch, first_row: batch.filter(is_kept[first_row : first_row + len(batch)])


def _rows_meeting(conditions: list[_Condition], table: StoredTable) -> _Sieve:
    """Returns a sieve by the conditions. A range may meet them while it is open, any other event only as it begins."""

    def sieve(batch: pa.RecordBatch, _first_row: int) -> pa.RecordBatch:
        starts_ns = _beginnings(table, batch)
        ends_ns = _times(batch["end_ns"]) if table.rows is Rows.RANGES else starts_ns
        return batch.filter(_meet_all(conditions, starts_ns, ends_ns))

    return sieve


def _rows_live(conditions: list[_Condition], failures: _Condition) -> _Sieve:
    """Returns a sieve that keeps what exists at some time that is selected, or at a failure.

    Times before and after all of those become null, since the rows that stay no longer tell all that existed then.
    """
    first_ns = max(condition.first_ns for condition in conditions)
    last_ns = min(condition.last_ns for condition in conditions)
    is_any_selected = first_ns <= last_ns
    first_ns = min(first_ns, failures.first_ns)
    last_ns = max(last_ns, failures.last_ns)

    def sieve(batch: pa.RecordBatch, _first_row: int) -> pa.RecordBatch:
        starts_ns = np.asarray(batch["start_ns"].fill_null(_EARLIEST_NS))
        ends_ns = _times(batch["end_ns"])
        for name, is_outside in (("start_ns", starts_ns < first_ns), ("end_ns", ends_ns > last_ns)):
            batch = batch.set_column(
                batch.schema.get_field_index(name), name, pc.if_else(is_outside, None, batch[name])
            )
        is_selected = _meet_all(conditions, starts_ns, ends_ns) & is_any_selected
        return batch.filter(is_selected | failures.is_met(starts_ns, ends_ns))

    return sieve


def _meet_all(conditions: list[_Condition], starts_ns: Times, ends_ns: Times) -> Mask:
    return np.asarray(np.all([condition.is_met(starts_ns, ends_ns) for condition in conditions], axis=0))


def _beginnings(table: StoredTable, events: pa.Table | pa.RecordBatch) -> Times:
    """Returns when each event was launched, or when it started if it has no launch call."""
    if table.has_launch:
        return _times(pc.coalesce(events["launch_start_ns"], events[table.start_column]))
    return _times(events[table.start_column])


def _times(column: pa.Array | pa.ChunkedArray) -> Times:
    """Returns the column for NumPy. An unknown time counts as later than all others."""
    return np.asarray(column.fill_null(_LATEST_NS), np.int64)
