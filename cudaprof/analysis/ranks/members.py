"""Which processes of a run count as one rank."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from cudaprof.analysis.ranks.clocks import find_clocks, process_spans
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class Member:
    """A rank, a process without a rank, or one of several workers to which their launcher gave the same rank."""

    rank: int | None
    host: str | None
    pid: int | None
    processes: tuple[int, ...]
    shares_rank: bool = False

    def __str__(self) -> str:
        if self.rank is None and self.host:
            return f"process {self.pid} on {self.host}"
        if self.rank is None:
            return f"process {self.pid}"
        if self.shares_rank and self.pid is not None:
            return f"process {self.pid} of rank {self.rank}"
        return f"rank {self.rank}"


def find_members(trace: Trace, progress: Progress) -> list[Member]:
    """Returns the ranks of the whole trace.

    Processes with the same rank on one host are one member, unless they work at the same time.
    """
    trace = trace.whole
    stored = trace.stored_processes
    clock_of = {process: clock for clock in find_clocks(trace, progress) for process in clock.processes}
    # Processes go together by their rank and their host's clock. A process without a rank stays by itself.
    alike: dict[object, list[Record]] = defaultdict(list)
    for row in trace.query("FROM processes ORDER BY process", progress).to_pylist():
        if row["process_id"] not in stored:
            continue  # The process belongs to an extra pass, such as the counter pass.
        if row["rank"] is None:
            alike[row["process"]].append(row)
        else:
            alike[row["rank"], clock_of[row["process"]]].append(row)

    members = []
    for rows in alike.values():
        for group in _split_if_concurrent(trace, rows, progress):
            first = group[0]
            processes = tuple(row["process"] for row in group)
            members.append(Member(rank=first["rank"], host=first["host"], pid=first["pid"], processes=processes))
    members_per_rank = Counter(member.rank for member in members)
    return [replace(member, shares_rank=members_per_rank[member.rank] > 1) for member in members]


def _split_if_concurrent(trace: Trace, rows: Sequence[Record], progress: Progress) -> list[Sequence[Record]]:
    """Returns each working process by itself if any two work at once, and otherwise all of them as one group."""
    if len(rows) < 2:
        return [rows]
    spans = process_spans(trace, progress)
    working = [row for row in rows if row["process"] in spans]
    in_order = sorted((spans[row["process"]] for row in working), key=lambda span: span.start_ns)
    if any(later.start_ns < earlier.end_ns for earlier, later in pairwise(in_order)):
        return [[row] for row in working]
    return [rows]
