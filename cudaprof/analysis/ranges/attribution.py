"""Which NVTX ranges a launch belongs to: those open on its thread or, if that has none, those open in its process.

Time is cut into *slots* wherever a range begins or ends, once for each thread and once for each process. A launch falls
into one slot and a range covers two runs of them, so no launch is ever compared with a range.

PyTorch's operators hold only their own thread's launches, and do not keep those from the process's annotations.
"""

import numpy as np

from cudaprof.analysis.events.extent import extent
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, distinct, groups
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace, quoted

# The slot of launches in processes without ranges.
NO_SLOT = 0
RANGE_KINDS = ("annotation", "operator", "python")
ANNOTATION = 0
_THREAD_BITS = 32


def owner_sql(thread: str) -> str:
    """One number for a thread and its process."""
    return f"((process::BIGINT << {_THREAD_BITS}) + coalesce({thread}, 0))"


def split_owner(owner: int) -> tuple[int, int]:
    return divmod(owner, 1 << _THREAD_BITS)


class Attribution:
    """Its arrays have an entry for each range, ordered by thread and start, enclosing ranges first."""

    def __init__(self, owners: Integers, starts: Times, ends: Times, name_ids: Integers, kinds: Integers) -> None:
        self.owners, self.starts, self.ends, self.name_ids, self.kinds = owners, starts, ends, name_ids, kinds
        self.processes = owners >> _THREAD_BITS
        self.slot_count = NO_SLOT + 1
        self._threads, self.own_slots = self._cut(owners)
        self._processes, self.inferred_slots = self._cut(self.processes)
        reaching = kinds == ANNOTATION
        if not reaching.all():  # The Python frames around an annotation hold what it holds.
            reaching |= (kinds == RANGE_KINDS.index("python")) & np.isin(owners, owners[reaching])
            self.inferred_slots[:, ~reaching] = NO_SLOT
        self._open = self.covered(reaching)

    def _cut(self, keys: Integers) -> tuple[dict[int, tuple[int, Times]], Integers]:
        """For each key its first slot and its cuts; for each range its first slot and the one after its last."""
        cuts_by_key, slots = {}, np.zeros((2, len(keys)), np.int64)
        for key, members in groups(keys):
            edges = np.stack([self.starts[members], self.ends[members]])
            cuts = distinct(edges)
            cuts_by_key[key] = self.slot_count, cuts
            slots[:, members] = self.slot_count + np.searchsorted(cuts, edges, "right")
            self.slot_count += len(cuts) + 1
        return cuts_by_key, slots

    def named(self, trace: Trace, name: str) -> Mask:
        ids = trace.query(f"SELECT name_id FROM names WHERE name = {quoted(name)}")["name_id"]
        return np.isin(self.name_ids, ids)

    def covered(self, ranges: Mask) -> Mask:
        """The slots that belong to any of these ranges."""
        first, after = np.concatenate([self.own_slots[:, ranges], self.inferred_slots[:, ranges]], axis=1)
        changes = np.bincount(first, minlength=self.slot_count) - np.bincount(after, minlength=self.slot_count)
        return np.cumsum(changes) > 0

    def slots(self, owners: Integers, times: Times) -> Integers:
        """For each launch its slot on its thread and, unless that decides, its slot in its process."""
        own, inferred = slots = np.full((2, len(times)), NO_SLOT)
        for owner, members in groups(owners):
            for found, cut in ((own, self._threads.get(owner)), (inferred, self._processes.get(split_owner(owner)[0]))):
                if cut:
                    found[members] = places = cut[0] + np.searchsorted(cut[1], times[members], "right")
                    members = members[~self._open[places]]
        return slots


def attribution(trace: Trace, progress: Progress) -> Attribution:
    """Of the whole trace: a filter hides work, but never changes which range it belongs to."""
    return _attribution(trace.whole, progress)


@remembered
def _attribution(trace: Trace, progress: Progress) -> Attribution:
    ranges = trace.query(
        f"""SELECT {owner_sql("thread")}, start_ns, {range_end_sql(trace, progress)}, coalesce(name_id, 0),
                   (CASE style WHEN 'operator' THEN 1 WHEN 'python' THEN 2 ELSE 0 END)::TINYINT
            FROM ranges WHERE style != 'mark' AND start_ns IS NOT NULL ORDER BY 1, 2, 3 DESC""",
        progress,
    )
    return Attribution(*(column.to_numpy() for column in ranges.columns))


def range_end_sql(trace: Trace, progress: Progress) -> str:
    """A range that was never closed lasts until the trace's last event."""
    unclosed = trace.whole.query("SELECT 1 FROM ranges WHERE end_ns IS NULL LIMIT 1", progress)
    span = extent(trace.whole, EVENT_TABLES, progress) if len(unclosed) else None
    return f"greatest(start_ns, coalesce(end_ns, {span.end_ns if span else 0}))"
