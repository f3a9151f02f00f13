"""Turns the memory records of a spool into the tables of allocations, their failures and device memory."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns
from cudaprof.readers.memory.pairing import blocks_of
from cudaprof.readers.spool.nodes import NodeStacks
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.memory import Allocator, BlockKind
from cudaprof.trace.schema import ALLOCATION_FAILURES, ALLOCATIONS, DEVICE_MEMORY
from cudaprof.trace.writer import choices

# These two are in the order of the numbers in spool_format.h, whose allocators count from 1.
KINDS = (
    *(BlockKind.DEVICE, BlockKind.PINNED, BlockKind.MANAGED, BlockKind.POOL),
    *(BlockKind.MAPPED, BlockKind.ARRAY, BlockKind.TENSOR),
)
ALLOCATORS = (Allocator.PYTORCH, Allocator.XLA, Allocator.CUPY)


class SpoolMemory:
    """Converts the memory records of a spool. The time `zero_ns` becomes 0."""

    def __init__(self, spool: SpoolFile, stacks: NodeStacks, zero_ns: int) -> None:
        self._spool = spool
        self._stacks = stacks
        self._zero_ns = zero_ns

    def all(self) -> Iterator[tuple[str, Columns]]:
        """Gives each batch with the name of its table."""
        for blocks in blocks_of(map(self._event_columns, self._events())):
            yield ALLOCATIONS.name, blocks
        for failures in self._spool.batches(RecordKind.MEMORY_FAILURE):
            sizes = _sizes(failures, "requested_bytes", "allocated_bytes", "reserved_bytes", "free_bytes")
            yield ALLOCATION_FAILURES.name, self._request_columns(failures) | sizes
        for readings in self._spool.batches(RecordKind.DEVICE_MEMORY):
            sizes = _sizes(readings, "used_bytes", "total_bytes", "process_bytes")
            yield DEVICE_MEMORY.name, {"time_ns": self._times(readings), "device": readings["device"], **sizes}

    def _events(self) -> Iterator[Records]:
        """Gives the allocations and frees that were written, and then those that a killed process left unwritten."""
        written_until_ns = 0
        for events in self._spool.batches(RecordKind.MEMORY):
            written_until_ns = int(events["time_ns"].max(initial=written_until_ns))
            yield events
        latest = self._spool.all(RecordKind.LATEST_MEMORY)
        is_unwritten = latest["time_ns"] > written_until_ns
        # If the ring has gone round since the last write, records are missing in between, so it is left out.
        if not is_unwritten.all():
            unwritten = latest[is_unwritten]
            yield unwritten[np.argsort(unwritten["time_ns"])]

    def _times(self, records: Records) -> pa.Array:
        return pa.array(records["time_ns"] - self._zero_ns)

    def _event_columns(self, events: Records) -> Columns:
        return self._request_columns(events) | {"address": events["address"], "bytes": events["bytes"]}

    def _request_columns(self, requests: Records) -> Columns:
        """Returns the columns that allocations, frees and failures share."""
        is_tensor = requests["kind"] == KINDS.index(BlockKind.TENSOR)
        is_on_host = requests["kind"] == KINDS.index(BlockKind.PINNED)
        allocators = requests["allocator"].astype(int) - 1
        allocators[is_tensor & (allocators < 0)] = ALLOCATORS.index(Allocator.PYTORCH)
        return {
            "time_ns": self._times(requests),
            "device": pa.array(requests["device"], mask=is_on_host),
            "kind": choices(requests["kind"], KINDS),
            "allocator": choices(allocators, ALLOCATORS),
            "thread": requests["thread"],
            "stack_id": self._stacks.ids(self._stacks.numbers(requests["stack"])),
        }


def _sizes(records: Records, *fields: str) -> Columns:
    """Returns these fields as columns, with null for the negative numbers by which the collector says "unknown"."""
    return {field: pa.array(records[field], mask=records[field] < 0) for field in fields}
