"""The records in a spool file. native/spool_format.h defines them.

A spool is a header and then chunks, each with records of one kind. A name is a text that records refer to by id.
A note is a text "key=value", by which the collector says anything that is no event.
"""

import os
import struct
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cudaprof.readers.spool.header import HEADER
from cudaprof.system.threads import map_ahead
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.writer import BATCH_ROWS

# A NumPy array of records of one kind, with the fields that `_LAYOUTS` gives that kind.
Records = NDArray[Any]
Notes = Mapping[str, list[str]]
Result = TypeVar("Result")
LOST_NAME = "(name lost)"
# Chunks with no more than this between them are read in one go.
_MOST_SKIPPED_BYTES = 16 << 10
_MOST_READ_BYTES = 1 << 20


class RecordKind(IntEnum):
    NAME = 0
    NOTE = 1
    DEVICE = 2
    SHAPE = 3  # What launches of one kernel usually have in common.
    KERNEL = 4
    MEMCOPY = 5
    MEMSET = 6
    CALL = 7
    RANGE = 8
    COUNTED = 9  # A launch whose counters were read.
    COUNTER = 10
    VARIANT = 11  # The registers and shared memory of a counted launch.
    COLLECTIVE = 12  # Older spools have this in place of NCCL_OPERATION.
    FUNCTION = 13  # A function of a module that was loaded.
    NODE = 14  # A frame and its parent. A stack is the id of its innermost node.
    CALL_STACK = 15
    SHAPE_STACK = 16  # Where the kernel node of a graph was captured.
    TRANSFER_STACK = 17  # The same for a copy or memset.
    HOST_SAMPLE = 18
    OPERATOR_CALL = 19
    SOURCE_LINE = 20
    THREAD = 21
    MEMORY = 22  # An allocation or a free.
    MEMORY_FAILURE = 23
    DEVICE_MEMORY = 24
    DEVICE_STATE = 25  # Clocks, power and temperature.
    GPU_METRIC = 26
    CUBIN = 27  # The bytes of a module, kept as a text is.
    STALL_SAMPLES = 28
    INSTRUCTION_COUNT = 29
    NCCL_OPERATION = 30
    NCCL_COMMUNICATOR = 31
    SHAPE_CAPTURE = 32  # The launch of NCCL's that the kernel node of a graph replays.
    LIVE_MEMORY = 33  # Only in segments: a record of zeros, and then the blocks that were live at that place.
    LATEST_MEMORY = 34  # A ring of the latest MEMORY records, which has those that SIGKILL kept from being written.


class NodeKind(IntEnum):
    PYTHON = 0
    NATIVE = 1
    MODULE = 2
    OPERATOR = 3
    BACKWARD = 4
    TRACEBACK = 5  # The user's lines that torch.compile compiled into the code of its parent.


def _record(**fields: str) -> np.dtype[Any]:
    """Returns a packed little-endian layout. Each field is given by NumPy's code for its type."""
    return np.dtype([(name, "<" + code) for name, code in fields.items()])


