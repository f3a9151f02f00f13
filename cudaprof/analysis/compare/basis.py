"""Chooses which part of two sessions is compared, and tells whether that part holds the same work in both.

Each session is a *side*, the base or the new one. Work *beside the steps* is outside the main loop and the warm-up.
"""

from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from cudaprof.analysis.compare.comparability import Side, same_program, shared_time, why_unrelated
from cudaprof.analysis.compare.criteria import Criteria, Metric
from cudaprof.analysis.compare.measurement import Scope, SteadyState
from cudaprof.analysis.compare.step_sizes import is_regrouped, steps_correspond
from cudaprof.analysis.steps.marks import Evidence
from cudaprof.results.units import counted, duration

_MARK_THE_STEP = "Mark the step with an NVTX range of one name in both."
# Times are given per step if the work beside the steps takes less than this share of their time.
_LITTLE_BESIDE_STEPS = 0.1
# Work that is left out matters from this share of the run on, or if it changed by this share.
_MUCH_LEFT_OUT = 0.25
# A side seems to do more steps if at least this many kernels, with this share of its kernel time, run more often.
_SEVERAL_KERNELS = 3
_NEARLY_ALL = 0.8


@dataclass
class Basis:
    """Which part of the two sides is compared, and what speaks against a verdict.

    An `obstacle` rules out every verdict. A `doubt` rules out only the overall verdict, and not those of the rows.
    """

    scope: Scope = Scope.WHOLE_RUN
    has_common_step: bool = False
    obstacle: str = ""
    doubt: str = ""
    warnings: list[str] = field(default_factory=list)


def choose_basis(base: Side, new: Side, criteria: Criteria) -> Basis:
    obstacle = _why_not_timed_alike(base, new) or _why_no_work(base, new, criteria) or why_unrelated(base, new)
    if obstacle:
        return Basis(obstacle=obstacle)
    is_partial = may_lack_work(base, new, criteria)
    if steps_correspond(base, new):
        basis = _per_step(base, new, criteria, is_partial)
    else:
        basis = _per_run(base, new, criteria, is_partial)

    is_same = same_program(base, new)
    if is_same is False:
        basis.warnings.insert(0, "The programs' names differ. Their kernels or NVTX ranges are alike.")
    elif is_same is None and base.whole.kernel_calls and not shared_time(base.whole, new.whole):
        basis.warnings.insert(0, "No kernel is in both. They are taken for one program by their NVTX ranges alone.")
    return basis


def may_lack_work(base: Side, new: Side, criteria: Criteria) -> bool:
    """Tells whether a side may be *partial*: cut short by a flaw, by a selection of its own, or by a filter by time."""
    return bool(base.flaw or new.flaw or base.selection != new.selection or criteria.filter.span)


def _numbers_of_steps(base: Side, new: Side) -> str:
    """Words both sides' numbers of steps, such as "20 and 39/40" if the new side has runs of 39 and of 40."""

    def numbers(side: Side) -> str:
        return "/".join(f"{count:,}" for count in side.step_counts)

    return f"{numbers(base)} and {numbers(new)}"


def _steady_states(side: Side) -> list[SteadyState]:
    return [run.steady for run in side.runs if run.steady]


def _per_step(base: Side, new: Side, criteria: Criteria, is_partial: bool) -> Basis:
    """Chooses the basis for two sides whose steps are the same unit.

    Work beside the steps can be shared among them only if all runs have equally many steps, and ran to their end.
    """
    is_uneven = len({*base.step_counts, *new.step_counts}) > 1
    cut_off = [side.name for side in (base, new) if any(state.steps.is_cut_off for state in _steady_states(side))]
    if not (is_uneven or is_partial or cut_off):
        # A time per step would mislead if much of that time came from work beside the steps.
        states = [*_steady_states(base), *_steady_states(new)]
        is_mostly_steps = all(_share_beside_steps(state) < _LITTLE_BESIDE_STEPS for state in states)
        if is_mostly_steps or criteria.metric is Metric.STEP:
            return Basis(Scope.STEP_WITH_REST, has_common_step=True)
        return Basis(Scope.STEADY_RUN, has_common_step=True)

    basis = Basis(Scope.STEP, has_common_step=True)
    if is_uneven:
        basis.warnings.append(
            f"The number of steps differs: {_numbers_of_steps(base, new)}, so times are per steady step."
        )
    elif cut_off:
        basis.warnings.append(f"The last step of {cut_off[0]} is cut off, so times are per steady step.")
    left_out = _left_out(base, new, criteria.tolerance)
    if left_out:
        if is_partial or criteria.metric is Metric.STEP:
            basis.warnings.append(left_out)
        else:
            basis.doubt = f"{left_out} Run as many steps in both, or choose a process."
    return basis


def _share_beside_steps(state: SteadyState) -> float:
    """Returns the time of the work beside the steps, as a share of the time of all steps."""
    return float(state.beside_steps.clock.ns.sum() / max(len(state.steps) * state.steps.elapsed_ns, 1))


