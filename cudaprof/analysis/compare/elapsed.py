"""Judges the elapsed time, whose two parts differ greatly in their noise: the time in kernels, and the rest.

The *rest* is copies and idle time. A run's *clock* is its measured elapsed time. A *floor* is the least standard
deviation between runs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.clock import COPIES, IDLE, KERNELS, kernels_and_rest
from cudaprof.analysis.compare.measurement import Scoped
from cudaprof.analysis.compare.noise import CHANGED, Change, Floats, Samples, Verdict, judge_all, share_of
from cudaprof.analysis.compare.tallies import variance_within
from cudaprof.analysis.compare.turns import Turns
from cudaprof.analysis.events.families import COLLECTIVE

# The verdict `same` requires that the rest's noise could hide only a change below this.
MOST_UNSEEN_PERCENT = 10
# Runs copy the same amount if their pageable bytes lie within this factor.
_ABOUT_AS_MUCH = 1.1
# The clock moved far further than the kernels if its change is larger by this many percentage points.
_FAR_MORE_POINTS = 5
# The host holds the GPU up if the GPU idles for this share of the time.
_MUCH_IDLE = 0.25


@dataclass(frozen=True)
class Elapsed:
    """The change of the elapsed time: `measured` has all its noise, and `judged` is what the verdict rests on.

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
        """The base's time with the judged change applied. It differs from `new_ns` where noise was left out."""
        if self.judged.percent is None:
            return self.new_ns
        return self.base_ns * (1 + self.judged.percent / 100)


def judge_elapsed(
    base: Sequence[Scoped],
    new: Sequence[Scoped],
    *,
    tolerance: float,
    idle_share: float,
    stall_ns: Floats,
    same_steps: bool,
    turns: Turns | None,
) -> Elapsed:
    """Judges the change of the elapsed time.

    `base` and `new` have an entry for each run. `idle_share` is the relative deviation of idle time between runs.
    `same_steps` says that the same steps are counted in every run. `stall_ns` tells for each run, the base's first,
    how far its time depends on whether it caught one stall more or less.
    """
    parts = _Parts(
        base, new, tolerance=tolerance, idle_share=idle_share, stall_ns=stall_ns, same_steps=same_steps, turns=turns
    )
    measured, by_rest = parts.changes_of_whole_and_rest(noise.PAGEABLE_COPY.share)
    if (by_rest.is_beyond_noise or measured.is_beyond_noise) and _may_be_a_busy_host([*base, *new]):
        measured, by_rest = parts.changes_of_whole_and_rest(noise.BUSY_HOST_COPY_SHARE)
    elapsed = Elapsed(
        base_ns=float(parts.whole_ns[: len(base)].mean()),
        new_ns=float(parts.whole_ns[len(base) :].mean()),
        measured=measured,
        judged=measured,
        unseen_percent=None,
        is_host_speed_removed=bool(turns and turns.host_speed_explains(parts.whole_ns)),
    )
    # The measured change stands, unless it shows no clear change and the rest moved only within its noise.
    if by_rest.low is None or by_rest.high is None or by_rest.is_beyond_noise or measured.verdict in CHANGED:
        return elapsed
    return _judged_by_kernels(
        elapsed,
        parts.change_by_kernels(),
        unseen_percent=max(-by_rest.low, by_rest.high),
        is_held_up=base[0].clock.ns[IDLE] > _MUCH_IDLE * elapsed.base_ns,
        tolerance=tolerance,
    )


def _judged_by_kernels(
    elapsed: Elapsed, by_kernels: Change, *, unseen_percent: float, is_held_up: bool, tolerance: float
) -> Elapsed:
    """Lets the far steadier kernels decide if they can. It is called only if the rest stayed within its noise."""
    measured = elapsed.measured
    elapsed = replace(elapsed, unseen_percent=unseen_percent)
    inconclusive = replace(elapsed, judged=replace(measured, verdict=Verdict.INCONCLUSIVE))
    if by_kernels.verdict in CHANGED:
        if not _clock_agrees(measured, by_kernels, is_held_up):
            return inconclusive
        if abs(measured.percent or 0) > abs(by_kernels.percent or 0) + _FAR_MORE_POINTS:
            return replace(elapsed, judged=_with_kernels_verdict(by_kernels, measured))
    elif unseen_percent >= max(MOST_UNSEEN_PERCENT, tolerance):
        return inconclusive
    return replace(elapsed, judged=by_kernels, kernels_decide=True)


