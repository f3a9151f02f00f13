"""All GPU work of a trace in memory, for the timeline, the plots of single calls and the profiler output."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events import Events, Filling, keys_in
from cudaprof.analysis.labels import COPY_LABEL, MEMSET_LABEL, Labels
from cudaprof.analysis.occupancies import JOIN_OCCUPANCIES, OCCUPANCY, occupancies
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Integers, gather, narrowest, stable_order
from cudaprof.trace.filter import LATEST_NS
from cudaprof.trace.memory import remembered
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
    shapes = _shapes(trace, progress)
    count = pc.sum(shapes["calls"]).as_py() or 0
    times = {key: Filling(count, np.int64 if "start" in key else np.int32) for key in _TIMES}
    known = {key: np.empty(count, bool) for key in _TIMES}
    shape = Filling(count, narrowest(len(shapes)))
    for batch in trace.batches(f"SELECT hash({_shape(trace)}) AS hash, {', '.join(_TIMES)} FROM work", progress):
        part = slice(shape.filled, shape.filled + len(batch))
        shape.add(keys_in(shapes["hash"], batch["hash"]))
        for key, filling in times.items():
            filling.add(batch[key].fill_null(0).to_numpy())
            known[key][part] = batch[key].is_valid().to_numpy(zero_copy_only=False)
        progress.report("Reading the GPU work", part.stop / (count + 1))

    times["start_ns"].values[~known["gpu_ns"]] = LATEST_NS
    order = stable_order(times["start_ns"].values)
    arrays = {}
    for key in _TIMES:
        values, present = gather(times.pop(key).values, order), known.pop(key)
        bitmap = None if present.all() else pa.py_buffer(np.packbits(gather(present, order), bitorder="little"))
        arrays[key] = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), count, [bitmap, pa.py_buffer(values)])
    return Work(pa.record_batch(arrays), gather(shape.values, order), shapes)


def _shape(trace: Trace) -> str:
    return ", ".join([_SHAPE, *filter(trace.has, _EXTRAS)])


def _shapes(trace: Trace, progress: Progress) -> pa.RecordBatch:
    sums = "count(*) AS calls, count(gpu_ns) AS timed, sum(gpu_ns)::BIGINT AS total_ns"
    absent = "".join(f", NULL::{kind} AS {key}" for key, kind in _EXTRAS.items() if not trace.has(key))
    found = trace.query(f"SELECT *{absent} FROM (SELECT {_shape(trace)}, {sums} FROM work GROUP BY ALL)", progress)
    found = trace.query(
        f"""SELECT found.*, hash({_shape(trace)}) AS hash, launch_thread AS thread, pid, {OCCUPANCY}, limiter,
                   CASE kind WHEN 'memset' THEN {MEMSET_LABEL} ELSE {COPY_LABEL} END AS transfer_label,
                   (SELECT name FROM names WHERE names.name_id = operator_id) AS operator
            FROM found JOIN processes USING (process) {JOIN_OCCUPANCIES} ORDER BY ALL""",
        progress,
        {"found": found} | occupancies(trace, found),
    )
    return pa.record_batch([column.combine_chunks() for column in found.columns], names=found.column_names)