def _per_run(base: Side, new: Side, criteria: Criteria, is_partial: bool) -> Basis:
    """Chooses the basis for two sides that have no common step."""
    numbers = _numbers_of_steps(base, new)
    if base.steps and new.steps and 1 in (len(base.steps), len(new.steps)):
        return Basis(obstacle=f"The runs have {numbers} steps, and a single step is all warm-up. Record more of them.")
    if is_partial:
        return Basis(obstacle="The runs may not hold the same work, and they have no common step to compare.")
    if criteria.metric is Metric.STEP:
        return Basis(obstacle=f"The sessions have no common step. {_MARK_THE_STEP}")
    if base.steps and base.runs[0].steps_of_loops == new.runs[0].steps_of_loops:
        return Basis(Scope.STEADY_RUN)  # The sides have the same loops, but differ in which is the busiest.
    if is_regrouped(base, new):
        warning = f"The runs divide about the same work into {numbers} steps, so all their steps are compared together."
        return Basis(Scope.STEADY_RUN, warnings=[warning])
    if _repeats_more_or_less(base, new, criteria.tolerance):
        obstacle = f"One launches all its kernels more often, as a run with more steps would. {_MARK_THE_STEP}"
        return Basis(obstacle=obstacle)
    if base.steps and new.steps:
        # Steps that were inferred from the kernels may differ only because the kernels changed, so are no obstacle.
        if Evidence.KERNELS not in (base.steps.marks.evidence, new.steps.marks.evidence):
            obstacle = f"The runs have {numbers} steps that are not alike, so the work may differ. {_MARK_THE_STEP}"
            return Basis(obstacle=obstacle)
        warning = f"The runs have {numbers} steps that are not alike. All are compared together, as the same work."
        return Basis(Scope.STEADY_RUN, warnings=[warning])
    if base.steps or new.steps:
        with_steps = base if base.steps else new
        return Basis(warnings=[f"Only {with_steps.name} has steps, so whole runs are compared."])
    return Basis()


def _why_not_timed_alike(base: Side, new: Side) -> str:
    if base.terms != new.terms:
        return "One is a graphics frame, and the other is not."
    for side in (base, new):
        if not side.has_true_times:
            return f"{side.name} was replayed by a software driver, so its times are not meaningful."
    return ""


def _why_no_work(base: Side, new: Side, criteria: Criteria) -> str:
    """Says which side has no work to compare, if one has none.

    A program that gave up before its first kernel is not faster.
    """
    any_kernel = any(run.whole.totals.kernel_calls for side in (base, new) for run in side.runs)
    for side in (base, new):
        wholes = [run.whole.totals for run in side.runs]
        if any_kernel:
            what = "kernel"
            has_work = all(totals.kernel_calls for totals in wholes)
        else:
            what = "GPU work"
            has_work = all(totals.work.calls.any() for totals in wholes)
        if has_work:
            continue
        if side.has_untimed_kernels:
            what += " with a time"
        if criteria.filter:
            what += f" with {criteria.filter}"
        return f"There is nothing to compare: {side.name} has no {what}."
    return ""


def _kernels_beside_steps(side: Side) -> tuple[float, float]:
    """Returns the time and the calls of the kernels beside the steps, as means over the side's runs."""
    totals = [state.beside_steps.totals for state in _steady_states(side)]
    return fmean(run.kernel_ns for run in totals), fmean(run.kernel_calls for run in totals)


def _left_out(base: Side, new: Side, tolerance: float) -> str:
    """Says how the work beside the steps differs, or returns "". A comparison per step leaves that work out."""
    before_ns, before_calls = _kernels_beside_steps(base)
    after_ns, after_calls = _kernels_beside_steps(new)
    steps = [state.step.totals for state in (*_steady_states(base), *_steady_states(new))]
    whole_ns = min(fmean(run.whole.totals.kernel_ns for run in side.runs) for side in (base, new))

    # A loop's end is known only to within a step, so the slack has a step's worth beyond the tolerance.
    slack_ns = tolerance / 100 * whole_ns + fmean(step.kernel_ns for step in steps)
    slack_calls = tolerance / 100 * before_calls + fmean(step.kernel_calls for step in steps)
    is_much = max(before_ns, after_ns) > _MUCH_LEFT_OUT * whole_ns
    times_differ = abs(after_ns - before_ns) > slack_ns
    calls_differ = is_much and abs(after_calls - before_calls) > slack_calls
    if not (times_differ or calls_differ):
        return _host_left_out(base, new, slack_ns)
    return (
        "The kernels outside the steps differ, and are not compared:"
        f" {duration(before_ns)} in {counted(round(before_calls), 'call')} and"
        f" {duration(after_ns)} in {counted(round(after_calls), 'call')}."
    )


def _host_left_out(base: Side, new: Side, slack_ns: float) -> str:
    """Says how the elapsed time beside the steps differs, if it does. A loop can slow down with the same kernels."""
    before_ns = fmean(state.beside_steps.clock.ns.sum() for state in _steady_states(base))
    after_ns = fmean(state.beside_steps.clock.ns.sum() for state in _steady_states(new))
    if abs(after_ns - before_ns) <= slack_ns + _MUCH_LEFT_OUT * min(before_ns, after_ns):
        return ""
    return f"The work outside the steps takes {duration(before_ns)} and {duration(after_ns)}, and is not compared."


def _repeats_more_or_less(base: Side, new: Side, tolerance: float) -> bool:
    """Tells whether one side seems to have done more steps than the other.

    No loop is detected in a run of one or two steps, so this goes by the numbers of kernel calls.
    """
    for more, fewer in ((base.whole, new.whole), (new.whole, base.whole)):
        fewer_calls = fewer.work.for_names(more.work.names).calls
        runs_more_often = more.is_kernel & (fewer_calls > 0) & (more.work.calls > fewer_calls * (1 + tolerance / 100))
        has_loop = bool(base.steps or new.steps) or np.sum(runs_more_often) >= _SEVERAL_KERNELS
        if has_loop and more.work.ns[runs_more_often].sum() > _NEARLY_ALL * more.kernel_ns:
            return True
    return False
