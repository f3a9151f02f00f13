"""How a device's memory divides up: what a heap holds, the rest of its process, and other processes."""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from cudaprof.analysis.memory.curve import Sizes
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A reading may catch an allocation half done. So each is replaced by the median of this many around it.
_SMOOTHED_READINGS = 3


@dataclass(frozen=True)
class Usage:
    """A device's memory at one moment. A figure that the source lacks is None.

    The reserved bytes include the allocated ones. The rest of the process is its context, its code, and what it
    allocated beside the caching allocator. `outside_bytes` is that rest and the other processes together, and is known
    even where the driver does not tell processes apart, as in a container.
    """

    allocated_bytes: int
    reserved_bytes: int | None
    rest_of_process_bytes: int | None
    other_processes_bytes: int | None
    outside_bytes: int | None
    total_bytes: int | None

    @property
    def held_bytes(self) -> int:
        """What is reserved or, without a caching allocator, allocated."""
        return self.allocated_bytes if self.reserved_bytes is None else self.reserved_bytes


@dataclass(frozen=True, eq=False)
class UsageSeries:
    """The figures of `Usage`, with an entry for each of some moments."""

    allocated_bytes: Sizes
    reserved_bytes: Sizes | None
    rest_of_process_bytes: Sizes | None
    other_processes_bytes: Sizes | None
    outside_bytes: Sizes | None
    total_bytes: int | None

    def __getitem__(self, moment: int) -> Usage:
        figures = {field.name: getattr(self, field.name) for field in fields(self)}
        at_moment = {name: int(series[moment]) for name, series in figures.items() if isinstance(series, np.ndarray)}
        return Usage(**figures | at_moment)


def usage_at(trace: Trace, heap: Heap, time_ns: int, progress: Progress) -> Usage:
    return usage_series(trace, heap, np.array([time_ns]), progress)[0]


def usage_series(trace: Trace, heap: Heap, times_ns: Times, progress: Progress) -> UsageSeries:
    """Returns the usage at these times. What only the driver knows holds from each of its readings until the next."""
    readings = _readings(trace.whole, heap, progress)
    direct = heap.direct.curve.at(times_ns)
    rest = _beyond_blocks(heap, readings, "process_bytes", times_ns)
    outside = _beyond_blocks(heap, readings, "used_bytes", times_ns)
    others = None
    if rest is not None and outside is not None:
        others = np.maximum(outside - rest, 0)
    return UsageSeries(
        allocated_bytes=heap.allocated.curve.at(times_ns),
        reserved_bytes=None if heap.reserved is None else heap.reserved.curve.at(times_ns),
        rest_of_process_bytes=None if rest is None else rest + direct,
        other_processes_bytes=others,
        outside_bytes=None if outside is None else outside + direct,
        total_bytes=_total_bytes(trace.whole, heap, progress),
    )


def _beyond_blocks(heap: Heap, readings: pa.Table, column: str, times_ns: Times) -> Sizes | None:
    """Returns by how much the driver's figure exceeds the heap's blocks, or None if it was never read.

    Readings are few, and blocks change between them. So the excess is taken when the figure was read.
    """
    known = readings.select(["time_ns", column]).drop_null()
    if not len(known):
        return None
    read_ns = known["time_ns"].to_numpy()
    excess = known[column].to_numpy() - heap.held.curve.at(read_ns) - heap.direct.curve.at(read_ns)
    if len(excess) >= _SMOOTHED_READINGS:
        medians = np.sort(sliding_window_view(excess, _SMOOTHED_READINGS))[:, _SMOOTHED_READINGS // 2]
        excess = np.pad(medians, _SMOOTHED_READINGS // 2, mode="edge")
    latest = np.maximum(np.searchsorted(read_ns, times_ns, "right") - 1, 0)
    return np.asarray(np.maximum(excess[latest], 0))


def _is_of_device(heap: Heap) -> str:
    return "false" if heap.device is None else f"device = {heap.device:d}"


@remembered
def _readings(trace: Trace, heap: Heap, progress: Progress) -> pa.Table:
    sql = f"""SELECT time_ns, used_bytes, process_bytes, total_bytes FROM device_memory
              WHERE process = {heap.process:d} AND {_is_of_device(heap)} ORDER BY time_ns"""
    return trace.query(sql, progress)


@remembered
def _total_bytes(trace: Trace, heap: Heap, progress: Progress) -> int | None:
    totals = _readings(trace, heap, progress)["total_bytes"].drop_null()
    if not len(totals):
        totals = trace.query(f"SELECT memory_bytes FROM devices WHERE {_is_of_device(heap)}", progress)[0]
    return (totals[0].as_py() or None) if len(totals) else None
