"""The filter by NVTX range, as a join with the stretches of time in which each thread was in that range.

An *owner* is one number for a thread and its process. Time is cut into equal *buckets*, and a stretch is listed once
for each bucket that it touches. So a hash join finds the few stretches that a launch may lie in.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cudaprof.analysis.ranges.attribution import (
    SPARE_THREAD,
    Attribution,
    attribution,
    owner_sql,
    spare_owner,
    split_owner,
)
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask, Times, distinct
from cudaprof.trace.declaration import THREAD, Rows, StoredTable
from cudaprof.trace.trace import Trace

TABLE = "stretches_in_range"


class RangeFilter:
    """`stretches` must be given to the queries as `TABLE`."""

    def __init__(self, trace: Trace, name: str, progress: Progress) -> None:
        ranges = attribution(trace, progress)
        # The threads that have ranges. All other threads of a process count as one, its spare owner.
        self._owners = distinct(ranges.owners.astype(np.int64)).tolist()
        parts = [np.zeros((3, 0), np.int64), *self._stretches_of_owners(ranges, ranges.named(trace, name))]
        owners, starts_ns, ends_ns = np.concatenate(parts, axis=1)
        # A bucket is about as long as the mean stretch, so each stretch touches about two.
        self._bucket_bits = int((ends_ns - starts_ns).sum(dtype=float) / max(len(owners), 1)).bit_length()
        given = pa.table({"owner": owners, "from_ns": starts_ns, "until_ns": ends_ns})
        buckets = f"unnest(range({self._bucket_sql('from_ns')}, {self._bucket_sql('until_ns')} + 1))"
        self.stretches = trace.query(f"SELECT *, {buckets} AS bucket FROM given", progress, {"given": given})

    def _stretches_of_owners(self, ranges: Attribution, is_named: Mask) -> Iterator[Times]:
        """Yields arrays with three rows: an owner, and the starts and the ends of its stretches."""
        is_covered = ranges.covered(is_named)
        processes = distinct(ranges.processes[is_named].astype(np.int64)).tolist()
        for owner in [*self._owners, *map(spare_owner, processes)]:
            process, _thread = split_owner(owner)
            # Only these ranges can begin or end a stretch: a thread's own may hide it from those of other threads.
            matters = (ranges.owners == owner) | (is_named & (ranges.processes == process))
            cuts_ns = distinct(np.concatenate([ranges.starts[matters], ranges.ends[matters]]))
            thread_slots, process_slots = ranges.slots(np.full(len(cuts_ns), owner), cuts_ns)
            is_in_range = is_covered[thread_slots] | is_covered[process_slots]
            changes_ns = cuts_ns[np.diff(is_in_range, prepend=False)]
            starts_ns = changes_ns[::2]
            yield np.stack([np.full(len(starts_ns), owner), starts_ns, changes_ns[1::2]])

    def _bucket_sql(self, time: str) -> str:
        return f"({time} >> {self._bucket_bits})"

    def join_sql(self, table: StoredTable) -> str | None:
        """Returns the join that keeps what was launched in the range, or None if the table's rows belong to none."""
        if table.rows not in (Rows.INTERVALS, Rows.POINTS):
            return None
        thread = THREAD.name if table.has(THREAD) else "NULL"
        time = table.start_column
        if table.has_launch:
            thread = "launch_thread"
            time = "launch_start_ns"
        owners = ", ".join(map(str, self._owners)) or "NULL"
        owner = f"if({owner_sql(thread)} IN ({owners}), {owner_sql(thread)}, {owner_sql(str(SPARE_THREAD))})"
        return f"""SEMI JOIN {TABLE} stretch ON stretch.owner = {owner} AND stretch.bucket = {self._bucket_sql(time)}
                   AND stretch.from_ns <= {time} AND {time} < stretch.until_ns"""
