"""Judges the elapsed time, whose two parts differ greatly in their noise: the time in kernels, and the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.clock import COPIES, IDLE, KERNELS
from cudaprof.analysis.compare.measurement import Scoped
from cudaprof.analysis.compare.noise import CHANGED, Change, Floats, Samples, Verdict, judge_all, share_of
from cudaprof.analysis.compare.tallies import variance_within
from cudaprof.analysis.compare.turns import Turns
from cudaprof.analysis.events.families import COLLECTIVE

# `same` is said only if a change of the rest that could have gone unseen is below this.
MOST_UNSEEN_PERCENT = 10
_ABOUT_AS_MUCH = 1.1
_MOST_BY_LOAD = 2
_FAR_MORE_POINTS = 5
_MUCH_IDLE = 0.25


@dataclass(frozen=True)
class Elapsed:
    """`measured` is the change of the whole, with all its noise, and `judged` the verdict that stands.

    Where the kernels decide, `unseen_percent` is the largest change of the rest that its noise allows. Like all
    changes here, it is a share of the base's elapsed time.
    """

    base_ns: float
    new_ns: float
    measured: Change
    judged: Change
    unseen_percent: float | None
    is_host_speed_removed: bool = False
    kernels_decide: bool = False

    @property
    def judged_new_ns(self) -> float:
        """The new time that goes with the judged change, in which the rest may be the base's."""
        return self.new_ns if self.judged.percent is None else self.base_ns * (1 + self.judged.percent / 100)


def judge_elapsed(
    base: Sequence[Scoped],
    new: Sequence[Scoped],
    tolerance: float,
    host_share: float,
    in_step: bool,
    turns: Turns | None,
) -> Elapsed:
    """Judges the change of the elapsed time.

    `host_share` is the deviation of idle time between runs. `in_step` says that the runs have the same steps.
    """
    runs = [*base, *new]
    of_base = slice(0, len(base))
    of_new = slice(len(base), None)
    parts = [run.clock.grouped(np.array([0, 1, 1]), ["kernels", "rest"]) for run in runs]
    kernel_ns, rest_ns = np.array([part.ns for part in parts]).T
    # A few steps with more time in kernels did more work. A few that idled longer may have met a busy machine.
    kernel_variance = variance_within(parts, in_step, robust=True)[:, 0] + np.square(list(map(_kernel_floor_ns, runs)))
    rest_variance_within = variance_within(parts, in_step)[:, 1]

    def change_of(ns: Floats, variance: Floats, varies_with_host: bool) -> Change:
        if turns:
            return turns.judge(ns, tolerance, varies_with_host)
        expected = share_of(np.sqrt(variance), ns)[:, None]
        before, after = (Samples(ns[side, None], expected[side]) for side in (of_base, of_new))
        return judge_all(before, after, tolerance, tests=1)[0]

    # Each part is judged with the other held at the base's mean, so that its change is a share of the whole.
    def whole_and_rest(pageable_share: float) -> tuple[Change, Change]:
        variance = rest_variance_within + np.square([_rest_floor_ns(run, host_share, pageable_share) for run in runs])
        whole = change_of(kernel_ns + rest_ns, kernel_variance + variance, varies_with_host=True)
        return whole, change_of(rest_ns + kernel_ns[of_base].mean(), variance, varies_with_host=True)

    by_kernels = change_of(kernel_ns + rest_ns[of_base].mean(), kernel_variance, varies_with_host=False)
    measured, by_rest = whole_and_rest(noise.PAGEABLE_COPY.share)
    if (by_rest.is_beyond_noise or measured.is_beyond_noise) and _may_be_a_busy_host(runs):
        measured, by_rest = whole_and_rest(noise.PAGEABLE_COPY_ON_A_BUSY_HOST)
    elapsed = Elapsed(
        base_ns=float((kernel_ns + rest_ns)[of_base].mean()),
        new_ns=float((kernel_ns + rest_ns)[of_new].mean()),
        measured=measured,
        judged=measured,
        unseen_percent=None,
        is_host_speed_removed=bool(turns and turns.host_speed_explains(kernel_ns + rest_ns)),
    )
    if by_rest.low is None or by_rest.high is None or by_rest.is_beyond_noise or measured.verdict in CHANGED:
        return elapsed

    unseen_percent = max(-by_rest.low, by_rest.high)
    elapsed = replace(elapsed, unseen_percent=unseen_percent)
    is_blind = by_kernels.verdict not in CHANGED and unseen_percent >= max(MOST_UNSEEN_PERCENT, tolerance)
    # A host that holds the GPU up can swallow what its kernels gain or lose, so the clock must show most of it.
    is_held_up = base[0].clock.ns[IDLE] > _MUCH_IDLE * elapsed.base_ns
    shown_share = (measured.percent or 0) / (by_kernels.percent or 1)
    is_against_clock = by_kernels.verdict in CHANGED and shown_share <= (0.5 if is_held_up else 0)
    if is_blind or is_against_clock:
        return replace(elapsed, judged=replace(measured, verdict=Verdict.INCONCLUSIVE))
    if by_kernels.verdict in CHANGED and abs(measured.percent or 0) > abs(by_kernels.percent or 0) + _FAR_MORE_POINTS:
        return replace(elapsed, judged=_at_least(by_kernels, measured))
    return replace(elapsed, judged=by_kernels, kernels_decide=True)


