"""The ranks of a run side by side.

A *member* is what gets a row: mostly a rank. Hosts' clocks are *tied* if collectives show how far they differ.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.ranks.clocks import TiedClocks, tied_clocks
from cudaprof.analysis.ranks.measuring import measure_ranks
from cudaprof.analysis.ranks.members import Member
from cudaprof.analysis.ranks.stragglers import Straggler, find_straggler
from cudaprof.analysis.ranks.teams import Team, find_teams
from cudaprof.analysis.ranks.times import RankTimes
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import UNSORTED, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, needs
from cudaprof.trace.trace import Trace

COLUMNS = (c.RANK, c.HOST, c.PID, c.COMPUTE, c.COMMUNICATION, c.EXPOSED, c.RANK_COPIES, c.RANK_IDLE)


@dataclass(frozen=True)
class Ranks:
    """How each rank spent the run, and how far their times can be compared."""

    # The member of each row of the table.
    members: Sequence[Member]
    # The members that did no GPU work at all.
    workless: Sequence[Member]
    table: Table
    # From the first GPU work to the last. Where clocks are not tied, the longest span of any tied group.
    span_ns: int
    # The working members, grouped by the work that they do. The straggler stands out within its team.
    teams: Sequence[Team]
    straggler: Straggler | None
    # How many clocks the working members have between them.
    clocks: int
    # How many of those clocks are not tied to the first clock.
    unaligned: int
    # The largest error of any tie between clocks.
    clock_error_ns: int | None


@needs(Need.TIMESTAMPS)
def find_ranks(trace: Trace, style: NameStyle, progress: Progress) -> Ranks:
    everyone = measure_ranks(trace, progress)
    working = {member: times for member, times in everyone.items() if times}
    # Under a filter, a rank's work may only be hidden.
    workless = [] if trace.filter else _workless(everyone, working)
    listed = {member: times or RankTimes() for member, times in everyone.items() if times or member in workless}

    groups = _working_clocks(trace, working, progress)
    span_ns = max((_span_ns(group, working) for group in groups), default=0)
    clock_count = sum(len(group.skews) for group in groups)
    ties = [skew for group in groups if len(group.skews) > 1 for skew in group.skews.values()]
    teams = [tuple(member for member in team if member in working) for team in find_teams(trace, progress)]
    teams = [team for team in teams if team]
    return Ranks(
        members=list(listed),
        workless=workless,
        table=_table(listed, span_ns),
        span_ns=span_ns,
        teams=teams,
        straggler=find_straggler(trace, style, working, teams, span_ns),
        clocks=max(clock_count, 1),
        unaligned=sum(len(group.skews) for group in groups[1:]),
        clock_error_ns=max((abs(skew.ahead_ns) + skew.error_ns for skew in ties), default=None),
    )


def _workless(everyone: Iterable[Member], working: Iterable[Member]) -> list[Member]:
    """Returns the members whose rank did no GPU work. A process without a rank is not expected to do any."""
    ranks_with_work = {member.rank for member in working}
    return [member for member in everyone if member.rank is not None and member.rank not in ranks_with_work]


def _table(ranks: Mapping[Member, RankTimes], span_ns: int) -> Table:
    rows = [
        {
            c.RANK.key: member.rank,
            c.HOST.key: member.host,
            c.PID.key: member.pid,
            c.COMPUTE.key: times.compute_ns,
            c.COMMUNICATION.key: times.communication_ns,
            c.EXPOSED.key: times.exposed_ns,
            c.RANK_COPIES.key: times.copy_ns,
            c.RANK_IDLE.key: span_ns - times.busy_ns,
        }
        for member, times in ranks.items()
    ]
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.int64()) for column in COLUMNS])
    return Table.of(COLUMNS, pa.Table.from_pylist(rows, schema), UNSORTED)


def _working_clocks(trace: Trace, working: Mapping[Member, RankTimes], progress: Progress) -> list[TiedClocks]:
    processes = {process for member in working for process in member.processes}
    return [group for group in tied_clocks(trace, progress) if not processes.isdisjoint(group.processes)]


def _span_ns(group: TiedClocks, working: Mapping[Member, RankTimes]) -> int:
    """Returns how long a group of tied clocks worked. Across groups, clock offsets would count as idle time."""
    processes = set(group.processes)
    ranks = [times for member, times in working.items() if member.processes[0] in processes]
    return max(rank.last_ns for rank in ranks) - min(rank.first_ns for rank in ranks)
