"""Cuts a stored process down to a selection. Both collectors record a little more than was asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from cudaprof.trace.arrays import Times
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import EVENT_TABLES, SCHEMAS, WORK_TABLES
from cudaprof.trace.selection import Selection
from cudaprof.trace.writer import BATCH_ROWS, open_parquet, read_parquet

EARLIEST, LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


@dataclass(frozen=True)
class _Spans:
    starts: Times
    furthest_ends: Times

    @classmethod
    def of(cls, starts: ArrayLike, ends: ArrayLike) -> Self:
        order = np.argsort(starts)
        reach = np.maximum.accumulate(np.concatenate([[EARLIEST], np.asarray(ends, np.int64)[order]]))
        return cls(np.asarray(starts, np.int64)[order], reach)

    def meet(self, starts: Times, ends: Times) -> NDArray[np.bool_]:
        return self.furthest_ends[np.searchsorted(self.starts, ends, "right")] >= starts


def cut(folder: Path, process: StoredProcess, selection: Selection, started_ns: int) -> None:
    def read(table: str, *columns: str) -> pa.Table:
        if table not in process.tables:
            return SCHEMAS[table].empty_table()
        with read_parquet(process.path(folder, table)) as file:
            return file.read(columns)

    def named(table: str, *names: str) -> pa.Table:
        known = read("names", "name_id", "name")
        ids = known["name_id"].filter(pc.is_in(known["name"], pa.array(names)))
        events = read(table, "name_id", "start_ns", "end_ns")
        return events.filter(pc.is_in(events["name_id"], ids))

    origin_ns = read("processes", "origin_ns")["origin_ns"][0].as_py()
    from_ns, until_ns = selection.span_ns(started_ns)
    conditions = [
        _Spans.of([from_ns - origin_ns if from_ns else EARLIEST], [until_ns - origin_ns if until_ns else LATEST])
    ]
    if selection.nvtx_range:
        ranges = named("ranges", selection.nvtx_range)
        conditions.append(_Spans.of(_times(ranges["start_ns"]), _times(ranges["end_ns"])))
    if selection.profiler_api:
        starts = _times(named("api_calls", "cudaProfilerStart", "cuProfilerStart")["start_ns"])
        stops = np.sort(np.append(_times(named("api_calls", "cudaProfilerStop", "cuProfilerStop")["end_ns"]), LATEST))
        conditions.append(_Spans.of(starts, stops[np.searchsorted(stops, starts)]))

    taken = _take_kernels(read("kernels", "launch_start_ns", "start_ns"), conditions, selection)
    for table in set(EVENT_TABLES) & set(process.tables):
        _rewrite(process.path(folder, table), table, conditions, taken if table == "kernels" else None)


def _times(column: pa.Array | pa.ChunkedArray) -> Times:
    return np.asarray(column.fill_null(LATEST), np.int64)


def _launch_times(work: pa.Table | pa.RecordBatch) -> Times:
    return _times(pc.coalesce(work["launch_start_ns"], work["start_ns"]))


def _meeting(conditions: list[_Spans], starts: Times, ends: Times) -> NDArray[np.bool_]:
    return np.asarray(np.all([spans.meet(starts, ends) for spans in conditions], axis=0))


def _take_kernels(kernels: pa.Table, conditions: list[_Spans], selection: Selection) -> NDArray[np.bool_]:
    """Which kernels stay. Adds the span of their launches to `conditions`, for the other events."""
    launched = _launch_times(kernels)
    candidates = np.flatnonzero(_meeting(conditions, launched, launched))
    in_order = candidates[np.lexsort((_times(kernels["start_ns"])[candidates], launched[candidates]))]
    chosen = in_order[selection.skip_kernels :][: selection.take_kernels]
    if selection.skip_kernels:
        conditions.append(_Spans.of(launched[chosen[:1]], [LATEST] * len(chosen[:1])))
    if len(chosen) == selection.take_kernels:
        conditions.append(_Spans.of([EARLIEST], launched[chosen[-1:]]))
    taken = np.zeros(len(launched), bool)
    taken[chosen] = True
    return taken


def _rewrite(path: Path, table: str, conditions: list[_Spans], taken: NDArray[np.bool_] | None) -> None:
    partial = path.with_suffix(".partial")
    with read_parquet(path) as source, open_parquet(partial, source.schema_arrow) as target:
        for batch in source.iter_batches(BATCH_ROWS):
            if taken is not None:
                keep, taken = taken[: len(batch)], taken[len(batch) :]
            else:
                starts = _launch_times(batch) if table in WORK_TABLES else _times(batch["start_ns"])
                keep = _meeting(conditions, starts, _times(batch["end_ns"]) if table == "ranges" else starts)
            if keep.any():
                target.write_batch(batch.filter(keep))
    partial.replace(path)
