"""Where the flames of a flame graph lie. A *flame* is a row of the tree, as wide as its GPU time or its bytes."""

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.code.rows import CodeTree
from cudaprof.results import columns as c
from cudaprof.results.tree import NO_PARENT
from cudaprof.trace.arrays import Integers, Mask, groups
from cudaprof.trace.stacks import FrameKind


class Flames:
    """Each array has an entry for each row of the tree. Rows without a width are never found.

    A flame lies below its parent. Among siblings the forward pass comes first, and then the widest.
    """

    def __init__(self, tree: CodeTree, widths: Integers) -> None:
        self.parents = tree.parents
        self.depths = tree.depths
        self.widths = widths
        # The flames of each depth that have a width, from left to right.
        self.levels: list[Integers] = []
        # Where each flame begins on the x axis, which adds up the widths and is no clock.
        self.starts = np.zeros(len(tree), np.int64)
        kinds = tree.data[c.CODE_KIND.key].dictionary_decode()
        begins_backward_pass = np.array(pc.equal(kinds, FrameKind.BACKWARD.value).fill_null(False))
        self.is_backward = self.with_descendants(begins_backward_pass)
        for _, rows in groups(self.depths):
            wide_rows = rows[self.widths[rows] > 0]
            if len(wide_rows):
                self._add_level(wide_rows)

    def _add_level(self, rows: Integers) -> None:
        """Places the flames of the next depth. Siblings lie side by side, from where their parent begins."""
        parent_starts = np.where(self.parents[rows] == NO_PARENT, 0, self.starts[self.parents[rows]])
        # The last key sorts first: by parent, then the forward pass before the backward, and then by falling width.
        order = np.lexsort((-self.widths[rows], self.is_backward[rows], parent_starts))
        rows = rows[order]
        parent_starts = parent_starts[order]
        earlier_in_level = np.cumsum(self.widths[rows]) - self.widths[rows]
        first_siblings = np.searchsorted(parent_starts, parent_starts)
        earlier_siblings = earlier_in_level - earlier_in_level[first_siblings]
        self.starts[rows] = parent_starts + earlier_siblings
        self.levels.append(rows)

    @property
    def total(self) -> int:
        return int(self.widths[self.depths == 0].sum())

    def stretch(self, flame: int) -> tuple[int, int]:
        """Returns where a flame begins and ends on the x axis."""
        start = int(self.starts[flame])
        return start, start + int(self.widths[flame])

    def at(self, depth: int, position: float) -> int | None:
        """Returns the flame that lies at this depth and this place of the x axis."""
        if not 0 <= depth < len(self.levels):
            return None
        flames = self.within(depth, position, position)
        return int(flames[0]) if len(flames) else None

    def within(self, depth: int, start: float, end: float) -> Integers:
        """Returns the flames of one depth that reach into a stretch of the x axis."""
        level = self.levels[depth]
        starts = self.starts[level]
        return np.asarray(level[(starts <= end) & (starts + self.widths[level] > start)])

    def parent(self, flame: int) -> int | None:
        return None if self.parents[flame] == NO_PARENT else int(self.parents[flame])

    def first_child(self, flame: int) -> int | None:
        return self.at(self.depths[flame] + 1, self.starts[flame])

    def beside(self, flame: int, steps: int) -> int | None:
        """Returns the flame of the same depth that lies this many flames to the right, or to the left if negative."""
        level = self.levels[self.depths[flame]]
        place = int(np.flatnonzero(level == flame)[0]) + steps
        return int(level[place]) if 0 <= place < len(level) else None

    def with_descendants(self, is_marked: Mask) -> Mask:
        """Returns a mask of the marked flames and of all that lies below them."""
        is_marked = is_marked.copy()
        for depth, rows in groups(self.depths):
            if depth:
                is_marked[rows] |= is_marked[self.parents[rows]]
        return is_marked

    def covered(self, is_marked: Mask) -> int:
        """Returns the width of the marked flames. One that lies below another is not counted again."""
        is_below_marked = self.with_descendants(is_marked)[self.parents] & (self.parents != NO_PARENT)
        return int(self.widths[is_marked & ~is_below_marked].sum())
