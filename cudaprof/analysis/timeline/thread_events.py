"""The API calls, NVTX ranges or other events of each thread, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events, narrowed, numbered
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, groups
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class ThreadEvents:
    """The events of one table in one tile. An event's *key* is the index of its name's id in `name_ids`."""

    # Keyed by process and thread.
    by_thread: dict[tuple[int, int], Events]
    name_ids: Integers


def query_threads(
    trace: Trace, rows: str, end_sql: str, progress: Progress, given: Mapping[str, pa.Table] | None = None
) -> pa.Table:
    """Reads the timed events of a view or a subquery. `end_sql` gives an event's end, and `given` further tables."""
    table = trace.query(
        f"""SELECT process, coalesce(thread, 0) AS thread, coalesce(name_id, 0) AS name_id, start_ns,
                   {end_sql} AS end_ns
            FROM {rows}""",
        progress,
        given,
    )
    is_timed = pc.less_equal(table["start_ns"], table["end_ns"])
    if pc.all(is_timed, skip_nulls=False).as_py():
        return table
    return table.filter(is_timed)


def split_by_thread(table: pa.Table) -> ThreadEvents:
    """Takes rows from `query_threads`."""
    starts_ns = table["start_ns"].to_numpy()
    # NumPy does this arithmetic in a fraction of DuckDB's time, which checks each operation for overflow.
    durations_ns = narrowed(table["end_ns"].to_numpy() - starts_ns)
    name_ids, keys = numbered(table["name_id"])
    threads, thread_numbers = numbered(table["thread"])
    processes = table["process"].to_numpy()

    by_thread = {}
    for number, places in groups(processes * len(threads) + thread_numbers):
        process, thread_number = divmod(number, len(threads))
        events = Events(starts_ns.take(places), durations_ns.take(places), keys.take(places))
        by_thread[process, int(threads[thread_number])] = _in_order(events)
    return ThreadEvents(by_thread, name_ids)


def _in_order(events: Events) -> Events:
    """Sorts events by their starts. Of those that start together, the enclosing one comes first."""
    if np.all(events.starts[1:] > events.starts[:-1]):
        return events
    order = np.lexsort((-events.durations, events.starts))
    return Events(events.starts[order], events.durations[order], events.keys[order])
