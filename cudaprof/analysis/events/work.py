"""All GPU work of a trace in memory, for steps, the plots of single calls and the profiler output."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events, Filling, keys_in
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, Labels
from cudaprof.analysis.events.occupancies import JOIN_OCCUPANCIES, OCCUPANCY, occupancies
from cudaprof.system.progress import Progress
from cudaprof.system.threads import one_ahead
from cudaprof.trace.allocators import return_free_memory
from cudaprof.trace.arrays import Integers, gather, narrowest
from cudaprof.trace.declaration import WORK
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.remembering import remembered, remembered_as_bulk, taking_turns
from cudaprof.trace.schema import KERNELS, WORK_TABLES
from cudaprof.trace.stretches import cut_into_stretches
from cudaprof.trace.trace import Trace

# From this many calls on, only one trace at a time keeps its calls in memory for later use.
BULKY_CALLS = 2_000_000
# Each stretch searches a whole row group of the copies and of the memsets, so smaller ones would take longer.
_CALLS_AT_ONCE = 1 << 19
_READING = "Reading the GPU work"
# The time columns of the SQL view `work`, each with its initial type. A column widens only if a value needs 64 bits.
TIMES: dict[str, type[np.int32] | type[np.int64]] = {
    "start_ns": np.int64,
    "gpu_ns": np.int32,
    "cpu_ns": np.int32,
    "call_ns": np.int32,
    "launch_start_ns": np.int64,
}
# The columns that make up a call's shape, which `Work` defines.
_SHAPE = (
    *("name_id", "direction", "process", "launch_thread", "device", "stream"),
    *("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"),
    *("registers", "static_shared_bytes", "dynamic_shared_bytes", "bytes", "source_memory", "target_memory", "kind"),
)
# SQL for the label of a row of `work` that is no kernel.
TRANSFER_LABEL = f"CASE kind WHEN 'memset' THEN {MEMSET_LABEL} ELSE {COPY_LABEL} END AS transfer_label"
# These columns are part of the shape only if the trace stores them, which saves time in hashing.
_OPTIONAL_IN_SHAPE = ("operator_id", "counter_set", "shared_bytes", "stated_occupancy", "barriers", "stack_id")


@dataclass(frozen=True, eq=False)
class Work:
    """The calls of GPU work in the order of their starts, untimed ones last.

    A call's *shape* is everything about it but its times. Programs repeat few shapes, so each is held once.
    """

    # A row for each call, with the columns of `TIMES`.
    times: pa.RecordBatch
    # For each call, its row in `shapes`.
    shape_of_call: Integers
    # A row for each shape, with the columns that `_describe_shapes` gives it.
    shapes: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.times)

    @property
    def events(self) -> Events:
        """The timed calls, with their shapes as keys."""
        starts_ns = self.timed("start_ns").astype(np.int64, copy=False)
        return Events(starts_ns, self.timed("gpu_ns"), self.shape_of_call[: len(starts_ns)])

    def timed(self, key: str) -> Integers:
        """Returns the column `key` of `times` for the timed calls, without a copy. An unknown value reads as 0."""
        array = self.times[key]
        _validity, values = array.buffers()
        return np.frombuffer(values, f"int{array.type.bit_width}")[: len(self) - self.untimed]

    @property
    def untimed(self) -> int:
        """How many calls have lost their times."""
        return int(self.times["gpu_ns"].null_count)

    def labels_of_shapes(self, labels: Labels) -> Integers:
        return labels_of_shapes(self.shapes, labels)


def labels_of_shapes(shapes: pa.RecordBatch, labels: Labels) -> Integers:
    """Returns each shape's label, which is the index of its name in `labels.texts`."""
    places = pc.index_in(shapes["name_id"], labels.of_kernels["name_id"])
    kernel_labels = labels.of_kernels["label"].take(places)
    all_labels = pc.coalesce(kernel_labels, shapes["transfer_label"])
    return np.asarray(all_labels).astype(narrowest(len(labels.texts)))


