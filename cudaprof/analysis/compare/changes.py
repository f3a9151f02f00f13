"""The tables of a comparison: what changed in each kernel, copy, family and range, and why.

A *side* is the base session or the new one. Kernels and copies are numbered in three ways:
- A run's *own rows* are the rows of its `Totals`.
- The *common names* are the names of all runs together, sorted.
- The table's *rows* are the common names, except that kernels which replaced each other (a *swap*) share a row.

A run's *name map* turns its own rows into common names, and its *row map* into the table's rows. -1 stands for none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.draw_overlap import doubted_draws, doubted_groups
from cudaprof.analysis.compare.lines import line_changes
from cudaprof.analysis.compare.noise import CHANGED, Floats, Floor, Verdict
from cudaprof.analysis.compare.reasons import changed_calls, changed_metrics, changed_traits
from cudaprof.analysis.compare.substitutions import Substitution, substitutions
from cudaprof.analysis.compare.tallies import Tallies, places_in, samples
from cudaprof.analysis.compare.totals import Totals, mean_metrics
from cudaprof.analysis.counters.metrics import AVERAGED
from cudaprof.analysis.events.families import COPY
from cudaprof.results import columns as c
from cudaprof.results.shortening import WIDTH_IN_SENTENCE, shorten
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, show
from cudaprof.trace.arrays import Integers, Mask

_CHANGE = (c.VERDICT, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.CHANGE)
_DETAIL = (c.LOW, c.HIGH, c.BASE_CALLS, c.NEW_CALLS)
KERNEL_COLUMNS = (c.NAME, *_CHANGE, c.CONTRIBUTION, c.WHY, *_DETAIL, c.FAMILY, c.REPLACES, c.MEMBERS)
MEMBER_COLUMNS = (c.NAME, c.GROUP, c.BASE_TIME, c.NEW_TIME, c.DIFFERENCE, c.BASE_CALLS, c.NEW_CALLS, c.FAMILY)
FAMILY_COLUMNS = (c.FAMILY, *_CHANGE, c.CONTRIBUTION, *_DETAIL)
RANGE_COLUMNS = (c.RANGE_PATH, *_CHANGE, c.CONTRIBUTION, *_DETAIL)
_LARGEST_FIRST = Order(c.DIFFERENCE.key, descending=True)
# The values in each column, by its key.
Columns = dict[str, Any]
# The counters of each row, by their keys.
_Metrics = dict[int, dict[str, float]]


@dataclass(frozen=True, eq=False)
class ChangeTables:
    """The tables of a comparison. A row of `kernels` may be a group of kernels, which `members` then lists."""

    kernels: Table
    members: Table
    families: Table
    ranges: Table
    lines: Table

    def kernel_tree(self) -> Table:
        """Returns the kernels' table with each group's members below it."""
        if not len(self.members):
            return self.kernels
        kernels = _as_arrow(self.kernels)
        members = _as_arrow(self.members)
        group_of_member = places_in(kernels["name"].to_pylist(), members["group"].to_pylist())
        parents = np.append(np.full(len(kernels), -1), group_of_member)  # The kernels' rows have no parent.
        data = pa.concat_tables([kernels, members.drop_columns("group")], promote_options="default")
        data = data.append_column("depth", pa.array((parents >= 0).astype(np.int64)))
        table = Table.of((*self.kernels.columns, c.DEPTH), data, _LARGEST_FIRST)
        return Tree(table.columns, table.data, table.order, parents)


def _as_arrow(table: Table) -> pa.Table:
    return pa.Table.from_batches([table.take(np.arange(len(table)))])


def change_tables(
    base: Sequence[Totals], new: Sequence[Totals], *, tolerance: float | None, same_steps: bool
) -> ChangeTables:
    """Compares the sides row by row.

    `base` and `new` have an entry for each run. Without a `tolerance`, no row gets a verdict. `same_steps` says that
    the same steps are counted in every run.
    """
    return _Judge(base, new, tolerance, same_steps).tables()


class _Judge:
    """Makes the tables from the runs of both sides, which it holds in one list with the base's runs first."""

    def __init__(
        self, base: Sequence[Totals], new: Sequence[Totals], tolerance: float | None, same_steps: bool
    ) -> None:
        self._runs = [*base, *new]
        self._base_runs = len(base)
        self._tolerance = tolerance
        self._same_steps = same_steps
        self._kernel_change_ns = fmean(run.kernel_ns for run in new) - fmean(run.kernel_ns for run in base)

    def tables(self) -> ChangeTables:
        kernels, members = self._kernels()
        families = self._families()
        ranges = self._ranges()
        # Only frames have draws. The longer list is taken, since a draw that came or went overlaps its followers too.
        draws = max(self._runs[-1].draws, self._runs[0].draws, key=len)
        if draws:
            draw_rows = kernels.records()
            families = _with_records(families, doubted_groups(families.records(), draw_rows, draws))
            ranges = _with_records(ranges, doubted_groups(ranges.records(), draw_rows, draws))
            kernels = _with_records(kernels, doubted_draws(draw_rows, draws))
        line_times = [run.lines for run in self._runs]
        lines = line_changes(line_times[: self._base_runs], line_times[self._base_runs :])
        return ChangeTables(kernels, members, families, ranges, lines)

    def _families(self) -> Table:
        tallies = _on_common_names([run.families for run in self._runs])
        return _table(FAMILY_COLUMNS, self._judged(tallies) | {"family": tallies[0].names})

    def _ranges(self) -> Table:
        tallies = _on_common_names([run.ranges for run in self._runs])
        columns = self._judged(tallies)
        columns["name"] = tallies[0].names
        # A range that one side lacks may just not have been marked or recorded there.
        one_sided = np.isnan(columns["change_percent"])
        columns["verdict"][one_sided] = str(Verdict.INCONCLUSIVE)
        columns["contribution_percent"][one_sided] = np.nan
        return _table(RANGE_COLUMNS, columns)

    def _kernels(self) -> tuple[Table, Table]:
        """Returns the table of kernels and copies, and the table of the kernels within groups."""
        by_name = _on_common_names([run.rows for run in self._runs])
        names = by_name[0].names
        name_maps = [places_in(names, run.rows.names) for run in self._runs]
        families = self._families_of_names(name_maps, len(names))
        before, after = self._means(by_name)
        swaps = substitutions(before, after, families.tolist())
        groups = [swap for swap in swaps if _is_group(swap, before, after)]
        name_of_row, row_of_name = _merged_rows(swaps, len(names))
        row_names = [names[name] for name in name_of_row]

        is_copy = families[name_of_row] == COPY
        may_page = self._may_page(name_maps, len(names))[name_of_row]
        floors = [
            (noise.ONE_KERNEL, ~is_copy),
            (noise.PAGEABLE_COPY, is_copy & may_page),
            (noise.PINNED_COPY, is_copy & ~may_page),
        ]
        columns = self._judged([run.grouped(row_of_name, row_names) for run in by_name], floors)
        columns["contribution_percent"][is_copy] = np.nan
        columns["name"] = row_names
        columns["family"] = families[name_of_row].tolist()
        columns["replaces"] = [None for _ in row_names]
        columns["members"] = np.ones(len(row_names))

        reasons = self._reasons(columns, _row_maps(name_maps, _without_groups(row_of_name, groups)))
        for swap in swaps:
            row = int(row_of_name[swap.new[0]])
            columns["replaces"][row] = names[swap.old[0]]
            if swap in groups:
                _name_group(columns, row, swap)
                reasons[row] = []
            reasons[row].insert(0, _substitution_text(swap, names))
        columns["why"] = ["; ".join(reasons.get(row, ())) for row in range(len(row_names))]

        metric_columns = self._add_metrics(columns, _row_maps(name_maps, row_of_name))
        members = _members(groups, before, after, families, [columns["name"][row] for row in row_of_name])
        return _table(KERNEL_COLUMNS + metric_columns, columns), members

    def _families_of_names(self, name_maps: Sequence[Integers], count: int) -> NDArray[np.object_]:
        """Returns the family of each of the `count` common names."""
        families = np.empty(count, object)
        for run, name_map in zip(self._runs, name_maps, strict=True):
            ran = name_map >= 0
            families[name_map[ran]] = np.array(run.family_of_row, object)[ran]
        return families

    def _may_page(self, name_maps: Sequence[Integers], count: int) -> Mask:
        """Marks the common names under which some run may have copied pageable memory."""
        may_page = np.zeros(count, bool)
        for run, name_map in zip(self._runs, name_maps, strict=True):
            paging_variants = run.may_page & (run.variants.calls > 0)
            may_page[name_map[run.variants.rows[paging_variants]]] = True
        return may_page

    def _means(self, tallies: Sequence[Tallies]) -> tuple[Tallies, Tallies]:
        """Returns the mean of the base's runs, and that of the new side's."""

        def mean(runs: Sequence[Tallies]) -> Tallies:
            calls = np.mean([run.calls for run in runs], axis=0)
            return replace(runs[0], calls=calls, ns=np.mean([run.ns for run in runs], axis=0))

        return mean(tallies[: self._base_runs]), mean(tallies[self._base_runs :])

    def _judged(self, tallies: Sequence[Tallies], floors: Sequence[tuple[Floor, Mask]] = ()) -> Columns:
        """Returns the columns with each row's times, change and verdict, from the tallies of each run.

        A *floor* is the least noise between runs, and holds for the rows in its mask. The default is `ONE_KERNEL`.
        """
        count = len(tallies[0])
        floors = floors or [(noise.ONE_KERNEL, np.ones(count, bool))]
        sides = samples(tallies[: self._base_runs], tallies[self._base_runs :], floors, same_steps=self._same_steps)
        changes = noise.judge_all(*sides, self._tolerance or 0, tests=max(count, 1))
        if self._tolerance is None:
            changes.verdicts[:] = str(Verdict.INCONCLUSIVE)
        before, after = self._means(tallies)
        return _times(before, after) | {
            "verdict": changes.verdicts,
            "change_percent": changes.percent,
            "low_percent": changes.low,
            "high_percent": changes.high,
            "contribution_percent": 100 * (after.ns - before.ns) / (self._kernel_change_ns or np.nan),
        }

    def _side_metrics(self, row_maps: Sequence[Integers]) -> tuple[_Metrics, _Metrics]:
        base = slice(0, self._base_runs)
        new = slice(self._base_runs, None)
        return mean_metrics(self._runs[base], row_maps[base]), mean_metrics(self._runs[new], row_maps[new])

    def _reasons(self, columns: Columns, row_maps: Sequence[Integers]) -> dict[int, list[str]]:
        changed = np.isin(columns["verdict"], [str(verdict) for verdict in CHANGED])
        reasons = changed_calls(
            base_calls=columns["base_calls"],
            new_calls=columns["new_calls"],
            base_ns=columns["base_ns"],
            new_ns=columns["new_ns"],
            changed=changed,
        )
        for row, text in changed_traits(self._runs, row_maps, self._base_runs):
            reasons[row].append(text)
        before, after = self._side_metrics(row_maps)
        for row in before.keys() & after.keys():
            reasons[row] += changed_metrics(before[row], after[row])
        return reasons

    def _add_metrics(self, columns: Columns, row_maps: Sequence[Integers]) -> tuple[c.Column, ...]:
        """Adds to `columns` each side's value of the counters that any row has, and returns what it added."""
        added = []
        metrics_of_side = dict(zip(("base", "new"), self._side_metrics(row_maps), strict=True))
        for metric in AVERAGED:
            for side, metrics in metrics_of_side.items():
                values = {row: counted[metric.key] for row, counted in metrics.items() if metric.key in counted}
                if values:
                    added.append(replace(metric, key=f"{side}_{metric.key}", title=f"{metric.title}, {side}"))
                    columns[added[-1].key] = [values.get(row) for row in range(len(columns["name"]))]
        return tuple(added)


