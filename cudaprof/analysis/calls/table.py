"""The profiler output: one row for every kernel, copy and memset."""

import pyarrow as pa

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.work import Work, load_work
from cudaprof.analysis.summary.tables import launch_columns
from cudaprof.results import columns
from cudaprof.results.columns import Column
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import gather
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered_as_bulk
from cudaprof.trace.trace import Trace


def _columns(trace: Trace, work: Work) -> list[Column]:
    """Returns the columns that stand before the counters."""
    shown = [columns.NAME]
    if trace.has("operator_id") or len(work.shapes[columns.OPERATOR.key].drop_null()):
        shown.append(columns.OPERATOR)
    shown += [columns.START, columns.GPU_TIME, columns.CPU_TIME, columns.CALL_TIME]
    shown += [columns.DEVICE, columns.STREAM, *launch_columns(trace), columns.OCCUPANCY]
    shown += [columns.BYTES, columns.SOURCE_MEMORY, columns.TARGET_MEMORY, columns.PID, columns.THREAD]
    return shown


@remembered_as_bulk
def calls_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each call. The rows are numbered as in `Work`, whose memory they share."""
    return table_of_work(trace, load_work(trace, progress), style, progress)


def table_of_work(trace: Trace, work: Work, style: NameStyle, progress: Progress) -> Table:
    """Returns the rows of the profiler output for these calls of the trace."""
    all_labels = labels(trace, style)
    all_counters = counters(trace, progress)
    shown = _columns(trace, work)
    # The counters of a separate pass belong to no call of this run.
    if not trace.has("counted"):
        shown += all_counters.columns

    by_call = dict(zip(work.times.schema.names, work.times.columns, strict=True))
    label_of_call = gather(work.labels_of_shapes(all_labels), work.shape_of_call)
    by_call[columns.NAME.key] = pa.DictionaryArray.from_arrays(label_of_call, all_labels.texts, safe=False)
    if Need.TIMESTAMPS not in trace.offers:
        by_call[columns.START.key] = pa.nulls(len(work), pa.int64())

    # Calls that differ only in their times share a *shape*. Every other column is held once for each shape.
    by_shape = dict(zip(work.shapes.schema.names, work.shapes.columns, strict=True))
    by_shape |= all_counters.of(work.shapes["counter_set"])
    shape_of_call = pa.array(work.shape_of_call)

    def values(field: str) -> pa.Array:
        if field in by_call:
            return by_call[field]
        return pa.DictionaryArray.from_arrays(shape_of_call, by_shape[field], safe=False)

    data = pa.record_batch({field: values(field) for column in shown for field in column.fields})
    return Table(tuple(shown), data, Order(columns.START.key))
