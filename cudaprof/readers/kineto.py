"""Reads the JSON traces of PyTorch's profiler, from 2021 on."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.ranges import DEEPEST
from cudaprof.analysis.rows import outermost
from cudaprof.errors import CudaprofError
from cudaprof.readers.chrome_json import ChromeJson
from cudaprof.readers.destination import Destination
from cudaprof.readers.kineto_events import Event, Events, Facts
from cudaprof.readers.lookup import columns_of, translate
from cudaprof.trace.arrays import groups
from cudaprof.trace.schema import DIRECTIONS, MEMORY_KINDS, RANGE_STYLES, WORK_TABLES
from cudaprof.trace.writer import BATCH_ROWS, Device, Process, ProcessWriter, choices

_COPY = re.compile(r"\w+(?: (\w+))?(?: \((?:(.*) -> )?(.*)\))?")
_MERGED = (
    "The file merges several processes, and does not say which of them ran a kernel, so none is linked to its launch. "
    "Open the folder with a file for each rank instead."
)
_NAME_KINDS = {"push/pop": "range", "operator": "operator", "python": "python"}


def read_kineto(path: Path, to: Destination) -> None:
    json, events = ChromeJson(path, Event, to.progress), Events()
    try:
        for piece in json.events():
            events.add(piece)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise json.damaged(error) from error
    facts = json.rest(Facts)
    if not events.parts and json.is_cut:
        raise CudaprofError(f"{path} is cut short before its first event.")
    if not events.parts and facts.schemaVersion is None:
        raise CudaprofError(f"{path} is a Chrome trace, but has none of the events that PyTorch's profiler writes.")
    first_ns = min((pc.min(part["start_ns"]).as_py() for parts in events.parts.values() for part in parts), default=0)
    origin_ns, rank = facts.baseTimeNanoseconds + first_ns, facts.distributedInfo.rank
    process = Process(None, events.pid, origin_ns, origin_ns, events.programs.get(events.pid), rank)
    if isinstance(size := facts.distributedInfo.world_size, int):
        to.job_size = size
    with to.writer(process, list(_devices(facts, events))) as writer:
        _Storing(events, writer, first_ns, to).store()
    if json.is_cut:
        to.warn_of_cut(path)


def _devices(facts: Facts, events: Events) -> Iterator[Device]:
    """Those that ran work. Unless a rank names its host, no other rank is taken to share them."""
    parts = (part for table in WORK_TABLES for part in events.parts.get(table, ()))
    described = {device.id: device for device in facts.deviceProperties}
    rank = facts.distributedInfo.rank
    host = (
        f"host {zlib.crc32(facts.host_name.encode()):x}"
        if facts.host_name
        else "device"
        if rank is None
        else f"rank {rank}"
    )
    for number in sorted({number for part in parts for number in part["device"].drop_null().unique().to_pylist()}):
        if own := described.get(number):
            known = (own.name, own.computeMajor, own.computeMinor, own.numSms, own.totalGlobalMem)
            yield Device(number, number, f"{host}:{number}", *known)
        else:
            yield Device(number, number, f"{host}:{number}")


class _Storing:
    def __init__(self, events: Events, writer: ProcessWriter, first_ns: int, to: Destination) -> None:
        self._events, self._writer, self._first_ns, self._to = events, writer, first_ns, to
        self._texts = list(events.texts)

    def store(self) -> None:
        calls, operators = (self._table(key) for key in ("api_calls", "operator"))
        launchers = None
        if calls and len(self._events.callers) > 1:
            calls = calls.drop_columns("correlation")
            self._to.warn("merged", _MERGED)
        elif calls and operators:
            operator_ids = self._ids(_enclosing(calls, operators), "operator")
            launchers = calls["correlation"].combine_chunks(), operator_ids
        for batch in _batches(calls):
            self._add("api_calls", batch, name_id=self._ids(batch["name"], "api"))
        for table in WORK_TABLES:
            for batch in _batches(self._table(table)):
                own = (
                    {"name_id": self._ids(batch["name"], "kernel")}
                    if table == "kernels"
                    else self._kinds(batch["name"])
                )
                if launchers:
                    own["operator_id"] = launchers[1].take(
                        pc.index_in(batch["correlation"], launchers[0], skip_nulls=True)
                    )
                self._add(table, batch, **own)
        for style, kind in _NAME_KINDS.items():
            for batch in _batches(operators if style == "operator" else self._table(style)):
                styles = choices(np.full(len(batch), RANGE_STYLES.index(style)), RANGE_STYLES)
                self._add("ranges", batch, name_id=self._ids(batch["name"], kind), style=styles)

    def _table(self, key: str) -> pa.Table | None:
        return pa.Table.from_batches(parts) if (parts := self._events.parts.pop(key, None)) else None

    def _add(self, table: str, batch: pa.RecordBatch, **further: pa.Array) -> None:
        self._to.progress.check()
        times = {key: pc.subtract(batch[key], self._first_ns) for key in ("start_ns", "end_ns")}
        self._writer.add(table, columns_of(batch) | times | further)

    def _ids(self, texts: pa.Array, kind: str) -> pa.Array:
        writer = self._writer
        namers: dict[str, Callable[[str], int]] = {"kernel": writer.kernel_name, "api": writer.api_name}
        name = namers.get(kind, partial(writer.name, kind))
        return translate(texts, lambda at: None if at is None else name(self._texts[at]))

    def _kinds(self, texts: pa.Array) -> dict[str, pa.Array]:
        """From a name such as `Memcpy HtoD (Pageable -> Device)`."""

        def found(group: int, labels: Sequence[str]) -> pa.Array:
            numbers = {label.lower(): number for number, label in enumerate(labels)}

            def number(at: int) -> int:
                match = _COPY.match(self._texts[at])
                return numbers.get((match[group] or "").lower(), -1) if match else -1

            return choices(translate(texts, number).to_numpy(), labels)

        return {
            "direction": found(1, DIRECTIONS),
            "source_memory": found(2, MEMORY_KINDS),
            "target_memory": found(3, MEMORY_KINDS),
        }


def _batches(table: pa.Table | None) -> Iterator[pa.RecordBatch]:
    for start in range(0, len(table or ()), BATCH_ROWS):
        assert table
        yield from table.slice(start, BATCH_ROWS).combine_chunks().to_batches()


def _enclosing(calls: pa.Table, operators: pa.Table) -> pa.Array:
    """For each call, the name of the innermost operator of its thread that holds it."""
    (call_threads, call_starts, call_ends), (threads, starts, ends) = (
        [table[key].to_numpy() for key in ("thread", "start_ns", "end_ns")] for table in (calls, operators)
    )
    found, calls_of = np.full(len(calls), -1), dict(groups(call_threads))
    for thread, rest in groups(threads):
        rest, inside = rest[np.lexsort((-ends[rest], starts[rest]))], calls_of.get(thread, rest[:0])
        for _ in range(DEEPEST):
            if not len(rest) or not len(inside):
                break
            outer = outermost(starts[rest], ends[rest])
            layer, rest = rest[outer], rest[~outer]
            at = layer[np.maximum(np.searchsorted(starts[layer], call_starts[inside], "right") - 1, 0)]
            held = (starts[at] <= call_starts[inside]) & (call_ends[inside] <= ends[at])
            found[inside[held]] = at[held]
    return operators["name"].take(pa.array(found, mask=found < 0)).combine_chunks()
