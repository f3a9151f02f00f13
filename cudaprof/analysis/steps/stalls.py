"""Finds the steps in which the GPU idles for far longer than in the others."""

import numpy as np

from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.steps.warm_up import upper_limit
from cudaprof.trace.arrays import Integers, Mask, Times

# A stalled step's idle time exceeds the usual idle time by more than this share of the median step.
_STALL_SHARE = 0.2
# If more than this share of the steps stall, that is the program's usual pace.
_MOST_STALLED = 0.4
# Stalls are periodic if at least this share of the steps on the period stall, and hold this share of the stalled time.
_PERIODIC_SHARE = 0.8
# A stall that is shorter than the usual stall by this factor or more is taken for noise from the machine.
_NOISE_FACTOR = 1.5


def stalls_ns(loop: Steps) -> Times:
    """Returns each stalled step's idle time beyond the usual, and 0 for the other steps.

    Stalls count only if at least two steady steps have one. Steps that read a prompt (`prefill`) are left out.
    """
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
    """Returns the number of steps from one stall to the next, or None if the stalls are not periodic."""
    if not stalled_ns.any():
        return None
    stalled = long_stalls(stalled_ns)
    if len(stalled) < 2:
        return None
    period = int(np.median(np.diff(stalled)))
    is_due = due_steps(loop, stalled_ns, period)
    stalls_when_due = np.isin(np.flatnonzero(is_due), stalled).mean() >= _PERIODIC_SHARE
    has_most_time = stalled_ns[is_due].sum() >= _PERIODIC_SHARE * stalled_ns.sum()
    if period > 1 and stalls_when_due and has_most_time:
        return period
    return None


def long_stalls(stalled_ns: Times) -> Integers:
    """Returns the numbers of the steps whose stalls are not small beside the others. Some step must have stalled."""
    # A machine adds small stalls of its own. In this mean each stall is weighted by its length, so those hardly count.
    usual_ns = np.square(stalled_ns, dtype=float).sum() / stalled_ns.sum()
    return np.flatnonzero(stalled_ns * _NOISE_FACTOR > usual_ns)


def due_steps(loop: Steps, stalled_ns: Times, period: int) -> Mask:
    """Marks every `period`th steady step, such that as many as possible of the long stalls are among them."""
    offset = np.bincount(long_stalls(stalled_ns) % period).argmax()
    return np.asarray(loop.steady & (np.arange(len(loop)) % period == offset))
