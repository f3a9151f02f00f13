"""Projects the ranges that a program's author opened. A launch belongs to the same ranges as in their table."""

import numpy as np

from cudaprof.analysis.ranges.attribution import Attribution, RangeKind, SlotRuns, owner_sql
from cudaprof.analysis.timeline.projection.excerpt import Launched, Projected
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.schema import IS_ANNOTATION
from cudaprof.trace.trace import Trace


def project_ranges(trace: Trace, work: Launched, is_whole: bool, progress: Progress) -> Projected:
    """Returns the ranges that launched any of this work. `is_whole` tells whether that is all of the run's."""
    first_launch_ns = int(work.launched_ns[0])
    last_launch_ns = int(work.launched_ns[-1])
    ranges = _ranges_during(trace, work.process, first_launch_ns, last_launch_ns, progress)
    slots = ranges.slots(work.owners, work.launched_ns)

    def over_ranges(reduce: np.ufunc, values: Integers, neutral: int) -> Times:
        """Reduces a value of each piece of work to one for each range."""
        results = []
        for slot_of_work, runs in zip(slots, (ranges.thread_slots, ranges.process_slots), strict=True):
            by_slot = np.full(ranges.slot_count + 1, neutral, np.int64)
            reduce.at(by_slot, slot_of_work, values)
            results.append(_over_runs(reduce, by_slot, runs, neutral))
        return np.asarray(reduce(*results))

    reaches_beyond = (ranges.starts < first_launch_ns) | (ranges.ends > last_launch_ns)
    projected = Projected(
        starts=over_ranges(np.minimum, work.starts, LATEST_NS),
        ends=over_ranges(np.maximum, work.ends, -LATEST_NS),
        ids=ranges.name_ids,
        work_counts=over_ranges(np.add, np.ones(len(work.starts), np.int64), 0),
        work_ns=over_ranges(np.add, work.ends - work.starts, 0),
        is_cut=reaches_beyond & (not is_whole),
    )
    # The ranges come thread by thread, but one on the main thread may enclose one on autograd's.
    outer_first = np.argsort(ranges.starts, kind="stable")
    return projected.taken(outer_first[projected.work_counts[outer_first] > 0])


def _ranges_during(trace: Trace, process: int, first_ns: int, last_ns: int, progress: Progress) -> Attribution:
    # A range that was never closed holds all later launches.
    ranges = trace.whole.query(
        f"""SELECT {owner_sql("thread")} AS owners, start_ns AS starts,
                   greatest(start_ns, coalesce(end_ns, {LATEST_NS})) AS ends,
                   coalesce(name_id, 0) AS name_ids, {RangeKind.ANNOTATION}::TINYINT AS kinds
            FROM {trace.whole.rows_during("ranges", Span(first_ns, last_ns + 1))}
            WHERE {IS_ANNOTATION} AND process = {process} AND start_ns IS NOT NULL
            ORDER BY owners, starts, ends DESC""",
        progress,
    )
    return Attribution(**{name: ranges[name].to_numpy() for name in ranges.column_names})


def _over_runs(reduce: np.ufunc, by_slot: Integers, runs: SlotRuns, neutral: int) -> Integers:
    """Reduces the values of each run of slots. `reduceat` also does so between the runs, which is dropped."""
    bounds = np.column_stack([runs.first, runs.after]).ravel()
    return np.where(runs.first < runs.after, reduce.reduceat(by_slot, bounds)[::2], neutral)