# A chunk begins with its kind and its length, and a text with its id and its length.
_CHUNK_HEAD = struct.Struct("<II")
_TEXT_HEAD = struct.Struct("<QI")
_TIMES = {"start_ns": "i8", "end_ns": "i8"}
SHAPE_SIZES = (
    *("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"),
    *("static_shared_bytes", "dynamic_shared_bytes", "local_bytes"),
)
_TRANSFER = _record(
    **_TIMES,
    bytes="i8",
    **dict.fromkeys(("correlation", "device", "context", "stream", "graph"), "u4"),
    **dict.fromkeys(("direction", "source_memory", "target_memory"), "u1"),
)
_MEMORY_REQUEST = {"stack": "u8", "thread": "u4", "device": "u1", "kind": "u1", "allocator": "u1"}
_MEMORY = _record(time_ns="i8", address="i8", bytes="i8", **_MEMORY_REQUEST)
_INSTRUCTION = _record(counted="i8", function="u8", name="u8", value="i8", cubin="u4", offset="u4")
_LAYOUTS = {
    RecordKind.DEVICE: _record(
        name="u8", memory_bytes="i8", uuid="V16", ordinal="i4", multiprocessors="i4", major="u2", minor="u2"
    ),
    RecordKind.SHAPE: _record(
        id="u8", name="u8", device="i4", context="u4", **dict.fromkeys(SHAPE_SIZES, "i4"), graph="u4", registers="i4"
    ),
    RecordKind.KERNEL: _record(**_TIMES, shape="u8", correlation="u4", stream="u4"),
    RecordKind.MEMCOPY: _TRANSFER,
    RecordKind.MEMSET: _TRANSFER,
    RecordKind.CALL: _record(**_TIMES, name="u8", correlation="u4", thread="u4", result="u4"),
    RecordKind.RANGE: _record(**_TIMES, id="u8", name="u8", domain="u8", thread="u4", style="u1"),
    RecordKind.COUNTED: _record(id="i8", name="u8", uuid="V16", **dict.fromkeys(CONFIGURATION, "i4")),
    RecordKind.COUNTER: _record(counted="i8", name="u8", value="f8", of_set="?"),
    RecordKind.VARIANT: _record(counted="i8", **dict.fromkeys(VARIANT, "i4")),
    RecordKind.COLLECTIVE: _record(**_TIMES, communicator="i8", thread="u4"),
    RecordKind.FUNCTION: _record(name="u8", registers="i4", barriers="i4"),
    RecordKind.NODE: _record(id="u8", parent="u8", name="u8", detail="u8", place="u8", kind="u1"),
    RecordKind.CALL_STACK: _record(stack="u8", correlation="u4"),
    RecordKind.SHAPE_STACK: _record(shape="u8", stack="u8"),
    RecordKind.TRANSFER_STACK: _record(start_ns="i8", stack="u8", correlation="u4"),
    RecordKind.HOST_SAMPLE: _record(**_TIMES, stack="u8", thread="u4"),
    RecordKind.OPERATOR_CALL: _record(**_TIMES, name="u8", arguments="u8", thread="u4"),
    RecordKind.SOURCE_LINE: _record(file="u8", text="u8", line="i4"),
    RecordKind.THREAD: _record(name="u8", thread="u4"),
    RecordKind.MEMORY: _MEMORY,
    RecordKind.LATEST_MEMORY: _MEMORY,
    RecordKind.MEMORY_FAILURE: _record(
        time_ns="i8",
        requested_bytes="i8",
        allocated_bytes="i8",
        reserved_bytes="i8",
        free_bytes="i8",
        **_MEMORY_REQUEST,
    ),
    RecordKind.DEVICE_MEMORY: _record(time_ns="i8", used_bytes="i8", total_bytes="i8", process_bytes="i8", device="u1"),
    RecordKind.DEVICE_STATE: _record(
        time_ns="i8",
        clock_reasons="i8",
        **dict.fromkeys(("sm_clock_mhz", "memory_clock_mhz", "milliwatts", "celsius"), "i4"),
        device="u1",
    ),
    RecordKind.GPU_METRIC: _record(time_ns="i8", name="u8", value="f4", device="u1"),
    RecordKind.STALL_SAMPLES: _INSTRUCTION,
    RecordKind.INSTRUCTION_COUNT: _INSTRUCTION,
    RecordKind.NCCL_OPERATION: _record(
        **_TIMES, capture="u8", function="u8", communicator="i8", bytes="i8", peer="i4", thread="u4"
    ),
    RecordKind.NCCL_COMMUNICATOR: _record(communicator="i8", ranks="i4", rank="i4"),
    RecordKind.SHAPE_CAPTURE: _record(shape="u8", capture="u8"),
}


class Chunk(NamedTuple):
    """The place of a chunk's content in its file."""

    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length


