"""How far two runs of one program differ by chance, and the verdict that follows. docs/comparing.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from statistics import NormalDist, fmean, variance

CONFIDENCE = 0.99


@dataclass(frozen=True)
class Floor:
    """The standard deviation between runs that no number of calls averages away: a share, and a time for each call.

    In short calls, that time is at most the share `short_call`.
    """

    share: float
    per_call_ns: float
    short_call: float

    def of(self, total_ns: float, calls: float) -> float:
        return math.hypot(self.share, min(self.per_call_ns * calls / total_ns, self.short_call))


# Fitted to the spread that `tests/benchmarks/verdict.py floor` shows, over all its programs together.
ALL_KERNELS = Floor(0.0025, 15, 0.01)
ONE_KERNEL = Floor(0.003, 200, 0.02)
PINNED_COPY = Floor(0.02, 200, 0.04)
PAGEABLE_COPY = Floor(0.10, 200, 0.04)
HOST_SHARE = 0.07
# What a single call differs by at least, which matters where there are too few to tell.
CALL_SHARE = 0.02
DRAW_SHARE, DRAW_NS = 0.02, 500

# The floor counts for as much as this many repeats, unless they show more than twice as much noise.
_FLOOR_WEIGHT = 6
_CONTRADICTED = 2**2
# Repeats run back to back, so this part of the floor, such as the GPU's temperature, is the same in all.
_DRIFT = 0.5
_LARGEST_LOG = 12


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


CHANGED = {Verdict.FASTER, Verdict.SLOWER}


@dataclass(frozen=True)
class Sample:
    """A time in one run. `expected` is its relative standard deviation between runs, as far as one run can tell."""

    ns: float
    expected: float


@dataclass(frozen=True)
class Change:
    """`low` and `high` bound the interval. All three are None where one side has no time."""

    verdict: Verdict
    percent: float | None = None
    low: float | None = None
    high: float | None = None


def of_draw(median_ns: float, spread_ns: float) -> float:
    """A draw's deviation between captures. `spread_ns` is half the distance between its replays' quartiles."""
    return math.hypot(spread_ns, DRAW_SHARE * median_ns, DRAW_NS)


def judge(base: Sequence[Sample], new: Sequence[Sample], tolerance: float, tests: int = 1) -> Change:
    """The interval is widened so that all of `tests` such intervals hold together."""
    before, after = (fmean(sample.ns for sample in side) for side in (base, new))
    if not before or not after:
        steady = all(sample.ns for sample in (base if before else new))
        return Change(Verdict.INCONCLUSIVE if not steady else Verdict.FASTER if before else Verdict.SLOWER)

    floors = [fmean(sample.expected**2 for sample in side) for side in (base, new)]
    freedom = len(base) + len(new) - 2
    squares = sum(
        (len(side) - 1) * variance(sample.ns / mean for sample in side)
        for side, mean in ((base, before), (new, after))
        if len(side) > 1
    )
    floor = fmean(floors)
    if not freedom:
        spread = sum(floors)
    else:
        weight = 0 if squares > _CONTRADICTED * floor * freedom else _FLOOR_WEIGHT
        each, freedom = (weight * floor + squares) / (weight + freedom), weight + freedom
        spread = each * (1 / len(base) + 1 / len(new)) + 2 * _DRIFT**2 * floor
    half = min(critical_value((1 - CONFIDENCE) / tests, freedom) * math.sqrt(spread), _LARGEST_LOG)
    percent, low, high = (100 * (after / before * math.exp(shift) - 1) for shift in (0, -half, half))
    if -tolerance <= low and high <= tolerance:
        return Change(Verdict.SAME, percent, low, high)
    if abs(percent) > tolerance and (low > 0 or high < 0):
        return Change(Verdict.SLOWER if low > 0 else Verdict.FASTER, percent, low, high)
    return Change(Verdict.INCONCLUSIVE, percent, low, high)


@lru_cache
def critical_value(risk: float, freedom: int) -> float:
    """What |t| exceeds with this probability. With no degrees of freedom, the variance counts as known."""
    if not freedom:
        return NormalDist().inv_cdf(1 - risk / 2)
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < 1 - risk else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _within(angle: float, freedom: int) -> float:
    """The probability that |t| is below √freedom · tan(angle), which for whole degrees of freedom is a finite sum."""
    odd = freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total
