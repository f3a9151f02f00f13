"""Encodes the kernels and API calls of a spool while it grows, and puts them on a shelf for `read_spools`.

Each batch is converted by the ordinary code, which is shown only the records near it. That is a guess: a kernel's call
may be written much later, for one. A wrong guess wastes time and does no harm, since the shelf goes by fingerprints.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.binaries import symbols_so_far
from cudaprof.readers.spool.events import SpoolEvents
from cudaprof.readers.spool.frames import NodeFrames
from cudaprof.readers.spool.growing import GrowingSpool
from cudaprof.readers.spool.header import SpoolHeader
from cudaprof.readers.spool.nodes import NodeStacks
from cudaprof.readers.spool.reader import spool_process
from cudaprof.readers.spool.records import Chunk, RecordKind, batched, record_count
from cudaprof.symbols.lookup import Binary, BinarySymbols
from cudaprof.trace.declaration import StoredTable
from cudaprof.trace.row_groups import RowGroup, Shelf, schema_with
from cudaprof.trace.schema import API_CALLS, KERNELS
from cudaprof.trace.stacks import StackWriter
from cudaprof.trace.writer import ProcessWriter

# A smaller spool has no full batch.
LEAST_BYTES = 8 << 20
# A batch is converted with this many records of each kind before and after it.
_MARGIN_RECORDS = 1 << 15
# Calls are kept for kernels that are still to come, but no more than this many.
_MOST_KEPT_CALLS = 1 << 21
_CALL_KINDS = (RecordKind.CALL, RecordKind.CALL_STACK)
_STACK_KINDS = (RecordKind.NODE, RecordKind.SOURCE_LINE)
# These keep coming, and neither kernels nor calls depend on them.
_UNUSED_KINDS = (
    *(RecordKind.MEMCOPY, RecordKind.MEMSET, RecordKind.TRANSFER_STACK, RecordKind.RANGE, RecordKind.MEMORY),
    *(RecordKind.HOST_SAMPLE, RecordKind.OPERATOR_CALL),
    *(RecordKind.DEVICE_MEMORY, RecordKind.DEVICE_STATE, RecordKind.GPU_METRIC),
)


class SpoolAhead:
    """Follows one spool. Its memory grows with the names, shapes and stacks, but not with the events."""

    def __init__(self, file: BinaryIO, header: SpoolHeader, zero_ns: int, shelf: Shelf) -> None:
        self._spool = GrowingSpool(file)
        self._header = header
        self._zero_ns = zero_ns
        self._shelf = shelf
        self._chunks: dict[RecordKind, list[Chunk]] = {kind: [] for kind in (*_CALL_KINDS, RecordKind.KERNEL)}
        # For both kinds that are encoded, where the last batch that is on the shelf ends.
        self._shelved_bytes = {RecordKind.CALL: 0, RecordKind.KERNEL: 0}
        self._symbols: dict[Binary, BinarySymbols] = {}
        # The stacks, by the numbers of records that they were made from.
        self._stacks: dict[tuple[int, ...], NodeStacks] = {}

    def catch_up(self) -> int:
        """Notes what has been written, and returns where that ends."""
        self._spool.catch_up()
        for kind, chunks in self._chunks.items():
            chunks += self._spool.take(kind)
        for kind in _UNUSED_KINDS:
            self._spool.take(kind)
        return self._spool.whole_bytes

    def shelve_next(self, settled_bytes: int) -> bool:
        """Encodes the earliest full batch that ends by `settled_bytes`. Returns whether there was one."""
        ready = []
        for kind, shelved_bytes in self._shelved_bytes.items():
            waiting = [chunk for chunk in self._chunks[kind] if shelved_bytes < chunk.end <= settled_bytes]
            batches = batched(kind, waiting)
            batch = next(batches)
            is_full = next(batches, None) is not None
            if is_full:
                ready.append((batch[-1].end, kind, batch))
        if not ready:
            return False

        end_byte, kind, batch = min(ready)
        self._shelve(kind, batch)
        self._shelved_bytes[kind] = end_byte
        self._forget_old_chunks()
        return True

    def _shelve(self, kind: RecordKind, batch: Sequence[Chunk]) -> None:
        spool = self._spool
        for call_kind in _CALL_KINDS:
            spool.put(call_kind, self._around(call_kind, batch))
        process = spool_process(spool, self._header, origin_ns=0, rank=None)
        writer = ProcessWriter(Path(), process, devices=())  # It is given nothing to write.
        events = SpoolEvents(spool, writer, self._current_stacks(), self._zero_ns)

        def groups(table: StoredTable, batches: Iterator[Columns]) -> list[RowGroup]:
            completed = [writer.completed(table.name, columns) for columns in batches]
            return [RowGroup(table, schema_with(table, arrays), arrays) for arrays in completed if arrays]

        if kind is RecordKind.CALL:
            spool.put(kind, batch)
            (group,) = groups(API_CALLS, events.calls())
        else:
            for columns in events.calls():
                writer.completed(API_CALLS.name, columns)
            # The kernels before the batch tell which launches have had their first kernel.
            spool.put(kind, _last(kind, self._before(kind, batch[0].start), _MARGIN_RECORDS))
            groups(KERNELS, events.kernels())
            spool.put(kind, batch)
            (group,) = groups(KERNELS, events.kernels())
        for shown_kind in self._chunks:
            spool.take(shown_kind)
        self._shelf.put(group)

    def _current_stacks(self) -> NodeStacks:
        counts = tuple(self._spool.count(kind) for kind in _STACK_KINDS)
        if counts not in self._stacks:
            self._symbols = symbols_so_far(self._spool, self._header, self._symbols)
            frames = NodeFrames(self._spool, self._header, self._symbols)
            self._stacks = {counts: NodeStacks(self._spool, frames, StackWriter())}
        return self._stacks[counts]

    def _before(self, kind: RecordKind, byte: int) -> list[Chunk]:
        return [chunk for chunk in self._chunks[kind] if chunk.start < byte]

    def _around(self, kind: RecordKind, batch: Sequence[Chunk]) -> list[Chunk]:
        """Returns the chunks of a kind that were written during the batch, with a margin on either side."""
        chunks = self._chunks[kind]
        before = self._before(kind, batch[0].start)
        after = chunks[len(self._before(kind, batch[-1].end)) :]
        during = chunks[len(before) : len(chunks) - len(after)]
        return [*_last(kind, before, _MARGIN_RECORDS), *during, *_first(kind, after, _MARGIN_RECORDS)]

    def _forget_old_chunks(self) -> None:
        for kind, chunks in self._chunks.items():
            if kind is RecordKind.KERNEL:
                old = self._before(kind, self._shelved_bytes[kind])
                kept = _last(kind, old, _MARGIN_RECORDS)
            else:
                old = self._before(kind, self._shelved_bytes[RecordKind.CALL])
                kept = _last(kind, old, _MOST_KEPT_CALLS)
            del chunks[: len(old) - len(kept)]


def _first(kind: RecordKind, chunks: Sequence[Chunk], records: int) -> list[Chunk]:
    """Returns as many of the first chunks as it takes to have this many records."""
    taken = []
    for chunk in chunks:
        if records <= 0:
            break
        taken.append(chunk)
        records -= record_count(kind, [chunk])
    return taken


def _last(kind: RecordKind, chunks: Sequence[Chunk], records: int) -> list[Chunk]:
    return _first(kind, chunks[::-1], records)[::-1]
