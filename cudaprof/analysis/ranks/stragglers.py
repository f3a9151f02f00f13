"""The ranks of a run side by side, and the one that the others wait for."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import pyarrow as pa

from cudaprof.analysis.events.extent import require_clock
from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.ranks.clocks import TiedClocks, tied_clocks
from cudaprof.analysis.ranks.members import Member, find_members
from cudaprof.analysis.ranks.times import RankTimes, StoredRank, rank_times, read_rank
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.system.workers import spread
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A straggler's lag passes this share of the usual, and this many times the others' own scatter.
LEAST_SHARE, LEAST_SCATTERS = 0.03, 4
MOST_KERNELS = 10
COLUMNS = (c.RANK, c.HOST, c.PID, c.COMPUTE, c.COMMUNICATION, c.EXPOSED, c.RANK_COPIES, c.RANK_IDLE)
_NO_WORK = RankTimes(0, 0, 0, 0, 0, 0, {})


@dataclass(frozen=True)
class SlowKernel:
    """The usual figures are the medians of the other ranks."""

    name: str
    calls: int
    usual_calls: int
    total_ns: int
    usual_ns: int

    @property
    def excess_ns(self) -> int:
        return self.total_ns - self.usual_ns


@dataclass(frozen=True)
class Straggler:
    """`cause` is compute, copies or idle: what it has `lag_ns` more of than the usual. `also` lag likewise."""

    member: Member
    cause: str
    lag_ns: int
    usual_ns: int
    kernels: Sequence[SlowKernel] = ()
    also: Sequence[Member] = ()


@dataclass(frozen=True)
class Ranks:
    """`unaligned` counts the clocks that nothing ties to the first. `clock_error_ns` is the largest of any tie."""

    members: Sequence[Member]
    workless: Sequence[Member]
    table: Table
    span_ns: int
    straggler: Straggler | None
    clocks: int
    unaligned: int
    clock_error_ns: int | None


def find_ranks(trace: Trace, style: NameStyle, progress: Progress) -> Ranks:
    require_clock(trace)
    everyone = _measured(trace, progress)
    working = {member: times for member, times in everyone.items() if times}
    # A filter may have hidden a rank's work, and a process without a rank need not have any.
    ranks_with_work = {member.rank for member in working} | {None}
    workless = [member for member in everyone if member.rank not in ranks_with_work and not trace.filter]
    listed = {member: times or _NO_WORK for member, times in everyone.items() if times or member in workless}
    groups = _working_clocks(trace, working, progress)
    span_ns = max((_span_ns(group, working) for group in groups), default=0)
    idle = {m: span_ns - times.compute_ns - times.exposed_ns - times.copy_ns for m, times in listed.items()}
    rows = [
        (m.rank, m.host, m.pid, t.compute_ns, t.communication_ns, t.exposed_ns, t.copy_ns, idle[m])
        for m, t in listed.items()
    ]
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.int64()) for column in COLUMNS])
    data = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    clocks = sum(len(group.skews) for group in groups)
    ties = [skew for group in groups if len(group.skews) > 1 for skew in group.skews.values()]
    return Ranks(
        members=list(listed),
        workless=workless,
        table=Table.of(COLUMNS, data, Order("")),
        span_ns=span_ns,
        straggler=_straggler(trace, style, working, [idle[member] for member in working]),
        clocks=max(clocks, 1),
        unaligned=sum(len(group.skews) for group in groups[1:]),
        clock_error_ns=max((abs(skew.ahead_ns) + skew.error_ns for skew in ties), default=None),
    )


def _working_clocks(trace: Trace, working: dict[Member, RankTimes], progress: Progress) -> list[TiedClocks]:
    processes = {process for member in working for process in member.processes}
    return [group for group in tied_clocks(trace, progress) if not processes.isdisjoint(group.processes)]


def _span_ns(group: TiedClocks, working: dict[Member, RankTimes]) -> int:
    """Each group of tied clocks has a span of its own, or the error between groups would count as idle time."""
    processes = set(group.processes)
    times = [times for member, times in working.items() if member.processes[0] in processes]
    return max(rank.last_ns for rank in times) - min(rank.first_ns for rank in times)


@remembered
def _measured(trace: Trace, progress: Progress) -> dict[Member, RankTimes | None]:
    members = find_members(trace, progress)
    if trace.filter:
        names = dict(zip(*trace.query("SELECT name_id, name FROM names").to_pydict().values(), strict=True))
        times = [rank_times(_filtered_work(trace, list(member.processes), progress), names) for member in members]
    else:
        folder, stored = trace.stored
        rows = trace.query("SELECT process, process_id, offset_ns FROM processes").to_pylist()
        placed = {
            row["process"]: (stored[row["process_id"]], row["offset_ns"]) for row in rows if row["process_id"] in stored
        }
        ranks = [StoredRank(folder, [placed[process] for process in member.processes]) for member in members]
        times = spread(read_rank, ranks, sum(rank.size_bytes for rank in ranks), "Summing up the ranks", progress)
    return dict(zip(members, times, strict=True))


def _filtered_work(trace: Trace, processes: list[int], progress: Progress) -> pa.Table:
    span = trace.filter.span
    start, end = (
        (f"greatest(start_ns, {span.start_ns})", f"least(end_ns, {span.end_ns})") if span else ("start_ns", "end_ns")
    )
    sql = f"""SELECT {start} AS start_ns, {end} AS end_ns, name_id FROM work
              WHERE end_ns IS NOT NULL AND process IN {processes}"""
    return trace.query(sql, progress)


def _outliers(values: list[int], least_ns: float) -> tuple[list[int], int] | None:
    """The places of those that lead, the largest first, and the usual value.

    Several lead only if a gap parts them from the rest, which is at least a quarter of all.
    """
    order = sorted(range(len(values)), key=lambda at: -values[at])
    for count in range(max(len(values) - max(-(-len(values) // 4), 2), 1), 0, -1):
        last, rest = values[order[count - 1]], [values[at] for at in order[count:]]
        if count == 1 or last - rest[0] > least_ns:
            usual = round(median(rest))
            if last - usual > max(least_ns, LEAST_SCATTERS * median(abs(value - usual) for value in rest)):
                return order[:count], usual
    return None


def _straggler(trace: Trace, style: NameStyle, found: dict[Member, RankTimes], idle: list[int]) -> Straggler | None:
    """A rank that idles or copies more holds the others up only if they wait for it, in their collectives."""
    if len(times := list(found.values())) < 2:
        return None
    ran_in_turn = max(rank.first_ns for rank in times) >= min(rank.last_ns for rank in times)
    if ran_in_turn and all(member.rank is None for member in found):
        return None  # Processes that did not all run at once are no job.
    least_ns = LEAST_SHARE * median(own.compute_ns + own.exposed_ns for own in times)
    parts = {"compute": [own.compute_ns for own in times], "copies": [own.copy_ns for own in times], "idle": idle}
    leads = []
    for cause, values in parts.items():
        is_compute = cause == "compute"
        if lead := _outliers(values, LEAST_SHARE * median(values) if is_compute else least_ns):
            places, usual_ns = lead
            lag_ns, rest = values[places[0]] - usual_ns, [own for at, own in enumerate(times) if at not in places]
            if is_compute or median(own.exposed_ns for own in rest) - times[places[0]].exposed_ns > lag_ns / 2:
                leads.append((lag_ns, usual_ns, cause, places, rest))
    if not leads:
        return None
    lag_ns, usual_ns, cause, (at, *also), rest = max(leads, key=lambda lead: lead[0])
    kernels = _slow_kernels(trace, style, [times[at], *rest], lag_ns) if cause == "compute" else []
    everyone = list(found)
    return Straggler(everyone[at], cause, lag_ns, usual_ns, kernels, [everyone[n] for n in sorted(also)])


def _slow_kernels(trace: Trace, style: NameStyle, times: list[RankTimes], lag_ns: int) -> list[SlowKernel]:
    """Of the first of `times`."""
    shown = shown_names(trace, style)
    rows = trace.query("SELECT name_id, name FROM names WHERE kind IN ('kernel', 'graph')").to_pylist()
    keys: dict[str, list[int]] = {}
    for row in (row for row in rows if row["name_id"] in times[0].kernels):
        keys.setdefault(shown.get(row["name"], row["name"]), [])
    for row in rows:
        keys.get(shown.get(row["name"], row["name"]), []).append(row["name_id"])
    found = []
    for name, own in keys.items():
        calls, totals = ([sum(t.kernels.get(key, (0, 0))[part] for key in own) for t in times] for part in (0, 1))
        own_calls, own_ns = calls.pop(0), totals.pop(0)
        found.append(SlowKernel(name, own_calls, round(median(calls)), own_ns, round(median(totals))))
    found.sort(key=lambda kernel: (-kernel.excess_ns, kernel.name))
    return [kernel for kernel in found[:MOST_KERNELS] if kernel.excess_ns > lag_ns / 100]