class SpoolFile:
    """An open spool. It is read up to any damage or cut. `whole_bytes` is where its last whole chunk ends.

    `threads` is how many threads `converted` uses.
    """

    def __init__(self, file: BinaryIO, threads: int = 1) -> None:
        self._begin(file, HEADER.size, threads)
        if cut := self._find_chunks():
            kind, chunk = cut
            self._chunks[kind].append(chunk)

    def _begin(self, file: BinaryIO, first_byte: int, threads: int) -> None:
        self.size = 0
        self.bytes_read = 0
        self.whole_bytes = first_byte
        self._file = file
        self._threads = threads
        self._reading = threading.Lock()
        self._chunks: dict[int, list[Chunk]] = defaultdict(list)

    @cached_property
    def names(self) -> dict[int, str]:
        """The text of each name, by its id. Any other id gives `LOST_NAME`."""
        return defaultdict(lambda: LOST_NAME, self.texts(RecordKind.NAME))

    def known_name(self, name_id: int) -> str | None:
        """Returns the text of a name, or None if it is not in the file."""
        text = self.names.get(name_id, LOST_NAME)
        return None if text == LOST_NAME else text

    @cached_property
    def notes(self) -> Notes:
        """The values of each key, in the order of writing. A key that was never written has none."""
        notes: dict[str, list[str]] = defaultdict(list)
        for _, note in self.texts(RecordKind.NOTE):
            key, _, value = note.partition("=")
            notes[key].append(value)
        return notes

    def first_note(self, key: str) -> str | None:
        values = self.notes[key]
        return values[0] if values else None

    def texts(self, kind: RecordKind) -> Iterator[tuple[int, str]]:
        """Gives the id and the text of each whole name or note. A note's id is its time."""
        return ((text_id, data.decode(errors="replace")) for text_id, data in self.undecoded_texts(kind))

    def undecoded_texts(self, kind: RecordKind) -> Iterator[tuple[int, bytes]]:
        """Gives what `texts` gives, but as the bytes that were written."""
        for chunk in self._chunks[kind]:
            content = self._read(chunk.start, chunk.length)
            position = 0
            while position + _TEXT_HEAD.size <= len(content):
                text_id, length = _TEXT_HEAD.unpack_from(content, position)
                start = position + _TEXT_HEAD.size
                position = start + length
                if position <= len(content):
                    yield text_id, content[start:position]

    def batches(self, kind: RecordKind) -> Iterator[Records]:
        """Gives all whole records of a kind. The last batch may be empty."""
        return (self.records(kind, chunks) for chunks in batched(kind, self._chunks[kind]))

    def converted(self, kind: RecordKind, convert: Callable[[Records], Result]) -> Iterator[Result]:
        """Gives what `convert` makes of each of the `batches`. Several threads may call it at once."""
        batches = list(batched(kind, self._chunks[kind]))
        threads = min(self._threads, len(batches))
        return map_ahead(lambda chunks: convert(self.records(kind, chunks)), batches, threads)

    def records(self, kind: RecordKind, chunks: Sequence[Chunk]) -> Records:
        """Returns the whole records in these chunks, which are in the order of the file."""
        layout = _LAYOUTS[kind]
        content = bytearray(layout.itemsize * record_count(kind, chunks))
        filled = 0
        for neighbours in _neighbouring(chunks):
            first_byte = neighbours[0].start
            stretch = memoryview(self._read(first_byte, neighbours[-1].end - first_byte))
            for start, length in neighbours:
                whole = stretch[start - first_byte :][: length - length % layout.itemsize]
                content[filled : filled + len(whole)] = whole
                filled += len(whole)
        return np.frombuffer(content, layout, filled // layout.itemsize)

    def all(self, kind: RecordKind) -> Records:
        return np.concatenate(list(self.batches(kind)))

    def count(self, kind: RecordKind) -> int:
        """Returns how many whole records of a kind there are, without reading them."""
        return record_count(kind, self._chunks[kind])

    def last_chunk(self, kind: RecordKind) -> Records:
        """Returns the records of this kind that were written last."""
        return self.records(kind, self._chunks[kind][-1:])

    def _find_chunks(self, most_bytes: int | None = None) -> tuple[int, Chunk] | None:
        """Lists the further whole chunks, up to any that is invalid or cut. Returns the kind and rest of a cut one."""
        self.size = self._file.seek(0, os.SEEK_END)
        last_kind = max(RecordKind)
        last_byte = self.whole_bytes + (most_bytes or self.size)
        while self.whole_bytes < last_byte:
            self._file.seek(self.whole_bytes)
            head = self._file.read(_CHUNK_HEAD.size)
            start = self.whole_bytes + _CHUNK_HEAD.size
            if len(head) < _CHUNK_HEAD.size or start > self.size:
                return None
            kind, length = _CHUNK_HEAD.unpack(head)
            if kind > last_kind or not length:
                return None
            if start + length > self.size:
                return kind, Chunk(start, self.size - start)
            self._chunks[kind].append(Chunk(start, length))
            self.whole_bytes = start + length
        return None

    def _read(self, start: int, length: int) -> bytes:
        with self._reading:
            self._file.seek(start)
            self.bytes_read += length
            return self._file.read(length)


def batched(kind: RecordKind, chunks: Sequence[Chunk]) -> Iterator[Sequence[Chunk]]:
    """Gives the chunks of each batch. All but the last have at least `BATCH_ROWS` records, so they are final."""
    record_bytes = _LAYOUTS[kind].itemsize
    first = rows = 0
    for after, chunk in enumerate(chunks, 1):
        rows += chunk.length // record_bytes
        if rows >= BATCH_ROWS:
            yield chunks[first:after]
            first = after
            rows = 0
    yield chunks[first:]


def record_count(kind: RecordKind, chunks: Sequence[Chunk]) -> int:
    record_bytes = _LAYOUTS[kind].itemsize
    return sum(chunk.length // record_bytes for chunk in chunks)


def _neighbouring(chunks: Sequence[Chunk]) -> Iterator[list[Chunk]]:
    """Gives the chunks in groups that are worth reading in one go."""
    group: list[Chunk] = []
    for chunk in chunks:
        if group and (
            chunk.start - group[-1].end > _MOST_SKIPPED_BYTES or chunk.end - group[0].start > _MOST_READ_BYTES
        ):
            yield group
            group = []
        group.append(chunk)
    if group:
        yield group


def encoded_chunk(kind: RecordKind, content: bytes) -> bytes:
    """Returns a chunk as a spool holds it. A spool has no empty chunks."""
    return _CHUNK_HEAD.pack(kind, len(content)) + content if content else b""


def encoded_text(text_id: int, text: str) -> bytes:
    return _TEXT_HEAD.pack(text_id, len(text.encode())) + text.encode()


def no_records(kind: RecordKind) -> Records:
    return np.empty(0, _LAYOUTS[kind])
