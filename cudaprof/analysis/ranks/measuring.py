"""Sums up every rank of a run, side by side where that is possible."""

from collections.abc import Sequence

import pyarrow as pa

from cudaprof.analysis.ranks.members import Member, find_members
from cudaprof.analysis.ranks.times import RankTimes, StoredRank, rank_times, read_rank
from cudaprof.system.progress import Progress
from cudaprof.system.workers import spread
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace


@remembered
def measure_ranks(trace: Trace, progress: Progress) -> dict[Member, RankTimes | None]:
    """Returns the times of each member, or None for one without timed work."""
    members = find_members(trace, progress)
    if trace.filter:
        rows = trace.query("SELECT name_id, name FROM names").to_pylist()
        names = {row["name_id"]: row["name"] for row in rows}
        times = [rank_times(_filtered_work(trace, member, progress), names) for member in members]
    else:
        # Without a filter, workers can read the ranks' files side by side.
        ranks = stored_ranks(trace, members)
        size_bytes = sum(rank.size_bytes for rank in ranks)
        times = spread(read_rank, ranks, size_bytes, "Summing up the ranks", progress)
    return dict(zip(members, times, strict=True))


def stored_ranks(trace: Trace, members: Sequence[Member]) -> list[StoredRank]:
    """Returns the files of each member. Their processes are in the order of `Member.processes`."""
    folder = trace.folder.absolute()
    stored = trace.stored_processes
    with_offsets = {}
    for row in trace.query("SELECT process, process_id, offset_ns FROM processes").to_pylist():
        if row["process_id"] in stored:
            with_offsets[row["process"]] = (stored[row["process_id"]], row["offset_ns"])
    return [StoredRank(folder, [with_offsets[process] for process in member.processes]) for member in members]


def _filtered_work(trace: Trace, member: Member, progress: Progress) -> pa.Table:
    """Returns the member's work that the filter keeps, cut to the filter's span."""
    times = "start_ns, end_ns"
    span = trace.filter.span
    if span:
        times = f"greatest(start_ns, {span.start_ns}) AS start_ns, least(end_ns, {span.end_ns}) AS end_ns"
    sql = f"SELECT {times}, name_id FROM work WHERE end_ns IS NOT NULL AND process IN {list(member.processes)}"
    return trace.query(sql, progress)
