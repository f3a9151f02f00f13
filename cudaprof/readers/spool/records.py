"""The records in a spool file. native/spool_format.h defines them."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cudaprof.readers.spool.header import HEADER
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.writer import BATCH_ROWS

Records = NDArray[Any]


class RecordKind(IntEnum):
    NAME = 0
    NOTE = 1
    DEVICE = 2
    SHAPE = 3
    KERNEL = 4
    MEMCOPY = 5
    MEMSET = 6
    CALL = 7
    RANGE = 8
    COUNTED = 9
    COUNTER = 10
    VARIANT = 11
    COLLECTIVE = 12
    FUNCTION = 13


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype([(name, "<" + code) for name, code in fields.items()])


_CHUNK = struct.Struct("<II")
_TEXT = struct.Struct("<QI")
_TIMES = {"start_ns": "i8", "end_ns": "i8"}
SHAPE_FIELDS = dict.fromkeys(
    [f"{extent}_{axis}" for extent in ("grid", "block") for axis in "xyz"]
    + ["static_shared_bytes", "dynamic_shared_bytes", "local_bytes"],
    "i4",
)
_TRANSFER = _record(
    **_TIMES,
    bytes="i8",
    **dict.fromkeys(("correlation", "device", "context", "stream", "graph"), "u4"),
    **dict.fromkeys(("direction", "source_memory", "target_memory"), "u1"),
)
RECORDS = {
    RecordKind.DEVICE: _record(
        name="u8", memory_bytes="i8", uuid="V16", ordinal="i4", multiprocessors="i4", major="u2", minor="u2"
    ),
    RecordKind.SHAPE: _record(
        id="u8", name="u8", device="i4", context="u4", **SHAPE_FIELDS, graph="u4", registers="i4"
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
}


class SpoolFile:
    """Reads as far as the file makes sense; `whole_bytes` says how far that is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._chunks: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.size = file.seek(0, 2)
        self.bytes_read = 0
        self.whole_bytes = HEADER.size
        while len(head := self._read(self.whole_bytes, _CHUNK.size)) == _CHUNK.size:
            kind, length = _CHUNK.unpack(head)
            start = self.whole_bytes + _CHUNK.size
            if kind > max(RecordKind) or not length:
                break
            self._chunks[kind].append((start, min(length, self.size - start)))
            if start + length > self.size:
                break
            self.whole_bytes = start + length

    def _read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        self.bytes_read += length
        return self._file.read(length)

    def texts(self, kind: RecordKind) -> Iterator[tuple[int, str]]:
        for chunk in (self._read(*place) for place in self._chunks[kind]):
            at = 0
            while at + _TEXT.size <= len(chunk):
                key, length = _TEXT.unpack_from(chunk, at)
                at += _TEXT.size + length
                if at <= len(chunk):
                    yield key, chunk[at - length : at].decode(errors="replace")

    def notes(self) -> dict[str, list[str]]:
        """The values of each key, in the order of writing. A key that was never written has none."""
        notes: dict[str, list[str]] = defaultdict(list)
        for _, note in self.texts(RecordKind.NOTE):
            key, _, value = note.partition("=")
            notes[key].append(value)
        return notes

    def batches(self, kind: RecordKind) -> Iterator[Records]:
        record = RECORDS[kind]
        pending = bytearray()
        for start, length in self._chunks[kind]:
            pending += self._read(start, length - length % record.itemsize)
            if len(pending) >= BATCH_ROWS * record.itemsize:
                yield np.frombuffer(pending, record)
                pending = bytearray()
        yield np.frombuffer(pending, record)

    def last_batch(self, kind: RecordKind) -> Records:
        """The whole records of the last chunk of this kind, if there is one."""
        record = RECORDS[kind]
        start, length = self._chunks[kind][-1] if self._chunks[kind] else (0, 0)
        return np.frombuffer(self._read(start, length - length % record.itemsize), record)

    def all(self, kind: RecordKind) -> Records:
        return np.concatenate(list(self.batches(kind)))
