"""Finds the *straggler*: the rank that the others wait for. It is sought within each team of ranks that work alike.

The *usual* time is the median of the ranks that are not slow, and the straggler's *lag* is its time beyond that.
Communication is *exposed* where no compute overlaps it, which is how a rank's waiting shows.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.ranks.members import Member
from cudaprof.analysis.ranks.teams import Team
from cudaprof.analysis.ranks.times import KernelSum, RankTimes
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.trace import Trace

# A straggler's lag exceeds this share of the usual time, and this many times the others' median deviation.
_LEAST_SHARE = 0.03
_LEAST_DEVIATIONS = 4
# Where several ranks are slow, at least this share of all, and this many, must be left to show what is usual.
_LEAST_USUAL_SHARE = 0.25
_LEAST_USUAL_RANKS = 2
# The others wait for a rank if their exposed communication exceeds that rank's by this share of its lag.
_LEAST_WAITED_SHARE = 0.5
_MOST_KERNELS = 10
# A kernel is listed only if it explains this much of the lag.
_LEAST_KERNEL_SHARE = 0.01


@dataclass(frozen=True)
class SlowKernel:
    """A kernel that takes the straggler longer. The usual figures are the medians of the other ranks."""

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
    """The rank that holds the others up."""

    member: Member
    # "compute", "copies" or "idle": the kind of time in which this rank exceeds `usual_ns` by `lag_ns`.
    cause: str
    lag_ns: int
    usual_ns: int
    kernels: Sequence[SlowKernel] = ()
    # Further ranks that lag for the same cause.
    also: Sequence[Member] = ()


def find_straggler(
    trace: Trace, style: NameStyle, ranks: Mapping[Member, RankTimes], teams: Sequence[Team], span_ns: int
) -> Straggler | None:
    """Returns the rank that lags its team the most, if any stands out. `span_ns` is how long the ranks worked."""
    stragglers = []
    for team in teams:
        of_team = {member: ranks[member] for member in team}
        if straggler := _straggler_among(trace, style, of_team, span_ns, has_other_teams=len(teams) > 1):
            stragglers.append(straggler)
    if not stragglers:
        return None
    worst = max(stragglers, key=lambda straggler: straggler.lag_ns)
    also = list(worst.also)
    for straggler in stragglers:
        if straggler is not worst and straggler.cause == worst.cause:
            also += [straggler.member, *straggler.also]
    return replace(worst, also=also)


def _straggler_among(
    trace: Trace, style: NameStyle, ranks: Mapping[Member, RankTimes], span_ns: int, has_other_teams: bool
) -> Straggler | None:
    if not _is_one_job(ranks):
        return None
    compute_ns = {member: times.compute_ns for member, times in ranks.items()}
    copy_ns = {member: times.copy_ns for member, times in ranks.items()}
    idle_ns = {member: span_ns - times.busy_ns for member, times in ranks.items()}

    candidates = []
    slow_in_compute = _straggler_by("compute", compute_ns, _LEAST_SHARE * median(compute_ns.values()))
    if slow_in_compute:
        candidates.append(slow_in_compute)
    usual_kernel_ns = median(times.compute_ns + times.exposed_ns for times in ranks.values())
    for cause, times_ns in (("copies", copy_ns), ("idle", idle_ns)):
        candidate = _straggler_by(cause, times_ns, _LEAST_SHARE * usual_kernel_ns)
        if candidate and _is_waited_for(candidate, ranks, has_other_teams):
            candidates.append(candidate)
    if not candidates:
        return None

    straggler = max(candidates, key=lambda candidate: candidate.lag_ns)
    if straggler is slow_in_compute:
        return replace(straggler, kernels=_slow_kernels(trace, style, straggler, ranks))
    return straggler


def _is_one_job(ranks: Mapping[Member, RankTimes]) -> bool:
    """Tells whether the members work together. Processes without ranks do so only if they all ran at once."""
    if len(ranks) < 2:
        return False
    have_ranks = any(member.rank is not None for member in ranks)
    last_start_ns = max(times.first_ns for times in ranks.values())
    first_end_ns = min(times.last_ns for times in ranks.values())
    return have_ranks or last_start_ns < first_end_ns


def _straggler_by(cause: str, times_ns: Mapping[Member, int], least_lag_ns: float) -> Straggler | None:
    """Returns the rank with the most of this time, if it stands out.

    The largest group of slow ranks is tried first. Several ranks count as slow only if a gap parts them from the rest.
    """
    slowest_first = sorted(times_ns, key=lambda member: -times_ns[member])
    least_usual_count = max(math.ceil(_LEAST_USUAL_SHARE * len(times_ns)), _LEAST_USUAL_RANKS)
    most_slow_count = max(len(times_ns) - least_usual_count, 1)
    for slow_count in range(most_slow_count, 0, -1):
        slow = slowest_first[:slow_count]
        least_slow_ns = times_ns[slow[-1]]
        rest_ns = [times_ns[member] for member in slowest_first[slow_count:]]
        if slow_count > 1 and least_slow_ns - max(rest_ns) <= least_lag_ns:
            continue
        usual_ns = round(median(rest_ns))
        deviation_ns = median(abs(time_ns - usual_ns) for time_ns in rest_ns)
        if least_slow_ns - usual_ns > max(least_lag_ns, _LEAST_DEVIATIONS * deviation_ns):
            slowest = slow[0]
            also_slow = set(slow[1:])
            also = [member for member in times_ns if member in also_slow]
            return Straggler(slowest, cause, lag_ns=times_ns[slowest] - usual_ns, usual_ns=usual_ns, also=also)
    return None


def _usual_ranks(straggler: Straggler, ranks: Mapping[Member, RankTimes]) -> list[RankTimes]:
    slow = {straggler.member, *straggler.also}
    return [times for member, times in ranks.items() if member not in slow]


def _is_waited_for(straggler: Straggler, ranks: Mapping[Member, RankTimes], has_other_teams: bool) -> bool:
    """Tells whether the others wait in their collectives. Unless they do, idling or copying holds nobody up."""

    def within_team_ns(times: RankTimes) -> int:
        """In a pipeline, a send or a receive waits for another stage."""
        return times.exposed_ns - times.exposed_sending_ns if has_other_teams else times.exposed_ns

    usual_exposed_ns = median(map(within_team_ns, _usual_ranks(straggler, ranks)))
    waited_ns = usual_exposed_ns - within_team_ns(ranks[straggler.member])
    return waited_ns > _LEAST_WAITED_SHARE * straggler.lag_ns


def _slow_kernels(
    trace: Trace, style: NameStyle, straggler: Straggler, ranks: Mapping[Member, RankTimes]
) -> list[SlowKernel]:
    """Returns the kernels that add the most to the straggler's lag."""
    usual_ranks = _usual_ranks(straggler, ranks)
    kernels = []
    for name, name_ids in _ids_by_shown_name(trace, style).items():
        slow = _sum_of(ranks[straggler.member], name_ids)
        if not slow.calls:
            continue
        usual = [_sum_of(times, name_ids) for times in usual_ranks]
        usual_calls = round(median(kernel.calls for kernel in usual))
        usual_ns = round(median(kernel.total_ns for kernel in usual))
        kernels.append(
            SlowKernel(name, calls=slow.calls, usual_calls=usual_calls, total_ns=slow.total_ns, usual_ns=usual_ns)
        )
    kernels.sort(key=lambda kernel: (-kernel.excess_ns, kernel.name))
    return [kernel for kernel in kernels[:_MOST_KERNELS] if kernel.excess_ns > _LEAST_KERNEL_SHARE * straggler.lag_ns]


def _ids_by_shown_name(trace: Trace, style: NameStyle) -> dict[str, list[int]]:
    shown = shown_names(trace, style)
    name_ids = defaultdict(list)
    for row in trace.query("SELECT name_id, name FROM names WHERE kind IN ('kernel', 'graph')").to_pylist():
        name_ids[shown[row["name"]]].append(row["name_id"])
    return name_ids


def _sum_of(times: RankTimes, name_ids: list[int]) -> KernelSum:
    sums = [times.kernels[name_id] for name_id in name_ids if name_id in times.kernels]
    return KernelSum(sum(kernel.calls for kernel in sums), sum(kernel.total_ns for kernel in sums))
