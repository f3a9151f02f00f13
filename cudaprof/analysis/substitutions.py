"""Finds the kernels that took over other kernels' calls, as when a library picks another for a new size or type."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from cudaprof.analysis.families import SWAPPED_BY_LIBRARIES
from cudaprof.analysis.measurement import Tally
from cudaprof.trace.names import base_name

_LEAST_LIKENESS = 0.6
_MOST_PAIRED = 300


@dataclass(frozen=True)
class Substitution:
    """Both are ordered by time. `calls` is how many the new ones gained."""

    old: tuple[str, ...]
    new: tuple[str, ...]
    calls: float


def substitutions(base: Mapping[str, Tally], new: Mapping[str, Tally], family: Mapping[str, str]) -> list[Substitution]:
    """One for one where as many calls left as came; then all that a library family lost for all that it gained."""
    gains = {name: new.get(name, Tally()).calls - base.get(name, Tally()).calls for name in base.keys() | new.keys()}
    losers = sorted((name for name in base if gains[name] < -1e-6), key=lambda name: -base[name].ns)[:_MOST_PAIRED]
    winners = sorted((name for name in new if gains[name] > 1e-6), key=lambda name: -new[name].ns)[:_MOST_PAIRED]
    words = {name: frozenset(re.findall(r"[A-Za-z]+|\d+", name)) for name in (*losers, *winners)}
    bases = {name: base_name(name) for name in words}
    instances = Counter(bases.values())
    pairs = []
    for old, young in ((old, young) for old in losers for young in winners if abs(gains[old] + gains[young]) < 1e-6):
        likeness = len(words[old] & words[young]) / max(len(words[old] | words[young]), 1)
        only_instances = bases[old] == bases[young] and instances[bases[old]] == 2
        if family[old] == family[young] and (likeness >= _LEAST_LIKENESS or only_instances):
            pairs.append((likeness, old, young))
    found = []
    for _, old, young in sorted(pairs, key=lambda pair: -pair[0]):
        if old in losers and young in winners:
            found.append(Substitution((old,), (young,), gains[young]))
            losers.remove(old)
            winners.remove(young)
    for kind in SWAPPED_BY_LIBRARIES:
        lost, gained = (tuple(name for name in names if family[name] == kind) for names in (losers, winners))
        if lost and gained:
            found.append(Substitution(lost, gained, sum(gains[name] for name in gained)))
    return found
