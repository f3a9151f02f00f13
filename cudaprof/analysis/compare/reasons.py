"""Says what differs in a row of a comparison: its calls, their launch configuration, and their counters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cudaprof.analysis.compare.noise import Floats
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.compare.traits import UNKNOWN, combination_numbers, trait_text
from cudaprof.analysis.counters.metrics import AVERAGED, bound
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, duration, show
from cudaprof.trace.arrays import Integers, Mask

# A counter is mentioned if it moved by at least this many percentage points. A short kernel's move a few by chance.
_LEAST_POINTS = 10
_MOST_METRICS = 3
# The number of calls, and the time per call, are mentioned if they moved by more than these shares.
_OTHER_CALLS = 0.001
_OTHER_TIME = 0.01
_METRIC_TITLES = {
    c.SM: "SM throughput",
    c.MEMORY: "memory throughput",
    c.ACHIEVED: "achieved occupancy",
    c.L1_HITS: "L1 hits",
    c.L2_HITS: "L2 hits",
}


def changed_calls(
    *, base_calls: Floats, new_calls: Floats, base_ns: Floats, new_ns: Floats, changed: Mask
) -> dict[int, list[str]]:
    """Returns the reasons of each row whose calls differ in number or, if the row `changed`, in their time."""
    reasons: dict[int, list[str]] = defaultdict(list)
    in_both = (base_calls > 0) & (new_calls > 0)
    for row in np.flatnonzero(~in_both).tolist():
        reasons[row].append("only in the base" if base_calls[row] else "only in the new session")
    differ_in_number = np.abs(new_calls - base_calls) > _OTHER_CALLS * base_calls
    for row in np.flatnonzero(in_both & differ_in_number).tolist():
        reasons[row].append(f"calls {show(base_calls[row], Unit.COUNT)} → {show(new_calls[row], Unit.COUNT)}")
    for row in np.flatnonzero(in_both & changed).tolist():
        before_ns = base_ns[row] / base_calls[row]
        after_ns = new_ns[row] / new_calls[row]
        if abs(after_ns - before_ns) > _OTHER_TIME * before_ns:
            reasons[row].append(f"time per call {duration(before_ns)} → {duration(after_ns)}")
    return reasons


def changed_traits(
    runs: Sequence[Totals], rows_of_variants: Sequence[Integers], base_runs: int
) -> Iterator[tuple[int, str]]:
    """Yields each row in which a trait, such as the grid, differs between the sides, and the words for that.

    A *variant* is the calls that differ only in their times. `rows_of_variants` has for each run the row of each of its
    variants, or -1 to leave it out. The first `base_runs` of the runs are the base's.
    """
    # These arrays have an entry for each variant of each run.
    rows = np.concatenate(rows_of_variants)
    is_new = np.concatenate([np.full(len(run.variants.ns), number >= base_runs) for number, run in enumerate(runs)])
    ran = np.concatenate([run.variants.calls > 0 for run in runs]) & (rows >= 0)
    ns = np.concatenate([run.variants.ns for run in runs])
    for key in runs[0].variants.traits:
        values = np.concatenate([run.variants.traits[key] for run in runs])
        known = ran & (values != UNKNOWN)
        if not known.any():
            continue
        for row, before, after in _differing_values(rows[known], values[known], is_new[known], ns[known]):
            yield row, f"{key} {trait_text(key, before)} → {trait_text(key, after)}"


def _differing_values(rows: Integers, values: Integers, is_new: Mask, ns: Floats) -> Iterator[tuple[int, int, int]]:
    """Yields (row, base value, new value) for each row whose sides have different sets of values.

    Of a side's values, one that the other side lacks is preferred, and then the value with most time.
    """
    # A kind is a row together with one of its values. The arrays below have an entry for each kind.
    kinds = combination_numbers(rows, values)
    count = int(kinds.max()) + 1
    _, firsts = np.unique(kinds, return_index=True)
    row_of_kind = rows[firsts]
    value_of_kind = values[firsts]
    in_base = np.bincount(kinds[~is_new], minlength=count) > 0
    in_new = np.bincount(kinds[is_new], minlength=count) > 0
    row_differs = np.isin(row_of_kind, row_of_kind[in_base != in_new])
    time_of_kind = np.bincount(kinds, ns, count)

    def chosen_values(in_side: Mask, in_other_side: Mask) -> dict[int, int]:
        """Returns each row's chosen value. The best candidate is sorted last, so it overwrites the others."""
        candidates = np.flatnonzero(in_side & row_differs)
        candidates = candidates[np.lexsort((time_of_kind[candidates], ~in_other_side[candidates]))]
        return dict(zip(row_of_kind[candidates].tolist(), value_of_kind[candidates].tolist(), strict=True))

    before = chosen_values(in_base, in_new)
    after = chosen_values(in_new, in_base)
    for row in sorted(before.keys() & after.keys()):
        yield row, before[row], after[row]


def changed_metrics(base: Mapping[str, float], new: Mapping[str, float]) -> list[str]:
    """Returns the counters that moved most, and what bounds the kernel if that changed with them."""
    points_of_text = {}
    for column in AVERAGED:
        if column.unit is Unit.PERCENT and column.key in base and column.key in new:
            title = _METRIC_TITLES.get(column, column.title.lower())
            text = f"{title} {base[column.key]:.0f}% → {new[column.key]:.0f}%"
            points_of_text[text] = abs(new[column.key] - base[column.key])
    moved = [text for text, points in points_of_text.items() if points >= _LEAST_POINTS]
    reasons = sorted(moved, key=lambda text: -points_of_text[text])[:_MOST_METRICS]
    before = bound(base.get(c.SM.key), base.get(c.MEMORY.key))
    after = bound(new.get(c.SM.key), new.get(c.MEMORY.key))
    if reasons and before and after and before != after:
        reasons.insert(0, f"{before}-bound → {after}-bound")
    return reasons
