"""The API calls, NVTX ranges or other events of each thread, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events, narrowed, numbered
from cudaprof.analysis.ranges.attribution import owner_sql, split_owner
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, groups
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class ThreadEvents:
    """The events of one table in one tile. An event's *key* is the index of its name's id in `name_ids`."""

    # Keyed by process and thread.
    by_thread: dict[tuple[int, int], Events]
    name_ids: Integers


def load_threads(
    trace: Trace, rows: str, end_sql: str, progress: Progress, given: Mapping[str, pa.Table] | None = None
) -> ThreadEvents:
    """Reads the events of a view or a subquery. `end_sql` gives an event's end, and `given` further tables."""
    # An *owner* packs a process and a thread into one number.
    table = trace.query(
        f"""SELECT {owner_sql("thread")} AS owner, coalesce(name_id, 0) AS name_id, start_ns,
                   {end_sql} - start_ns AS duration_ns
            FROM {rows} WHERE start_ns <= {end_sql}""",
        progress,
        given,
    )
    name_ids, keys = numbered(table["name_id"])
    owners, owner_numbers = numbered(table["owner"])
    starts_ns = table["start_ns"].to_numpy()
    durations_ns = narrowed(table["duration_ns"].to_numpy())

    by_thread = {}
    for number, places in groups(owner_numbers):
        events = Events(starts_ns.take(places), durations_ns.take(places), keys.take(places))
        by_thread[split_owner(int(owners[number]))] = _in_order(events)
    return ThreadEvents(by_thread, name_ids)


def _in_order(events: Events) -> Events:
    """Sorts events by their starts. Of those that start together, the enclosing one comes first."""
    if np.all(events.starts[1:] > events.starts[:-1]):
        return events
    order = np.lexsort((-events.durations, events.starts))
    return Events(events.starts[order], events.durations[order], events.keys[order])
