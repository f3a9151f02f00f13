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
from cudaprof.trace.arrays import Integers, Mask, Times, distinct, groups
from cudaprof.trace.declaration import THREAD, Rows, StoredTable
from cudaprof.trace.trace import Trace

TABLE = "stretches_in_range"


class RangeFilter:
    """`stretches` must be given to the queries as `TABLE`."""

    def __init__(self, trace: Trace, name: str, progress: Progress) -> None:
        ranges = attribution(trace, progress)
        changes_of_owner = dict(_changes_of_owners(ranges, ranges.named(trace, name)))
        # The threads with stretches of their own. All other threads of a process count as its spare thread.
        self._owners = [owner for owner in changes_of_owner if split_owner(owner)[1] != SPARE_THREAD]
        self._has_several_processes = len(trace.query("SELECT process FROM processes", progress)) > 1
        counts = [len(changes_ns) // 2 for changes_ns in changes_of_owner.values()]
        owners = np.array([split_owner(owner) for owner in changes_of_owner], np.int64).reshape(-1, 2)
        processes, threads = np.repeat(owners, counts, axis=0).T
        all_changes_ns = np.concatenate([np.zeros(0, np.int64), *changes_of_owner.values()])
        starts_ns = all_changes_ns[::2]
        ends_ns = all_changes_ns[1::2]
        # A bucket is about as long as the mean stretch, so each stretch touches about two.
        self._bucket_bits = int((ends_ns - starts_ns).sum(dtype=float) / max(len(starts_ns), 1)).bit_length()
        given = pa.table(
            {"process": processes.astype(np.int32), "thread": threads, "from_ns": starts_ns, "until_ns": ends_ns}
        )
        buckets = f"unnest(range({self._bucket_sql('from_ns')}, {self._bucket_sql('until_ns')} + 1))"
        self.stretches = trace.query(
            f"SELECT process AS of_process, thread AS of_thread, from_ns, until_ns, {buckets} AS bucket FROM given",
            progress,
            {"given": given},
        )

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
        tests = [
            f"stretch.bucket = {self._bucket_sql(time)}",
            f"stretch.from_ns <= {time} AND {time} < stretch.until_ns",
        ]
        if self._has_several_processes:
            tests.append("stretch.of_process = process")
        if self._owners:  # Mostly there are none, and the join is twice as quick.
            is_listed = f"{owner_sql(thread)} IN ({', '.join(map(str, self._owners))})"
            tests.append(f"stretch.of_thread = if({is_listed}, coalesce({thread}, 0), {SPARE_THREAD})")
        return f"SEMI JOIN {TABLE} stretch ON {' AND '.join(tests)}"


def _changes_of_owners(ranges: Attribution, is_named: Mask) -> Iterator[tuple[int, Times]]:
    """Yields owners with the times at which they enter and leave the range in turn.

    A thread is left out if those are the times of its process's spare owner.
    """
    is_covered = ranges.covered(is_named)

    def changes_of(owner: int, cutting_ranges: Integers) -> Times:
        cuts_ns = distinct(np.concatenate([ranges.starts[cutting_ranges], ranges.ends[cutting_ranges]]))
        thread_slots, process_slots = ranges.slots(np.full(len(cuts_ns), owner), cuts_ns)
        is_in_range = is_covered[thread_slots] | is_covered[process_slots]
        return cuts_ns[np.diff(is_in_range, prepend=False)]

    for process, of_process in groups(ranges.processes):
        named = of_process[is_named[of_process]]
        if not len(named):
            continue
        spare_changes_ns = changes_of(spare_owner(process), named)
        yield spare_owner(process), spare_changes_ns
        for owner, places in groups(ranges.owners[of_process]):
            # A thread's own ranges may hide it from those of other threads.
            changes_ns = changes_of(owner, np.concatenate([named, of_process[places]]))
            if not np.array_equal(changes_ns, spare_changes_ns):
                yield owner, changes_ns
