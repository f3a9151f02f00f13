"""Reads the events that PyTorch's profiler writes with `profile_memory=True`.

Each tells of one allocation or free of a tensor, and of the allocator's running totals after it. Segments have no
events, and neither have tensors from before the trace or of threads that were not profiled. The totals tell those.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from cudaprof.readers.input.chrome_events import Event, listed_arguments
from cudaprof.readers.lookup import Columns, columns_of, joined_batch
from cudaprof.readers.memory.columns import ALLOCATING_OPERATOR, strictly_rising, with_constants
from cudaprof.readers.memory.levels import blocks_of_total
from cudaprof.readers.memory.pairing import blocks_of
from cudaprof.readers.pytorch.arguments import Int32
from cudaprof.readers.scopes.launches import ScopedLaunches
from cudaprof.trace.arrays import Integers, Times, groups, pieces, stable_order
from cudaprof.trace.memory import Allocator, BlockKind
from cudaprof.trace.schema import ALLOCATION_FAILURES, ALLOCATIONS
from cudaprof.trace.writer import BATCH_ROWS, ProcessWriter

_FAILURE_NAME = "[OutOfMemory]"
MEMORY_EVENT_NAMES = frozenset(("[memory]", _FAILURE_NAME))
# The number of c10::DeviceType::CUDA, which AMD's GPUs have too.
_CUDA = 1
_FIGURES = ("device", "address", "bytes", "allocated_bytes", "reserved_bytes")


class _Arguments(Struct, gc=False):
    device_type: int | None = field(default=None, name="Device Type")
    device: Int32 = field(default=0, name="Device Id")
    bytes: int = field(default=0, name="Bytes")
    # Early traces lack these three, and a failure has no address.
    address: int | None = field(default=None, name="Addr")
    allocated_bytes: int | None = field(default=None, name="Total Allocated")
    reserved_bytes: int | None = field(default=None, name="Total Reserved")


_DECODER = msgspec.json.Decoder(list[_Arguments], strict=False)


def gpu_memory_events(events: Sequence[Event]) -> tuple[list[Event], Columns]:
    """Returns those memory events that are of a GPU, and the columns that come from their arguments."""
    kept = []
    arguments = []
    for event, decoded in zip(events, _DECODER.decode(listed_arguments(events)), strict=True):
        if decoded.device_type == _CUDA:
            kept.append(event)
            arguments.append(decoded)
    columns = {key: pa.array(list(map(attrgetter(key), arguments)), pa.int64()) for key in _FIGURES}
    columns["has_failed"] = pa.array([event.name == _FAILURE_NAME for event in kept], pa.bool_())
    return kept, columns


def store_memory(table: pa.Table, launches: ScopedLaunches | None, writer: ProcessWriter) -> None:
    """Stores one process's memory events, which have the columns of `gpu_memory_events` and of any host event."""
    events = joined_batch(table.to_batches())
    events = events.take(stable_order(events["start_ns"].to_numpy()))
    columns = columns_of(events)
    columns["stack_id"] = _stack_ids(events, launches) if launches else pa.nulls(len(events), pa.int64())
    columns["time_ns"] = strictly_rising(columns.pop("start_ns").to_numpy())
    events = pa.record_batch(columns)

    failures = events.filter(events["has_failed"])
    columns = columns_of(
        failures.select(["time_ns", "device", "thread", "stack_id", "allocated_bytes", "reserved_bytes"])
    )
    columns["requested_bytes"] = failures["bytes"]
    writer.add(ALLOCATION_FAILURES.name, with_constants(columns, kind=BlockKind.TENSOR, allocator=Allocator.PYTORCH))
    for device, rows in groups(events["device"].to_numpy()):
        for blocks in _blocks(events.take(rows)):
            writer.add(ALLOCATIONS.name, with_constants(blocks, device=device, allocator=Allocator.PYTORCH))


def _stack_ids(events: pa.RecordBatch, launches: ScopedLaunches) -> pa.Array:
    scopes = launches.scopes
    times_ns = events["start_ns"].to_numpy()
    innermost = scopes.innermost(events["thread"].to_numpy(), times_ns, times_ns)
    is_telling = scopes.whose_frame(lambda frame: not ALLOCATING_OPERATOR.fullmatch(frame.name))
    return launches.stacks.ids_of(scopes.nearest(innermost, is_telling))


def _blocks(events: pa.RecordBatch) -> Iterator[Columns]:
    """Gives the tensors and the segments of one device."""
    times_ns = events["time_ns"].to_numpy()
    changes = np.asarray(pc.if_else(events["has_failed"], 0, events["bytes"]))
    # For each event, how it changes the sum of the tensors whose allocations are in the trace.
    known_changes = np.zeros(len(events), np.int64)
    for tensors in _tensors(events, changes):
        _add_at(known_changes, times_ns, tensors["start_ns"], tensors["bytes"])
        _add_at(known_changes, times_ns, tensors["end_ns"], pc.negate(tensors["bytes"]))
        yield columns_of(tensors)

    allocated = _allocated_bytes(events, changes)
    others = blocks_of_total(allocated - np.cumsum(known_changes), int(allocated[0] - changes[0]), times_ns)
    yield with_constants(others, kind=BlockKind.TENSOR)
    if not events["reserved_bytes"].null_count:
        reserved = events["reserved_bytes"].to_numpy()
        segments = blocks_of_total(
            reserved, int(reserved[0]), times_ns, **columns_of(events.select(["thread", "stack_id"]))
        )
        yield with_constants(segments, kind=BlockKind.DEVICE)


def _tensors(events: pa.RecordBatch, changes: Integers) -> Iterator[pa.RecordBatch]:
    """Gives the tensors whose allocations are among these events."""
    selected = events.select(["time_ns", "address", "thread", "stack_id"])
    sizes = np.where(events["address"].is_valid(), changes, 0)  # Without an address, no free can be matched.
    batches = (
        with_constants(columns_of(selected[piece]) | {"bytes": sizes[piece]}, kind=BlockKind.TENSOR)
        for piece in pieces(len(events), BATCH_ROWS)
    )
    for blocks in blocks_of(batches):
        blocks.pop("free_stack_id", None)  # A tensor is freed wherever its last reference happens to go.
        blocks.setdefault("end_ns", pa.nulls(len(blocks["bytes"]), pa.int64()))
        yield pa.record_batch(blocks).filter(blocks["start_ns"].is_valid())


def _add_at(changes: Integers, times_ns: Times, when_ns: pa.Array, amounts: pa.Array) -> None:
    """Adds each amount to the change of the event at its time, unless that time is null."""
    events = np.searchsorted(times_ns, when_ns.drop_null().to_numpy())
    np.add.at(changes, events, amounts.filter(when_ns.is_valid()).to_numpy())


def _allocated_bytes(events: pa.RecordBatch, changes: Integers) -> Integers:
    """Returns the total after each event. If the trace does not state it, it is the least that the events allow."""
    if not events["allocated_bytes"].null_count:
        return np.asarray(events["allocated_bytes"])
    sums = np.cumsum(changes)
    return np.asarray(sums - min(sums.min(), 0))
