"""Compares two sessions, and gives the verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from cudaprof.analysis import noise
from cudaprof.analysis.basis import choose_basis
from cudaprof.analysis.changes import Changes, mean_of
from cudaprof.analysis.comparability import Side, differences
from cudaprof.analysis.families import COPY
from cudaprof.analysis.measurement import Tally, Totals, Transfer
from cudaprof.analysis.noise import CHANGED, Change, Sample, Verdict, judge
from cudaprof.analysis.steps import Steps
from cudaprof.errors import choice
from cudaprof.trace.criteria import Criteria, Grouping, Metric
from cudaprof.trace.table import Table

_BIG_FACTOR = 1.5
_WAITING = 0.25
# The standard error of a median is this many median absolute deviations, over the root of the count.
_MEDIAN_ERROR = 1.2533 * 1.4826


@dataclass(frozen=True)
class Quantity:
    base_ns: float
    new_ns: float
    change: Change

    @classmethod
    def of(cls, sides: Iterable[Sequence[Sample]], tolerance: float) -> "Quantity":
        base, new = sides
        return cls(fmean(s.ns for s in base), fmean(s.ns for s in new), judge(base, new, tolerance))

    def __str__(self) -> str:
        percent, verdict = self.change.percent, self.change.verdict
        if percent is None:
            return (
                "in neither" if self.base_ns == self.new_ns else f"only in the {'base' if self.base_ns else 'new one'}"
            )
        if verdict in (Verdict.SAME, Verdict.INCONCLUSIVE):
            return f"{'the same' if verdict is Verdict.SAME else 'within the noise'} ({percent:+z.1f}%)"
        factor = max(self.base_ns / self.new_ns, self.new_ns / self.base_ns)
        return f"{factor:.1f}x {verdict}" if factor >= _BIG_FACTOR else f"{abs(percent):.1f}% {verdict}"


@dataclass(frozen=True, eq=False)
class Comparison:
    """`gpu` is kernel time with the copies that count. `obstacle` says why there is no overall verdict, if so."""

    base: Side
    new: Side
    criteria: Criteria
    per_step: bool
    kernels: Quantity
    gpu: Quantity
    step: Quantity | None
    obstacle: str
    warnings: Sequence[str]
    by_kernel: Table
    by_family: Table
    by_range: Table

    @property
    def judged(self) -> Change:
        quantity = self.step if self.criteria.metric is Metric.STEP else self.gpu
        return Change(Verdict.INCONCLUSIVE) if self.obstacle or not quantity else quantity.change

    @property
    def verdict(self) -> Verdict:
        return self.judged.verdict

    @property
    def copies_count(self) -> bool:
        return (self.gpu.base_ns, self.gpu.new_ns) != (self.kernels.base_ns, self.kernels.new_ns)

    @property
    def noun(self) -> str:
        return "draw" if self.new.is_frame else "kernel"

    @property
    def headline(self) -> str:
        if self.obstacle:
            return self.obstacle
        parts = [f"{self.noun}s {self.kernels}"]
        apart = abs((self.gpu.change.percent or 0) - (self.kernels.change.percent or 0)) > self.criteria.tolerance
        if apart or self.gpu.change.verdict is not self.kernels.change.verdict:
            parts.append(f"with the changed copies {self.gpu}")
        if not self.step:
            return ", ".join(parts)
        before, after = (fmean(_share(run.steps, "idle_ns") for run in side.runs) for side in (self.base, self.new))
        remark = "; the GPU now waits for the CPU" * (after > max(_WAITING, 2 * before))
        remark += "; the GPU no longer waits for the CPU" * (before > max(_WAITING, 2 * after))
        return ", ".join([*parts, f"step {self.step}"]) + remark

    @property
    def basis(self) -> str:
        return "per steady step" if self.per_step else "per frame" if self.new.is_frame else "per run"

    def table(self, key: str) -> Table:
        return {Grouping.KERNELS: self.by_kernel, Grouping.FAMILIES: self.by_family, Grouping.RANGES: self.by_range}[
            choice(Grouping, key, "table")
        ]

    def gate_failure(self, limit_percent: float) -> str:
        """Passing takes evidence: the whole interval must lie below the limit."""
        change, limit = self.judged, f"{limit_percent:g}%"
        if change.high is None or change.low is None:
            return f"It cannot be told whether it is over {limit} slower."
        if change.high <= limit_percent:
            return ""
        if change.low > limit_percent:
            return f"It is more than {limit} slower."
        advice = "A step varies with the host, so it needs a wider limit than kernels do."
        if self.new.is_frame:
            advice = "A single frame needs a wider limit."
        elif self.criteria.metric is Metric.KERNELS:
            advice = "Record with --repeats to narrow that."
        return f"It may be more than {limit} slower, up to {change.high:.1f}%. {advice}"


def compare(base: Side, new: Side, criteria: Criteria) -> Comparison:
    sides, tolerance, basis = (base, new), criteria.tolerance, choose_basis(base, new, criteria)
    obstacle, doubt, per_step = basis.obstacle, basis.doubt, basis.per_step
    warnings = [*differences(base, new), *basis.warnings]
    before, after = ([run.per_step if per_step and run.per_step else run.whole for run in side.runs] for side in sides)
    if not obstacle and not all(run.kernels or run.transfers for run in (*before, *after)):
        obstacle = f"There is nothing to compare: the steady steps have no GPU work with {criteria.filter}."
    changes = Changes(before, after, None if obstacle else tolerance)
    by_kernel = changes.kernels()
    kernels = Quantity.of(([_kernel_sample(run) for run in runs] for runs in (before, after)), tolerance)
    shares = _counted_copies(before, after, by_kernel)
    gpu = Quantity.of(
        ([_with_copies(run, own) for run in runs] for runs, own in zip((before, after), shares, strict=True)), tolerance
    )
    step = None
    if basis.stepped:
        step = Quantity.of(([step_sample(run.steps) for run in side.runs] for side in sides), tolerance)
    if basis.stepped and not per_step and (steady := _if_steady_steps_differ(base, new, kernels, tolerance)):
        remark = f"Kernels are {kernels} in the whole run, but {steady} in the steady steps."
        contradicted = steady.change.verdict in CHANGED and steady.change.verdict is not kernels.change.verdict
        if contradicted and criteria.metric is Metric.KERNELS:
            doubt = f"{remark} Judge the steady step, or filter to its NVTX range."
        else:
            warnings.append(f"{remark} The rest is in warm-up, or outside the steps.")
    if obstacle:
        kernels, gpu, step = _undecided(kernels), _undecided(gpu), None
    tables = by_kernel, changes.families(), changes.ranges()
    return Comparison(base, new, criteria, per_step, kernels, gpu, step, obstacle or doubt, warnings, *tables)


def _if_steady_steps_differ(base: Side, new: Side, whole: Quantity, tolerance: float) -> Quantity | None:
    """Their kernel time, if that changed otherwise than the whole run's."""
    samples = ([_kernel_sample(run.per_step) for run in side.runs if run.per_step] for side in (base, new))
    steady = Quantity.of(samples, tolerance)
    if steady.change.percent is None or whole.change.percent is None:
        return None
    apart = abs((100 + steady.change.percent) / (100 + whole.change.percent) - 1) > tolerance / 100
    return steady if apart and {steady.change.verdict, whole.change.verdict} & CHANGED else None


