"""The profiler output: one row for every kernel, copy and memset."""

import pyarrow as pa

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.summary.tables import launch_columns
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import gather
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace


def _columns(trace: Trace) -> tuple[c.Column, ...]:
    return (
        *(c.NAME, *[c.OPERATOR] * trace.has("operator_id"), c.START, c.GPU_TIME, c.CPU_TIME, c.CALL_TIME),
        *(c.DEVICE, c.STREAM, *launch_columns(trace), c.OCCUPANCY),
        *(c.BYTES, c.SOURCE_MEMORY, c.TARGET_MEMORY, c.PID, c.THREAD),
    )


@remembered
def calls_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Its row numbers are those of `Work`, whose memory it shares."""
    work, named = load_work(trace, progress), labels(trace, style)
    shapes = pa.array(work.shape_of_call)
    names = gather(work.labels_of_shapes(named), work.shape_of_call)

    counted = counters(trace, progress)
    of_shapes = dict(zip(work.shapes.schema.names, work.shapes.columns, strict=True))
    of_shapes |= counted.of(work.shapes["counter_set"])

    def values(field: str) -> pa.Array:
        if field == c.START.key and not trace.has_clock:
            return pa.nulls(len(work), pa.int64())
        if field in work.times.schema.names:
            return work.times[field]
        indices, dictionary = (names, named.texts) if field == c.NAME.key else (shapes, of_shapes[field])
        return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)

    columns = (*_columns(trace), *(() if trace.has("counted") else counted.columns))
    data = pa.record_batch({field: values(field) for column in columns for field in column.fields})
    return Table(columns, data, Order(c.START.key))
