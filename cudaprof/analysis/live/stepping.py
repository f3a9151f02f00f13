"""Times a program's steps as they are recorded.

Finding steps takes long, so it is done now and then, on the latest events. That gives a *marker*: a kernel that runs
equally often in each step. In between, a step lasts from one marker to the next.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.live.kernels import Kernels
from cudaprof.analysis.live.picture import Curve, Gauge
from cudaprof.analysis.live.rolling import BIN_NS, Rolling
from cudaprof.analysis.steps.marks import LEAST_REPEATS
from cudaprof.analysis.steps.steps import Steps
from cudaprof.results.units import Unit, duration
from cudaprof.trace.arrays import Times, groups

# A marker must run equally often in this share of the steady steps.
_LEAST_REGULARITY = 0.9
# A loop that is over sooner is no more than a part of the set-up, such as filling the weights.
_LEAST_LOOP_NS = 10**8
# Steps that were found anew are of the same loop if their median is within this factor of the one so far.
_SAME_LOOP_FACTOR = 1.5
# The reading is the median of this many of the last steps.
_READ_STEPS = 25
# A step is overdue after this many times the reading.
_OVERDUE_STEPS = 5
_LEAST_OVERDUE_NS = 4 * BIN_NS
_EXPLANATION = (
    "The median of the last steps. The curve is their mean in each half second, and the faint one the slowest. "
    "Steps are found as in a stored session, but only among the latest kernels of one process."
)


@dataclass(frozen=True)
class Marker:
    """The kernels with this symbol or shape's id, of which each step has `per_step`. `origin` is that of the steps."""

    key: str | int
    per_step: int
    origin: str

    def starts_among(self, kernels: Kernels) -> Times:
        keys = kernels.symbols if isinstance(self.key, str) else kernels.shape_ids
        return kernels.starts_of([key == self.key for key in keys])


def marker_of(steps: Steps, kernels: Kernels, zero_ns: int) -> Marker | None:
    """Returns the rarest marker of steps that were found among these kernels. The steps' times count from `zero_ns`."""
    if steps.steady_count < LEAST_REPEATS or steps.step_ns[steps.steady].sum() < _LEAST_LOOP_NS:
        return None
    edges_ns = zero_ns + np.append(steps.starts, steps.ends[-1])
    candidates = []
    for key, starts_ns in _starts_by_key(kernels):
        counts = np.diff(np.searchsorted(starts_ns, edges_ns))[steps.steady]
        usual = int(np.median(counts))
        regularity = float(np.mean(counts == usual))
        if usual and regularity >= _LEAST_REGULARITY:
            # A symbol is preferred to a shape, which changes with the size of the input.
            rank = (-regularity, usual, isinstance(key, int))
            candidates.append((rank, Marker(key, usual, steps.origin)))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _starts_by_key(kernels: Kernels) -> Iterator[tuple[str | int, Times]]:
    for keys in (kernels.symbols, kernels.shape_ids):
        distinct: list[str | int] = list(dict.fromkeys(keys))
        number_of_key = {key: number for number, key in enumerate(distinct)}
        number_of_shape = np.array([number_of_key[key] for key in keys], int)
        for number, members in groups(number_of_shape[kernels.shapes]):
            yield distinct[number], np.sort(kernels.starts_ns[members])


class StepClock:
    """Follows the marker of one process."""

    def __init__(self) -> None:
        self._marker: Marker | None = None
        # The start of the marker that began the present step, and those of that step's further markers.
        self._pending_ns: Times = np.zeros(0, np.int64)
        self._last_end_ns = 0
        self._forget_steps()

    def adopt(self, marker: Marker, latest: Kernels) -> None:
        """Follows another marker, which was found among the `latest` kernels. The steps of another loop are dropped."""
        steps_ns = np.diff(marker.starts_among(latest)[:: marker.per_step])
        ratio = np.median(steps_ns) / self.step_ns if self.step_ns else 0
        if not 1 / _SAME_LOOP_FACTOR <= ratio <= _SAME_LOOP_FACTOR:
            self._forget_steps()
        self._marker = marker
        self.interrupt()
        self.add(latest)

    def interrupt(self) -> None:
        """Notes that some kernels were not read, so that the time across them is not taken for a step."""
        self._pending_ns = self._pending_ns[:0]

    def add(self, kernels: Kernels) -> None:
        if not self._marker:
            return
        per_step = self._marker.per_step
        starts_ns = np.sort(np.append(self._pending_ns, self._marker.starts_among(kernels)))
        edges_ns = starts_ns[::per_step]
        self._pending_ns = starts_ns[(len(edges_ns) - 1) * per_step :]
        is_new = edges_ns[1:] > self._last_end_ns
        ends_ns = edges_ns[1:][is_new]
        steps_ns = np.diff(edges_ns)[is_new]
        if len(ends_ns):
            self._last_end_ns = int(ends_ns[-1])
            self._last_steps_ns.extend(steps_ns[-_READ_STEPS:].tolist())
            self._counts.add(ends_ns, np.ones(len(ends_ns)))
            self._sums_ns.add(ends_ns, steps_ns)
            self._slowest_ns.add(ends_ns, steps_ns)

    @property
    def step_ns(self) -> float | None:
        """The median of the last steps."""
        return float(np.median(self._last_steps_ns)) if self._last_steps_ns else None

    def is_overdue(self, now_ns: int) -> bool:
        """Tells whether there is no marker, or it has not come for long."""
        if not self.step_ns:
            return True
        return now_ns - self._last_end_ns > max(_OVERDUE_STEPS * self.step_ns, _LEAST_OVERDUE_NS)

    def gauge(self, end_ns: int) -> Gauge:
        if not self._marker or not self.step_ns:
            return Gauge("Step time", _EXPLANATION, "", "No repeating step has been found yet.", Unit.DURATION)
        note = f"By {self._marker.origin}"
        if self.is_overdue(end_ns):
            note = f"No step has ended for {duration(end_ns - self._last_end_ns)}."
        counts = self._counts.until(end_ns)
        means_ns = self._sums_ns.until(end_ns) / np.where(counts > 0, counts, np.nan)
        curves = [Curve("Mean", means_ns), Curve("Slowest", self._slowest_ns.until(end_ns), is_faint=True)]
        return Gauge("Step time", _EXPLANATION, duration(self.step_ns), note, Unit.DURATION, curves)

    def _forget_steps(self) -> None:
        self._last_end_ns = 0
        self._last_steps_ns: deque[int] = deque(maxlen=_READ_STEPS)
        self._counts = Rolling(np.add, 0)
        self._sums_ns = Rolling(np.add, 0)
        self._slowest_ns = Rolling(np.fmax, np.nan)
