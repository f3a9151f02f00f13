"""Joins the spool of a process that stands by, which has only lasting records, with the segments that hold its events.

The result is an ordinary spool. native/spool.h and native/segments.h describe the parts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from cudaprof.readers.spool.growing import GrowingSpool
from cudaprof.readers.spool.header import HEADER, read_header
from cudaprof.readers.spool.records import RecordKind, encoded_chunk, no_records


@dataclass(frozen=True)
class Joined:
    """A spool that was joined. Its times are by its host's clock."""

    path: Path
    host: str | None
    start_ns: int
    # Whether its process has a flight recorder.
    has_ring: bool
    # It has all events from this time on. The flight recorder has dropped some or all of the earlier ones.
    whole_from_ns: int
    # The flight recorder begins no segment while the GPU does nothing, so this is shortly before its last work.
    newest_segment_ns: int

    @property
    def stem(self) -> str:
        return self.path.stem


def join_all(files: Iterable[Path], folder: Path, *, have_ended: bool) -> list[Joined]:
    """Joins each spool among `files` that has segments there, into `folder`.

    If the processes `have_ended`, a spool that was cut short stays marked so.
    """
    spools = []
    segments: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(files):
        if path.suffix == ".spool":
            spools.append(path)
        elif path.suffix == ".events":
            segments[path.name.partition(".")[0]].append(path)
    folder.mkdir(exist_ok=True)
    joined = [_join(path, segments[path.stem], folder / path.name, have_ended) for path in spools]
    return [spool for spool in joined if spool]


def common_start_ns(spools: Sequence[Joined], spool: Joined) -> int:
    """Returns from when to keep a flight recorder's spool, so that the busy processes of its host begin together."""
    latest_ns = max(_dropped_until_ns(other) for other in spools if other.host == spool.host)
    has_worked_since = spool.newest_segment_ns >= latest_ns
    return latest_ns if has_worked_since else _dropped_until_ns(spool)


def _dropped_until_ns(spool: Joined) -> int:
    return spool.whole_from_ns if spool.has_ring and spool.whole_from_ns > spool.start_ns else 0


def _start_of(segment: Path) -> int:
    return int(segment.name.split(".")[1])


def _join(spool: Path, segments: list[Path], target: Path, has_ended: bool) -> Joined | None:
    header = read_header(spool)
    with ExitStack() as stack:
        # All are opened at once, since the flight recorder may drop the oldest meanwhile.
        opened = {}
        for path in sorted(segments, key=_start_of):
            with suppress(FileNotFoundError):
                opened[_start_of(path)] = stack.enter_context(path.open("rb", buffering=0))
        if not header or not opened:
            return None
        # The events are measured first, so that the lasting records have all that those refer to.
        events = [_written_so_far(file, first_byte=0) for file in opened.values()]
        lasting = stack.enter_context(spool.open("rb", buffering=0))
        parsed = _written_so_far(lasting, first_byte=HEADER.size)
        output = stack.enter_context(target.open("wb"))

        lasting.seek(0)
        fields = list(HEADER.unpack(lasting.read(HEADER.size)))
        output.seek(HEADER.size)
        for kind, content in chain(parsed.contents(), _with_first_live_blocks(events)):
            if has_ended or kind != RecordKind.LATEST_MEMORY:  # A running process rewrites it as it is read.
                output.write(encoded_chunk(kind, content))
        is_whole = not has_ended or header.finished_bytes == parsed.size
        fields[4] = output.tell() if is_whole else 0  # `finished_bytes`
        output.seek(0)
        output.write(HEADER.pack(*fields))

        starts_ns = list(opened)
        # The first segment that is left of a ring may lack names that were in the one before it.
        has_ring = bool(parsed.notes["flight_recorder"])
        has_dropped_some = has_ring and starts_ns[0] > header.start_ns
        whole_from_ns = starts_ns[:2][-1] if has_dropped_some else starts_ns[0]
        return Joined(target, parsed.first_note("host"), header.start_ns, has_ring, whole_from_ns, starts_ns[-1])


def _written_so_far(file: BinaryIO, first_byte: int) -> GrowingSpool:
    spool = GrowingSpool(file, first_byte)
    spool.catch_up()
    return spool


def _with_first_live_blocks(segments: Iterable[GrowingSpool]) -> Iterator[tuple[RecordKind, bytes]]:
    """Gives the segments' chunks. Memory begins with the first list of live blocks, and its events tell the rest."""
    has_memory_begun = False
    for segment in segments:
        for kind, content in segment.contents():
            if kind == RecordKind.LIVE_MEMORY:
                if not has_memory_begun:
                    yield RecordKind.MEMORY, content[no_records(RecordKind.MEMORY).itemsize :]
                has_memory_begun = True
            elif kind != RecordKind.MEMORY or has_memory_begun:
                yield kind, content
