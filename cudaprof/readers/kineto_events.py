"""The events of a PyTorch trace that cudaprof uses, gathered into columns."""

import itertools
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

from cudaprof.readers.limits import LONGEST_NS
from cudaprof.trace.schema import WORK_TABLES

# Each category's table or style of range. Others, such as gpu_user_annotation and cuda_sync, are no work.
_CATEGORIES = {
    **dict.fromkeys(("kernel", "Kernel"), "kernels"),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), "memcopies"),
    **dict.fromkeys(("gpu_memset", "Memset"), "memsets"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), "api_calls"),
    **dict.fromkeys(("cpu_op", "Operator", "operator"), "operator"),
    "user_annotation": "push/pop",
    "python_function": "python",
}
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


class _Named(Struct):
    name: str | None = None


class _Device(Struct):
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
    deviceProperties: list[_Device] = field(default_factory=list)
    distributedInfo: _Distributed = field(default_factory=_Distributed)


_ARGUMENTS = msgspec.json.Decoder(list[_Arguments], strict=False)


@lru_cache(1 << 12)
def _number(id: int | str | None) -> int:
    """A thread's id may be signed, wider than 32 bits, or a word."""
    number = zlib.crc32(id.encode()) if isinstance(id, str) and not id.removeprefix("-").isdecimal() else int(id or 0)
    return number & 0xFFFFFFFF


def _nanoseconds(microseconds: Sequence[Raw]) -> pa.Array:
    texts = pc.split_pattern(pa.array([b",".join(microseconds).replace(b'"', b"").decode()]), ",").flatten()
    scaled = pc.multiply(
        pc.round(texts.cast(pa.decimal256(45, 26)), 3).cast(pa.decimal128(22, 3)), pa.scalar(1000, pa.decimal128(4))
    )
    return scaled.cast(pa.int64())


class Events:
    """`parts` have the columns of each of `_CATEGORIES`' values. Their names are places in `texts`."""

    def __init__(self) -> None:
        self.parts: dict[str, list[pa.RecordBatch]] = {}
        self.texts: dict[str, int] = defaultdict(itertools.count().__next__)
        self.pid: int | None = None
        self.callers: set[int | str | None] = set()
        self.programs: dict[int | None, str | None] = {}

    def add(self, events: Sequence[Event]) -> None:
        sorted_out: dict[str | None, list[Event]] = defaultdict(list)
        for event in events:
            if event.ph == "X":
                sorted_out[event.cat].append(event)
            elif event.ph == "M" and event.name == "process_name":
                self.programs[_number(event.pid)] = msgspec.json.decode(event.args, type=_Named).name
        for category, own in sorted_out.items():
            if category == "Operator":
                self._add("push/pop", [event for event in own if event.name.startswith(_ANNOTATIONS)])
                own = [event for event in own if not event.name.startswith(_ANNOTATIONS)]
            if category in _CATEGORIES:
                self._add(_CATEGORIES[category], own)

    def _add(self, key: str, events: list[Event]) -> None:
        if not events:
            return
        texts, starts = self.texts, _nanoseconds([event.ts for event in events])
        lengths = 1000 * np.array([event.dur or 0 for event in events], float)
        if not np.all(np.abs(lengths) < LONGEST_NS):
            raise ValueError("a duration is over a year")
        columns = {
            "start_ns": starts,
            "end_ns": pc.add_checked(starts, np.rint(lengths.clip(0)).astype(np.int64)),
            "name": pa.array([texts[event.name] for event in events], pa.int32()),
        }
        if key in (*WORK_TABLES, "api_calls"):
            columns |= _from_arguments(key, events)
        if key == "api_calls":
            self.callers.update([event.pid for event in events])
        if key not in WORK_TABLES:
            columns["thread"] = pa.array([_number(event.tid) for event in events], pa.int64())
            self.pid = _number(events[0].pid) if self.pid is None else self.pid
        self.parts.setdefault(key, []).append(pa.record_batch(columns))


def _from_arguments(table: str, events: Sequence[Event]) -> dict[str, pa.Array]:
    try:
        found = _ARGUMENTS.decode(b"[" + b",".join([event.args for event in events]) + b"]")
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$[")
        event = events[int(place.partition("]")[0] or 0)]
        where = f"{place.partition(']')[2].strip('.`')} of {event.name[:80]} at ts {bytes(event.ts).decode()}"
        raise msgspec.ValidationError(f"{cause}, in the argument {where}") from error
    keys = {"api_calls": (), "kernels": ("registers", "shared_bytes")}.get(table, ("bytes",))
    keys += ("correlation",) if table == "api_calls" else ("correlation", "device", "context", "stream", "graph")
    columns = {key: pa.array(map(attrgetter(key), found), pa.int64(), size=len(found)) for key in keys}
    for key in ("device", "context") if table == "memcopies" else ():
        columns[key] = pc.coalesce(columns[key], pa.array(map(attrgetter(f"in{key.title()}"), found), pa.int64()))
    for key in ("grid", "block") if table == "kernels" else ():
        extents = pa.array(map(attrgetter(key), found), pa.list_(pa.int32()), size=len(found))
        columns |= {f"{key}_{axis}": pc.list_element(extents, at) for at, axis in enumerate("xyz")}
    return columns
