"""Where the flames of a flame graph lie. A *flame* is a row of the tree, as wide as its GPU time."""

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.code.rows import CodeTree
from cudaprof.results import columns as c
from cudaprof.results.tree import NO_PARENT
from cudaprof.trace.arrays import Integers, Mask, groups
from cudaprof.trace.stacks import FrameKind


class Flames:
    """Each array has an entry for each row of the tree. Rows without GPU time have no width, and are never found.

    A flame lies below its parent. Among siblings the forward pass comes first, and then the widest.
    """

    def __init__(self, tree: CodeTree) -> None:
        self.parents = tree.parents
        self.depths = tree.depths
        self.widths_ns: Integers = np.asarray(tree.data[c.KERNEL_TIME.key]) + np.asarray(tree.data[c.TRANSFER_TIME.key])
        # The flames of each depth that have a width, from left to right.
        self.levels: list[Integers] = []
        # Where each flame begins on the x axis, which adds up GPU time and is no clock.
        self.starts_ns = np.zeros(len(tree), np.int64)
        kinds = tree.data[c.CODE_KIND.key].dictionary_decode()
        begins_backward_pass = np.array(pc.equal(kinds, FrameKind.BACKWARD.value).fill_null(False))
        self.is_backward = self.with_descendants(begins_backward_pass)
        for _, rows in groups(self.depths):
            wide_rows = rows[self.widths_ns[rows] > 0]
            if len(wide_rows):
                self._add_level(wide_rows)

    def _add_level(self, rows: Integers) -> None:
        """Places the flames of the next depth. Siblings lie side by side, from where their parent begins."""
        parent_starts_ns = np.where(self.parents[rows] == NO_PARENT, 0, self.starts_ns[self.parents[rows]])
        # The last key sorts first: by parent, then the forward pass before the backward, and then by falling width.
        order = np.lexsort((-self.widths_ns[rows], self.is_backward[rows], parent_starts_ns))
        rows = rows[order]
        parent_starts_ns = parent_starts_ns[order]
        earlier_in_level_ns = np.cumsum(self.widths_ns[rows]) - self.widths_ns[rows]
        first_siblings = np.searchsorted(parent_starts_ns, parent_starts_ns)
        earlier_siblings_ns = earlier_in_level_ns - earlier_in_level_ns[first_siblings]
        self.starts_ns[rows] = parent_starts_ns + earlier_siblings_ns
        self.levels.append(rows)

    @property
    def total_ns(self) -> int:
        return int(self.widths_ns[self.depths == 0].sum())

    def stretch(self, flame: int) -> tuple[int, int]:
        """Returns where a flame begins and ends on the x axis."""
        start_ns = int(self.starts_ns[flame])
        return start_ns, start_ns + int(self.widths_ns[flame])

    def at(self, depth: int, time_ns: float) -> int | None:
        """Returns the flame that lies at this depth and this place of the x axis."""
        if not 0 <= depth < len(self.levels):
            return None
        flames = self.within(depth, time_ns, time_ns)
        return int(flames[0]) if len(flames) else None

    def within(self, depth: int, start_ns: float, end_ns: float) -> Integers:
        """Returns the flames of one depth that reach into a stretch of the x axis."""
        level = self.levels[depth]
        starts_ns = self.starts_ns[level]
        return np.asarray(level[(starts_ns <= end_ns) & (starts_ns + self.widths_ns[level] > start_ns)])

    def parent(self, flame: int) -> int | None:
        return None if self.parents[flame] == NO_PARENT else int(self.parents[flame])

    def first_child(self, flame: int) -> int | None:
        return self.at(self.depths[flame] + 1, self.starts_ns[flame])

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

    def covered_ns(self, is_marked: Mask) -> int:
        """Returns the GPU time of the marked flames. One that lies below another is not counted again."""
        is_below_marked = self.with_descendants(is_marked)[self.parents] & (self.parents != NO_PARENT)
        return int(self.widths_ns[is_marked & ~is_below_marked].sum())
