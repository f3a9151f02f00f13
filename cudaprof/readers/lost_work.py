"""Notices what another tool's trace has lost: times that cannot be right, and launches without their kernels."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.writer import BATCH_ROWS, read_parquet

# Work has impossible times if it outlasts this many successors in its stream, each by more than the overshoot below.
# Less proves nothing, since a dependent launch may overlap the kernel before it.
_OUTLASTED_NEIGHBOURS = 2
_LEAST_OVERSHOOT_NS = 1_000_000

_LAUNCH = re.compile(r"(cu|cuda|hip(Ext)?(Module)?)Launch(Cooperative)?Kernel(Ex|ExC)?(_ptsz)?|cudaLaunch(_ptsz)?")
_BEGIN_CAPTURE = re.compile(r"(cu|cuda|hip)StreamBeginCapture\w*")
_END_CAPTURE = re.compile(r"(cu|cuda|hip)StreamEndCapture\w*")
# A recording that stops while the program runs misses the kernels of its last launches. Those launches are not
# counted if their median start is less than this long after the last kernel's end.
_LAST_LAUNCHES_NS = 1_000_000


def impossible_times(work: Mapping[str, pa.Array], mixes_processes: bool) -> NDArray[np.bool_]:
    """Marks the work that ends before it starts, lies a year away, or outlasts later work of its own stream.

    With `mixes_processes` the last test is left out, since different processes use the same numbers for their streams.
    """
    is_timed = _is_known(work["start_ns"]) & _is_known(work["end_ns"])
    starts = _filled(work, "start_ns")
    ends = _filled(work, "end_ns")
    is_far_away = (starts < -LONGEST_NS) | (ends > LONGEST_NS)
    impossible: NDArray[np.bool_] = is_timed & ((ends < starts) | is_far_away)
    if mixes_processes or "stream" not in work or not np.any(ends - starts > _LEAST_OVERSHOOT_NS):
        return impossible

    # A stream is known by these three numbers together.
    stream_keys = [_filled(work, key) for key in ("stream", "context", "device")]
    launches = _filled(work, "correlation")
    can_be_compared = is_timed & ~impossible & _is_known(work["stream"])
    # The numbers of the rows that can be compared, stream by stream, and in each by their starts.
    order = np.lexsort((starts, *stream_keys))
    order = order[can_be_compared[order]]
    # These are places in `order`. Each round keeps those whose work also outlasts the next neighbour.
    suspects = np.arange(len(order) - _OUTLASTED_NEIGHBOURS)
    for distance in range(1, _OUTLASTED_NEIGHBOURS + 1):
        earlier = order[suspects]
        later = order[suspects + distance]
        outlasts = ends[earlier] > ends[later] + _LEAST_OVERSHOOT_NS
        # The branches of a graph share one launch, and may run side by side under one stream's number.
        outlasts &= launches[earlier] != launches[later]
        for numbers in stream_keys:
            outlasts &= numbers[earlier] == numbers[later]
        suspects = suspects[outlasts]
    impossible[order[suspects]] = True
    return impossible


def _is_known(values: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(values.is_valid().to_numpy(zero_copy_only=False))


def _filled(work: Mapping[str, pa.Array], key: str) -> NDArray[Any]:
    """Returns a column with 0 for what is not known."""
    if key not in work:
        return np.zeros(len(work["start_ns"]), np.int64)
    values: NDArray[Any] = work[key].cast(pa.int64()).fill_null(0).to_numpy()
    return values


@dataclass(frozen=True)
class LaunchCount:
    """How many calls should each have a kernel in the trace, and how many of those have none."""

    launches: int = 0
    without_kernel: int = 0


def count_launches(folder: Path, process: StoredProcess) -> LaunchCount:
    """Counts a stored process's launches. It counts none if any kernel lacks its correlation id."""
    if "api_calls" not in process.tables:
        return LaunchCount()
    kernels = _stored_kernels(folder, process)
    if kernels is None:
        return LaunchCount()

    calls = _Calls(folder, process)
    with_kernel = 0
    last_with_kernel_ns = -LONGEST_NS
    missing_starts = [np.zeros(0, np.int64)]
    missing_ids = [np.zeros(0, np.uint32)]
    # A runtime call and the driver call within it share an id, and count as one launch.
    for launch_ids, starts in calls.launches():
        has_kernel = kernels.include(launch_ids)
        is_new_id = np.diff(launch_ids[has_kernel], prepend=0) != 0
        with_kernel += int(np.count_nonzero(is_new_id))
        last_with_kernel_ns = int(starts[has_kernel].max(initial=last_with_kernel_ns))
        missing_starts.append(starts[~has_kernel])
        missing_ids.append(launch_ids[~has_kernel])

    _, first_of_id = np.unique(np.concatenate(missing_ids), return_index=True)
    lost_starts = np.concatenate(missing_starts)[first_of_id]
    lost_starts = lost_starts[~calls.are_captured(lost_starts)]
    is_at_end = lost_starts > last_with_kernel_ns
    if is_at_end.any() and np.median(lost_starts[is_at_end]) < kernels.last_end_ns + _LAST_LAUNCHES_NS:
        lost_starts = lost_starts[~is_at_end]  # Most of their kernels were still queued when the recording stopped.
    return LaunchCount(launches=with_kernel + len(lost_starts), without_kernel=len(lost_starts))


