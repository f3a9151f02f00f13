"""The API calls or NVTX ranges of each thread, in memory."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events, Filling, keys_in
from cudaprof.analysis.ranges.attribution import owner_sql, split_owner
from cudaprof.analysis.ranges.tree import range_names
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, gather, groups, is_sorted, narrowest, stable_order
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class ThreadEvents:
    """`by_thread` is keyed by process and thread. The events' keys index the other fields."""

    by_thread: dict[tuple[int, int], Events]
    names: pa.Array
    name_ids: Integers
    counts: Integers


_TITLES = {"api_calls": "API calls", "ranges": "NVTX ranges"}


def load_threads(trace: Trace, table: str, end: str, progress: Progress) -> ThreadEvents:
    """`table` may be a query. `end` is SQL for an event's end."""
    doing = f"Reading the {_TITLES.get(table, 'system activity')}"
    progress.report(doing)
    events = f"""(SELECT {owner_sql("thread")} AS owner, coalesce(name_id, 0) AS name_id, start_ns,
                  {end} - start_ns AS duration_ns FROM {table} WHERE start_ns <= {end})"""
    counted = trace.query(f"SELECT owner, name_id, count(*) AS count FROM {events} GROUP BY ALL", progress)
    named, owned = (counted.group_by(key).aggregate([("count", "sum")]).sort_by(key) for key in ("name_id", "owner"))
    name_ids, owners = named["name_id"].combine_chunks(), owned["owner"].combine_chunks()
    kinds = (np.int64, np.int32, narrowest(len(name_ids)))
    fillings = [[Filling(count, kind) for kind in kinds] for count in owned["count_sum"].to_pylist()]

    done, total = 0, int(np.sum(owned["count_sum"]))
    enclosing_first = " ORDER BY start_ns, duration_ns DESC" * (table != "api_calls")
    for batch in trace.batches(f"FROM {events}{enclosing_first}", progress):
        columns = (batch["start_ns"].to_numpy(), batch["duration_ns"].to_numpy(), keys_in(name_ids, batch["name_id"]))
        for thread, members in groups(keys_in(owners, batch["owner"])):
            for filling, values in zip(fillings[thread], columns, strict=True):
                filling.add(values[members])
        done += len(batch)
        progress.report(doing, done / (total + 1))

    by_thread = {split_owner(owner): _sorted(own) for owner, own in zip(owners.to_pylist(), fillings, strict=True)}
    return ThreadEvents(by_thread, range_names(trace, name_ids), name_ids.to_numpy(), named["count_sum"].to_numpy())


def _sorted(fillings: list[Filling]) -> Events:
    if not is_sorted(fillings[0].values):
        order = stable_order(fillings[0].values)
        for filling in fillings:
            filling.values = gather(filling.values, order)
    return Events(*(filling.values for filling in fillings))
