"""The table of what changed in each kernel and copy, and why. `kernel_rows.py` says what a *swap* and a *group* are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.change_columns import (
    CHANGE_COLUMNS,
    DETAIL_COLUMNS,
    Columns,
    Sides,
    table_of,
    time_columns,
)
from cudaprof.analysis.compare.kernel_rows import NO_ROW, KernelRows
from cudaprof.analysis.compare.noise import CHANGED
from cudaprof.analysis.compare.reasons import changed_calls, changed_metrics, changed_traits
from cudaprof.analysis.compare.substitutions import Substitution
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.counters.metrics import AVERAGED
from cudaprof.analysis.events.families import COPY
from cudaprof.results import columns as c
from cudaprof.results.shortening import WIDTH_IN_SENTENCE, in_sentence, shorten
from cudaprof.results.table import Table
from cudaprof.results.units import Unit, show
from cudaprof.trace.arrays import Integers

_KERNEL_COLUMNS = (c.NAME, *CHANGE_COLUMNS, c.WHY, *DETAIL_COLUMNS, c.FAMILY, c.REPLACES, c.MEMBERS)
_MEMBER_COLUMNS = (c.NAME, c.GROUP, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.BASE_CALLS, c.NEW_CALLS, c.FAMILY)
# The hardware counters of one side, by row and then by the counter's key.
_Metrics = dict[int, dict[str, float]]


def kernel_tables(sides: Sides) -> tuple[Table, Table]:
    """Returns the table of kernels and copies, and the table of the kernels within its groups."""
    rows = KernelRows(sides)
    columns = _judged(sides, rows)
    columns["name"] = _row_names(rows)
    columns["why"] = _explanations(sides, rows, columns)
    columns |= _swap_columns(rows)

    metric_columns = _metric_columns(sides, rows)
    columns |= {column.key: values for column, values in metric_columns.items()}
    return table_of((*_KERNEL_COLUMNS, *metric_columns), columns), _member_table(rows, columns["name"])


def _judged(sides: Sides, rows: KernelRows) -> Columns:
    """Returns each row's family, times and verdict. Copies are noisier than kernels, and pageable ones most of all."""
    families = rows.family_of_name[rows.lead_index_of_row]
    is_copy = families == COPY
    may_page = rows.may_page()
    floors = [
        (noise.ONE_KERNEL, ~is_copy),
        (noise.PAGEABLE_COPY, is_copy & may_page),
        (noise.PINNED_COPY, is_copy & ~may_page),
    ]
    columns = sides.judged(rows.tallies(), floors)
    columns["family"] = families
    columns["contribution_percent"][is_copy] = np.nan  # That is a share of the change in kernel time.
    return columns


def _row_names(rows: KernelRows) -> list[str]:
    names = rows.lead_names()
    for group in rows.groups:
        row = rows.row_of(group)
        family = rows.family_of_name[group.longest_new]
        name = f"Group of {len(group.members)} {family} kernels, with {in_sentence(names[row])}"
        if name in names:
            name += f" [{row}]"  # Members find their group by its name, so no two may share one.
        names[row] = name
    return names


def _swap_columns(rows: KernelRows) -> Columns:
    """Returns for each row the kernel that it replaces, and the number of kernels that it stands for."""
    replaces: list[str | None] = [None for _ in range(len(rows))]
    for swap in rows.swaps:
        replaces[rows.row_of(swap)] = rows.names[swap.old[0]]
    members = np.ones(len(rows))
    for group in rows.groups:
        members[rows.row_of(group)] = len(group.members)
    return {"replaces": replaces, "members": members}


def _explanations(sides: Sides, rows: KernelRows, judged: Columns) -> list[str]:
    """Words for each row what differs between the sides."""
    reasons = changed_calls(
        base_calls=judged["base_calls"],
        new_calls=judged["new_calls"],
        base_ns=judged["base_ns"],
        new_ns=judged["new_ns"],
        changed=np.isin(judged["verdict"], [str(verdict) for verdict in CHANGED]),
    )
    # It is not known which member of a group replaced which, so no details of them are compared.
    for group in rows.groups:
        reasons[rows.row_of(group)] = []
    rows_of_variants = rows.rows_of_variants(with_groups=False)

    for row, text in changed_traits(sides.runs, rows_of_variants, base_runs=len(sides.base)):
        reasons[row].append(text)
    before, after = _metrics_of_sides(sides, rows_of_variants)
    for row in before.keys() & after.keys():
        reasons[row] += changed_metrics(before[row], after[row])
    for swap in rows.swaps:
        reasons[rows.row_of(swap)].insert(0, _swap_text(swap, rows.names))
    return ["; ".join(reasons.get(row, ())) for row in range(len(rows))]


def _swap_text(swap: Substitution, names: Sequence[str]) -> str:
    short_names = shorten([names[index] for index in swap.members], WIDTH_IN_SENTENCE)
    replaced = short_names[names[swap.old[0]]]
    if len(swap.old) > 1:
        replaced += f" and {len(swap.old) - 1} more"
    calls = show(swap.calls, Unit.COUNT)
    return f"substitution: replaces {replaced} in {calls} {'call' if calls == '1' else 'calls'}"


def _metric_columns(sides: Sides, rows: KernelRows) -> dict[c.Column, list[float | None]]:
    """Returns a column with its values for each hardware counter of each side, unless no row has a value."""
    before, after = _metrics_of_sides(sides, rows.rows_of_variants(with_groups=True))
    columns = {}
    for metric in AVERAGED:
        for side, metrics in (("base", before), ("new", after)):
            values = {row: counted[metric.key] for row, counted in metrics.items() if metric.key in counted}
            if values:
                column = replace(metric, key=f"{side}_{metric.key}", title=f"{metric.title}, {side}")
                columns[column] = [values.get(row) for row in range(len(rows))]
    return columns


def _metrics_of_sides(sides: Sides, rows_of_variants: Sequence[Integers]) -> tuple[_Metrics, _Metrics]:
    base_rows, new_rows = sides.split(rows_of_variants)
    return _mean_metrics(sides.base, base_rows), _mean_metrics(sides.new, new_rows)


def _mean_metrics(runs: Sequence[Totals], rows_of_variants: Sequence[Integers]) -> _Metrics:
    """Returns each row's counters as the mean over its variants in all these runs, weighted by their time."""
    weighted_sums: dict[tuple[int, str], float] = defaultdict(float)
    weights_ns: dict[tuple[int, str], float] = defaultdict(float)
    for run, row_of_variant in zip(runs, rows_of_variants, strict=True):
        for variant, metrics in run.metrics_of_variant.items():
            row = int(row_of_variant[variant])
            ns = run.variants.ns[variant]
            for key, value in metrics.items():
                if value is not None and ns and row != NO_ROW:
                    weighted_sums[row, key] += value * ns
                    weights_ns[row, key] += ns
    means: _Metrics = defaultdict(dict)
    for (row, key), weighted_sum in weighted_sums.items():
        means[row][key] = float(weighted_sum / weights_ns[row, key])
    return dict(means)


def _member_table(rows: KernelRows, row_names: Sequence[str]) -> Table:
    """Makes the table of the kernels in groups, in which each names its group's row."""
    members = [member for group in rows.groups for member in (*group.new, *group.old)]
    columns = {key: values[members] for key, values in time_columns(rows.before, rows.after).items()}
    columns["name"] = [rows.names[member] for member in members]
    columns["group"] = [row_names[rows.row_of_name[member]] for member in members]
    columns["family"] = [rows.family_of_name[member] for member in members]
    return table_of(_MEMBER_COLUMNS, columns)