def _on_common_names(tallies: Sequence[Tallies]) -> list[Tallies]:
    """Returns the tallies with the same rows in each: the names that have calls in any of them."""
    names = sorted({run.names[row] for run in tallies for row in np.flatnonzero(run.calls).tolist()})
    return [run.for_names(names) for run in tallies]


def _merged_rows(swaps: Sequence[Substitution], count: int) -> tuple[Integers, Integers]:
    """Gives each substitution one row, that of its first new kernel. Returns each row's name and each name's row."""
    merged_into = np.arange(count)
    for swap in swaps:
        merged_into[[*swap.old, *swap.new]] = swap.new[0]
    return np.unique(merged_into, return_inverse=True)


def _without_groups(row_of_name: Integers, groups: Sequence[Substitution]) -> Integers:
    """Maps the members of groups to -1, since it is not known which member replaced which."""
    row_of_name = row_of_name.copy()
    for group in groups:
        row_of_name[[*group.old, *group.new]] = -1
    return row_of_name


def _row_maps(name_maps: Sequence[Integers], row_of_name: Integers) -> list[Integers]:
    with_absent = np.append(row_of_name, -1)  # The index -1 then gives -1.
    return [with_absent[name_map] for name_map in name_maps]


def _is_group(swap: Substitution, before: Tallies, after: Tallies) -> bool:
    """Tells whether more than one of a swap's kernels ran on either side."""
    rows = [*swap.old, *swap.new]
    return any(np.count_nonzero(side.calls[rows]) > 1 for side in (before, after))


