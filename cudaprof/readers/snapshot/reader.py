"""Stores a snapshot as a process that has memory, and no other events."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, unplaced_process
from cudaprof.readers.lookup import Columns
from cudaprof.readers.memory.columns import strictly_rising, with_constants
from cudaprof.readers.memory.levels import blocks_of_total
from cudaprof.readers.snapshot.content import Entry, Frames, Snapshot, load_snapshot
from cudaprof.readers.snapshot.history import DeviceHistory, Life
from cudaprof.readers.snapshot.stacks import SnapshotStacks
from cudaprof.trace.arrays import Times
from cudaprof.trace.memory import Allocator, BlockKind
from cudaprof.trace.schema import ALLOCATION_FAILURES, ALLOCATIONS
from cudaprof.trace.writer import ProcessWriter

_NS_PER_US = 1000
# How an event changes the memory that is mapped into expandable segments.
_MAPPING_SIGNS = {"segment_map": 1, "segment_unmap": -1}


def read_snapshot(path: Path, to: Destination) -> None:
    snapshot = load_snapshot(path, to.progress)
    # Taking a snapshot is an event of each device too, also of an unused one.
    histories = {
        device: [entry for entry in entries if entry.action != "snapshot"]
        for device, entries in enumerate(snapshot.device_traces)
    }
    devices = {segment.device for segment in snapshot.segments} | {device for device in histories if histories[device]}
    if not devices:
        raise CudaprofError(f"{path} is a memory snapshot without memory. Dump it while the program uses the GPU.")

    origin_ns = _origin_ns(list(histories.values()))
    process = replace(unplaced_process(), origin_ns=origin_ns or 0, has_clock=origin_ns is not None)
    with to.writer(process) as writer:
        stacks = SnapshotStacks(writer.stacks)
        for device in sorted(devices):
            to.progress.check()
            entries = histories.get(device, [])
            try:
                _DeviceStoring(device, entries, _times_ns(entries, origin_ns), stacks, writer).store(snapshot)
            except msgspec.ValidationError as error:
                raise CudaprofError(f"{path} is damaged: a stack in it cannot be read ({error}).") from error


def _origin_ns(histories: Sequence[Sequence[Entry]]) -> int | None:
    """Returns the time of the first event since 1970, or None unless there are events and all have times."""
    times_us = [entry.time_us or 0 for entries in histories for entry in entries]
    return min(times_us, default=0) * _NS_PER_US or None


def _times_ns(entries: Sequence[Entry], origin_ns: int | None) -> Times:
    """Returns the time of each event. Without a clock, the times give only their order."""
    if origin_ns is None:
        return np.arange(len(entries), dtype=np.int64)
    return strictly_rising(np.array([entry.time_us for entry in entries], np.int64) * _NS_PER_US - origin_ns)


class _DeviceStoring:
    """Stores the memory of one device, whose history is `entries`."""

    def __init__(
        self, device: int, entries: Sequence[Entry], times_ns: Times, stacks: SnapshotStacks, writer: ProcessWriter
    ) -> None:
        self._device = device
        self._entries = entries
        self._times_ns = times_ns
        self._stacks = stacks
        self._writer = writer

    def store(self, snapshot: Snapshot) -> None:
        final_segments = [segment for segment in snapshot.segments if segment.device == self._device]
        history = DeviceHistory(final_segments, self._entries, snapshot.allocator_settings)
        tensors = self._columns(history.tensors)
        segments = self._columns(history.segments)
        mappings = self._mappings(sum(segment.total_size for segment in final_segments if segment.is_expandable))
        self._add(ALLOCATIONS.name, tensors, BlockKind.TENSOR)
        self._add(ALLOCATIONS.name, segments, BlockKind.DEVICE)
        self._add(ALLOCATIONS.name, mappings, BlockKind.MAPPED)

        numbers = [number for number, entry in enumerate(self._entries) if entry.action == "oom"]
        failures = [self._entries[number] for number in numbers]
        times_ns = self._times_ns[numbers]
        columns = {
            "time_ns": times_ns,
            "requested_bytes": [failure.size for failure in failures],
            "free_bytes": [failure.device_free for failure in failures],
            "allocated_bytes": _live_bytes(tensors, times_ns),
            "reserved_bytes": _live_bytes(segments, times_ns) + _live_bytes(mappings, times_ns),
            "stack_id": self._stack_ids([failure.frames for failure in failures]),
        }
        self._add(ALLOCATION_FAILURES.name, columns, BlockKind.TENSOR)

    def _add(self, table: str, columns: Columns, kind: BlockKind) -> None:
        self._writer.add(table, with_constants(columns, device=self._device, kind=kind, allocator=Allocator.PYTORCH))

    def _stack_ids(self, stacks: Sequence[Frames]) -> pa.Array:
        return pa.array(map(self._stacks.id_of, stacks), pa.int64())

    def _columns(self, lives: Sequence[Life]) -> Columns:
        times_ns = pa.array(self._times_ns)
        return {
            "start_ns": times_ns.take(pa.array([life.first for life in lives], pa.int64())),
            "end_ns": times_ns.take(pa.array([life.last for life in lives], pa.int64())),
            "address": pa.array([life.address for life in lives], pa.int64()),
            "bytes": pa.array([life.bytes for life in lives], pa.int64()),
            "stack_id": self._stack_ids([life.frames for life in lives]),
        }

    def _mappings(self, final_bytes: int) -> Columns:
        """Returns the memory of expandable segments. It is unmapped in other pieces than it was mapped."""
        numbers = [number for number, entry in enumerate(self._entries) if entry.action in _MAPPING_SIGNS]
        events = [self._entries[number] for number in numbers]
        changes = np.array([_MAPPING_SIGNS[event.action] * event.size for event in events], np.int64)
        initial_bytes = final_bytes - int(changes.sum())
        stack_ids = self._stack_ids([event.frames for event in events])
        totals = initial_bytes + np.cumsum(changes)
        return blocks_of_total(totals, initial_bytes, self._times_ns[numbers], stack_id=stack_ids)


def _live_bytes(blocks: Columns, times_ns: Times) -> Times:
    """Returns the sum of the blocks that are live at each of these few times."""
    sums = []
    for time_ns in times_ns.tolist():
        has_begun = pc.less_equal(blocks["start_ns"], time_ns).fill_null(True)
        lives_on = pc.greater(blocks["end_ns"], time_ns).fill_null(True)
        sums.append(pc.sum(blocks["bytes"].filter(pc.and_(has_begun, lives_on)), min_count=0).as_py())
    return np.array(sums, np.int64)
