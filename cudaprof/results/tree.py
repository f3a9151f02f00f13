"""A table whose rows nest."""

from dataclasses import dataclass

import numpy as np

from cudaprof.results.table import Order, Rows, Table
from cudaprof.trace.arrays import Integers, Mask, groups, stable_order


@dataclass(frozen=True, eq=False)
class Tree(Table):
    """`parents` holds each row's parent row, or -1. Every row has a `depth` and a `name`."""

    parents: Integers

    @property
    def depths(self) -> Integers:
        return np.asarray(self.data["depth"])

    @property
    def has_children(self) -> Mask:
        return np.isin(np.arange(len(self)), self.parents)

    def rows(self, order: Order | None = None, containing: str = "") -> Rows:
        """Each row is followed by its children, in order. A row that matches brings its ancestors along."""
        levels = [members for _, members in groups(self.depths)]
        kept, sizes = self.containing(containing), np.ones(len(self), np.int64)
        for level in reversed(levels[1:]):
            kept[self.parents[level[kept[level]]]] = True
            np.add.at(sizes, self.parents[level], sizes[level])

        ranks = stable_order(super().rows(order))
        places = np.full(len(self) + 1, -1)  # The last stands for the roots' parent.
        for level in levels:
            ordered = level[np.lexsort((ranks[level], self.parents[level]))]
            parents, before = self.parents[ordered], np.cumsum(sizes[ordered]) - sizes[ordered]
            places[ordered] = places[parents] + 1 + before - before[np.searchsorted(parents, parents)]
        rows = stable_order(places[:-1])
        return rows[kept[rows]]

    def unfolded(self, rows: Rows, folded: frozenset[int]) -> Rows:
        """`rows` without the descendants of `folded`."""
        closed, hidden = np.isin(np.arange(len(self)), list(folded)), np.zeros(len(self), bool)
        for _, level in list(groups(self.depths))[1:]:
            hidden[level] = (closed | hidden)[self.parents[level]]
        return rows[~hidden[rows]]

    def path(self, row: int) -> list[str]:
        return [*self.path(int(self.parents[row])), self.data["name"][row].as_py()] if row >= 0 else []