def _name_group(columns: Columns, row: int, swap: Substitution) -> None:
    count = len(swap.old) + len(swap.new)
    longest = columns["name"][row]
    short_name = shorten([longest], WIDTH_IN_SENTENCE)[longest]
    name = f"Group of {count} {columns['family'][row]} kernels, with {short_name}"
    if name in columns["name"]:
        name += f" [{row}]"  # Members find their group by its name, so no two may share one.
    columns["name"][row] = name
    columns["members"][row] = count


def _substitution_text(swap: Substitution, names: Sequence[str]) -> str:
    short_names = shorten([names[row] for row in (*swap.old, *swap.new)], WIDTH_IN_SENTENCE)
    replaced = short_names[names[swap.old[0]]]
    if len(swap.old) > 1:
        replaced += f" and {len(swap.old) - 1} more"
    calls = show(swap.calls, Unit.COUNT)
    return f"substitution: replaces {replaced} in {calls} {'call' if calls == '1' else 'calls'}"


def _times(before: Tallies, after: Tallies) -> dict[str, Floats]:
    return {
        "base_ns": np.where(before.calls > 0, before.ns, np.nan),
        "new_ns": np.where(after.calls > 0, after.ns, np.nan),
        "change_ns": after.ns - before.ns,
        "base_calls": before.calls,
        "new_calls": after.calls,
    }


