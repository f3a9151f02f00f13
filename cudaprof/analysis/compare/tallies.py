"""Calls and times by name, with what one run can tell of their noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.noise import Floats, Floor, Samples, share_of
from cudaprof.trace.arrays import Integers, Mask

# Neighbouring steps are alike, so the spread is taken between this many stretches of them.
MOST_BLOCKS = 20
_SPREAD_IN_MEDIAN_DEVIATIONS = 1.4826


@dataclass(frozen=True, eq=False)
class Tallies:
    """The calls and the time of some names, with an entry in each array for each name.

    `calls` and `ns` may be means over steps, while `measured` counts the calls behind them. `swings` has how far the
    mean in each block of steady steps lies from `ns`. `variance` is the uncertainty of whatever is in no block.
    """

    names: Sequence[str]
    calls: Floats
    ns: Floats
    measured: Floats
    swings: Floats
    variance: Floats

    @classmethod
    def of(cls, totals: Mapping[str, tuple[float, float]]) -> "Tallies":
        """Makes tallies from the calls and the time of each name, when nothing is known of their noise."""
        calls, ns = np.array(list(totals.values()), float).reshape(-1, 2).T
        return cls(list(totals), calls, ns, calls, np.zeros((len(ns), 0)), np.zeros(len(ns)))

    def __len__(self) -> int:
        return len(self.names)

    def times(self, factor: float) -> "Tallies":
        return replace(
            self,
            calls=factor * self.calls,
            ns=factor * self.ns,
            swings=factor * self.swings,
            variance=factor**2 * self.variance,
        )

    def plus(self, others: "Tallies") -> "Tallies":
        """Returns the sum of both tallies. The others must have no blocks of their own."""
        if others.names != self.names:
            names = list(dict.fromkeys([*self.names, *others.names]))
            return self.for_names(names).plus(others.for_names(names))
        return replace(
            self,
            calls=self.calls + others.calls,
            ns=self.ns + others.ns,
            measured=self.measured + others.measured,
            variance=self.variance + others.variance,
        )

    def grouped(self, group_of_row: Integers, names: Sequence[str]) -> "Tallies":
        """Sums the rows of each group. A row whose group is -1 is left out."""
        kept = group_of_row >= 0

        def summed(values: Floats) -> Floats:
            sums = np.zeros((len(names), *values.shape[1:]))
            np.add.at(sums, group_of_row[kept], values[kept])
            return sums

        return Tallies(
            names=names,
            calls=summed(self.calls),
            ns=summed(self.ns),
            measured=summed(self.measured),
            swings=summed(self.swings),
            variance=summed(self.variance),
        )

    def for_names(self, names: Sequence[str]) -> "Tallies":
        """Returns the tallies of just these names, in their order. A name without calls gets zeros."""
        return self.grouped(places_in(names, self.names), names)

    def total(self, rows: Mask) -> "Tallies":
        """Sums the marked rows into one."""
        return self.grouped(np.where(rows, 0, -1), [""])


def places_in(known: Sequence[str], names: Sequence[str]) -> Integers:
    """Returns the place of each of the names among the known ones, or -1."""
    place_of_name = {name: place for place, name in enumerate(known)}
    return np.array([place_of_name.get(name, -1) for name in names], np.int64)


def variance_within(runs: Sequence[Tallies], in_step: bool, robust: bool = False) -> Floats:
    """Returns the variance of each run's times that its own steps and calls show.

    Runs that are `in_step` have the same steps in each block. What those have in common, such as a larger batch or an
    evaluation, is then part of the program and no noise. If it is to be `robust`, neither are a few odd blocks.
    """
    outside_blocks = np.array([run.variance for run in runs])
    if not in_step or min(run.swings.shape[1] for run in runs) < 2:
        return np.asarray(outside_blocks + [_variance_of_mean(run.swings, robust=False) for run in runs])
    ns = np.array([run.ns for run in runs])[..., None]
    swings = np.array([run.swings for run in runs])
    relative = share_of(swings, ns)
    # Taking the runs' mean away also takes a part of each run's own noise, which the root puts back.
    unshared = (relative - relative.mean(axis=0)) * ns * np.sqrt(len(runs) / (len(runs) - 1))
    in_blocks = np.minimum(_variance_of_mean(unshared, robust), _variance_of_mean(swings, robust=False))
    return np.asarray(outside_blocks + in_blocks)


def _variance_of_mean(swings: Floats, robust: bool) -> Floats:
    blocks = swings.shape[-1]
    if blocks < 2:
        return np.zeros(swings.shape[:-1])
    if robust:
        deviations = np.abs(swings - np.median(swings, axis=-1, keepdims=True))
        return np.asarray((_SPREAD_IN_MEDIAN_DEVIATIONS * np.median(deviations, axis=-1)) ** 2 / blocks)
    return np.asarray(swings.var(axis=-1, ddof=1) / blocks)


def samples(
    base: Sequence[Tallies], new: Sequence[Tallies], floors: Sequence[tuple[Floor, Mask]], in_step: bool
) -> tuple[Samples, Samples]:
    """Returns the times of both sides' runs with their expected deviations.

    All runs have the same names. Each of the floors holds for the rows that it marks.
    """
    runs = [*base, *new]
    ns = np.array([run.ns for run in runs])
    calls = np.array([run.calls for run in runs])
    measured = np.array([run.measured for run in runs])
    least_variance = share_of((noise.CALL_SHARE * ns) ** 2, measured)
    variance = np.maximum(variance_within(runs, in_step), least_variance)
    for floor, rows in floors:
        variance += np.where(rows, floor.of(ns, calls) ** 2, 0)
    expected = share_of(np.sqrt(variance), ns)
    return Samples(ns[: len(base)], expected[: len(base)]), Samples(ns[len(base) :], expected[len(base) :])
