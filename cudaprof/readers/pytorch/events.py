"""The events of a PyTorch trace that cudaprof uses, gathered into columns."""

import itertools
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta, Raw, Struct, field

from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.writer import hash64

# Each category's table or style of range. Others, such as gpu_user_annotation and cuda_sync, are no work.
CATEGORIES = {
    **dict.fromkeys(("kernel", "Kernel"), "kernels"),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), "memcopies"),
    **dict.fromkeys(("gpu_memset", "Memset"), "memsets"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), "api_calls"),
    **dict.fromkeys(("cpu_op", "Operator", "operator"), "operator"),
    "user_annotation": "push/pop",
    "python_function": "python",
}
# With hardware counters, PyTorch writes these in place of kernels.
COUNTED = "cuda_profiler_range"
# Old traces have these among the operators.
_ANNOTATIONS = ("ProfilerStep#", "Optimizer.")
Small = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 31)]


class Event(Struct, gc=False):
    """`ts` stays text, since a double cannot hold nanoseconds since 1970. `args` are parsed only where needed."""

    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: Raw = Raw(b"null")
    dur: float | str | None = None
    args: Raw = Raw(b"{}")


class _Arguments(Struct, gc=False):
    device: Small | None = None
    context: int | None = None
    stream: int | None = None
    correlation: int | None = None
    graph: int | None = field(default=None, name="graph id")
    bytes: int | None = None
    # A copy between peers has these instead.
    inDevice: Small | None = None
    inContext: int | None = None
    registers: Small | None = field(default=None, name="registers per thread")
    shared_bytes: Small | None = field(default=None, name="shared memory")
    grid: tuple[Small, Small, Small] | None = None
    block: tuple[Small, Small, Small] | None = None
    collective: Any = field(default=None, name="Collective name")
    group_name: Any = field(default=None, name="Process Group Name")
    group_ranks: Any = field(default=None, name="Process Group Ranks")


class _Named(Struct):
    name: str | None = None


class DeviceFacts(Struct):
    id: int | None = None
    name: str | None = None
    totalGlobalMem: int | None = None
    computeMajor: int | None = None
    computeMinor: int | None = None
    numSms: int | None = None


class _Distributed(Struct):
    rank: Small | None = None
    world_size: Any = None


class Facts(Struct):
    """What stands beside the events. Jobs add their own keys, which are not read."""

    schemaVersion: Any = None
    baseTimeNanoseconds: int = 0
    host_name: str | None = None
    deviceProperties: list[DeviceFacts] = field(default_factory=list)
    distributedInfo: _Distributed = field(default_factory=_Distributed)


_ARGUMENTS = msgspec.json.Decoder(list[_Arguments], strict=False)
# Tools that merge the traces of ranks put a label before each pid, as in "[TP01] 4100" or "rank1_4100".
_LABELLED_ID = re.compile(r"(.*\d.*?)[ _:/-]+(\d{1,10})")


@lru_cache(1 << 12)
def split_label(id: int | str | None) -> tuple[str, int]:
    """Returns a pid's label, which is empty unless the trace is merged, and its number."""
    if isinstance(id, str) and (labelled := _LABELLED_ID.fullmatch(id[:200])):
        return labelled[1], id_number(labelled[2])
    return "", id_number(id)


@lru_cache(1 << 12)
def id_number(id: int | str | None) -> int:
    """A thread's id may be signed, wider than 32 bits, or a word."""
    number = zlib.crc32(id.encode()) if isinstance(id, str) and not id.removeprefix("-").isdecimal() else int(id or 0)
    return number & 0xFFFFFFFF


def event_times(events: Sequence[Event]) -> dict[str, pa.Array]:
    """Returns the starts and ends in nanoseconds. A duration that is negative or over a year gives no end."""
    joined = b",".join([event.ts for event in events]).replace(b'"', b"").decode()
    microseconds = pc.split_pattern(pa.array([joined]), ",").flatten().cast(pa.decimal256(45, 26))
    rounded = pc.round(microseconds, 3).cast(pa.decimal128(22, 3))
    starts = pc.multiply(rounded, pa.scalar(1000, pa.decimal128(4))).cast(pa.int64())
    lengths = 1000 * np.array([event.dur or 0 for event in events], float)
    is_possible = (lengths >= 0) & (lengths < LONGEST_NS)
    lengths = np.rint(np.where(is_possible, lengths, 0)).astype(np.int64)
    return {"start_ns": starts, "end_ns": pc.add_checked(starts, pa.array(lengths, mask=~is_possible))}


