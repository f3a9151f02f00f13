"""How a device's memory divides up: what a heap holds, the rest of its process, and other processes."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from cudaprof.analysis.memory.curve import Sizes
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# The driver may count an allocation at any of these times from when it is recorded.
_AROUND_READING_NS = np.arange(-20, 21, 2) * 10**6
# It counts a block until the call that frees it returns, which may wait long for the GPU. This many may be under way.
_PENDING_FREES = 2
# It takes memory in pages of this size.
_PAGE_BYTES = 2 << 20
# A smaller change, as when a kernel's code is loaded, may well equal some segment by chance.
_LEAST_EXPLAINED_BYTES = 16 << 20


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
    direct = heap.direct.curve.at(times_ns)
    rest, others, outside = (_in_force(series, times_ns) for series in _beyond_blocks(trace.whole, heap, progress))
    if rest is not None and others is not None:
        outside = rest + others
    return UsageSeries(
        allocated_bytes=heap.allocated.curve.at(times_ns),
        reserved_bytes=None if heap.reserved is None else heap.reserved.curve.at(times_ns),
        rest_of_process_bytes=None if rest is None else rest + direct,
        other_processes_bytes=others,
        outside_bytes=None if outside is None else outside + direct,
        total_bytes=_total_bytes(trace.whole, heap, progress),
    )


class _Readings(NamedTuple):
    times_ns: Times
    bytes: Sizes


class _BeyondBlocks(NamedTuple):
    """What the driver counts beside the heap's blocks: in its process, in others, and in both."""

    rest: _Readings
    others: _Readings
    outside: _Readings


@remembered
def _beyond_blocks(trace: Trace, heap: Heap, progress: Progress) -> _BeyondBlocks:
    def read(figure: str) -> _Readings:
        sql = f"""SELECT time_ns, {figure} AS bytes FROM device_memory
                  WHERE process = {heap.process:d} AND {_is_of_device(heap)} AND bytes IS NOT NULL ORDER BY time_ns"""
        return _Readings(*(column.to_numpy() for column in trace.query(sql, progress).columns))

    return _BeyondBlocks(
        rest=_without_blocks(heap, read("process_bytes")),
        others=read("used_bytes - process_bytes"),
        outside=_without_blocks(heap, read("used_bytes")),
    )


def _without_blocks(heap: Heap, readings: _Readings) -> _Readings:
    """Takes the heap's blocks out of each reading.

    A reading may catch an allocation half done, so it only gives bounds. The figure starts as the clearest readings
    have it, and changes no more than those bounds demand. It does not change if a slow call explains the reading.
    """
    if not len(readings.times_ns):
        return readings
    around_ns = readings.times_ns[:, None] + _AROUND_READING_NS
    levels = heap.held.curve.at(around_ns) + heap.direct.curve.at(around_ns)
    least = (readings.bytes - levels.max(axis=1)).tolist()
    most = (readings.bytes - levels.min(axis=1)).tolist()
    spreads = np.ptp(levels, axis=1)
    # A call that is under way can only make a reading too high.
    figure = int((readings.bytes - levels[:, len(_AROUND_READING_NS) // 2])[spreads == spreads.min()].min())
    during_calls = (readings.bytes[:, None] - _levels_during_calls(heap, readings.times_ns)).tolist()
    figures = []
    for lower, upper, explanations in zip(least, most, during_calls, strict=True):
        bounded = min(max(figure, lower), upper)
        is_explained = any(abs(explained - figure) < _PAGE_BYTES for explained in explanations)
        if not is_explained or abs(bounded - figure) < _LEAST_EXPLAINED_BYTES:
            figure = bounded
        figures.append(figure)
    return _Readings(readings.times_ns, np.array(figures, np.int64))


def _levels_during_calls(heap: Heap, times_ns: Times) -> Sizes:
    """Returns a row for each time, with the levels if the last frees were still under way, or the next allocation."""
    curve = heap.held.curve
    moments_ns = [times_ns]
    if len(curve.free_times):
        frees_begun = np.searchsorted(curve.free_times, times_ns, "right")
        for back in range(1, _PENDING_FREES + 1):
            moments_ns.append(curve.free_times.take(frees_begun - back, mode="clip") - 1)
    if len(curve.allocation_times):
        following = np.searchsorted(curve.allocation_times, times_ns, "right")
        moments_ns.append(curve.allocation_times.take(following, mode="clip"))
    return np.asarray(curve.at(np.column_stack(moments_ns)) + heap.direct.curve.at(times_ns)[:, None])


def _in_force(readings: _Readings, times_ns: Times) -> Sizes | None:
    """Returns the latest reading at each time, and the first before that was taken. Without any, it returns None."""
    if not len(readings.times_ns):
        return None
    latest = np.maximum(np.searchsorted(readings.times_ns, times_ns, "right") - 1, 0)
    return np.asarray(np.maximum(readings.bytes[latest], 0))


def _is_of_device(heap: Heap) -> str:
    return "false" if heap.device is None else f"device = {heap.device:d}"


@remembered
def _total_bytes(trace: Trace, heap: Heap, progress: Progress) -> int | None:
    sql = f"""SELECT coalesce((SELECT max(total_bytes) FROM device_memory WHERE {_is_of_device(heap)}),
                              (SELECT max(memory_bytes) FROM devices WHERE {_is_of_device(heap)}))"""
    return trace.query(sql, progress)[0][0].as_py() or None