def _undecided(quantity: Quantity) -> Quantity:
    return replace(quantity, change=Change(Verdict.INCONCLUSIVE, quantity.change.percent))


def _share(steps: Steps | None, part: str) -> float:
    assert steps
    return steps.medians[part] / max(steps.medians["step_ns"], 1)


def _kernel_sample(run: Totals) -> Sample:
    return Tally.sum(run.kernels.values()).sample(noise.ALL_KERNELS, run.steps)


def step_sample(steps: Steps | None) -> Sample:
    """Whatever part of a step is not kernels depends on the host, which is far less steady than the GPU."""
    assert steps
    times, median = steps.step_ns[steps.steady], max(steps.medians["step_ns"], 1)
    within = _MEDIAN_ERROR * float(np.median(np.abs(times - median))) / median / math.sqrt(len(times))
    host = noise.HOST_SHARE * max(1 - _share(steps, "kernel_ns"), 0)
    return Sample(median, math.hypot(noise.ALL_KERNELS.share, host, within))


def _counted_copies(base: Sequence[Totals], new: Sequence[Totals], rows: Table) -> list[dict[Transfer, float]]:
    """For each side, which share of each kind of copy counts: the calls that the other lacks, or all if confirmed."""
    decided = CHANGED if min(len(base), len(new)) > 1 else set()
    confirmed = {row["name"] for row in rows.data.to_pylist() if row["family"] == COPY and row["verdict"] in decided}
    shares: list[dict[Transfer, float]] = [{}, {}]
    for kind in {kind for run in (*base, *new) for kind in run.transfers}:
        calls = [mean_of([run.transfers.get(kind, Tally()) for run in side]).calls for side in (base, new)]
        nothing_else = not any(run.kernels for run in (*base, *new))
        for own, count, other in zip(shares, calls, reversed(calls), strict=True):
            if count and (kind.name in confirmed or nothing_else):
                own[kind] = 1
            elif count > other * (1 + 1e-9):
                own[kind] = 1 - other / count
    return shares


def _with_copies(run: Totals, shares: dict[Transfer, float]) -> Sample:
    kernels = _kernel_sample(run)
    copies = [
        (share, run.transfers[kind].sample(kind.floor, run.steps))
        for kind, share in shares.items()
        if kind in run.transfers
    ]
    total_ns = kernels.ns + sum(share * copy.ns for share, copy in copies)
    # Copies of one run are slow together, so their deviations add up.
    deviation = math.hypot(
        kernels.ns * kernels.expected, sum(share * copy.ns * copy.expected for share, copy in copies)
    )
    return Sample(total_ns, deviation / total_ns if total_ns else 0)
