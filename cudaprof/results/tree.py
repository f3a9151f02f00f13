"""A table whose rows nest.

A tree may have millions of rows, so nothing here walks from row to row. Each step handles a whole *level*, which is all
rows of one depth, and the levels are taken from the roots down or from the leaves up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cudaprof.results.table import Order, Rows, Table
from cudaprof.trace.arrays import Indices, Integers, Mask, every, groups, stable_order

NO_PARENT = -1


@dataclass(frozen=True, eq=False)
class Tree(Table):
    """A table in which every row has a `depth` and a `name`, and may have a parent."""

    # For each row, its parent's row or `NO_PARENT`.
    parents: Integers

    @property
    def depths(self) -> Integers:
        return np.asarray(self.data["depth"])

    @property
    def has_children(self) -> Mask:
        return np.isin(np.arange(len(self)), self.parents)

    def rows(self, order: Order | None = None, containing: str = "") -> Rows:
        """Returns the rows in order, each followed by its children. A row that matches brings its ancestors along."""
        places = self._places(sibling_order=super().rows(order))
        rows_by_place = stable_order(places)
        is_kept = self.with_ancestors(self.containing(containing))
        return rows_by_place[is_kept[rows_by_place]]

    def with_ancestors(self, is_marked: Mask) -> Mask:
        """Returns the mask with the ancestors of all marked rows marked too."""
        is_marked = is_marked.copy()
        for level in reversed(self._levels[1:]):
            marked_rows = level[is_marked[level]]
            is_marked[self.parents[marked_rows]] = True
        return is_marked

    def unfolded(self, rows: Rows, folded: frozenset[int]) -> Rows:
        """Returns `rows` without the descendants of those in `folded`."""
        return self.without_descendants(rows, np.array(list(folded), np.int64))

    def without_descendants(self, rows: Rows, ancestors: Rows) -> Rows:
        """Returns those of `rows` that have none of the `ancestors` above them."""
        is_ancestor = np.isin(np.arange(len(self)), ancestors)
        is_hidden = np.zeros(len(self), bool)
        for level in self._levels[1:]:
            parents = self.parents[level]
            is_hidden[level] = is_ancestor[parents] | is_hidden[parents]
        return rows[~is_hidden[rows]]

    def path(self, row: int) -> list[str]:
        """Returns the names from the row's root down to the row itself."""
        names: list[str] = []
        while row != NO_PARENT:
            names.insert(0, self.data["name"][row].as_py())
            row = int(self.parents[row])
        return names

    @cached_property
    def _levels(self) -> list[Indices]:
        """The rows of each depth, the roots first."""
        return [level for _depth, level in groups(self.depths)]

    def _subtree_sizes(self) -> Integers:
        """Counts for each row itself and all its descendants."""
        sizes = np.ones(len(self), np.int64)
        for level in reversed(self._levels[1:]):
            np.add.at(sizes, self.parents[level], sizes[level])
        return sizes

    def _places(self, sibling_order: Rows) -> Integers:
        """Returns each row's place in the tree as it is printed. Siblings follow each other as in `sibling_order`.

        A row comes after its parent, and after its earlier siblings with all their descendants. For example:

            row      subtree's size   skipped for siblings   place
            a        4                0                      0
              b      2                0                      1 = a's place + 1 + 0
                c    1                0                      2 = b's place + 1 + 0
              d      1                2 (b and c)            3 = a's place + 1 + 2
            e        1                4 (a to d)             4
        """
        subtree_sizes = self._subtree_sizes()
        rank_of_row = np.empty(len(self), np.int32)
        rank_of_row[sibling_order] = every(len(self))

        places = np.zeros(len(self), np.int64)
        for level in self._levels:
            # Sorting by parent and then by rank puts siblings side by side, in their order.
            rows = level[np.lexsort((rank_of_row[level], self.parents[level]))]
            parents = self.parents[rows]
            after_parents = np.where(parents == NO_PARENT, 0, places[parents] + 1)
            places[rows] = after_parents + _sums_of_earlier_siblings(subtree_sizes[rows], parents)
        return places


def _sums_of_earlier_siblings(sizes: Integers, parents: Integers) -> Integers:
    """Adds up for each row the sizes of the rows before it that have the same parent. `parents` must be sorted.

    With the sizes [2, 1, 3, 5] and the parents [7, 7, 7, 9], that gives [0, 2, 3, 0].
    """
    sums_of_all_earlier = np.cumsum(sizes) - sizes
    first_siblings = np.searchsorted(parents, parents)
    return np.asarray(sums_of_all_earlier - sums_of_all_earlier[first_siblings])
