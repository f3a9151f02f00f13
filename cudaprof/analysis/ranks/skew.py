"""How far one clock is ahead of another, by the ends of collectives that two ranks shared.

*Our* calls are on the clock that is measured, and *their* calls on the reference clock.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.trace.arrays import Times

LEAST_CALLS = 3
_ERROR_PERCENTILE = 95
# Two recordings may begin at different calls. To find out, between this few and this many calls of one are laid on
# those of the other, up to this many calls away from where the clocks put them.
_LEAST_PROBES = 5
_MOST_PROBES = 32
_MOST_CALLS_AWAY = 256
# One place must fit better than any other by this factor.
_CLEARLY_BETTER = 4


@dataclass(frozen=True)
class Calls:
    """The ends of one rank's calls of one collective kernel in one communicator, and how long a call usually takes."""

    ends_ns: Times
    usual_ns: int


@dataclass(frozen=True)
class Skew:
    """How one clock stands to another."""

    # How far the measured clock is ahead, or 0 if that cannot be told from noise.
    ahead_ns: int
    # How far the ends of collectives differ even after `ahead_ns` is taken off.
    error_ns: int

    def then(self, further: "Skew") -> "Skew":
        """Returns the skew of a third clock, which has the skew `further` against this one."""
        return Skew(self.ahead_ns + further.ahead_ns, self.error_ns + further.error_ns)


def measure_skew(shared: Sequence[tuple[Calls, Calls]], hosts_differ: bool) -> Skew | None:
    """Takes (our calls, their calls) for each shared kernel. Returns None if the calls do not show the skew."""
    pairs = [pair for our_calls, their_calls in shared if (pair := _in_common(our_calls, their_calls))]
    # Kernels differ in how closely they end together, so they are pooled only if none has enough calls.
    samples = [[(our_calls, their_calls)] for our_calls, their_calls in pairs if len(our_calls.ends_ns) >= LEAST_CALLS]
    if not samples:
        samples = [pairs]
    skews = [_skew(sample, hosts_differ) for sample in samples]
    return min(filter(None, skews), key=lambda skew: skew.error_ns, default=None)


def _in_common(our_calls: Calls, their_calls: Calls) -> tuple[Calls, Calls] | None:
    """Returns the calls that both recordings hold. If their rhythm does not tell, they must hold equally many."""
    if len(our_calls.ends_ns) > len(their_calls.ends_ns):
        swapped = _in_common(their_calls, our_calls)
        return swapped and (swapped[1], swapped[0])
    ours = our_calls.ends_ns
    theirs = their_calls.ends_ns
    place = _place_of_first(ours, theirs)
    if place is None:
        return (our_calls, their_calls) if len(ours) == len(theirs) else None
    ours = ours[max(-place, 0) :]
    theirs = theirs[max(place, 0) :]
    count = min(len(ours), len(theirs))
    return replace(our_calls, ends_ns=ours[:count]), replace(their_calls, ends_ns=theirs[:count])


def _place_of_first(fewer_ends: Times, more_ends: Times) -> int | None:
    """Returns the index that the first of `fewer_ends` has among the others, which is negative if it is before them.

    No two steps take exactly as long, so the ends keep their distance in one place only. Returns None if none stands
    out. Only the middle half is tried, since the other recording may lack either end.
    """
    quarter = len(fewer_ends) // 4
    middle = np.arange(quarter, len(fewer_ends) - quarter)
    if len(middle) < _LEAST_PROBES:
        return None
    probes = middle[:: math.ceil(len(middle) / _MOST_PROBES)]
    last_place = len(more_ends) - len(fewer_ends) + quarter
    by_clock = min(int(np.searchsorted(more_ends, fewer_ends[quarter])) - quarter, last_place)
    nearby = np.arange(max(by_clock - _MOST_CALLS_AWAY, -quarter), min(by_clock + _MOST_CALLS_AWAY, last_place) + 1)
    places = np.union1d(nearby, [0])
    gaps_ns = more_ends[places[:, np.newaxis] + probes] - fewer_ends[probes]
    scatters_ns = np.abs(gaps_ns - np.median(gaps_ns, axis=1, keepdims=True)).mean(axis=1)
    best, second_best = np.argsort(scatters_ns)[:2]
    return int(places[best]) if _CLEARLY_BETTER * scatters_ns[best] < scatters_ns[second_best] else None


def _skew(pairs: Sequence[tuple[Calls, Calls]], hosts_differ: bool) -> Skew | None:
    """Returns the median distance between the ends of the paired calls, if it is more than noise."""
    if sum(len(our_calls.ends_ns) for our_calls, _ in pairs) < LEAST_CALLS:
        return None
    gaps_ns = np.concatenate([our_calls.ends_ns - their_calls.ends_ns for our_calls, their_calls in pairs])
    ahead_ns = int(np.sort(gaps_ns)[len(gaps_ns) // 2])
    error_ns = _spread_ns(gaps_ns - ahead_ns)
    usual_ns = max(calls.usual_ns for pair in pairs for calls in pair)

    # Two recordings may hold equally many calls and yet begin at different ones, so that the pairs are wrong.
    # If each of our calls ends close to one of their calls without any shift, the clocks agree.
    gaps_to_nearest_ns = np.concatenate(
        [_gaps_to_nearest(our_calls.ends_ns, their_calls.ends_ns) for our_calls, their_calls in pairs]
    )
    if len(gaps_to_nearest_ns) >= LEAST_CALLS and _spread_ns(gaps_to_nearest_ns) <= min(error_ns, usual_ns):
        return Skew(ahead_ns=0, error_ns=_spread_ns(gaps_to_nearest_ns))
    if error_ns > usual_ns:  # The calls would not even have overlapped.
        return None

    # A small distance counts as error. Ranks that may share a host, and so a clock, must be a whole call apart.
    least_ns = error_ns if hosts_differ else usual_ns
    if abs(ahead_ns) <= least_ns:
        return Skew(ahead_ns=0, error_ns=abs(ahead_ns) + error_ns)
    return Skew(ahead_ns, error_ns)


def _spread_ns(gaps_ns: Times) -> int:
    """Returns the size that nearly all of the gaps stay within."""
    return round(float(np.percentile(np.abs(gaps_ns), _ERROR_PERCENTILE)))


def _gaps_to_nearest(our_ends: Times, their_ends: Times) -> Times:
    """Returns, for each of `our_ends` that lies between two of `their_ends`, the distance to the nearer."""
    their_ends = np.sort(their_ends)
    after = np.searchsorted(their_ends, our_ends)
    is_between = (after > 0) & (after < len(their_ends))
    our_ends = our_ends[is_between]
    after = after[is_between]
    gaps_ns: Times = np.minimum(their_ends[after] - our_ends, our_ends - their_ends[after - 1])
    return gaps_ns
