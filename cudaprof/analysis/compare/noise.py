"""How far two runs of one program differ by chance, and the verdict that follows. docs/comparing.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CONFIDENCE = 0.99
# The standard deviation of normally distributed values, over their median distance from their median.
DEVIATION_PER_MEDIAN_DISTANCE = 1.4826


@dataclass(frozen=True, kw_only=True)
class Floor:
    """The standard deviation between runs that no number of calls averages away.

    It has two parts: a `share` of the time, and `per_call_ns` for each call. So that short calls are not swamped, the
    second part is at most `most_per_call_share` of the time.
    """

    share: float
    per_call_ns: float
    most_per_call_share: float

    def deviation_ns(self, total_ns: Floats, calls: Floats) -> Floats:
        of_calls_ns = np.minimum(self.per_call_ns * calls, self.most_per_call_share * total_ns)
        return np.hypot(self.share * total_ns, of_calls_ns)


# Fitted to the spread that `tests/benchmarks/verdict.py floor` shows, over all its programs together.
ALL_KERNELS = Floor(share=0.0025, per_call_ns=15, most_per_call_share=0.01)
ONE_KERNEL = Floor(share=0.003, per_call_ns=200, most_per_call_share=0.02)
PINNED_COPY = Floor(share=0.02, per_call_ns=200, most_per_call_share=0.04)
PAGEABLE_COPY = Floor(share=0.10, per_call_ns=200, most_per_call_share=0.04)

# The shares below are standard deviations between runs too, each as a share of the time that it applies to.
# Where other work competes for the host's memory, the same pageable copies can take 50% longer throughout a run.
BUSY_HOST_COPY_SHARE = 0.25
# A host's load makes the same copies take at most this many times as long.
MOST_BY_LOAD = 2
# Time in which the GPU waits for a host.
IDLE_SHARE = 0.07
# What the host does only once, such as allocating, varies far more than what it repeats.
ONE_TIME_IDLE_SHARE = 0.2
# The least deviation of a single call, which matters where there are too few calls to show their own spread.
CALL_SHARE = 0.02
# A draw in a graphics frame differs by a share of its time, and by a fixed time.
DRAW_SHARE = 0.02
DRAW_NS = 500

# The floor counts for as much as this many repeats, or for nothing if the repeats deviate over twice as much.
_FLOOR_WEIGHT = 6
_CONTRADICTING_FACTOR = 2
# Repeats run back to back, so this part of the floor, such as the GPU's temperature, does not average out.
_DRIFT = 0.5
# A wider interval tells nothing more, and its bounds might overflow.
_LARGEST_LOG = 12


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


CHANGED = {Verdict.FASTER, Verdict.SLOWER}


@dataclass(frozen=True)
class Sample:
    """A time in one run. `deviation` is the standard deviation expected between runs, as a share of that time."""

    ns: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Samples:
    """The `Sample` of each row of a table, in each run of one side. Both arrays are of shape (runs, rows)."""

    ns: Floats
    deviation: Floats

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Samples":
        """Makes a single row from a sample for each run."""
        ns = np.array([[sample.ns] for sample in samples], float)
        deviation = np.array([[sample.deviation] for sample in samples])
        return cls(ns, deviation)

    def first_row(self) -> list[Sample]:
        """Returns the first row's sample in each run."""
        pairs = zip(self.ns[:, 0], self.deviation[:, 0], strict=True)
        return [Sample(float(ns), float(deviation)) for ns, deviation in pairs]


