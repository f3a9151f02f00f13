"""The total of some of a table's rows. Each column declares how its values combine, if they do."""

import numpy as np
import pyarrow.compute as pc

from cudaprof.results import columns as c
from cudaprof.results.columns import Column, Total
from cudaprof.results.table import Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.system.progress import Progress

# Rows are taken in batches, so that the memory stays small and the work can be cancelled.
_BATCH_ROWS = 1 << 18
_FUNCTIONS = {Total.SUM: pc.sum, Total.NESTED_SUM: pc.sum, Total.LEAST: pc.min, Total.MOST: pc.max}


def totals_of(table: Table, rows: Rows, progress: Progress) -> dict[Column, float]:
    """Returns the totals of the columns that have one in these rows.

    Absent values add nothing. In a tree, nothing counts twice that a row and its parent both hold.
    """
    if c.RANGE_PATH in table.columns:
        rows = _outermost_ranges(table, rows)
    outermost = None
    if isinstance(table, Tree):
        outermost = table.without_descendants(rows, rows)
        # A row's amounts hold its children's, unless the tree has separate columns for that.
        if all(column.total is not Total.NESTED_SUM for column in table.columns):
            rows = outermost

    totals = {}
    for column in table.columns:
        counted_rows = outermost if column.total is Total.NESTED_SUM else rows
        if column.total in _FUNCTIONS and counted_rows is not None:
            value = _combined(table, column, counted_rows, progress)
            if value is not None:
                totals[column] = value
    return totals | _means(table, totals)


def _outermost_ranges(table: Table, rows: Rows) -> Rows:
    """Returns those rows of a table of ranges' paths whose range lies in none of the others."""
    paths = table.data[c.RANGE_PATH.key].take(rows).to_pylist()
    chosen = set(paths)

    def is_outermost(path: str) -> bool:
        names = path.split(c.PATH_SEPARATOR)
        return not any(c.PATH_SEPARATOR.join(names[:depth]) in chosen for depth in range(1, len(names)))

    return np.compress([is_outermost(path) for path in paths], rows)


def _combined(table: Table, column: Column, rows: Rows, progress: Progress) -> float | None:
    assert column.total
    combine = _FUNCTIONS[column.total]
    of_batches = []
    for batch in table.only((column,)).batches(rows, _BATCH_ROWS):
        progress.check()
        of_batches.append(combine(batch[column.key]).as_py())
    known = [value for value in of_batches if value is not None]
    return combine(known).as_py() if known else None


def _means(table: Table, totals: dict[Column, float]) -> dict[Column, float]:
    timed_calls = totals.get(c.CALLS, 0) - totals.get(c.UNTIMED, 0)
    if c.TOTAL not in totals or not timed_calls:
        return {}
    return {column: totals[c.TOTAL] / timed_calls for column in table.columns if column.total is Total.PER_CALL}
