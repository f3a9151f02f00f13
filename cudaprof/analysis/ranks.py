"""The ranks of a run side by side, and the one that the others wait for."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import pyarrow as pa

from cudaprof.analysis.clocks import skews
from cudaprof.analysis.extent import require_clock
from cudaprof.analysis.labels import shown_names
from cudaprof.analysis.rank_times import Member, RankTimes, StoredRank, members, rank_times, read_rank
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.memory import remembered
from cudaprof.trace.names import NameStyle
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace
from cudaprof.workers import spread

# A straggler's lag passes this share of the usual, and this many times the others' own scatter.
LEAST_SHARE, LEAST_SCATTERS = 0.03, 4
MOST_KERNELS = 10
COLUMNS = (c.RANK, c.HOST, c.PID, c.COMPUTE, c.COMMUNICATION, c.EXPOSED, c.RANK_COPIES, c.RANK_IDLE)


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
    """`cause` is compute, copies or idle: what it has `lag_ns` more of than the others."""

    member: Member
    cause: str
    lag_ns: int
    usual_ns: int
    kernels: Sequence[SlowKernel] = ()


@dataclass(frozen=True)
class Ranks:
    """`clock_error_ns` is the largest among the hosts whose clocks are known, and `unaligned` counts the others."""

    members: Sequence[Member]
    table: Table
    span_ns: int
    straggler: Straggler | None
    clocks: int
    unaligned: int
    clock_error_ns: int | None


def find_ranks(trace: Trace, style: NameStyle, progress: Progress) -> Ranks:
    require_clock(trace)
    found = _measured(trace, progress)
    span_ns = max((t.last_ns for t in found.values()), default=0) - min((t.first_ns for t in found.values()), default=0)
    idle = [span_ns - times.compute_ns - times.exposed_ns - times.copy_ns for times in found.values()]
    rows = [
        (m.rank, m.host, m.pid, t.compute_ns, t.communication_ns, t.exposed_ns, t.copy_ns, idle_ns)
        for (m, t), idle_ns in zip(found.items(), idle, strict=True)
    ]
    schema = pa.schema([(column.key, pa.string() if column.unit.is_text else pa.int64()) for column in COLUMNS])
    data = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    others = skews(found.items()).values()
    return Ranks(
        *(list(found), Table.of(COLUMNS, data, Order("")), span_ns, _straggler(trace, style, found, idle)),
        *(len(others) + 1, sum(skew is None for skew in others)),
        max((skew.uncorrected_error_ns for skew in others if skew), default=None),
    )


@remembered
def _measured(trace: Trace, progress: Progress) -> dict[Member, RankTimes]:
    folder, stored = trace.stored
    processes = trace.query("FROM processes ORDER BY process")
    rows = {row["process_id"]: row for row in processes.to_pylist() if row["process_id"] in stored}
    everyone = [member for member in members(processes) if rows.keys() >= set(member.process_ids)]
    if trace.filter:
        names = dict(zip(*trace.query("SELECT name_id, name FROM names").to_pydict().values(), strict=True))
        own = ([rows[key]["process"] for key in member.process_ids] for member in everyone)
        times = [rank_times(_filtered_work(trace, numbers, progress), names) for numbers in own]
    else:
        ranks = [StoredRank(folder, [(stored[key], rows[key]["offset_ns"]) for key in m.process_ids]) for m in everyone]
        times = spread(read_rank, ranks, sum(rank.size_bytes for rank in ranks), "Summing up the ranks", progress)
    return {member: own for member, own in zip(everyone, times, strict=True) if own}


def _filtered_work(trace: Trace, processes: list[int], progress: Progress) -> pa.Table:
    span = trace.filter.span
    start, end = (
        (f"greatest(start_ns, {span.start_ns})", f"least(end_ns, {span.end_ns})") if span else ("start_ns", "end_ns")
    )
    sql = f"""SELECT {start} AS start_ns, {end} AS end_ns, name_id FROM work
              WHERE end_ns IS NOT NULL AND process IN {processes}"""
    return trace.query(sql, progress)


def _outlier(values: list[int], least_ns: float) -> tuple[int, int, int] | None:
    """The largest one's lead over the usual, its place, and the usual."""
    at = values.index(max(values))
    usual = round(median(others := values[:at] + values[at + 1 :]))
    scatter, lead = median(abs(value - usual) for value in others), values[at] - usual
    return (lead, at, usual) if lead > max(least_ns, LEAST_SCATTERS * scatter) else None


def _straggler(trace: Trace, style: NameStyle, found: dict[Member, RankTimes], idle: list[int]) -> Straggler | None:
    """A rank that idles or copies more holds the others up only if they wait for it, in their collectives."""
    if len(times := list(found.values())) < 2:
        return None
    least_ns = LEAST_SHARE * median(own.compute_ns + own.exposed_ns for own in times)
    parts = {"compute": [own.compute_ns for own in times], "copies": [own.copy_ns for own in times], "idle": idle}
    waits, leads = [own.exposed_ns for own in times], []
    for cause, values in parts.items():
        is_compute = cause == "compute"
        if lead := _outlier(values, LEAST_SHARE * median(values) if is_compute else least_ns):
            lag_ns, at, _ = lead
            waited_ns = median(waits[:at] + waits[at + 1 :]) - waits[at]
            leads += [(*lead, cause)] * (is_compute or waited_ns > lag_ns / 2)
    if not leads:
        return None
    lag_ns, at, usual_ns, cause = max(leads)
    kernels = _slow_kernels(trace, style, times, at, lag_ns) if cause == "compute" else []
    return Straggler(list(found)[at], cause, lag_ns, usual_ns, kernels)


def _slow_kernels(trace: Trace, style: NameStyle, times: list[RankTimes], at: int, lag_ns: int) -> list[SlowKernel]:
    shown = shown_names(trace, style)
    rows = trace.query("SELECT name_id, name FROM names WHERE kind IN ('kernel', 'graph')").to_pylist()
    keys: dict[str, list[int]] = {}
    for row in (row for row in rows if row["name_id"] in times[at].kernels):
        keys.setdefault(shown.get(row["name"], row["name"]), [])
    for row in rows:
        keys.get(shown.get(row["name"], row["name"]), []).append(row["name_id"])
    found = []
    for name, own in keys.items():
        calls, totals = ([sum(t.kernels.get(key, (0, 0))[part] for key in own) for t in times] for part in (0, 1))
        own_calls, own_ns = calls.pop(at), totals.pop(at)
        found.append(SlowKernel(name, own_calls, round(median(calls)), own_ns, round(median(totals))))
    found.sort(key=lambda kernel: (-kernel.excess_ns, kernel.name))
    return [kernel for kernel in found[:MOST_KERNELS] if kernel.excess_ns > lag_ns / 100]
