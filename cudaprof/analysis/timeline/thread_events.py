"""The API calls, NVTX ranges or other events of each thread, in memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events, Filling, keys_in
from cudaprof.analysis.events.labels import names_of
from cudaprof.analysis.ranges.attribution import owner_sql, split_owner
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, gather, groups, is_sorted, narrowest, stable_order
from cudaprof.trace.trace import Trace

_TITLES = {"api_calls": "API calls", "ranges": "NVTX ranges"}


@dataclass(frozen=True, eq=False)
class ThreadEvents:
    """The events of one table. An event's *key* is the index of its name in `names`, `name_ids` and `counts`."""

    # Keyed by process and thread.
    by_thread: dict[tuple[int, int], Events]
    names: pa.Array
    name_ids: Integers
    # How many events have each name.
    counts: Integers


class _GrowingEvents:
    """One thread's events while they are being read."""

    def __init__(self, event_count: int, name_count: int) -> None:
        self._starts = Filling(event_count, np.int64)
        self._durations = Filling(event_count, np.int32)
        self._keys = Filling(event_count, narrowest(name_count))

    def add(self, starts: Integers, durations: Integers, keys: Integers) -> None:
        self._starts.add(starts)
        self._durations.add(durations)
        self._keys.add(keys)

    def finish(self) -> Events:
        if not is_sorted(self._starts.values):
            order = stable_order(self._starts.values)
            for filling in (self._starts, self._durations, self._keys):
                filling.values = gather(filling.values, order)
        return Events(self._starts.values, self._durations.values, self._keys.values)


def load_threads(trace: Trace, table: str, end_sql: str, progress: Progress) -> ThreadEvents:
    """Reads the events of a table, or of a query in brackets. `end_sql` gives an event's end."""
    activity = f"Reading the {_TITLES.get(table, 'system activity')}"
    progress.report(activity)
    # An *owner* packs a process and a thread into one number.
    events = f"""(SELECT {owner_sql("thread")} AS owner, coalesce(name_id, 0) AS name_id, start_ns,
                  {end_sql} - start_ns AS duration_ns FROM {table} WHERE start_ns <= {end_sql})"""

    # Counting first lets each thread's arrays be made in their final size.
    counts = trace.query(f"SELECT owner, name_id, count(*) AS count FROM {events} GROUP BY ALL", progress)
    name_ids, name_counts = _summed_by(counts, "name_id")
    owners, owner_counts = _summed_by(counts, "owner")
    threads = [_GrowingEvents(count, len(name_ids)) for count in owner_counts.tolist()]

    sql = f"FROM {events}"
    if table != "api_calls":
        # Of events that start together, the enclosing one comes first. API calls are too many to sort in SQL.
        sql += " ORDER BY start_ns, duration_ns DESC"
    event_count = int(owner_counts.sum())
    read_count = 0
    for batch in trace.batches(sql, progress):
        starts = batch["start_ns"].to_numpy()
        durations = batch["duration_ns"].to_numpy()
        # `keys_in` turns each value into its index among the distinct values.
        keys = keys_in(name_ids, batch["name_id"])
        for thread, rows in groups(keys_in(owners, batch["owner"])):
            threads[thread].add(starts[rows], durations[rows], keys[rows])
        read_count += len(batch)
        progress.report(activity, read_count / max(event_count, 1))

    by_thread = {split_owner(owner): thread.finish() for owner, thread in zip(owners.to_pylist(), threads, strict=True)}
    return ThreadEvents(by_thread, names_of(trace, name_ids), name_ids.to_numpy(), name_counts)


def _summed_by(counts: pa.Table, key: str) -> tuple[pa.Array, Integers]:
    """Returns the distinct values of the column `key`, in rising order, and the sum of `count` for each."""
    sums = counts.group_by(key).aggregate([("count", "sum")]).sort_by(key)
    return sums[key].combine_chunks(), sums["count_sum"].to_numpy()
