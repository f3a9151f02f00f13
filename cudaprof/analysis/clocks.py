"""How far hosts' clocks differ. A collective ends at nearly the same moment on all its ranks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.rank_times import Member, RankTimes
from cudaprof.trace.arrays import Times

LEAST_CALLS = 3
_ERROR_PERCENTILE = 95


@dataclass(frozen=True)
class Skew:
    """`ahead_ns` is how far a clock is ahead of the first host's, and `error_ns` how far ends differ even so."""

    ahead_ns: int
    error_ns: int

    @property
    def correction_ns(self) -> int:
        return -self.ahead_ns if abs(self.ahead_ns) > self.error_ns else 0

    @property
    def uncorrected_error_ns(self) -> int:
        return abs(self.ahead_ns) + self.error_ns


def skews(ranks: Iterable[tuple[Member, RankTimes]]) -> dict[object, Skew | None]:
    """For each clock but the first that has collectives. None where they do not tell."""
    by_clock: dict[object, list[RankTimes]] = {}
    for member, times in ranks:
        by_clock.setdefault(member.clock, []).append(times)
    if not by_clock:
        return {}
    first = next((clock for clock, own in by_clock.items() if any(t.collectives for t in own)), next(iter(by_clock)))
    reference = by_clock.pop(first)
    return {
        clock: min(
            (skew for ours in own for theirs in reference for skew in _candidates(ours, theirs)),
            key=lambda skew: skew.error_ns,
            default=None,
        )
        for clock, own in by_clock.items()
    }


def _candidates(ours: RankTimes, theirs: RankTimes) -> Iterator[Skew]:
    """A trace does not say which ranks a collective joined. Those of other groups agree less, so the best is taken."""
    shared = [
        (own.ends_ns - other.ends_ns, max(own.usual_ns, other.usual_ns))
        for key, own in ours.collectives.items()
        if (other := theirs.collectives.get(key)) and other.calls == own.calls
    ]
    for some in ([each] for each in shared) if any(len(gaps) >= LEAST_CALLS for gaps, _ in shared) else [shared]:
        if sum(len(gaps) for gaps, _ in some) >= LEAST_CALLS:
            skew = _skew(np.concatenate([gaps for gaps, _ in some]))
            if skew.error_ns <= max(usual_ns for _, usual_ns in some):  # Or they did not even overlap.
                yield skew


def _skew(gaps_ns: Times) -> Skew:
    ahead_ns = int(np.sort(gaps_ns)[len(gaps_ns) // 2])
    return Skew(ahead_ns, round(np.percentile(np.abs(gaps_ns - ahead_ns), _ERROR_PERCENTILE)))
