"""Stretches of time, and how they overlap."""

from dataclasses import dataclass

import numpy as np

from cudaprof.trace.arrays import Integers, Mask, Times


@dataclass(frozen=True, eq=False)
class Pairs:
    """Intervals of two sets that overlap. For each pair, these are its index in either set and the time in common."""

    own: Integers
    other: Integers
    ns: Times


@dataclass(frozen=True, eq=False)
class Intervals:
    """Stretches of time, in any order. Indexing picks some of them, and `+` puts two sets together."""

    starts: Times
    ends: Times

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, kept: Mask | Integers | slice) -> "Intervals":
        return Intervals(self.starts[kept], self.ends[kept])

    def __add__(self, others: "Intervals") -> "Intervals":
        return Intervals(np.append(self.starts, others.starts), np.append(self.ends, others.ends))

    @property
    def lengths(self) -> Times:
        return self.ends - self.starts

    def merged(self) -> "Intervals":
        """Returns the time that any of these intervals covers, as intervals that are in order and do not touch."""
        ordered = self[np.argsort(self.starts, kind="stable")]
        latest_ends = np.maximum.accumulate(ordered.ends)
        # An interval begins a merged one if all before it have ended. The interval before it then ends a merged one.
        begins_merged = np.ones(len(self), bool)
        begins_merged[1:] = ordered.starts[1:] > latest_ends[:-1]
        ends_merged = np.roll(begins_merged, -1)
        return Intervals(ordered.starts[begins_merged], latest_ends[ends_merged])

    def overlap(self, others: "Intervals") -> Times:
        """Returns, for each interval in `others`, how much of its time `self` covers."""
        merged = self.merged()
        if not len(merged):
            return np.zeros(len(others), np.int64)
        covered_before = np.concatenate([[0], np.cumsum(merged.lengths)])

        def covered_until(times: Times) -> Times:
            latest = np.maximum(np.searchsorted(merged.starts, times, "right") - 1, 0)
            covered_in_latest = np.clip(times - merged.starts[latest], 0, merged.lengths[latest])
            return np.asarray(covered_before[latest] + covered_in_latest)

        return covered_until(others.ends) - covered_until(others.starts)

    def pairs(self, others: "Intervals") -> Pairs:
        """Returns all pairs that overlap. The intervals of `self` must be in order, and not overlap each other."""
        # Each of the others overlaps a run of our own intervals: `counts` of them, from the index in `firsts` on.
        firsts = np.searchsorted(self.ends, others.starts, "right")
        counts = np.maximum(np.searchsorted(self.starts, others.ends) - firsts, 0)
        # With the counts [2, 0, 3], `other` is [0, 0, 2, 2, 2] and `place_in_run` is [0, 1, 0, 1, 2].
        other = np.repeat(np.arange(len(others)), counts)
        pairs_before = np.cumsum(counts) - counts
        place_in_run = np.arange(len(other)) - pairs_before[other]
        own = firsts[other] + place_in_run
        ns = np.minimum(self.ends[own], others.ends[other]) - np.maximum(self.starts[own], others.starts[other])
        return Pairs(own, other, np.maximum(ns, 0))