def _at_least(by_kernels: Change, measured: Change) -> Change:
    """Returns the change to report when the kernels' part decides.

    Where the clock moved far further than the kernels, their part gives the verdict but not the size.
    """
    if by_kernels.verdict is Verdict.SLOWER:
        return replace(measured, verdict=Verdict.SLOWER, low=by_kernels.low)
    return replace(measured, verdict=Verdict.FASTER, high=by_kernels.high)


def _kernel_floor_ns(run: Scoped) -> float:
    """Gives the deviation between runs of the time in kernels, which no length of a run lowers."""
    kernel_ns = run.clock.ns[KERNELS]
    kernels = run.totals.kernels
    # A kernel that communicates waits for other ranks, and so for their hosts.
    waiting_ns = min(run.totals.families.for_names([COLLECTIVE]).ns[0], kernel_ns)
    has_blocks = run.clock.swings.shape[1] > 0
    of_few_calls = 0 if has_blocks else noise.CALL_SHARE / math.sqrt(max(kernels.measured[0], 1))
    of_all_kernels_ns = noise.ALL_KERNELS.of(np.array([kernel_ns]), kernels.calls)[0]
    return math.hypot(of_all_kernels_ns, of_few_calls * kernel_ns, noise.HOST_SHARE * waiting_ns)


def _rest_floor_ns(run: Scoped, host_share: float, pageable_share: float) -> float:
    """Returns the least noise of a run's time outside kernels.

    A slow host is slow at copying and at launching, so these two deviations add up.
    """
    totals = run.totals
    pageable = min(totals.variants.ns[totals.may_page].sum() / max(totals.copy_ns, 1), 1)
    copy_share = pageable * pageable_share + (1 - pageable) * noise.PINNED_COPY.share
    return float(copy_share * run.clock.ns[COPIES] + host_share * run.clock.ns[IDLE])


def _may_be_a_busy_host(runs: Sequence[Scoped]) -> bool:
    """Tells whether all runs copy about as many pageable bytes, at speeds that a host's load can explain."""
    moved = []
    taken_ns = []
    for run in runs:
        variants = run.totals.variants
        moved.append(np.sum(variants.calls * np.maximum(variants.traits["size"], 1), where=run.totals.may_page))
        taken_ns.append(np.sum(variants.ns, where=run.totals.may_page))
    return bool(0 < max(moved) <= _ABOUT_AS_MUCH * min(moved) and max(taken_ns) < _MOST_BY_LOAD * min(taken_ns))
