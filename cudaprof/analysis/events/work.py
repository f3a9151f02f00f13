"""All GPU work of a trace in memory, for the timeline, the plots of single calls and the profiler output."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events, Filling, keys_in
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, Labels
from cudaprof.analysis.summary.occupancies import JOIN_OCCUPANCIES, OCCUPANCY, occupancies
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, gather, narrowest, stable_order
from cudaprof.trace.filter import LATEST_NS
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_TIMES = ("start_ns", "gpu_ns", "cpu_ns", "call_ns", "launch_start_ns")
_SHAPE = """name_id, direction, process, launch_thread, device, stream, grid_x, grid_y, grid_z, block_x, block_y,
    block_z, registers, static_shared_bytes, dynamic_shared_bytes, bytes, source_memory, target_memory, kind"""
_EXTRAS = {
    "operator_id": "BIGINT",
    "counter_set": "BIGINT",
    "shared_bytes": "INTEGER",
    "stated_occupancy": "DOUBLE",
    "barriers": "INTEGER",
}


@dataclass(frozen=True, eq=False)
class Work:
    """Calls are in the order of their starts, untimed ones last.

    A call's *shape* is everything about it but its times. Programs repeat few shapes, so each is held once.
    """

    times: pa.RecordBatch
    shape_of_call: Integers
    shapes: pa.RecordBatch

    def __len__(self) -> int:
        return len(self.times)

    @property
    def events(self) -> Events:
        """The timed calls, with their shapes as keys."""
        starts, durations = self.timed("start_ns"), self.timed("gpu_ns")
        return Events(starts.astype(np.int64, copy=False), durations, self.shape_of_call[: len(starts)])

    def timed(self, key: str) -> Integers:
        """A time of each timed call, without a copy. It is 0 where it is not known."""
        array = self.times[key]
        return np.frombuffer(array.buffers()[1], f"int{array.type.bit_width}")[: len(self) - self.untimed]

    @property
    def untimed(self) -> int:
        return int(self.times["gpu_ns"].null_count)

    def labels_of_shapes(self, labels: Labels) -> Integers:
        kernels = labels.of_kernels["label"].take(pc.index_in(self.shapes["name_id"], labels.of_kernels["name_id"]))
        return np.asarray(pc.coalesce(kernels, self.shapes["transfer_label"])).astype(narrowest(len(labels.texts)))


@remembered
def load_work(trace: Trace, progress: Progress) -> Work:
    progress.report("Reading the GPU work")
    count = trace.query("SELECT count(*) FROM work", progress)[0][0].as_py()
    times = {key: Filling(count, np.int64 if "start" in key else np.int32) for key in _TIMES}
    known = {key: np.empty(count, bool) for key in _TIMES}
    met = _MetShapes()
    shape_of_call = Filling(count)
    for batch in trace.batches(f"SELECT hash({_shape(trace)}) AS hash, {', '.join(_TIMES)} FROM work", progress):
        part = slice(shape_of_call.filled, shape_of_call.filled + len(batch))
        shape_of_call.add(met.add(batch))
        for key, filling in times.items():
            filling.add(batch[key].fill_null(0).to_numpy())
            known[key][part] = batch[key].is_valid().to_numpy(zero_copy_only=False)
        progress.report("Reading the GPU work", part.stop / (count + 1))

    shapes = _shapes(trace, met, progress)
    place_of_met = keys_in(shapes["hash"], met.hashes).astype(narrowest(len(shapes)))
    in_shapes = gather(place_of_met, shape_of_call.values)
    del shape_of_call
    times["start_ns"].values[~known["gpu_ns"]] = LATEST_NS
    order = stable_order(times["start_ns"].values)
    arrays = {}
    for key in _TIMES:
        values = gather(times.pop(key).values, order)
        present = known.pop(key)
        bitmap = None if present.all() else pa.py_buffer(np.packbits(gather(present, order), bitorder="little"))
        arrays[key] = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), count, [bitmap, pa.py_buffer(values)])
    return Work(pa.record_batch(arrays), gather(in_shapes, order), shapes)


class _MetShapes:
    """The hashes of the shapes that have been met, each with its calls, its timed calls and their time.

    Each shape has a call that starts by `all_met_ns`, unless that is None.
    """

    def __init__(self) -> None:
        self.hashes = pa.array([], pa.uint64())
        self.sums = np.zeros((3, 0), np.int64)
        self.all_met_ns: int | None = -LATEST_NS

    def add(self, batch: pa.RecordBatch) -> Integers:
        """Gives the place of each call's shape among `hashes`."""
        places = pc.index_in(batch["hash"], self.hashes)
        if places.null_count:
            new_calls = batch.filter(places.is_null())
            firsts = pa.table(new_calls).group_by("hash").aggregate([("start_ns", "min")])
            if self.all_met_ns is None or firsts["start_ns_min"].null_count:
                self.all_met_ns = None
            else:
                self.all_met_ns = max(self.all_met_ns, pc.max(firsts["start_ns_min"]).as_py())
            self.hashes = pa.concat_arrays([self.hashes, firsts["hash"].combine_chunks()])
            self.sums = np.pad(self.sums, [(0, 0), (0, len(firsts))])
            places = pc.index_in(batch["hash"], self.hashes)
        shapes = np.asarray(places)
        calls, timed, total_ns = self.sums
        calls += np.bincount(shapes, minlength=len(calls))
        timed += np.bincount(places.filter(batch["gpu_ns"].is_valid()), minlength=len(timed))
        np.add.at(total_ns, shapes, batch["gpu_ns"].fill_null(0).to_numpy())
        return shapes


def _shape(trace: Trace) -> str:
    return ", ".join([_SHAPE, *filter(trace.has, _EXTRAS)])


def _shapes(trace: Trace, met: _MetShapes, progress: Progress) -> pa.RecordBatch:
    """A loop meets all its shapes in its first steps, so only those need be read again."""
    early = "true" if met.all_met_ns is None else f"start_ns <= {met.all_met_ns}"
    absent = "".join(f", NULL::{kind} AS {key}" for key, kind in _EXTRAS.items() if not trace.has(key))
    calls, timed, total_ns = met.sums
    sums = pa.table(
        {"hash": met.hashes, "calls": calls, "timed": timed, "total_ns": pa.array(total_ns, mask=timed == 0)}
    )
    described = trace.query(
        f"""SELECT described.*, calls, timed, total_ns{absent}
            FROM (SELECT DISTINCT {_shape(trace)} FROM work WHERE {early}) described
            JOIN sums ON sums.hash = hash({_shape(trace)})""",
        progress,
        {"sums": sums},
    )
    described = trace.query(
        f"""SELECT found.*, hash({_shape(trace)}) AS hash, launch_thread AS thread, pid, {OCCUPANCY}, limiter,
                   CASE kind WHEN 'memset' THEN {MEMSET_LABEL} ELSE {COPY_LABEL} END AS transfer_label,
                   (SELECT name FROM names WHERE names.name_id = operator_id) AS operator
            FROM found JOIN processes USING (process) {JOIN_OCCUPANCIES} ORDER BY ALL""",
        progress,
        {"found": described} | occupancies(trace, described),
    )
    return pa.record_batch([column.combine_chunks() for column in described.columns], names=described.column_names)
