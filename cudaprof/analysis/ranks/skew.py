"""How far one clock is ahead of another, by the ends of collectives that two ranks shared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.trace.arrays import Times

LEAST_CALLS = 3
_ERROR_PERCENTILE = 95


@dataclass(frozen=True)
class Calls:
    """The ends of one rank's calls of one collective kernel in one communicator, and how long a call usually takes."""

    ends_ns: Times
    usual_ns: int


@dataclass(frozen=True)
class Skew:
    """`ahead_ns` is how far a clock is shown to be ahead of another, and `error_ns` how far ends differ even so."""

    ahead_ns: int
    error_ns: int

    def then(self, further: "Skew") -> "Skew":
        """Returns the skew of a third clock, which has the skew `further` against this one."""
        return Skew(self.ahead_ns + further.ahead_ns, self.error_ns + further.error_ns)


def measure_skew(shared: Sequence[tuple[Calls, Calls]], hosts_differ: bool) -> Skew | None:
    """Takes our calls and the other rank's, for each kernel that they shared. Returns None if those do not tell."""
    pairs = [(ours, theirs) for ours, theirs in shared if len(ours.ends_ns) == len(theirs.ends_ns)]
    # Kernels differ in how closely they end together, so they are pooled only if none has enough calls.
    samples = [[pair] for pair in pairs if len(pair[0].ends_ns) >= LEAST_CALLS] or [pairs]
    skews = [skew for sample in samples if (skew := _skew(sample, hosts_differ))]
    return min(skews, key=lambda skew: skew.error_ns, default=None)


def _skew(pairs: Sequence[tuple[Calls, Calls]], hosts_differ: bool) -> Skew | None:
    if sum(len(ours.ends_ns) for ours, _ in pairs) < LEAST_CALLS:
        return None
    gaps_ns = np.concatenate([ours.ends_ns - theirs.ends_ns for ours, theirs in pairs])
    ahead_ns = int(np.sort(gaps_ns)[len(gaps_ns) // 2])
    error_ns = _spread_ns(gaps_ns - ahead_ns)
    usual_ns = max(calls.usual_ns for pair in pairs for calls in pair)
    # Two recordings may hold equally many calls and yet begin at different ones. Right clocks then match as they are.
    unmoved_ns = np.concatenate([_gaps_to_nearest(ours.ends_ns, theirs.ends_ns) for ours, theirs in pairs])
    if len(unmoved_ns) >= LEAST_CALLS and _spread_ns(unmoved_ns) <= min(error_ns, usual_ns):
        return Skew(0, _spread_ns(unmoved_ns))
    if error_ns > usual_ns:  # The calls would not even have overlapped.
        return None
    # Ranks that may be on one host are moved only by more than one of them could have ended late.
    least_ns = error_ns if hosts_differ else usual_ns
    if abs(ahead_ns) <= least_ns:
        return Skew(0, abs(ahead_ns) + error_ns)
    return Skew(ahead_ns, error_ns)


def _spread_ns(gaps_ns: Times) -> int:
    return round(float(np.percentile(np.abs(gaps_ns), _ERROR_PERCENTILE)))


def _gaps_to_nearest(ours: Times, theirs: Times) -> Times:
    """Returns the distance to the nearest of their times, for those of ours that lie between two of theirs."""
    theirs = np.sort(theirs)
    after = np.searchsorted(theirs, ours)
    is_between = (after > 0) & (after < len(theirs))
    ours = ours[is_between]
    after = after[is_between]
    gaps_ns: Times = np.minimum(theirs[after] - ours, ours - theirs[after - 1])
    return gaps_ns
