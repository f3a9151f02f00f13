"""The events of a Chrome trace, as the profilers of PyTorch and JAX write them."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, Struct

from cudaprof.readers.input.limits import LONGEST_NS

# The values of `ph` for an event with a duration, and for one that describes a process or a thread.
SPAN = "X"
METADATA = "M"
_NS_PER_US = 1000
# Types for microseconds, with 19 digits before the point, and 26 or 3 after it.
_FINE_US = pa.decimal256(45, 26)
_US = pa.decimal128(22, 3)
# The same digits without their point are nanoseconds.
_NS = pa.decimal128(22, 0)

# The id of a process or a thread, as the file has it.
RawId = int | str | None


class Event(Struct, gc=False):
    """An event under the format's own names. Its times are in microseconds."""

    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: RawId = None
    tid: RawId = None
    # The start stays text, since a double cannot hold nanoseconds since 1970.
    ts: Raw = Raw(b"null")
    dur: float | str | None = None
    # The arguments are parsed only where they are needed.
    args: Raw = Raw(b"{}")


class _Named(Struct):
    name: str | None = None


def process_namings(events: Sequence[Event]) -> list[tuple[RawId, str | None]]:
    """Returns the pid and the name from each event that names a process."""
    namings = [event for event in events if event.ph == METADATA and event.name == "process_name"]
    return [(event.pid, msgspec.json.decode(event.args, type=_Named).name) for event in namings]


def thread_namings(events: Sequence[Event]) -> list[tuple[Event, str | None]]:
    """Returns each event that names a thread, with that name."""
    namings = [event for event in events if event.ph == METADATA and event.name == "thread_name"]
    return [(event, msgspec.json.decode(event.args, type=_Named).name) for event in namings]


@lru_cache(1 << 12)
def id_number(raw_id: RawId) -> int:
    """Returns an unsigned 32-bit number for an id. The id may be negative, wider than 32 bits, or a word."""
    if isinstance(raw_id, str) and not raw_id.removeprefix("-").isdecimal():
        return zlib.crc32(raw_id.encode())
    return int(raw_id or 0) & 0xFFFFFFFF


def listed_arguments(events: Sequence[Event]) -> bytes:
    """Returns the events' arguments as one list in JSON, which is quicker to decode than each by itself."""
    return msgspec.json.encode([event.args for event in events])


def event_times(events: Sequence[Event]) -> dict[str, pa.Array]:
    """Returns the columns start_ns and end_ns. A duration below zero or over a year gives no end."""
    starts_ns = _starts_ns(events)
    durations_ns = _NS_PER_US * np.array([event.dur or 0 for event in events], float)
    is_possible = (durations_ns >= 0) & (durations_ns < LONGEST_NS)
    durations_ns = np.rint(np.where(is_possible, durations_ns, 0)).astype(np.int64)
    ends_ns = pc.add_checked(starts_ns, pa.array(durations_ns, mask=~is_possible))
    return {"start_ns": starts_ns, "end_ns": ends_ns}


def _starts_ns(events: Sequence[Event]) -> pa.Array:
    """Parses all starts at once, as exact decimals."""
    listed = msgspec.json.encode([event.ts for event in events])
    texts = _split_at_commas(listed[1:-1].replace(b'"', b""))  # Without the list's brackets and the starts' quotes.
    try:
        starts_us = texts.cast(_US)
    except pa.ArrowInvalid:  # Some start has more than three decimals. Rounding is several times as slow.
        starts_us = pc.round(texts.cast(_FINE_US), 3).cast(_US)
    return starts_us.view(_NS).cast(pa.int64())


def _split_at_commas(joined: bytes) -> pa.Array:
    """Returns the texts between the commas, in a fraction of the time that Arrow's `split_pattern` takes."""
    commas = np.flatnonzero(np.frombuffer(joined, np.uint8) == ord(","))
    characters = joined.replace(b",", b"")
    # Each text ends where its comma was, less the commas before it.
    offsets = np.concatenate([[0], commas - np.arange(len(commas)), [len(characters)]]).astype(np.int32)
    return pa.StringArray.from_buffers(len(commas) + 1, pa.py_buffer(offsets), pa.py_buffer(characters))
