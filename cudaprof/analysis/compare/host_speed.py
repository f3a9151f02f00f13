"""How fast the host was in each run. A launch call runs the same driver code in every run, so its time shows that."""

import math
from statistics import NormalDist

import numpy as np

from cudaprof.analysis.compare.clock import IDLE
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.noise import CONFIDENCE, IDLE_SHARE, Floats

# Runs launch alike if their steps' numbers of kernels differ by at most this share.
_SAME_LAUNCHES = 0.02
# A core that shares its other thread with a neighbour is up to this many times as slow.
_SLOWEST_HOST = 1.6
# The interval of a change between two single runs reaches this many of a run's standard deviations to each side.
_DEVIATIONS_IN_INTERVAL = math.sqrt(2) * NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def log_launch_ns(base: Side, new: Side) -> Floats | None:
    """Returns the logarithm of a launch call's mean time in each run, with the base's runs first.

    It is None if a run lacks that time, or if the runs launch different numbers of kernels.
    """
    runs = (*base.runs, *new.runs)
    states = [run.steady for run in runs if run.steady and run.steady.launch_ns]
    if len(states) < len(runs):
        return None
    launches = [state.step.totals.kernel_calls for state in states]
    if max(launches) > (1 + _SAME_LAUNCHES) * min(launches):
        return None
    return np.log([state.launch_ns for state in states])


def host_factor(base: Side, new: Side) -> float:
    """Returns how many times as slow the host was on the side that idles longer. It is 1 if it was no slower there."""
    launch_times = log_launch_ns(base, new)
    if launch_times is None:
        return 1
    slowing = launch_times[len(base.runs) :].mean() - launch_times[: len(base.runs)].mean()
    if slowing * (_idle_ns(new) - _idle_ns(base)) <= 0:
        return 1
    return math.exp(abs(slowing))


def idle_share_of_steps(base: Side, new: Side) -> float:
    """Returns the standard deviation between runs of a step's idle time, as a share of that time.

    It is such that the interval of a change widens by as much as one side's host was slower.
    """
    return IDLE_SHARE + math.log(min(host_factor(base, new), _SLOWEST_HOST)) / _DEVIATIONS_IN_INTERVAL


def _idle_ns(side: Side) -> float:
    return float(np.mean([run.steady.step.clock.ns[IDLE] for run in side.runs if run.steady]))
