"""The tables of a comparison: what changed in each kernel, copy, family, range and line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.compare.change_columns import (
    CHANGE_COLUMNS,
    DETAIL_COLUMNS,
    LARGEST_FIRST,
    Sides,
    on_common_names,
    table_of,
)
from cudaprof.analysis.compare.draw_overlap import Draws, doubted_draws, doubted_groups
from cudaprof.analysis.compare.kernel_changes import kernel_tables
from cudaprof.analysis.compare.lines import line_changes
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.analysis.compare.tallies import places_in
from cudaprof.analysis.compare.totals import Totals
from cudaprof.results import columns as c
from cudaprof.results.table import Record, Table
from cudaprof.results.tree import NO_PARENT, Tree

_FAMILY_COLUMNS = (c.FAMILY, *CHANGE_COLUMNS, *DETAIL_COLUMNS)
_RANGE_COLUMNS = (c.RANGE_PATH, *CHANGE_COLUMNS, *DETAIL_COLUMNS)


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
        kernels = _unsorted(self.kernels)
        members = _unsorted(self.members)
        group_of_member = places_in(kernels["name"].to_pylist(), members["group"].to_pylist())
        parents = np.append(np.full(len(kernels), NO_PARENT), group_of_member)
        data = pa.concat_tables([kernels, members.drop_columns("group")], promote_options="default")
        data = data.append_column("depth", pa.array(np.where(parents == NO_PARENT, 0, 1)))
        table = Table.of((*self.kernels.columns, c.DEPTH), data, LARGEST_FIRST)
        return Tree(table.columns, table.data, table.order, parents)


def _unsorted(table: Table) -> pa.Table:
    return pa.Table.from_batches([table.take(np.arange(len(table)))])


def change_tables(
    base: Sequence[Totals],
    new: Sequence[Totals],
    *,
    tolerance: float | None,
    same_steps: bool,
    kernel_change_ns: float | None,
) -> ChangeTables:
    """Compares the base session with the new one, row by row.

    `base` and `new` have an entry for each run. Without a `tolerance`, no row gets a verdict. `same_steps` says that
    the same steps are counted in every run. Without a `kernel_change_ns`, no row gets a share of that.
    """
    sides = Sides(base, new, tolerance, same_steps, kernel_change_ns)
    kernels, members = kernel_tables(sides)
    tables = ChangeTables(
        kernels=kernels,
        members=members,
        families=_family_table(sides),
        ranges=_range_table(sides),
        lines=line_changes([run.lines for run in base], [run.lines for run in new]),
    )
    # Only frames have draws. The longer list is taken, since a draw that came or went overlaps its followers too.
    draws = max(new[-1].markers_of_draw, base[0].markers_of_draw, key=len)
    return _with_overlap_doubted(tables, draws) if draws else tables


def _family_table(sides: Sides) -> Table:
    tallies = on_common_names([run.families for run in sides.runs])
    return table_of(_FAMILY_COLUMNS, sides.judged(tallies) | {"family": tallies[0].names})


def _range_table(sides: Sides) -> Table:
    tallies = on_common_names([run.ranges for run in sides.runs])
    columns = sides.judged(tallies)
    columns["name"] = tallies[0].names
    # A range that one side lacks may just not have been marked or recorded there.
    one_sided = np.isnan(columns["change_percent"])
    columns["verdict"][one_sided] = str(Verdict.INCONCLUSIVE)
    columns["contribution_percent"][one_sided] = np.nan
    return table_of(_RANGE_COLUMNS, columns)


def _with_overlap_doubted(tables: ChangeTables, draws: Draws) -> ChangeTables:
    """Withholds the verdicts that may be due to a neighbouring draw. A frame's draws are the rows of `kernels`."""
    draw_rows = tables.kernels.records()
    return replace(
        tables,
        kernels=_with_records(tables.kernels, doubted_draws(draw_rows, draws)),
        families=_with_records(tables.families, doubted_groups(tables.families.records(), draw_rows, draws)),
        ranges=_with_records(tables.ranges, doubted_groups(tables.ranges.records(), draw_rows, draws)),
    )


def _with_records(table: Table, records: Sequence[Record]) -> Table:
    """Returns a table with the same columns, and these rows."""
    return table_of(table.columns, {column.key: [record[column.key] for record in records] for column in table.columns})