def _members(
    groups: Sequence[Substitution],
    before: Tallies,
    after: Tallies,
    families: NDArray[np.object_],
    shown_under: Sequence[str],
) -> Table:
    """Makes the table of the kernels in groups. `shown_under` has for each kernel the name of its group's row."""
    members = [member for group in groups for member in (*group.new, *group.old)]
    columns: Columns = {key: values[members] for key, values in _times(before, after).items()}
    columns["name"] = [before.names[member] for member in members]
    columns["group"] = [shown_under[member] for member in members]
    columns["family"] = [families[member] for member in members]
    return _table(MEMBER_COLUMNS, columns)


def _table(columns: tuple[c.Column, ...], values: Columns) -> Table:
    """Makes a table of the columns' values, in which NaN becomes absent."""
    arrays = {}
    for column in columns:
        if column.unit.is_text:
            texts = values[column.key]
            arrays[column.key] = pa.array(texts.tolist() if isinstance(texts, np.ndarray) else texts, pa.string())
        else:
            numbers = np.array(values[column.key], float)
            arrays[column.key] = pa.array(numbers, mask=np.isnan(numbers))
    return Table.of(columns, pa.table(arrays), _LARGEST_FIRST)


def _with_records(table: Table, records: Sequence[dict[str, Any]]) -> Table:
    return _table(table.columns, {column.key: [record[column.key] for record in records] for column in table.columns})
