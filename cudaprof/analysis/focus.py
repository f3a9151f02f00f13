"""The one process and device in which steps and findings are looked for."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events import Events
from cudaprof.analysis.rows import Row, union
from cudaprof.analysis.work import Work, load_work
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Mask, Times, every, gather
from cudaprof.trace.memory import remembered
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class Focus:
    """`members` are its timed calls, and `shapes` theirs. `launches` has an entry for every timed call of `work`."""

    work: Work
    process: int
    pid: int | None
    device: int | None
    shapes: Mask
    members: Indices
    launches: Times

    @property
    def events(self) -> Events:
        return self.work.events

    @property
    def is_all(self) -> bool:
        return len(self.members) == len(self.launches)

    def shapes_of(self, kind: str) -> Mask:
        return np.asarray(self.shapes & np.asarray(pc.equal(self.work.shapes["kind"], kind), bool))

    def calls_of(self, shapes: Mask) -> Indices:
        return np.flatnonzero(gather(shapes, self.events.keys)).astype(np.int32)

    def busy(self, shapes: Mask | None = None) -> Row:
        return union(self.events, self.members if shapes is None else self.calls_of(shapes))

    def values(self, key: str) -> Integers:
        """Of each shape; 0 where it is not known."""
        return np.asarray(self.work.shapes[key].fill_null(0), np.int64)


def launch_times(work: Work) -> Times:
    """Work without a known launch counts as launched when it began."""
    launches = work.times["launch_start_ns"][: len(work.events)]
    if launches.null_count:
        return np.asarray(pc.coalesce(launches, work.times["start_ns"][: len(launches)]), np.int64)
    return np.asarray(launches, np.int64)


@remembered
def focus(trace: Trace, progress: Progress) -> Focus | None:
    """The first that has at least half as much GPU time as the busiest, so that like runs choose alike."""
    if not trace.has_clock:
        return None
    work = load_work(trace, progress)
    sums = work.shapes.select(["process", "pid", "device", "total_ns"])
    totals = pa.table(sums).group_by(["process", "pid", "device"]).aggregate([("total_ns", "sum")])
    ranked = totals.sort_by([("process", "ascending"), ("device", "ascending")]).to_pylist()
    if not (most_ns := max((row["total_ns_sum"] or 0 for row in ranked), default=0)):
        return None
    own = next(row for row in ranked if 2 * (row["total_ns_sum"] or 0) >= most_ns)
    devices = np.asarray(work.shapes["device"].fill_null(-1)) == (-1 if own["device"] is None else own["device"])
    shapes = (np.asarray(work.shapes["process"]) == own["process"]) & devices
    keys = work.events.keys
    members = every(len(keys)) if shapes.all() else np.flatnonzero(gather(shapes, keys)).astype(np.int32)
    return Focus(work, own["process"], own["pid"], own["device"], shapes, members, launch_times(work))