@dataclass(frozen=True)
class Change:
    """A verdict, with the change and its interval in percent. The figures are None where one side has no time."""

    verdict: Verdict
    percent: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def is_beyond_noise(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


@dataclass(frozen=True, eq=False)
class Changes:
    """The `Change` of each row of a table, as arrays. Percentages are NaN where one side has no time."""

    verdicts: NDArray[np.str_]
    percent: Floats
    low: Floats
    high: Floats

    def __getitem__(self, row: int) -> Change:
        verdict = Verdict(self.verdicts[row])
        if np.isnan(self.percent[row]):
            return Change(verdict)
        return Change(verdict, float(self.percent[row]), float(self.low[row]), float(self.high[row]))


def draw_deviation_ns(median_ns: float, spread_ns: float) -> float:
    """Returns a draw's deviation between captures. `spread_ns` is half the interquartile range of its replays."""
    return math.hypot(spread_ns, DRAW_SHARE * median_ns, DRAW_NS)


def share_of(part: Floats, whole: Floats) -> Floats:
    """Divides the part by the whole, and returns 0 where the whole is 0."""
    return np.divide(part, whole, out=np.zeros(np.broadcast_shapes(part.shape, whole.shape)), where=whole != 0)


def judge(base: Sequence[Sample], new: Sequence[Sample], tolerance: float, tests: int = 1) -> Change:
    return judge_all(Samples.of(base), Samples.of(new), tolerance, tests)[0]


def judge_all(base: Samples, new: Samples, tolerance: float, tests: int) -> Changes:
    """Gives each row a verdict and an interval. The intervals are widened so that `tests` of them hold together."""
    before = base.ns.mean(axis=0)
    after = new.ns.mean(axis=0)
    changes = changes_within(share_of(after, before), _half_widths(base, new, tests), tolerance)

    # A row that one side lacks has no ratio. It has a verdict only if every run of the other side has it.
    one_sided = (before == 0) | (after == 0)
    in_every_run = np.all(base.ns > 0, axis=0) | np.all(new.ns > 0, axis=0)
    came_or_went = np.where(before > 0, str(Verdict.FASTER), str(Verdict.SLOWER))
    changes.verdicts[one_sided] = np.where(in_every_run, came_or_went, str(Verdict.INCONCLUSIVE))[one_sided]
    for percentages in (changes.percent, changes.low, changes.high):
        percentages[one_sided] = np.nan
    return changes


def changes_within(ratios: Floats, half_widths: Floats, tolerance: float) -> Changes:
    """Turns ratios of new to base into changes with verdicts.

    `half_widths` are those of the intervals of the ratios' logarithms.
    """
    factors = np.exp(np.minimum(half_widths, _LARGEST_LOG))
    percent = 100 * (ratios - 1)
    low = 100 * (ratios / factors - 1)
    high = 100 * (ratios * factors - 1)
    is_large = np.abs(percent) > tolerance
    verdicts = np.select(
        [(-tolerance <= low) & (high <= tolerance), is_large & (low > 0), is_large & (high < 0)],
        [str(Verdict.SAME), str(Verdict.SLOWER), str(Verdict.FASTER)],
        str(Verdict.INCONCLUSIVE),
    )
    return Changes(verdicts, percent, low, high)


def _half_widths(base: Samples, new: Samples, tests: int) -> Floats:
    """Returns half the width of each row's interval, for the logarithm of its ratio.

    Single runs have only the floor to go by. With repeats, the floor is pooled with the repeats' own spread.
    """
    risk = (1 - CONFIDENCE) / tests
    floor_variance = (np.mean(base.deviation**2, axis=0) + np.mean(new.deviation**2, axis=0)) / 2
    freedom = len(base.ns) + len(new.ns) - 2
    if not freedom:
        return np.asarray(critical_value(risk, 0) * np.sqrt(2 * floor_variance))

    # The sum of the runs' squared distances from their side's mean, as shares of that mean.
    squares = sum(len(side.ns) * share_of(side.ns, side.ns.mean(axis=0)).var(axis=0) for side in (base, new))
    is_contradicted = squares > _CONTRADICTING_FACTOR**2 * floor_variance * freedom
    floor_weight = np.where(is_contradicted, 0, _FLOOR_WEIGHT)
    variance_of_run = (floor_weight * floor_variance + squares) / (floor_weight + freedom)
    variance_of_drift = 2 * _DRIFT**2 * floor_variance
    variance_of_change = variance_of_run * (1 / len(base.ns) + 1 / len(new.ns)) + variance_of_drift
    critical = np.where(is_contradicted, critical_value(risk, freedom), critical_value(risk, freedom + _FLOOR_WEIGHT))
    return np.asarray(critical * np.sqrt(variance_of_change))


@lru_cache
def critical_value(risk: float, freedom: int) -> float:
    """Returns what Student's |t| exceeds with probability `risk`. 0 degrees of `freedom` means a known variance."""
    if not freedom:
        return NormalDist().inv_cdf(1 - risk / 2)
    # t is √freedom · tan(angle), so the angle has bounds. It is found by bisection, down to a float's precision.
    low = 0.0
    high = math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _probability_below(angle, freedom) < 1 - risk:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _probability_below(angle: float, freedom: int) -> float:
    """Returns the probability that |t| is below √freedom · tan(angle). A whole `freedom` makes it a finite sum."""
    odd = freedom % 2
    term = math.cos(angle) if odd else 1.0
    total = 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    if odd:
        return 2 / math.pi * (angle + math.sin(angle) * total)
    return math.sin(angle) * total