class _Parts:
    """The two parts of each run's elapsed time. Arrays have an entry for each run, the base's first.

    A part is judged with the other part held at the base's mean, so that a change is a share of the whole time.
    """

    def __init__(
        self,
        base: Sequence[Scoped],
        new: Sequence[Scoped],
        *,
        tolerance: float,
        idle_share: float,
        stall_ns: Floats,
        same_steps: bool,
        turns: Turns | None,
    ) -> None:
        self._runs = [*base, *new]
        self._base = slice(0, len(base))
        self._new = slice(len(base), None)
        self._tolerance = tolerance
        self._idle_share = idle_share
        self._turns = turns
        clocks = [kernels_and_rest(run.clock) for run in self._runs]
        self._kernel_ns, self._rest_ns = np.array([clock.ns for clock in clocks]).T
        self.whole_ns: Floats = self._kernel_ns + self._rest_ns

        # A few steps with more time in kernels did more work. A few that idled longer may have met a busy machine.
        kernel_variance_within, _ = variance_within(clocks, same_steps=same_steps, robust=True).T
        _, self._rest_variance_within = variance_within(clocks, same_steps=same_steps).T
        self._rest_variance_within += np.square(stall_ns / 2)
        self._kernel_variance = kernel_variance_within + np.square([_kernel_floor_ns(run) for run in self._runs])

    def change_by_kernels(self) -> Change:
        ns = self._kernel_ns + self._rest_ns[self._base].mean()
        return self._change(ns, self._kernel_variance, varies_with_host=False)

    def changes_of_whole_and_rest(self, pageable_share: float) -> tuple[Change, Change]:
        """Judges the whole time and the rest, given the deviation between runs of copies from pageable memory."""
        floors_ns = [_rest_floor_ns(run, self._idle_share, pageable_share) for run in self._runs]
        rest_variance = self._rest_variance_within + np.square(floors_ns)
        whole = self._change(self.whole_ns, self._kernel_variance + rest_variance, varies_with_host=True)
        rest = self._change(self._rest_ns + self._kernel_ns[self._base].mean(), rest_variance, varies_with_host=True)
        return whole, rest

    def _change(self, ns: Floats, variance: Floats, varies_with_host: bool) -> Change:
        if self._turns:
            return self._turns.judge(ns, self._tolerance, varies_with_host)
        deviation = share_of(np.sqrt(variance), ns)
        before = Samples(ns[self._base, None], deviation[self._base, None])
        after = Samples(ns[self._new, None], deviation[self._new, None])
        return judge_all(before, after, self._tolerance, tests=1)[0]


def _clock_agrees(measured: Change, by_kernels: Change, is_held_up: bool) -> bool:
    """Tells whether the clock moved the way the kernels did.

    If the GPU often waits for the host, idle time can absorb the kernels' change, so the clock must show over half.
    """
    shown_share = (measured.percent or 0) / (by_kernels.percent or 1)
    if is_held_up:
        return shown_share > 0.5
    return shown_share > 0


def _with_kernels_verdict(by_kernels: Change, measured: Change) -> Change:
    """Returns the change to report where the clock moved far further than the kernels.

    The clock gives its size. The kernels give the verdict, and the end of the interval that is nearer to zero.
    """
    if by_kernels.verdict is Verdict.SLOWER:
        return replace(measured, verdict=Verdict.SLOWER, low=by_kernels.low)
    return replace(measured, verdict=Verdict.FASTER, high=by_kernels.high)


def _kernel_floor_ns(run: Scoped) -> float:
    """Returns the deviation between runs of the time in kernels, which a longer run does not reduce."""
    kernel_ns = run.clock.ns[KERNELS]
    kernels = run.totals.kernels
    # A kernel that communicates waits for other ranks, and so for their hosts.
    waiting_ns = min(run.totals.families.for_names([COLLECTIVE]).ns[0], kernel_ns)
    of_few_calls = 0.0
    if not run.clock.block_count:  # The run has too few steps to show the noise of its calls.
        of_few_calls = noise.CALL_SHARE / math.sqrt(max(kernels.observed_calls[0], 1))
    of_all_kernels_ns = noise.ALL_KERNELS.deviation_ns(np.array([kernel_ns]), kernels.calls)[0]
    return math.hypot(of_all_kernels_ns, of_few_calls * kernel_ns, noise.IDLE_SHARE * waiting_ns)


def _rest_floor_ns(run: Scoped, idle_share: float, pageable_share: float) -> float:
    """Returns the least noise of a run's time outside kernels.

    A slow host is slow at copying and at launching, so these two deviations add up.
    """
    totals = run.totals
    pageable_weight = min(totals.variants.ns[totals.may_page].sum() / max(totals.copy_ns, 1), 1)
    copy_share = pageable_weight * pageable_share + (1 - pageable_weight) * noise.PINNED_COPY.share
    return float(copy_share * run.clock.ns[COPIES] + idle_share * run.clock.ns[IDLE])


def _may_be_a_busy_host(runs: Sequence[Scoped]) -> bool:
    """Tells whether all runs copy about as many pageable bytes, at speeds that a host's load can explain."""
    moved_bytes = []
    taken_ns = []
    for run in runs:
        variants = run.totals.variants
        sizes = np.maximum(variants.traits["size"], 1)  # Where sizes are unknown, the calls are counted.
        moved_bytes.append(np.sum(variants.calls * sizes, where=run.totals.may_page))
        taken_ns.append(np.sum(variants.ns, where=run.totals.may_page))
    copy_the_same = 0 < max(moved_bytes) <= _ABOUT_AS_MUCH * min(moved_bytes)
    return bool(copy_the_same and max(taken_ns) < noise.MOST_BY_LOAD * min(taken_ns))
