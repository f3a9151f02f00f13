"""Compares two sessions, and gives the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.basis import choose_basis
from cudaprof.analysis.compare.changes import ChangeTables, change_tables
from cudaprof.analysis.compare.comparability import Side, differences
from cudaprof.analysis.compare.elapsed import MOST_UNSEEN_PERCENT, Elapsed, judge_elapsed
from cudaprof.analysis.compare.kernel_time import Sides, kernel_samples, step_sample, with_copies
from cudaprof.analysis.compare.measurement import Scope
from cudaprof.analysis.compare.noise import Change, Verdict, judge
from cudaprof.analysis.compare.turns import turns_of
from cudaprof.analysis.steps.marks import Evidence
from cudaprof.errors import choice
from cudaprof.trace.arrays import Mask
from cudaprof.trace.criteria import Criteria, Grouping, Metric
from cudaprof.trace.table import Table
from cudaprof.trace.units import duration

# What lies outside the steady state spoils a verdict if it grew by this share of that state.
_MUCH = 0.1


@dataclass(frozen=True)
class Quantity:
    base_ns: float
    new_ns: float
    change: Change

    @classmethod
    def of(cls, sides: Sides, tolerance: float) -> "Quantity":
        base, new = sides
        return cls(fmean(run.ns for run in base), fmean(run.ns for run in new), judge(base, new, tolerance))


@dataclass(frozen=True, eq=False)
class Comparison:
    """`metric` is what decides: the one asked for, or kernel time where the elapsed time cannot be had.

    `gpu` is kernel time with the copies that count. `obstacle` says why there is no overall verdict, if so.
    """

    base: Side
    new: Side
    criteria: Criteria
    metric: Metric
    scope: Scope
    in_turns: bool
    elapsed: Elapsed | None
    kernels: Quantity
    gpu: Quantity
    step: Quantity | None
    obstacle: str
    warnings: Sequence[str]
    tables: ChangeTables

    @property
    def deciding(self) -> Quantity | None:
        if self.metric is Metric.ELAPSED:
            return self.elapsed and Quantity(self.elapsed.base_ns, self.elapsed.judged_new_ns, self.elapsed.judged)
        return self.step if self.metric is Metric.STEP else self.gpu

    @property
    def judged(self) -> Change:
        if self.obstacle or not self.deciding:
            return Change(Verdict.INCONCLUSIVE)
        return self.deciding.change

    @property
    def verdict(self) -> Verdict:
        return self.judged.verdict

    @property
    def unseen_percent(self) -> float | None:
        """Where the kernels decide the elapsed time's verdict, the change of the rest that could have gone unseen."""
        if self.metric is not Metric.ELAPSED or not self.elapsed or self.obstacle:
            return None
        return self.elapsed.unseen_percent

    @property
    def kernels_decide(self) -> bool:
        return self.unseen_percent is not None and self.elapsed is not None and self.elapsed.kernels_decide

    @property
    def leaves_warm_up_out(self) -> bool:
        return not self.obstacle and (self.scope is not Scope.WHOLE_RUN or self.metric is Metric.ELAPSED)

    @property
    def per_step(self) -> bool:
        return self.scope.is_per_step

    @property
    def copies_count(self) -> bool:
        return (self.gpu.base_ns, self.gpu.new_ns) != (self.kernels.base_ns, self.kernels.new_ns)

    @property
    def noun(self) -> str:
        return "draw" if self.new.is_frame else "kernel"

    @property
    def basis(self) -> str:
        if self.per_step:
            return "per steady step"
        return "per frame" if self.new.is_frame else "per run"

    def table(self, key: str) -> Table:
        table: Table = getattr(self.tables, choice(Grouping, key, "table"))
        return table

    def gate_failure(self, limit_percent: float) -> str:
        """Passing takes evidence: the whole interval must lie below the limit, and so must what the clock measured."""
        limit = f"{limit_percent:g}%"
        judged = self.judged
        measured = self._measured
        if judged.low is None or judged.high is None or measured.low is None or measured.high is None:
            return f"It cannot be told whether it is over {limit} slower."
        if max(judged.low, measured.low) > limit_percent:
            return f"It is more than {limit} slower."
        is_sighted = judged.verdict is Verdict.FASTER or (self.unseen_percent or 0) < MOST_UNSEEN_PERCENT
        is_below = judged.high <= limit_percent and (measured.percent or 0) <= limit_percent
        if measured.high <= limit_percent or (is_below and is_sighted):
            return ""
        return f"It may be more than {limit} slower, up to {max(judged.high, measured.high):.1f}%. {self._advice}"

    def is_gate_certain(self, limit_percent: float) -> bool:
        """Tells whether the change lies on one side of the limit with all its noise, the host's too."""
        low = self._measured.low
        high = self._measured.high
        return (
            low is not None
            and high is not None
            and (high <= limit_percent or max(low, self.judged.low or low) > limit_percent)
        )

    @property
    def _measured(self) -> Change:
        return self.elapsed.measured if self.metric is Metric.ELAPSED and self.elapsed else self.judged

    @property
    def _advice(self) -> str:
        if self.new.is_frame:
            return "A single frame needs a wider limit."
        if self.metric is Metric.STEP:
            return "A step varies with the host, so it needs a wider limit than kernels do."
        if self.metric is Metric.KERNELS:
            return "Record with --repeats to narrow that."
        if self.in_turns:
            return "More --turns would narrow that."
        return "compare --commands records both in turns until it can tell."