def process_name(event: Event) -> str | None:
    """Returns the name that a metadata event gives to a process or a thread."""
    return msgspec.json.decode(event.args, type=_Named).name


def numbered_texts() -> dict[str, int]:
    """Returns a mapping that gives each new text the next number."""
    return defaultdict(itertools.count().__next__)


class Events:
    """The events of one process. `parts` have the columns of each of `CATEGORIES`' values.

    Their names are places in `texts`, which the processes of a file share.
    """

    def __init__(self, texts: dict[str, int], label: str = "") -> None:
        self.texts = texts
        self.label = label
        self.parts: dict[str, list[pa.RecordBatch]] = {}
        self.counted: list[Event] = []
        self.pid: int | None = None
        self.callers: set[int | str | None] = set()

    @property
    def has_work(self) -> bool:
        return bool(self.counted) or any(table in self.parts for table in WORK_TABLES)

    def add(self, events_by_category: dict[str | None, list[Event]]) -> None:
        for category, events in events_by_category.items():
            if category == COUNTED:
                self.counted += events
            elif category == "Operator":
                self._add("push/pop", [event for event in events if event.name.startswith(_ANNOTATIONS)])
                self._add("operator", [event for event in events if not event.name.startswith(_ANNOTATIONS)])
            elif category in CATEGORIES:
                self._add(CATEGORIES[category], events)

    def absorb(self, other: "Events") -> None:
        for key, parts in other.parts.items():
            self.parts.setdefault(key, []).extend(parts)
        self.counted += other.counted
        self.callers |= other.callers

    def _add(self, key: str, events: list[Event]) -> None:
        if not events:
            return
        texts = self.texts
        columns = event_times(events)
        columns["name"] = pa.array([texts[event.name] for event in events], pa.int32())
        if key in (*WORK_TABLES, "api_calls"):
            columns |= _from_arguments(key, events)
        if key == "api_calls":
            self.callers.update([event.pid for event in events])
        if key not in WORK_TABLES:
            columns["end_ns"] = pc.coalesce(columns["end_ns"], columns["start_ns"])
            columns["thread"] = pa.array([id_number(event.tid) for event in events], pa.int64())
            if self.pid is None:
                self.pid = split_label(events[0].pid)[1]
        self.parts.setdefault(key, []).append(pa.record_batch(columns))


def _from_arguments(table: str, events: Sequence[Event]) -> dict[str, pa.Array]:
    arguments = _decode_arguments(events)

    def column(key: str) -> pa.Array:
        return pa.array(map(attrgetter(key), arguments), pa.int64(), size=len(arguments))

    if table == "api_calls":
        return {"correlation": column("correlation")}
    columns = {key: column(key) for key in ("correlation", "device", "context", "stream", "graph")}
    if table == "memcopies":
        columns["device"] = pc.coalesce(columns["device"], column("inDevice"))
        columns["context"] = pc.coalesce(columns["context"], column("inContext"))
    if table != "kernels":
        return columns | {"bytes": column("bytes")}
    columns |= {key: column(key) for key in ("registers", "shared_bytes")}
    for key in ("grid", "block"):
        extents = pa.array(map(attrgetter(key), arguments), pa.list_(pa.int32()), size=len(arguments))
        columns |= {f"{key}_{axis}": pc.list_element(extents, at) for at, axis in enumerate("xyz")}
    columns["communicator"] = pa.array(map(_communicator, events, arguments), pa.int64(), size=len(arguments))
    return columns


def _decode_arguments(events: Sequence[Event]) -> list[_Arguments]:
    try:
        return _ARGUMENTS.decode(b"[" + b",".join([event.args for event in events]) + b"]")
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$[")
        event = events[int(place.partition("]")[0] or 0)]
        where = f"{place.partition(']')[2].strip('.`')} of {event.name[:80]} at ts {bytes(event.ts).decode()}"
        raise msgspec.ValidationError(f"{cause}, in the argument {where}") from error


def _communicator(kernel: Event, arguments: _Arguments) -> int | None:
    """Numbers the process group of a collective. A send or a receive involves only two of its ranks, so it has none."""
    if arguments.group_name is None and arguments.group_ranks is None:
        return None
    collective = str(arguments.collective).replace("_", "")
    if collective in ("send", "recv") or ("SendRecv" in kernel.name and not collective.startswith("alltoall")):
        return None
    return hash64(f"{arguments.group_name} {arguments.group_ranks}")
