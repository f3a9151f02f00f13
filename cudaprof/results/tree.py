"""A table whose rows nest."""

from dataclasses import dataclass

import numpy as np

from cudaprof.results.table import Order, Rows, Table
from cudaprof.trace.arrays import Indices, Integers, Mask, groups, stable_order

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
        levels = self._levels()
        is_kept = self.containing(containing)
        for level in reversed(levels[1:]):
            kept_rows = level[is_kept[level]]
            is_kept[self.parents[kept_rows]] = True
        rows = stable_order(self._places(levels, super().rows(order)))
        return rows[is_kept[rows]]

    def unfolded(self, rows: Rows, folded: frozenset[int]) -> Rows:
        """Returns `rows` without the descendants of those in `folded`."""
        is_folded = np.isin(np.arange(len(self)), list(folded))
        is_hidden = np.zeros(len(self), bool)
        for level in self._levels()[1:]:
            parents = self.parents[level]
            is_hidden[level] = is_folded[parents] | is_hidden[parents]
        return rows[~is_hidden[rows]]

    def path(self, row: int) -> list[str]:
        """Returns the names from the row's root down to the row itself."""
        names: list[str] = []
        while row != NO_PARENT:
            names.insert(0, self.data["name"][row].as_py())
            row = int(self.parents[row])
        return names

    def _levels(self) -> list[Indices]:
        """Returns the rows of each depth, the roots first."""
        return [level for _depth, level in groups(self.depths)]

    def _places(self, levels: list[Indices], flat_order: Rows) -> Integers:
        """Returns where each row stands in the whole tree, if siblings keep their order from `flat_order`."""
        subtree_sizes = np.ones(len(self), np.int64)
        for level in reversed(levels[1:]):
            np.add.at(subtree_sizes, self.parents[level], subtree_sizes[level])

        # The argsort of a permutation is its inverse: for each row, its place in `flat_order`.
        flat_places = stable_order(flat_order)
        # `NO_PARENT` indexes the extra entry at the end. That entry stays -1, so the first root gets place 0.
        places = np.full(len(self) + 1, -1)
        for level in levels:
            # The level's rows, with siblings side by side and in their order.
            rows = level[np.lexsort((flat_places[level], self.parents[level]))]
            parents = self.parents[rows]
            # A row follows its parent and the subtrees of its earlier siblings.
            sizes_before = np.cumsum(subtree_sizes[rows]) - subtree_sizes[rows]
            first_siblings = np.searchsorted(parents, parents)
            places[rows] = places[parents] + 1 + sizes_before - sizes_before[first_siblings]
        return places[:-1]