@dataclass(frozen=True)
class _Kernels:
    """The stored kernels of one process. A kernel has the correlation id of the call that launched it."""

    sorted_ids: NDArray[np.uint32]
    last_end_ns: int

    def include(self, launch_ids: NDArray[Any]) -> NDArray[np.bool_]:
        """Says for each launch whether its kernel is stored."""
        places = np.searchsorted(self.sorted_ids, launch_ids, "right") - 1
        return np.asarray(self.sorted_ids[places] == launch_ids)


def _stored_kernels(folder: Path, process: StoredProcess) -> _Kernels | None:
    """Returns None if any kernel lacks its correlation id."""
    correlations = [np.zeros(1, np.uint32)]  # The 0 gives every search something to land on.
    last_end_ns = -LONGEST_NS
    for kernels in _batches(folder, process, "kernels", "correlation", "end_ns"):
        if kernels["correlation"].null_count:
            return None
        correlations.append(kernels["correlation"].to_numpy().astype(np.uint32))
        last_end_ns = max(last_end_ns, pc.max(kernels["end_ns"]).as_py() or last_end_ns)
    ids = np.concatenate(correlations)
    ids.sort()
    return _Kernels(ids, last_end_ns)


class _Calls:
    """The stored API calls of one process. Launches into a graph that is being captured run no kernel."""

    def __init__(self, folder: Path, process: StoredProcess) -> None:
        self._folder = folder
        self._process = process
        self._names: list[dict[str, Any]] = []
        for batch in _batches(folder, process, "names", "name_id", "name"):
            self._names += batch.to_pylist()

    def _named(self, pattern: re.Pattern[str]) -> Iterator[pa.RecordBatch]:
        """Gives the calls that succeeded, of the functions whose names fit the pattern."""
        name_ids = [row["name_id"] for row in self._names if pattern.fullmatch(row["name"])]
        if not name_ids:
            return
        columns = ("name_id", "correlation", "start_ns", "result")
        for calls in _batches(self._folder, self._process, "api_calls", *columns):
            is_named = pc.is_in(calls["name_id"], pa.array(name_ids, pa.int64()))
            succeeded = pc.equal(calls["result"].fill_null(0), 0)
            yield calls.filter(pc.and_(is_named, succeeded)).select(["correlation", "start_ns"]).drop_null()

    def launches(self) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Gives the correlation ids and the starts of kernel launches, a batch at a time."""
        for calls in self._named(_LAUNCH):
            yield calls["correlation"].to_numpy().astype(np.uint32), calls["start_ns"].to_numpy()

    def are_captured(self, times: NDArray[Any]) -> NDArray[np.bool_]:
        """Says for each time whether a graph was being captured then."""
        if not len(times):
            return np.zeros(0, bool)
        begins = self._starts(_BEGIN_CAPTURE)
        ends = self._starts(_END_CAPTURE)
        open_captures = np.searchsorted(begins, times) - np.searchsorted(ends, times)
        if len(ends) and (not len(begins) or ends[0] < begins[0]):
            open_captures += 1  # The first capture began before the recording.
        return open_captures > 0

    def _starts(self, pattern: re.Pattern[str]) -> NDArray[Any]:
        starts = []
        for calls in self._named(pattern):
            starts += calls["start_ns"].to_pylist()
        return np.sort(starts)


def _batches(folder: Path, process: StoredProcess, table: str, *columns: str) -> Iterator[pa.RecordBatch]:
    if table in process.tables:
        with read_parquet(process.path(folder, table)) as file:
            yield from file.iter_batches(BATCH_ROWS, columns=columns)
