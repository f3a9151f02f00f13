"""The latest events of a running process, which can be stored as a small trace of their own."""

from collections import deque
from pathlib import Path

import numpy as np

from cudaprof.analysis.live.kernels import Kernels
from cudaprof.readers.spool.following import EVENT_KINDS, FollowedSpool, Piece
from cudaprof.readers.spool.header import HEADER, MAGIC, VERSIONS
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.records import RecordKind, Records, encoded_chunk, encoded_text, no_records
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

# Enough for about 100,000 launches, or 250,000 kernels in graphs.
MOST_BYTES = 8 << 20
# A program that does little writes many small pieces.
_MOST_PIECES = 2000


class LatestEvents:
    def __init__(self, spool: FollowedSpool) -> None:
        self._spool = spool
        self._pieces: deque[dict[RecordKind, Records]] = deque()
        self._bytes = 0

    def add(self, piece: Piece) -> None:
        if piece.were_skipped:
            self._pieces.clear()
            self._bytes = 0
        events = {kind: records for kind, records in piece.records.items() if kind in EVENT_KINDS}
        if events:
            self._pieces.append(events)
            self._bytes += _bytes_of(events)
        while len(self._pieces) > 1 and (self._bytes > MOST_BYTES or len(self._pieces) > _MOST_PIECES):
            self._bytes -= _bytes_of(self._pieces.popleft())

    def kernels(self) -> Kernels:
        return self._spool.kernels(self._all(RecordKind.KERNEL))

    def stored(self, folder: Path, zero_ns: int, progress: Progress) -> Trace:
        """Stores the events, without stacks, in an empty folder. The time `zero_ns` becomes 0."""
        records = {kind: self._all(kind) for kind in EVENT_KINDS}
        shapes = [self._spool.shapes.get(shape_id) for shape_id in _distinct(records[RecordKind.KERNEL]["shape"])]
        records[RecordKind.SHAPE] = np.array(list(filter(None, shapes)), no_records(RecordKind.SHAPE).dtype)
        named = [records[kind]["name"] for kind in (RecordKind.SHAPE, RecordKind.CALL, RecordKind.RANGE)]
        name_ids = _distinct(np.concatenate([*named, records[RecordKind.RANGE]["domain"]]))
        names = self._spool.names
        texts = b"".join(encoded_text(name_id, names[name_id]) for name_id in name_ids if name_id in names)

        path = folder / "latest.spool"
        with path.open("wb") as file:
            file.write(HEADER.pack(MAGIC, VERSIONS[-1], 0, zero_ns, 0, 0, 0, 0))
            file.write(encoded_chunk(RecordKind.NAME, texts))
            file.writelines(encoded_chunk(kind, of_kind.tobytes()) for kind, of_kind in records.items())
        return Trace(folder, read_spools([path], folder, zero_ns, None, progress).processes)

    def _all(self, kind: RecordKind) -> Records:
        return np.concatenate([no_records(kind), *(piece[kind] for piece in self._pieces if kind in piece)])


def _bytes_of(events: dict[RecordKind, Records]) -> int:
    return sum(records.nbytes for records in events.values())


def _distinct(ids: Records) -> list[int]:
    return list(np.unique(ids).tolist())