def compare(base: Side, new: Side, criteria: Criteria) -> Comparison:
    tolerance = criteria.tolerance
    basis = choose_basis(base, new, criteria)
    scope = basis.scope
    counted_steps = _steady_in_all(base, new) if scope.is_per_step else None
    in_step = counted_steps is not None
    before, after = ([run.within(scope, counted_steps) for run in side.runs] for side in (base, new))
    base_totals = [run.totals for run in before]
    new_totals = [run.totals for run in after]
    obstacle = basis.obstacle
    if not obstacle and not all(run.rows.calls.any() for run in (*base_totals, *new_totals)):
        obstacle = f"There is nothing to compare: the steady steps have no GPU work with {criteria.filter}."

    tables = change_tables(base_totals, new_totals, None if obstacle else tolerance, in_step)
    of_kernels = kernel_samples(base_totals, new_totals, in_step)
    kernels = Quantity.of(of_kernels, tolerance)
    gpu = Quantity.of(with_copies(base_totals, new_totals, of_kernels, tables.kernels), tolerance)
    step = None
    if scope.is_per_step and not obstacle:
        base_steps, new_steps = ([step_sample(run.steps) for run in side.runs if run.steps] for side in (base, new))
        step = Quantity.of((base_steps, new_steps), tolerance)

    # A filter by name, stream or range picks kernels, and those have no elapsed time of their own.
    has_elapsed = all(run.has_clock for run in (*base.runs, *new.runs)) and criteria.filter == criteria.filter.coarse
    turns = turns_of(base, new)
    elapsed = None
    if has_elapsed and not obstacle:
        host_share = noise.ONE_TIME_HOST_SHARE if scope is Scope.WHOLE_RUN else noise.HOST_SHARE
        elapsed = judge_elapsed(before, after, tolerance, host_share, in_step, turns)
    metric = criteria.metric
    if metric is Metric.ELAPSED and not has_elapsed:
        metric = Metric.KERNELS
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
    )
    return replace(comparison, obstacle=comparison.obstacle or _doubt(comparison))


def _steady_in_all(base: Side, new: Side) -> Mask | None:
    """Where all runs have as many steps, which may differ in size, the same ones must be compared."""
    masks = [run.steps.steady for run in (*base.runs, *new.runs) if run.steps]
    if len({len(mask) for mask in masks}) > 1:
        return None
    in_all = np.all(masks, axis=0)
    return in_all if in_all.any() else None


def _undecided(quantity: Quantity) -> Quantity:
    return replace(quantity, change=Change(Verdict.INCONCLUSIVE, quantity.change.percent))


def _doubt(comparison: Comparison) -> str:
    """Says why the verdict on the steady state may not be true of the program, if there is such a reason."""
    if comparison.metric is not Metric.ELAPSED or comparison.verdict is Verdict.INCONCLUSIVE:
        return ""
    if doubt := _other_number_of_steps(comparison):
        return doubt
    if comparison.verdict is Verdict.SLOWER:
        return ""
    return _longer_set_up(comparison) or _slower_elsewhere(comparison)


def _other_number_of_steps(comparison: Comparison) -> str:
    """The number of steps may be the user's choice, or the very change, as with a solver that converges more slowly.

    It is taken for a choice only if the commands differ, and the steps are marked or end in an update or a token.
    """
    base = comparison.base
    new = comparison.new
    is_partial = base.flaw or new.flaw or base.selection or new.selection or comparison.criteria.filter.span
    if comparison.scope is not Scope.STEP or is_partial or not (base.steps and new.steps):
        return ""
    is_same_command = base.command is not None and base.command == new.command
    are_inferred = Evidence.KERNELS in (base.steps.marks.evidence, new.steps.marks.evidence)
    if abs(len(new.steps) - len(base.steps)) <= 1 or not (is_same_command or are_inferred):
        return ""
    step_percent = comparison.judged.percent or 0
    run_percent = (100 + step_percent) * len(new.steps) / len(base.steps) - 100
    if comparison.verdict is Verdict.SAME:
        agree = abs(run_percent) <= comparison.criteria.tolerance
    else:
        agree = run_percent * step_percent > 0
    if agree:
        return ""
    return (
        f"A step changed by {step_percent:+z.1f}%, but all steps together by {run_percent:+z.1f}%, since there are"
        f" {len(new.steps):,} instead of {len(base.steps):,}. If that number was your choice, use --metric step."
    )


def _longer_set_up(comparison: Comparison) -> str:
    """Kernels before the first loop are left out as set-up, which must not hide that they were the real work."""
    base = comparison.base.runs[0].steady
    new = comparison.new.runs[0].steady
    if comparison.scope is Scope.WHOLE_RUN or not (base and new) or comparison.base.flaw or comparison.new.flaw:
        return ""
    steady_ns = len(base.steps) * base.steps.elapsed_ns
    before_ns = base.set_up.kernel_ns
    after_ns = new.set_up.kernel_ns
    # With other calls, a cache may just have been cold.
    if base.set_up.kernel_calls != new.set_up.kernel_calls or after_ns - before_ns <= _MUCH * (steady_ns + before_ns):
        return ""
    return (
        f"The steps are no slower, but the kernels before them take {duration(after_ns)} instead of"
        f" {duration(before_ns)}. If those do not matter, use --metric step."
    )


def _slower_elsewhere(comparison: Comparison) -> str:
    """The clock is that of one process and device, and the others need not keep in step with it."""
    is_all = all(run.is_all for run in (*comparison.base.runs, *comparison.new.runs))
    kernels = comparison.kernels
    if is_all or kernels.change.verdict is not Verdict.SLOWER:
        return ""
    if comparison.verdict is Verdict.FASTER:
        return ""
    return (
        f"The process and device that were timed are no slower, but all kernels together take"
        f" {kernels.change.percent or 0:.1f}% longer. Choose another with --process or --device."
    )
