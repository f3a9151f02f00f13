"""The result of comparing two sessions: its verdict, its totals and its tables, and whether it passes a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cudaprof.analysis.compare.changes import ChangeTables
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria, Grouping, Metric
from cudaprof.analysis.compare.elapsed import MOST_UNSEEN_PERCENT, Elapsed
from cudaprof.analysis.compare.kernel_time import SideSamples
from cudaprof.analysis.compare.measurement import Scope
from cudaprof.analysis.compare.noise import Change, Verdict, judge
from cudaprof.analysis.compare.peaks import PeakChange
from cudaprof.errors import choice
from cudaprof.results.table import Table
from cudaprof.trace.needs import Need


@dataclass(frozen=True)
class Quantity:
    """A time on both sides, as the mean of each side's runs, and its change."""

    base_ns: float
    new_ns: float
    change: Change

    @classmethod
    def of(cls, sides: SideSamples, tolerance: float) -> "Quantity":
        base, new = sides
        return cls(fmean(run.ns for run in base), fmean(run.ns for run in new), judge(base, new, tolerance))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two sessions, compared.

    `metric` decides the verdict. It is the metric asked for, or kernel time if the elapsed time is not available.
    `gpu` is kernel time plus the copies that `with_copies` counts. `step` is the median step.
    `in_turns` says that the sides' runs alternated. `obstacle` says why there is no overall verdict, or is empty.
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
    # None unless both sessions have allocations.
    peak: PeakChange | None

    @property
    def deciding(self) -> Quantity | None:
        """The time by which the metric judges, if there is one."""
        if self.metric is Metric.ELAPSED:
            elapsed = self.elapsed
            return Quantity(elapsed.base_ns, elapsed.judged_new_ns, elapsed.judged) if elapsed else None
        return self.step if self.metric is Metric.STEP else self.gpu

    @property
    def judged(self) -> Change:
        """The change on which the verdict rests. It may leave out the host's noise, unlike `_measured`."""
        if self.obstacle or not self.deciding:
            return Change(Verdict.INCONCLUSIVE)
        return self.deciding.change

    @property
    def verdict(self) -> Verdict:
        return self.judged.verdict

    @property
    def unseen_percent(self) -> float | None:
        """The change outside the kernels that could have gone unseen, if the verdict rests on the kernels."""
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
        """The word for a piece of work: "kernel", or "draw" in a frame."""
        return self.new.terms.work

    @property
    def basis(self) -> str:
        if self.per_step:
            return "per steady step"
        return f"per {self.new.terms.whole}"

    def table(self, key: str) -> Table:
        table: Table = getattr(self.tables, choice(Grouping, key, "table"))
        return table

    def gate_failure(self, limit_percent: float) -> str:
        """Says why a gate fails, or returns "" if it passes. A *gate* checks that a slowdown is within a limit.

        Passing takes evidence: the whole interval must lie below the limit, and so must the measured change.
        """
        limit = f"{limit_percent:g}%"
        judged = self.judged
        measured = self._measured
        if judged.low is None or judged.high is None or measured.low is None or measured.high is None:
            return f"It cannot be told whether it is over {limit} slower."
        if max(judged.low, measured.low) > limit_percent:
            return f"It is more than {limit} slower."
        if measured.high <= limit_percent:
            return ""
        # The kernels' narrower interval may pass instead, unless the host's noise could hide a large slowdown.
        is_judged_below = judged.high <= limit_percent and (measured.percent or 0) <= limit_percent
        little_can_hide = judged.verdict is Verdict.FASTER or (self.unseen_percent or 0) < MOST_UNSEEN_PERCENT
        if is_judged_below and little_can_hide:
            return ""
        return f"It may be more than {limit} slower, up to {max(judged.high, measured.high):.1f}%. {self._advice}"

    def is_gate_certain(self, limit_percent: float) -> bool:
        """Tells whether the whole interval, including the host's noise, lies on one side of the limit."""
        low = self._measured.low
        high = self._measured.high
        if low is None or high is None:
            return False
        return high <= limit_percent or max(low, self.judged.low or low) > limit_percent

    @property
    def _measured(self) -> Change:
        """The change with an interval that includes all noise, also the host's."""
        if self.metric is Metric.ELAPSED and self.elapsed:
            return self.elapsed.measured
        return self.judged

    @property
    def _advice(self) -> str:
        if Need.FRAME in self.new.offers:
            return "A single frame needs a wider limit."
        if self.metric is Metric.STEP:
            return "A step varies with the host, so it needs a wider limit than kernels do."
        if self.metric is Metric.KERNELS:
            return "Record with --repeats to narrow that."
        if self.in_turns:
            return "More --turns would narrow that."
        return "compare --commands records both in turns until it can tell."