@remembered_as_bulk
def load_work(trace: Trace, progress: Progress) -> Work:
    """Reads in two passes: first each call's times and a hash of its shape, then the columns of each shape."""
    progress.report(_READING)
    count = count_calls(trace, progress)
    if count >= BULKY_CALLS:
        trace.results.make_room()
        return_free_memory()
    times = {key: _GrowingColumn(count, kind) for key, kind in TIMES.items()}
    tally = _ShapeTally()
    # For each call, the index of its shape in `tally.hashes`.
    tallied_shapes = Filling(count, np.int16)
    for batch in _calls_in_order(trace, count, progress):
        tallied_shapes.add(tally.add(batch))
        for key, column in times.items():
            column.add(batch[key])
        progress.report(_READING, tallied_shapes.filled / (count + 1))

    tidy_up_after(trace, progress)
    shapes = _describe_shapes(trace, tally, progress)
    row_of_tallied = keys_in(shapes["hash"], tally.hashes).astype(narrowest(len(shapes)))
    arrays = {key: column.finish() for key, column in times.items()}
    return Work(pa.record_batch(arrays), gather(row_of_tallied, tallied_shapes.values), shapes)


@remembered
def count_calls(trace: Trace, progress: Progress) -> int:
    return int(trace.query("SELECT count(*) FROM work", progress)[0][0].as_py())


def tidy_up_after(trace: Trace, progress: Progress) -> None:
    """Call this after a pass over all calls. If they are many, what that pass has freed must not add to the next."""
    if count_calls(trace, progress) >= BULKY_CALLS:
        return_free_memory()


def alone_in_memory(trace: Trace, progress: Progress) -> AbstractContextManager[object]:
    """Surrounds an analysis of all calls. If they are many, it waits until no other such analysis runs."""
    if count_calls(trace, progress) < BULKY_CALLS:
        return nullcontext()
    return taking_turns(progress)


def _calls_in_order(trace: Trace, count: int, progress: Progress) -> Iterator[pa.RecordBatch]:
    """Yields all `count` calls, untimed ones last. Sorting stretch by stretch spares a second copy of them."""
    columns = f"{shape_hash(trace)} AS hash, {', '.join(TIMES)}"

    def timed_calls_in(span: Span) -> pa.Table:
        rows = trace.rows_starting_in(WORK, span)
        return in_order_of_starts(trace.query(f"SELECT {columns} FROM {rows} WHERE end_ns IS NOT NULL", progress))

    for calls in one_ahead(map(timed_calls_in, cut_into_stretches(trace, WORK_TABLES, _CALLS_AT_ONCE))):
        count -= len(calls)
        yield from calls.to_batches()
    if count:
        yield from trace.batches(f"SELECT {columns} FROM work WHERE gpu_ns IS NULL", progress)


def in_order_of_starts(calls: pa.Table) -> pa.Table:
    """Sorts timed calls. Those that start together keep their order, so that every view numbers them alike."""
    # This kind of sort is quick on a few runs that are each in order, as the tables of kernels and copies are.
    return calls.take(np.argsort(calls["start_ns"].to_numpy(), kind="stable"))


class _GrowingColumn:
    """A column of times while it is being read. Unknown values are null, and 0 in the buffer for `Work.timed`."""

    def __init__(self, count: int, kind: type[np.signedinteger[Any]]) -> None:
        self._values = Filling(count, kind)
        self._is_unknown = np.zeros(count, bool)  # Pages that stay zero take no memory.

    def add(self, values: pa.Array) -> None:
        if values.null_count:
            self._is_unknown[self._values.filled :][: len(values)] = values.is_null()
        self._values.add(values.fill_null(0).to_numpy())

    def finish(self) -> pa.Array:
        values = self._values.values
        validity = None
        if self._is_unknown.any():
            validity = pa.py_buffer(~np.packbits(self._is_unknown, bitorder="little"))
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)])


