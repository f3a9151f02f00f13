"""Matches kernels and copies across tools, each of which spells signatures and rounds sizes in its own way."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from cudaprof.analysis.comparability import Side
from cudaprof.analysis.measurement import Tally, Totals, Transfer
from cudaprof.trace.names import base_name, split_signature

_REWRITES = (
    (r"\(anonymous namespace\)|<unnamed>|_GLOBAL__N_\w*", "unnamed"),
    (r"\(bool\)1|\btrue\b", "1"),
    (r"\(bool\)0|\bfalse\b", "0"),
    (r"\([\w:<>, ]+\)(?=-?\d)|\b[a-z][a-z ]*=(?=-?\d)", ""),  # (int)4 and nvprof's int=4
    (r"__int64", "long long"),
    (r"(?<=\d)[ul]+\b", ""),
    (r"\bconst\b|\w+::|\s", ""),
)


def _plain(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _instance(name: str) -> str:
    """Without the parameters, where Nsight's tools write T1 for a template's argument."""
    return _plain("".join(split_signature(name) or name))


def same_kernels(old: set[str], new: set[str]) -> dict[str, str]:
    """For names that only `old` has, the one name that only `new` has for the same kernel."""
    sides = old - new, new - old
    found: dict[str, str] = {}

    def match(key: Callable[[str], str], allowed: Callable[[str, str], bool] = lambda *_: True) -> None:
        alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for at, (names, taken) in enumerate(zip(sides, (found.keys(), set(found.values())), strict=True)):
            for name in names - taken:
                alike[key(name)][at].append(name)
        found.update((a[0], b[0]) for a, b in alike.values() if len(a) == len(b) == 1 and allowed(a[0], b[0]))

    match(_plain)
    match(_instance)
    match(base_name, lambda *pair: any(name == base_name(name) for name in pair))
    return found


def respelled(base: Side, new: Side) -> Side:
    """`base` with the names that `new` has for its kernels."""
    names = same_kernels(*({name for run in side.runs for name in run.whole.kernels} for side in (base, new)))

    def renamed(totals: Totals) -> Totals:
        kernels = {names.get(name, name): tally for name, tally in totals.kernels.items()}
        return replace(totals, kernels=kernels, family_of={names.get(n, n): own for n, own in totals.family_of.items()})

    return _with_totals(base, renamed)


def without_sizes(side: Side) -> Side:
    """For comparing with a log, whose sizes are rounded or missing. Copies are then alike by their direction."""

    def merged(totals: Totals) -> Totals:
        transfers: dict[Transfer, Tally] = {}
        for kind, tally in totals.transfers.items():
            transfers.setdefault(Transfer(kind.name, "", 0), Tally()).add(replace(tally, traits={}))
        return replace(totals, transfers=transfers)

    return _with_totals(side, merged)


def _with_totals(side: Side, change: Callable[[Totals], Totals]) -> Side:
    runs = [replace(run, whole=change(run.whole), per_step=run.per_step and change(run.per_step)) for run in side.runs]
    return replace(side, runs=runs)
