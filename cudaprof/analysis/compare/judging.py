"""Compares two sessions, which are called the *sides*: the base and the new one."""

from dataclasses import replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.basis import choose_basis
from cudaprof.analysis.compare.changes import change_tables
from cudaprof.analysis.compare.clock import one_stall_ns
from cudaprof.analysis.compare.comparability import Side, differences, have_same_gpus, why_clocks_locked
from cudaprof.analysis.compare.comparison import Comparison, Quantity
from cudaprof.analysis.compare.criteria import Criteria, Metric
from cudaprof.analysis.compare.doubts import doubt_of
from cudaprof.analysis.compare.elapsed import Elapsed, judge_elapsed
from cudaprof.analysis.compare.gpu_clocks import clock_warning
from cudaprof.analysis.compare.host_speed import idle_share_of_steps
from cudaprof.analysis.compare.kernel_time import kernel_samples, step_sample, with_copies
from cudaprof.analysis.compare.measurement import Scope
from cudaprof.analysis.compare.noise import CHANGED, Change, Floats, Sample, Verdict
from cudaprof.analysis.compare.peaks import peak_change
from cudaprof.analysis.compare.turns import turns_of
from cudaprof.trace.arrays import Mask


def compare(base: Side, new: Side, criteria: Criteria) -> Comparison:
    """Judges the sides by each metric. An *obstacle* is a text that says why there is no overall verdict."""
    tolerance = criteria.tolerance
    basis = choose_basis(base, new, criteria)
    scope = basis.scope
    counted_steps = _steady_in_all(base, new) if basis.has_common_step else None
    same_steps = counted_steps is not None
    before = [run.within(scope, counted_steps) for run in base.runs]
    after = [run.within(scope, counted_steps) for run in new.runs]
    base_totals = [run.totals for run in before]
    new_totals = [run.totals for run in after]
    obstacle = basis.obstacle or why_clocks_locked(base, new)
    if not obstacle and not all(run.work.calls.any() for run in (*base_totals, *new_totals)):
        obstacle = f"There is nothing to compare: the steady steps have no GPU work with {criteria.filter}."

    kernel_time_samples = kernel_samples(base_totals, new_totals, same_steps=same_steps)
    kernels = Quantity.of(kernel_time_samples, tolerance)
    idle_share = idle_share_of_steps(base, new)
    step = None
    if basis.has_common_step and not obstacle:
        step = Quantity.of((_median_steps(base, idle_share), _median_steps(new, idle_share)), tolerance)

    has_elapsed = _has_elapsed_time(base, new, criteria)
    turns = turns_of(base, new)
    elapsed = None
    if has_elapsed and not obstacle:
        if scope is Scope.WHOLE_RUN:
            idle_share = noise.ONE_TIME_IDLE_SHARE
        elapsed = judge_elapsed(
            before,
            after,
            tolerance=tolerance,
            idle_share=idle_share,
            stall_ns=_uncertain_stalls_ns(base, new, scope),
            same_steps=same_steps,
            turns=turns,
        )
    tables = change_tables(
        base_totals,
        new_totals,
        tolerance=None if obstacle else tolerance,
        same_steps=same_steps,
        kernel_change_ns=_change_beyond_noise_ns(kernels, elapsed),
    )
    stands_for_clock = criteria.metric is Metric.ELAPSED and not has_elapsed
    metric = Metric.KERNELS if stands_for_clock else criteria.metric
    gpu_samples = with_copies(base_totals, new_totals, kernel_time_samples, tables.kernels, stands_for_clock)
    gpu = Quantity.of(gpu_samples, tolerance)
    if obstacle:
        kernels = _undecided(kernels)
        gpu = _undecided(gpu)

    comparison = Comparison(
        base=base,
        new=new,
        criteria=criteria,
        metric=metric,
        scope=scope,
        in_turns=turns is not None,
        elapsed=elapsed,
        kernels=kernels,
        gpu=gpu,
        step=step,
        obstacle=obstacle or basis.doubt,
        warnings=[*differences(base, new), *basis.warnings],
        tables=tables,
        peak=peak_change([run.peak for run in base.runs], [run.peak for run in new.runs]),
    )
    warnings = [*comparison.warnings, *filter(None, [_clock_warning(comparison)])]
    return replace(comparison, obstacle=comparison.obstacle or doubt_of(comparison), warnings=warnings)


def _clock_warning(comparison: Comparison) -> str:
    base = comparison.base
    new = comparison.new
    percent = comparison.judged.percent
    if percent is None or not have_same_gpus(base, new):
        return ""
    return clock_warning(base.gpu_clocks, new.gpu_clocks, percent, comparison.criteria.tolerance)


def _change_beyond_noise_ns(kernels: Quantity, elapsed: Elapsed | None) -> float | None:
    """Returns the change in kernel time, or None if it may be noise. Runs in turns can show a smaller change."""
    changes = [kernels.change]
    if elapsed and elapsed.kernels_decide:
        changes.append(elapsed.judged)
    # Where one side has no kernels, there is a verdict but no interval.
    if any(change.is_beyond_noise or change.verdict in CHANGED for change in changes):
        return kernels.new_ns - kernels.base_ns
    return None


def _uncertain_stalls_ns(base: Side, new: Side, scope: Scope) -> Floats:
    """Returns for each run what one stall adds to its mean step, if the runs may differ by that for their length alone.

    With a checkpoint after every tenth step, 30 steps have two between them, and 100 steps nine.
    """
    runs = (*base.runs, *new.runs)
    loops = [run.steps for run in runs if run.steps]
    if scope.is_per_step and len({len(loop) for loop in loops}) > 1:
        stalls_ns = np.array([one_stall_ns(loop) for loop in loops])
        if np.count_nonzero(stalls_ns) == len(runs):
            return stalls_ns
    return np.zeros(len(runs))


def _median_steps(side: Side, idle_share: float) -> list[Sample]:
    return [step_sample(run.steps, idle_share) for run in side.runs if run.steps]


def _has_elapsed_time(base: Side, new: Side, criteria: Criteria) -> bool:
    # A filter by name, stream or range picks kernels, and those have no elapsed time of their own.
    picks_kernels = criteria.filter != criteria.filter.coarse
    return not picks_kernels and all(run.has_elapsed_time for run in (*base.runs, *new.runs))


def _steady_in_all(base: Side, new: Side) -> Mask | None:
    """Marks the steps that are steady in every run, or returns None if steps cannot be paired.

    Steps may differ in size, so where all runs have equally many, the same steps must be counted in each run.
    """
    masks = [run.steps.steady for run in (*base.runs, *new.runs) if run.steps]
    if len({len(mask) for mask in masks}) > 1:
        return None
    in_all = np.all(masks, axis=0)
    return in_all if in_all.any() else None


def _undecided(quantity: Quantity) -> Quantity:
    return replace(quantity, change=Change(Verdict.INCONCLUSIVE, quantity.change.percent))
