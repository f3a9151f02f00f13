"""Reads the JSON traces of PyTorch's profiler, from 2021 on."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.ranges.tree import DEEPEST
from cudaprof.analysis.timeline.rows import outermost
from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, host_alias
from cudaprof.readers.input.chrome_json import ChromeJson
from cudaprof.readers.lookup import columns_of, translate
from cudaprof.readers.pytorch.events import DeviceFacts, Event, Events, Facts, id_number, split_label
from cudaprof.readers.pytorch.processes import Processes, ranks_of
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.arrays import groups
from cudaprof.trace.schema import DIRECTIONS, MEMORY_KINDS, RANGE_STYLES, WORK_TABLES
from cudaprof.trace.writer import BATCH_ROWS, Device, Process, ProcessWriter, choices

_COPY = re.compile(r"\w+(?: (\w+))?(?: \((?:(.*) -> )?(.*)\))?")
_MERGED = (
    "The file merges several processes, and does not say which of them ran a kernel, so none is linked to its launch. "
    "Open the folder with a file for each rank instead."
)
_NAME_KINDS = {"push/pop": "range", "operator": "operator", "python": "python"}
_COUNTED = (
    "PyTorch read hardware counters in place of tracing, and the times that it writes then are made up. "
    "The kernels have their counters, but no times."
)
_AMD = re.compile(r"AMD|Radeon|Instinct")
# A time of 0 is a lost one if all other events come at least this much later.
_LEAST_GAP_NS = 60 * 10**9


def read_kineto(path: Path, to: Destination) -> None:
    json = ChromeJson(path, Event, to.progress)
    in_file = Processes()
    try:
        for piece in json.events():
            in_file.add(piece)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise json.damaged(error) from error
    facts = json.rest(Facts)
    processes = in_file.all()
    if not processes and json.is_cut:
        raise CudaprofError(f"{path} is cut short before its first event.")
    if not processes and facts.schemaVersion is None:
        raise CudaprofError(f"{path} is a Chrome trace, but has none of the events that PyTorch's profiler writes.")
    if isinstance(size := facts.distributedInfo.world_size, int):
        to.job_size = size

    ranks: Sequence[int | None] = [facts.distributedInfo.rank]
    if len(processes) > 1:
        # What stands beside the events of a merged trace is that of its first rank.
        ranks = ranks_of(processes)
        facts.host_name = None
    for events, rank in zip(processes or [Events({})], ranks, strict=True):
        first_ns = _first_ns(events)
        origin_ns = facts.baseTimeNanoseconds + first_ns
        program = in_file.programs.get((events.label, events.pid or 0))
        host = host_alias(facts.host_name) if facts.host_name else None
        process = Process(host, events.pid, origin_ns, origin_ns, program, rank)
        devices = list(_devices(facts, events, rank))
        with to.writer(process, devices, mixes_processes=len(events.callers) > 1) as writer:
            _Storing(events, writer, first_ns, to).store()
            _store_counted(events, RowWriter(path, to, writer, ["counter_set"]), to)
    if json.is_cut:
        to.warn_of_cut(path)


def _first_ns(events: Events) -> int:
    """Returns the first real time. PyTorch writes 0 for a start that CUPTI lost, but some traces do begin at 0."""
    starts = pa.chunked_array([part["start_ns"] for parts in events.parts.values() for part in parts], pa.int64())
    later = pc.min_max(starts.filter(pc.greater(starts, 0))).as_py()
    if later["min"] is not None and later["min"] > max(_LEAST_GAP_NS, later["max"] - later["min"]):
        return int(later["min"])
    return pc.min(starts).as_py() or 0


def _devices(facts: Facts, events: Events, rank: int | None) -> Iterator[Device]:
    """Gives those that ran work. Unless a rank names its host, no other rank is taken to share them."""
    parts = (part for table in WORK_TABLES for part in events.parts.get(table, ()))
    numbers = {number for part in parts for number in part["device"].drop_null().unique().to_pylist()}
    numbers |= {split_label(event.pid)[1] for event in events.counted}
    if facts.host_name:
        host = host_alias(facts.host_name)
    elif rank is None:
        host = "device"
    else:
        host = f"rank {rank}"
    for number in sorted(numbers):
        gpu = _described(facts.deviceProperties, number)
        capability = (gpu.computeMajor, gpu.computeMinor)
        if _AMD.search(gpu.name or ""):
            capability = (None, None)  # AMD's 9.0 is not sm_90, and must not get its occupancy.
        yield Device(number, number, f"{host}:{number}", gpu.name, *capability, gpu.numSms, gpu.totalGlobalMem)


def _described(listed: Sequence[DeviceFacts], number: int) -> DeviceFacts:
    """ROCm numbers a device differently in events and in the list. If all are of one model, it is of that too."""
    for gpu in listed:
        if gpu.id == number:
            return gpu
    return listed[0] if len({gpu.name for gpu in listed}) == 1 else DeviceFacts()


def _store_counted(events: Events, rows: RowWriter, to: Destination) -> None:
    for event in events.counted:
        arguments = msgspec.json.decode(event.args, type=dict)
        counters = {(name, ""): float(value) for name, value in arguments.items() if isinstance(value, int | float)}
        place = {"device": split_label(event.pid)[1], "stream": id_number(event.tid)}
        rows.add("kernels", place | {"name_id": rows.writer.kernel_name(event.name)}, counters)
    if events.counted:
        rows.flush()
        to.warn("no_times", _COUNTED)


class _Storing:
    def __init__(self, events: Events, writer: ProcessWriter, first_ns: int, to: Destination) -> None:
        self._events, self._writer, self._first_ns, self._to = events, writer, first_ns, to
        self._texts = list(events.texts)
        if "kernels" in events.parts and events.counted:
            events.counted = []
            to.warn("metrics_left_out", "The trace's counters belong to no single kernel of it, and are left out.")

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
        if key not in self._events.parts:
            return None
        table = pa.Table.from_batches(self._events.parts.pop(key))
        if key == "kernels" and table["communicator"].null_count == len(table):
            return table.drop_columns("communicator")
        if key not in WORK_TABLES and pc.min(table["start_ns"]).as_py() < self._first_ns:
            return table.filter(pc.greater_equal(table["start_ns"], self._first_ns))
        return table

    def _add(self, table: str, batch: pa.RecordBatch, **further: pa.Array) -> None:
        self._to.progress.check()
        is_lost = pc.less(batch["start_ns"], self._first_ns)
        times = {
            key: pc.if_else(is_lost, None, pc.subtract(batch[key], self._first_ns)) for key in ("start_ns", "end_ns")
        }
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