class _ShapeTally:
    """The hashes of the shapes met so far. For each, it counts all calls and timed calls, and sums the GPU time."""

    def __init__(self) -> None:
        self.hashes = pa.array([], pa.int64())
        self.calls = np.zeros(0, np.int64)
        self.timed_calls = np.zeros(0, np.int64)
        self.total_ns = np.zeros(0, np.int64)
        # Every shape has a call that starts by this time. None if a shape was first met only in calls without a start.
        self.all_met_by_ns: int | None = -LATEST_NS

    def add(self, calls: pa.RecordBatch) -> Integers:
        """Counts the calls, and returns for each call the index of its shape in `hashes`."""
        places = pc.index_in(calls["hash"], self.hashes)
        if places.null_count:
            self._add_new_shapes(calls.filter(places.is_null()))
            places = pc.index_in(calls["hash"], self.hashes)
        shapes = np.asarray(places)
        self.calls += np.bincount(shapes, minlength=len(self.hashes))
        self.timed_calls += np.bincount(places.filter(calls["gpu_ns"].is_valid()), minlength=len(self.hashes))
        np.add.at(self.total_ns, shapes, calls["gpu_ns"].fill_null(0).to_numpy())
        return shapes

    def _add_new_shapes(self, calls: pa.RecordBatch) -> None:
        firsts = pa.table(calls).group_by("hash").aggregate([("start_ns", "min")])
        if self.all_met_by_ns is None or firsts["start_ns_min"].null_count:
            self.all_met_by_ns = None
        else:
            self.all_met_by_ns = max(self.all_met_by_ns, pc.max(firsts["start_ns_min"]).as_py())
        self.hashes = pa.concat_arrays([self.hashes, firsts["hash"].combine_chunks()])
        zeros = np.zeros(len(firsts), np.int64)
        self.calls = np.append(self.calls, zeros)
        self.timed_calls = np.append(self.timed_calls, zeros)
        self.total_ns = np.append(self.total_ns, zeros)

    def table(self) -> pa.Table:
        total_ns = pa.array(self.total_ns, mask=self.timed_calls == 0)
        return pa.table({"hash": self.hashes, "calls": self.calls, "timed": self.timed_calls, "total_ns": total_ns})


def shape_columns(trace: Trace) -> list[str]:
    return [*_SHAPE, *filter(trace.has, _OPTIONAL_IN_SHAPE)]


def hash_sql(columns: Sequence[str]) -> str:
    """Returns SQL for a hash of columns. It has 63 bits, since DuckDB cannot push a larger number down into Arrow."""
    return f"(hash({', '.join(columns)}) >> 1)::BIGINT"


def shape_hash(trace: Trace) -> str:
    return hash_sql(shape_columns(trace))


def _operator_sql(trace: Trace) -> str:
    """Returns SQL for the operator of a `tallied` shape. An import names it, and a recording has it in the stack."""
    if trace.has("stack_id") and not trace.has("operator_id"):
        return "(SELECT operator FROM stacks WHERE stacks.stack_id = tallied.stack_id)"
    return "(SELECT name FROM names WHERE names.name_id = operator_id)"


def _describe_shapes(trace: Trace, tally: _ShapeTally, progress: Progress) -> pa.RecordBatch:
    """Returns a row for each shape. Only calls up to `tally.all_met_by_ns` are read: in a loop, its first steps."""
    is_early = "true" if tally.all_met_by_ns is None else f"start_ns <= {tally.all_met_by_ns}"
    tallied = trace.query(
        f"SELECT * FROM ({shapes_sql(trace, f'(FROM work WHERE {is_early})')}) JOIN tally USING (hash)",
        progress,
        {"tally": tally.table()},
    )
    return described_shapes(trace, tallied, progress)


def shapes_sql(trace: Trace, work: str) -> str:
    """Returns a query for the distinct shapes in `work`, a subquery of that view, each with its `hash`."""
    columns = ["*", f"{shape_hash(trace)} AS hash"]
    for field in KERNELS.fields:
        if field.name in _OPTIONAL_IN_SHAPE and not trace.has(field.name):
            columns.append(f"NULL::{field.sql_type} AS {field.name}")
    return f"SELECT {', '.join(columns)} FROM (SELECT DISTINCT {', '.join(shape_columns(trace))} FROM {work})"


def described_shapes(trace: Trace, tallied: pa.Table, progress: Progress) -> pa.RecordBatch:
    """Adds to rows from `shapes_sql` what follows from them, such as the occupancy."""
    described = trace.query(
        f"""SELECT tallied.*, launch_thread AS thread, pid, {OCCUPANCY}, limiter,
                   {TRANSFER_LABEL}, {_operator_sql(trace)} AS operator
            FROM tallied JOIN processes USING (process) {JOIN_OCCUPANCIES} ORDER BY ALL""",
        progress,
        {"tallied": tallied} | occupancies(trace, tallied),
    )
    return pa.record_batch([column.combine_chunks() for column in described.columns], names=described.column_names)
