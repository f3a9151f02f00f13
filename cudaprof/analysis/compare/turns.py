"""Judges two sessions that were recorded in turns. Both then met the same drift, so their runs show all the noise."""

import math
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.host_speed import log_launch_ns
from cudaprof.analysis.compare.noise import CONFIDENCE, Change, Floats, changes_within, critical_value

# With fewer turns, the runs tell too little of their own noise, and the fixed estimates in noise.py are needed.
LEAST_TURNS = 4
# The verdict is looked at after every turn. That is about as risky as this many separate looks.
_LOOKS = 4
# The host's speed is allowed for only if a t-test at this level finds no difference in it between the sides.
_RISK_OF_UNLIKE_HOSTS = 0.05


@dataclass(frozen=True, eq=False)
class Turns:
    """Runs that alternated, `count` on each side. `log_launch_ns` is what the function of that name returns."""

    count: int
    log_launch_ns: Floats | None

    def judge(self, ns: Floats, tolerance: float, varies_with_host: bool) -> Change:
        """Judges the change between the sides. `ns` has a time for each run, with the base's runs first."""
        if not ns.all():
            return Change(noise.Verdict.INCONCLUSIVE)
        ratio = ns[self.count :].mean() / ns[: self.count].mean()
        fit = self._plain_fit(ns)
        if varies_with_host and self.host_speed_explains(ns):
            fit = self._fit_with_host_speed(ns)
        return changes_within(np.array([ratio / math.exp(fit.by_host)]), np.array([fit.half_width]), tolerance)[0]

    def host_speed_explains(self, ns: Floats) -> bool:
        """Tells whether allowing for the host's speed is sound, and narrows the interval."""
        if self.log_launch_ns is None or not ns.all():
            return False
        shift, deviations = self._split(self.log_launch_ns)
        freedom = 2 * self.count - 2
        error_of_shift = math.sqrt(np.sum(deviations**2) / freedom * 2 / self.count)
        if not error_of_shift or abs(shift) > critical_value(_RISK_OF_UNLIKE_HOSTS, freedom) * error_of_shift:
            return False  # The change itself may have slowed the launches.
        return self._fit_with_host_speed(ns).half_width < self._plain_fit(ns).half_width

    def _split(self, values: Floats) -> tuple[float, Floats]:
        """Returns the *shift* from the base's mean to the new side's, and each run's deviation from its side's mean."""
        sides = values.reshape(2, self.count)
        means = sides.mean(axis=1)
        return float(means[1] - means[0]), (sides - means[:, None]).ravel()

    def _plain_fit(self, ns: Floats) -> "_Fit":
        _, deviations = self._split(np.log(ns))
        half_width = _half_width(deviations, freedom=2 * self.count - 2, variance_factor=2 / self.count)
        return _Fit(by_host=0, half_width=half_width)

    def _fit_with_host_speed(self, ns: Floats) -> "_Fit":
        """Fits the times against the host's speed in each run, by an analysis of covariance."""
        assert self.log_launch_ns is not None
        shift, host_deviations = self._split(self.log_launch_ns)
        _, deviations = self._split(np.log(ns))
        host_squares = float(np.sum(host_deviations**2))
        slope = max(float(np.sum(host_deviations * deviations)) / host_squares, 0)  # A slow host speeds nothing up.
        half_width = _half_width(
            deviations - slope * host_deviations,
            freedom=2 * self.count - 3,  # Two means and the slope were fitted.
            variance_factor=2 / self.count + shift**2 / host_squares,
        )
        return _Fit(by_host=slope * shift, half_width=half_width)


@dataclass(frozen=True)
class _Fit:
    """The part of a ratio's logarithm that the host's speed explains, and half the width of its interval."""

    by_host: float
    half_width: float


def _half_width(residuals: Floats, *, freedom: int, variance_factor: float) -> float:
    """Returns half the width of a change's interval. The change's variance is `variance_factor` times one run's."""
    variance = max(float(np.sum(residuals**2)) / freedom, noise.ALL_KERNELS.share**2)
    return critical_value((1 - CONFIDENCE) / _LOOKS, freedom) * math.sqrt(variance * variance_factor)


def turns_of(base: Side, new: Side) -> Turns | None:
    """Returns the turns in which the sides were recorded, or None if their runs did not alternate."""
    count = len(base.runs)
    if count < LEAST_TURNS or len(new.runs) != count:
        return None
    started = np.array([[run.started_ns for run in side.runs] for side in (base, new)])
    first_of_turn = started.min(axis=0)
    last_of_turn = started.max(axis=0)
    starts_coincide = np.any(first_of_turn == last_of_turn)
    turns_overlap = np.any(last_of_turn[:-1] >= first_of_turn[1:])
    if starts_coincide or turns_overlap:
        return None
    return Turns(count, log_launch_ns(base, new))
