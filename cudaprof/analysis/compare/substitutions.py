"""Finds the kernels that took over other kernels' calls, as when a library picks another for a new size or type."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.events.families import COPY, SWAPPED_BY_LIBRARIES
from cudaprof.trace.arrays import Mask
from cudaprof.trace.names import base_name

# Two names are alike if they share this much of their words.
_LEAST_LIKENESS = 0.6
# Pairing takes quadratic time, so only this many of each side's kernels are tried.
_MOST_PAIRED = 300
# Numbers of calls are equal if they differ by at most this. They may be means over different steps, and so inexact.
_SAME_CALLS = 1e-6


@dataclass(frozen=True)
class Substitution:
    """Kernels that replaced others, by their rows, the longest first. `calls` is how many the new ones gained."""

    old: tuple[int, ...]
    new: tuple[int, ...]
    calls: float

    @property
    def members(self) -> list[int]:
        """The old kernels and the new ones."""
        return [*self.old, *self.new]

    @property
    def longest_new(self) -> int:
        return self.new[0]


def substitutions(base: Tallies, new: Tallies, families: Sequence[str]) -> list[Substitution]:
    """Pairs the kernels that left with those that replaced them. All three arguments have the same rows.

    First, kernels with similar names are paired if one lost as many calls as the other gained. Then, within a family
    whose kernels a library picks, all that lost calls go with all that gained. Last, each side's longest kernel is
    paired with the other side's, if each runs only on its own side.
    """
    # Losers have fewer calls than before and winners more. Both lists hold the rows that are still without a partner.
    gains = new.calls - base.calls
    is_kernel = np.array(families, object) != COPY
    losers = _longest(base, is_kernel & (gains < -_SAME_CALLS))
    winners = _longest(new, is_kernel & (gains > _SAME_CALLS))
    paired = []

    def take(old_rows: Sequence[int], new_rows: Sequence[int]) -> None:
        paired.append(Substitution(tuple(old_rows), tuple(new_rows), float(gains[list(new_rows)].sum())))
        losers[:] = [row for row in losers if row not in old_rows]
        winners[:] = [row for row in winners if row not in new_rows]

    for loser, winner in _likely_pairs(base.names, losers, winners, gains.tolist(), families):
        if loser in losers and winner in winners:
            take([loser], [winner])
    for family in SWAPPED_BY_LIBRARIES:
        lost = [row for row in losers if families[row] == family]
        gained = [row for row in winners if families[row] == family]
        if lost and gained:
            take(lost, gained)
    if losers and winners:
        old_main = int(np.where(is_kernel, base.ns, 0).argmax())
        new_main = int(np.where(is_kernel, new.ns, 0).argmax())
        if old_main in losers and new_main in winners and not new.calls[old_main] and not base.calls[new_main]:
            take([old_main], [new_main])
    return paired


def _longest(tallies: Tallies, rows: Mask) -> list[int]:
    """Returns those of the marked rows that have most time, the longest first."""
    candidates = np.flatnonzero(rows)
    return list(candidates[np.argsort(-tallies.ns[candidates], kind="stable")][:_MOST_PAIRED].tolist())


def _likely_pairs(
    names: Sequence[str], losers: list[int], winners: list[int], gains: list[float], families: Sequence[str]
) -> list[tuple[int, int]]:
    """Pairs each loser with the similarly named winners that gained as many calls. The likeliest pair is first."""
    words = {row: frozenset(re.findall(r"[A-Za-z]+|\d+", names[row])) for row in (*losers, *winners)}
    templates = {row: base_name(names[row]) for row in words}
    instances = Counter(templates.values())
    likeness_of_pair = {}
    for loser in losers:
        for winner in winners:
            if abs(gains[loser] + gains[winner]) > _SAME_CALLS or families[loser] != families[winner]:
                continue
            likeness = len(words[loser] & words[winner]) / max(len(words[loser] | words[winner]), 1)
            are_only_instances = templates[loser] == templates[winner] and instances[templates[loser]] == 2
            if likeness >= _LEAST_LIKENESS or are_only_instances:
                likeness_of_pair[loser, winner] = likeness
    return sorted(likeness_of_pair, key=lambda pair: -likeness_of_pair[pair])
