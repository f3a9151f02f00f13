"""The profiler output: one row for every kernel, copy and memset."""

import pyarrow as pa

from cudaprof.analysis.labels import labels
from cudaprof.analysis.work import load_work
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.arrays import gather
from cudaprof.trace.memory import remembered
from cudaprof.trace.names import NameStyle
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace

COLUMNS = (
    *(c.NAME, c.START, c.GPU_TIME, c.CPU_TIME, c.CALL_TIME, c.DEVICE, c.STREAM),
    *(c.GRID, c.BLOCK, c.REGISTERS, c.STATIC_SHARED, c.DYNAMIC_SHARED, c.OCCUPANCY),
    *(c.BYTES, c.SOURCE_MEMORY, c.TARGET_MEMORY, c.PID, c.THREAD),
)


@remembered
def calls_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Its row numbers are those of `Work`, whose memory it shares."""
    work, named = load_work(trace, progress), labels(trace, style)
    shapes = pa.array(work.shape_of_call)
    names = gather(work.labels_of_shapes(named), work.shape_of_call)

    def values(field: str) -> pa.Array:
        if field in work.times.schema.names:
            return work.times[field]
        indices, dictionary = (names, named.texts) if field == c.NAME.key else (shapes, work.shapes[field])
        return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)

    data = pa.record_batch({field: values(field) for column in COLUMNS for field in column.fields})
    return Table(COLUMNS, data, Order(c.START.key))
