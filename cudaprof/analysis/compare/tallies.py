"""Calls and times by name, with what one run can tell of their noise.

A run's steady steps are cut into *blocks* of neighbouring steps. The more a time differs from block to block, the less
certain its mean is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.noise import Floats, Floor, Samples, share_of
from cudaprof.trace.arrays import Integers, Mask

# Neighbouring steps are alike, so single steps would understate the noise. A run has at most this many blocks.
MOST_BLOCKS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Tallies:
    """The calls and the time of some names in one run. A *row* is one name, and has an entry in each array."""

    names: Sequence[str]
    # These two may be means over steps.
    calls: Floats
    ns: Floats
    # How many calls were really timed to arrive at `calls` and `ns`.
    observed_calls: Floats
    # Of shape (rows, blocks): the time in each block's mean step, minus `ns`. There may be no blocks.
    block_offsets_ns: Floats
    # The variance, in ns², of the part of `ns` that lies in no block.
    variance_outside_blocks: Floats

    @classmethod
    def of(cls, totals: Mapping[str, tuple[float, float]]) -> "Tallies":
        """Makes tallies from the calls and the time of each name, when nothing is known of their noise."""
        calls, ns = np.array(list(totals.values()), float).reshape(-1, 2).T
        return cls(
            names=list(totals),
            calls=calls,
            ns=ns,
            observed_calls=calls,
            block_offsets_ns=np.zeros((len(ns), 0)),
            variance_outside_blocks=np.zeros(len(ns)),
        )

    @property
    def block_count(self) -> int:
        return int(self.block_offsets_ns.shape[1])

    def __len__(self) -> int:
        return len(self.names)

    def scaled(self, factor: float) -> "Tallies":
        return replace(
            self,
            calls=factor * self.calls,
            ns=factor * self.ns,
            block_offsets_ns=factor * self.block_offsets_ns,
            variance_outside_blocks=factor**2 * self.variance_outside_blocks,
        )

    def plus(self, others: "Tallies") -> "Tallies":
        """Returns the sum of both tallies. `others` must have no blocks of their own."""
        if others.names != self.names:
            names = list(dict.fromkeys([*self.names, *others.names]))
            return self.for_names(names).plus(others.for_names(names))
        return replace(
            self,
            calls=self.calls + others.calls,
            ns=self.ns + others.ns,
            observed_calls=self.observed_calls + others.observed_calls,
            variance_outside_blocks=self.variance_outside_blocks + others.variance_outside_blocks,
        )

    def grouped(self, group_of_row: Integers, names: Sequence[str]) -> "Tallies":
        """Sums the rows into groups with these `names`. `group_of_row` has each row's group, or -1 to drop the row."""
        kept = group_of_row >= 0

        def summed(values: Floats) -> Floats:
            sums = np.zeros((len(names), *values.shape[1:]))
            np.add.at(sums, group_of_row[kept], values[kept])
            return sums

        return Tallies(
            names=names,
            calls=summed(self.calls),
            ns=summed(self.ns),
            observed_calls=summed(self.observed_calls),
            block_offsets_ns=summed(self.block_offsets_ns),
            variance_outside_blocks=summed(self.variance_outside_blocks),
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


def variance_within(runs: Sequence[Tallies], *, same_steps: bool, robust: bool = False) -> Floats:
    """Returns the variance of each time, as far as its own run shows it, in an array of shape (runs, rows).

    `same_steps` says that a block has the same steps in every run. What all runs then show in a block, such as a larger
    batch or an evaluation, is part of the program and not noise. `robust` then also ignores outlying blocks.
    """
    outside_blocks = np.array([run.variance_outside_blocks for run in runs])
    in_blocks = np.array([_variance_of_mean(run.block_offsets_ns) for run in runs])
    if same_steps and all(run.block_count >= 2 for run in runs):
        unshared_ns = _unshared_offsets_ns(runs)
        of_unshared = _robust_variance_of_mean(unshared_ns) if robust else _variance_of_mean(unshared_ns)
        # A quiet run must not take on the noise of the others.
        in_blocks = np.minimum(of_unshared, in_blocks)
    return np.asarray(outside_blocks + in_blocks)


def _unshared_offsets_ns(runs: Sequence[Tallies]) -> Floats:
    """Returns the blocks' offsets minus what the runs have in common, in an array of shape (runs, rows, blocks)."""
    ns = np.array([run.ns for run in runs])[..., None]
    relative_offsets = share_of(np.array([run.block_offsets_ns for run in runs]), ns)
    in_common = relative_offsets.mean(axis=0)
    # Taking the runs' mean away also takes a part of each run's own noise, which this factor puts back.
    correction = np.sqrt(len(runs) / (len(runs) - 1))
    return np.asarray((relative_offsets - in_common) * ns * correction)


def _variance_of_mean(offsets_ns: Floats) -> Floats:
    """Returns the variance of the mean over the blocks, which are the last axis. It is 0 without two blocks."""
    blocks = offsets_ns.shape[-1]
    if blocks < 2:
        return np.zeros(offsets_ns.shape[:-1])
    return np.asarray(offsets_ns.var(axis=-1, ddof=1) / blocks)


def _robust_variance_of_mean(offsets_ns: Floats) -> Floats:
    """Estimates `_variance_of_mean` from the blocks' median absolute deviation, which outliers do not move."""
    distances_ns = np.abs(offsets_ns - np.median(offsets_ns, axis=-1, keepdims=True))
    deviation_ns = noise.DEVIATION_PER_MEDIAN_DISTANCE * np.median(distances_ns, axis=-1)
    return np.asarray(deviation_ns**2 / offsets_ns.shape[-1])


def samples(
    base: Sequence[Tallies], new: Sequence[Tallies], floors: Sequence[tuple[Floor, Mask]], *, same_steps: bool
) -> tuple[Samples, Samples]:
    """Returns the times of the base's runs and of the new side's, each with how far it may differ in another run.

    That deviation combines the noise within the run with a *floor*: the noise between runs that no single run can
    show. Each of the `floors` comes with a mask of the rows for which it holds. All runs have the same rows.
    """
    runs = [*base, *new]
    # These arrays are of shape (runs, rows).
    ns = np.array([run.ns for run in runs])
    calls = np.array([run.calls for run in runs])
    observed_calls = np.array([run.observed_calls for run in runs])
    least_variance = share_of((noise.CALL_SHARE * ns) ** 2, observed_calls)  # A few calls may agree by luck.
    variance = np.maximum(variance_within(runs, same_steps=same_steps), least_variance)
    for floor, rows in floors:
        variance += np.where(rows, floor.deviation_ns(ns, calls) ** 2, 0)
    deviation = share_of(np.sqrt(variance), ns)
    return Samples(ns[: len(base)], deviation[: len(base)]), Samples(ns[len(base) :], deviation[len(base) :])
