"""Reads what is new in the spool of a running process, and in the *segments* that hold its events if it stands by.

No file stays open between two looks, since that would keep the room of a deleted one.
"""

import re
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from cudaprof.analysis.live.kernels import Kernels
from cudaprof.readers.spool.events import spool_devices
from cudaprof.readers.spool.growing import GrowingSpool
from cudaprof.readers.spool.header import HEADER
from cudaprof.readers.spool.records import LOST_NAME, RecordKind, Records, no_records
from cudaprof.trace.writer import Device

Value = TypeVar("Value")
UNKNOWN_ORDINAL = -1
# What was written before the last so many bytes is passed over, but for names and the like.
MOST_BEHIND_BYTES = 128 << 20
_PIECE_BYTES = 2 << 20
# The collector writes a name or a shape again once it has met about 16,000 others. So older ones can be forgotten.
_MOST_REMEMBERED = 1 << 17
# Only damage gives a time that is further ahead of our clock.
_MOST_AHEAD_NS = 24 * 3600 * 10**9
_SEGMENT_NUMBER = re.compile(r".*\.(\d+)\.events")
EVENT_KINDS = (RecordKind.KERNEL, RecordKind.MEMCOPY, RecordKind.MEMSET, RecordKind.CALL, RecordKind.RANGE)
_READING_KINDS = (RecordKind.MEMORY, RecordKind.DEVICE_STATE, RecordKind.DEVICE_MEMORY)
_SHAPE_FIELDS = no_records(RecordKind.SHAPE).dtype.names or ()
_SHAPE_NAME = _SHAPE_FIELDS.index("name")
_SHAPE_DEVICE = _SHAPE_FIELDS.index("device")


@dataclass(frozen=True, eq=False)
class Piece:
    """Some new records with sound times, by their kinds. If events `were_skipped`, it has only the GPUs' memory."""

    records: Mapping[RecordKind, Records]
    were_skipped: bool

    def of(self, kind: RecordKind) -> Records:
        return self.records.get(kind, no_records(kind))

    @property
    def latest_ns(self) -> int:
        return max((int(_last_times(records).max(initial=0)) for records in self.records.values()), default=0)


class FollowedSpool:
    """One process. `names` and `shapes` have the latest texts and records of those kinds, by their ids."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: OrderedDict[int, str] = OrderedDict()
        self.shapes: OrderedDict[int, tuple[Any, ...]] = OrderedDict()
        self.devices: dict[int | None, Device] = {}
        self.stands_by = False
        self.has_segments = False
        # How far each file has been read.
        self._read_bytes = {path: HEADER.size}

    @property
    def is_asleep(self) -> bool:
        return self.stands_by and not self.has_segments

    @property
    def newest_file(self) -> Path:
        """The file to which its events last went."""
        return next(reversed(self._read_bytes))

    def read_new(self) -> Iterator[Piece]:
        yield from self._pieces([self.path])
        if self.stands_by:
            for piece in self._pieces_of_segments():
                yield from self._pieces([self.path])  # Its shapes may have been written meanwhile.
                yield piece

    def kernels(self, records: Records) -> Kernels:
        """Gives kernels their names and devices."""
        encoded = pa.array(records["shape"]).dictionary_encode()
        shape_ids = encoded.dictionary.to_pylist()
        shapes = [self.shapes.get(shape_id) for shape_id in shape_ids]
        symbols = [self.names.get(shape[_SHAPE_NAME], LOST_NAME) if shape else LOST_NAME for shape in shapes]
        ordinals = [shape[_SHAPE_DEVICE] if shape else UNKNOWN_ORDINAL for shape in shapes]
        starts_ns = np.ascontiguousarray(records["start_ns"])
        ends_ns = np.ascontiguousarray(records["end_ns"])
        return Kernels(starts_ns, ends_ns, encoded.indices.to_numpy(), shape_ids, symbols, ordinals)

    def _pieces_of_segments(self) -> Iterator[Piece]:
        numbered = {}
        for path in self.path.parent.glob(f"{self.path.stem}.*.events"):
            if match := _SEGMENT_NUMBER.fullmatch(path.name):
                numbered[int(match[1])] = path
        segments = [numbered[number] for number in sorted(numbered)]
        self.has_segments = bool(segments)
        # Unless the last segment that was read is still there, the events go on after a gap.
        if segments and not self._read_bytes.keys() & set(segments):
            yield Piece({}, were_skipped=True)
        self._read_bytes = {path: self._read_bytes.get(path, 0) for path in (self.path, *segments)}
        yield from self._pieces(segments)

    def _pieces(self, paths: list[Path]) -> Iterator[Piece]:
        """Gives what is new in files that follow each other, up to what they held at the call."""
        sizes = {}
        for path in paths:
            with suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
        behind_bytes = sum(size - self._read_bytes[path] for path, size in sizes.items())
        for path, size in sizes.items():
            with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
                while self._read_bytes[path] < size:
                    spool = GrowingSpool(file, self._read_bytes[path])
                    spool.catch_up(_PIECE_BYTES)
                    piece_bytes = spool.whole_bytes - self._read_bytes[path]
                    if not piece_bytes:
                        break  # The next chunk is still being written, or is damaged.
                    self._read_bytes[path] = spool.whole_bytes
                    self._remember(spool)
                    yield _piece_of(spool, skips_events=behind_bytes > MOST_BEHIND_BYTES)
                    behind_bytes -= piece_bytes

    def _remember(self, spool: GrowingSpool) -> None:
        _keep_latest(self.names, dict(spool.names))
        _keep_latest(self.shapes, {shape[0]: shape for shape in spool.all(RecordKind.SHAPE).tolist()})
        self.stands_by |= bool(spool.notes["standby"])
        if spool.count(RecordKind.DEVICE):
            spool.names.update(self.names)  # A device's name may be in an earlier piece.
            self.devices |= {device.ordinal: device for device in spool_devices(spool)}


def _piece_of(spool: GrowingSpool, skips_events: bool) -> Piece:
    kinds = [RecordKind.DEVICE_MEMORY] if skips_events else [*EVENT_KINDS, *_READING_KINDS]
    return Piece({kind: _with_sound_times(spool.all(kind)) for kind in kinds if spool.count(kind)}, skips_events)


def _with_sound_times(records: Records) -> Records:
    """Leaves out what has lost its times, and ranges that are still open."""
    last_ns = _last_times(records)
    first_ns = records["start_ns"] if "start_ns" in (records.dtype.names or ()) else last_ns
    is_sound = (first_ns > 0) & (first_ns <= last_ns) & (last_ns < time.time_ns() + _MOST_AHEAD_NS)
    return records if is_sound.all() else records[is_sound]


def _last_times(records: Records) -> Records:
    return records["end_ns" if "end_ns" in (records.dtype.names or ()) else "time_ns"]


def _keep_latest(kept: OrderedDict[int, Value], new: Mapping[int, Value]) -> None:
    for key, value in new.items():
        kept[key] = value
        kept.move_to_end(key)
    while len(kept) > _MOST_REMEMBERED:
        kept.popitem(last=False)
