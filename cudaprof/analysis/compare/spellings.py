"""Matches kernels and copies across tools, each of which spells signatures and rounds sizes in its own way."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.measurement import Measurement
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.compare.traits import UNKNOWN
from cudaprof.trace.names import base_name, split_signature

# Applied in this order, these patterns and their replacements take out what the tools spell differently.
_REWRITES = (
    (r"\(anonymous namespace\)|<unnamed>|_GLOBAL__N_\w*", "unnamed"),
    (r"\(bool\)1|\btrue\b", "1"),
    (r"\(bool\)0|\bfalse\b", "0"),
    (r"\([\w:<>, ]+\)(?=-?\d)|\b[a-z][a-z ]*=(?=-?\d)", ""),  # (int)4 and nvprof's int=4
    (r"__int64", "long long"),
    (r"(?<=\d)[ul]+\b", ""),  # 4ul
    (r"\bconst\b|\w+::|\s", ""),
)


def _plain(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _instance(name: str) -> str:
    """Returns a name without its parameter list, in which Nsight's tools write T1 for a template's argument."""
    return _plain("".join(split_signature(name) or name))


def same_kernels(old: set[str], new: set[str]) -> dict[str, str]:
    """Maps old spellings to new ones, for the kernels that both sets have under different names."""
    spellings: dict[str, str] = {}

    def unmatched_pairs(key: Callable[[str], str]) -> list[tuple[str, str]]:
        """Pairs the names that are left, where exactly one of each side has the same key."""
        old_names = _by_key(old - new - spellings.keys(), key)
        new_names = _by_key(new - old - set(spellings.values()), key)
        shared_keys = old_names.keys() & new_names.keys()
        namesakes = [(old_names[shared], new_names[shared]) for shared in shared_keys]
        return [(olds[0], news[0]) for olds, news in namesakes if len(olds) == len(news) == 1]

    # Each attempt ignores more of a name than the one before.
    spellings.update(unmatched_pairs(_plain))
    spellings.update(unmatched_pairs(_instance))
    for old_name, new_name in unmatched_pairs(base_name):
        # Two instances of one template are different kernels, but a bare name may stand for either.
        if base_name(old_name) in (old_name, new_name):
            spellings[old_name] = new_name
    return spellings


def _by_key(names: set[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for name in names:
        grouped[key(name)].append(name)
    return grouped


def _kernel_names(side: Side) -> set[str]:
    return {name for run in side.runs for name in run.whole.totals.kernel_times}


def respelled(base: Side, new: Side) -> Side:
    """Returns `base` with the names that `new` has for its kernels."""
    spellings = same_kernels(_kernel_names(base), _kernel_names(new))
    if not spellings:
        return base

    def renamed(totals: Totals) -> Totals:
        names = [spellings.get(name, name) for name in totals.work.names]
        return replace(totals, work=replace(totals.work, names=names))

    return replace(base, runs=[_with_totals(run, renamed) for run in base.runs])


def without_sizes(side: Side) -> Side:
    """Returns the side without the sizes of its copies.

    A log's sizes are rounded or missing, so a comparison with a log matches copies by their direction alone.
    """

    def unsized(totals: Totals) -> Totals:
        unknown = np.full(len(totals.variants.name_indices), UNKNOWN)
        traits = totals.variants.traits | {"memory": unknown, "size": unknown}
        return replace(totals, variants=replace(totals.variants, traits=traits))

    return replace(side, runs=[_with_totals(run, unsized) for run in side.runs])


def _with_totals(run: Measurement, change: Callable[[Totals], Totals]) -> Measurement:
    run = replace(run, whole=replace(run.whole, totals=change(run.whole.totals)))
    steady = run.steady
    if not steady:
        return run
    step = replace(steady.step, totals=change(steady.step.totals))
    beside_steps = replace(steady.beside_steps, totals=change(steady.beside_steps.totals))
    return replace(run, steady=replace(steady, step=step, beside_steps=beside_steps))
