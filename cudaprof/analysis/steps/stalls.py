"""Finds the steps in which the GPU idles for far longer than in the others."""

import numpy as np

from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.steps.warm_up import upper_limit
from cudaprof.trace.arrays import Times

# A step stalled if it idled for this much of a usual step longer than the others do.
_STALL_SHARE = 0.2
# If more than this share of the steps stall, that is the program's usual pace.
_MOST_STALLED = 0.4
_MOSTLY = 0.8
# A stall that is shorter than the usual one by more than this factor is taken for the machine's.
_ALIKE = 1.5


def stalls_ns(loop: Steps) -> Times:
    """Returns each step's idle time beyond the usual, if it is one of a few steady steps that stall again and again."""
    counted = loop.steady & ~loop.prefill
    if not counted.any():
        return np.zeros(len(loop), np.int64)
    idle_ns = loop.idle_ns
    usual_ns = int(np.median(idle_ns[counted]))
    limit_ns = max(upper_limit(idle_ns[counted], least_factor=1), usual_ns + _STALL_SHARE * loop.medians["step_ns"])
    stalled = counted & (idle_ns > limit_ns)
    if not 2 <= stalled.sum() <= _MOST_STALLED * counted.sum():
        return np.zeros(len(loop), np.int64)
    return np.where(stalled, idle_ns - usual_ns, 0)


def period_of(loop: Steps, stalled_ns: Times) -> int | None:
    """Returns the number of steps from one stall to the next, if most of the stalled time keeps such a beat."""
    if not stalled_ns.any():
        return None
    # A machine adds small stalls of its own between the program's.
    usual_ns = np.square(stalled_ns, dtype=float).sum() / stalled_ns.sum()
    stalled = np.flatnonzero(stalled_ns * _ALIKE > usual_ns)
    if len(stalled) < 2:
        return None
    period = int(np.median(np.diff(stalled)))
    beat = np.bincount(stalled % period).argmax()
    on_beat = loop.steady & (np.arange(len(loop)) % period == beat)
    keeps_beat = np.isin(np.flatnonzero(on_beat), stalled).mean() >= _MOSTLY
    has_most_time = stalled_ns[on_beat].sum() >= _MOSTLY * stalled_ns.sum()
    if period > 1 and keeps_beat and has_most_time:
        return period
    return None
