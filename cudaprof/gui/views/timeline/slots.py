"""Where the headings and lanes stand: their heights, the rows that they show, and which of them stay in sight.

All slots form one column, which scrolls. A slot that *sticks* stops at the top, and the others pass beneath it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cudaprof.analysis.timeline.lanes import Lane
from cudaprof.gui.views.timeline.shelves import Arrangement, Entry, GpuRole, Shelf

ABOVE_ROWS_PX = 2
# This includes the line between lanes.
_BELOW_ROWS_PX = 2
AROUND_ROWS_PX = ABOVE_ROWS_PX + _BELOW_ROWS_PX
# The slots that stick take at most this share of the height, so that there is room to scroll through the rest.
_MOST_STUCK_SHARE = 0.55


@dataclass(eq=False)
class Slot:
    """The place of a heading or a lane. `top_px` counts from the top of the column.

    `rows` are the numbers of the lane's rows that take room. A slot that sticks stops `stuck_px` below the top edge.
    """

    entry: Entry
    top_px: int
    height_px: int
    rows: Sequence[int] = ()
    row_px: int = 0
    stuck_px: int | None = None

    def y(self, scroll_px: int) -> int:
        """Returns how far below the top edge the slot is drawn."""
        if self.stuck_px is None:
            return self.top_px - scroll_px
        return max(self.top_px - scroll_px, self.stuck_px)


class Column:
    """The slots of an arrangement, from the top.

    `filled_rows` has the rows that hold an event in view. A lane that it lacks shows all its rows.
    `empty_lanes` counts the lanes of each shelf that are left out because they hold none.
    """

    def __init__(
        self,
        arrangement: Arrangement,
        filled_rows: Mapping[Lane, Sequence[int]],
        row_px: float,
        heading_px: int,
        room_px: float,
    ) -> None:
        self._arrangement = arrangement
        self._filled_rows = filled_rows
        self.slots: list[Slot] = []
        self.empty_lanes: Counter[Shelf] = Counter()
        self.height_px = 0
        for entry in arrangement.shown():
            if not entry.drawing:
                self._add(Slot(entry, self.height_px, heading_px))
            elif rows := self._rows_of(entry):
                its_row_px = int(row_px * entry.drawing.thickness)
                self._add(Slot(entry, self.height_px, len(rows) * its_row_px + AROUND_ROWS_PX, rows, its_row_px))
            else:
                self.empty_lanes[entry.shelf] += 1
        self.by_key = {slot.entry.key: slot for slot in self.slots}
        self._sticking = self._stick(room_px * _MOST_STUCK_SHARE)

    def covered_px(self, scroll_px: int) -> int:
        """Returns how much of the top is taken by the slots that have stopped there."""
        return sum(slot.height_px for slot in self._sticking if slot.y(scroll_px) == slot.stuck_px)

    def sticking_above_px(self, slot: Slot) -> int:
        """Returns the height of the slots beneath which this one can pass."""
        return sum(other.height_px for other in self._sticking if other.top_px < slot.top_px)

    def in_view(self, scroll_px: int, room_px: float) -> Iterator[tuple[Slot, int]]:
        """Yields the slots that can be seen, each with the y above which it is covered."""
        covered_px = self.covered_px(scroll_px)
        for slot in self.slots:
            y = slot.y(scroll_px)
            if y >= room_px:
                return
            if slot.stuck_px is not None:
                yield slot, y
            elif y + slot.height_px > covered_px:
                yield slot, max(y, covered_px)

    def _add(self, slot: Slot) -> None:
        self.slots.append(slot)
        self.height_px += slot.height_px

    def _rows_of(self, entry: Entry) -> Sequence[int]:
        assert entry.drawing
        lane = entry.drawing.lane
        rows = self._filled_rows.get(lane, range(len(lane.rows)))
        if not rows and self._stays_when_empty(entry, lane):
            return (0,)
        if self._arrangement.is_folded(entry):
            return rows[:1]
        return rows

    def _stays_when_empty(self, entry: Entry, lane: Lane) -> bool:
        """Keeps a GPU's lanes, but for idle streams. If all are idle the first stays, so that little moves in a gap."""
        roles = entry.shelf.gpu_roles
        if self._arrangement.is_pinned(entry):
            return True
        if roles.get(lane) is GpuRole.STREAM:
            streams = (other for other, role in roles.items() if role is GpuRole.STREAM)
            return next(streams) is lane and not any(self._filled_rows.get(other, True) for other in streams)
        return lane in roles

    def _stick(self, most_px: float) -> list[Slot]:
        """Makes the pinned lanes stick, and then as many sorts of the GPUs' lanes as fit. Returns those slots."""
        candidates = []
        for least_wanted in sorted(GpuRole, reverse=True):
            candidates = self._pinned_and_gpu_slots(least_wanted)
            if sum(slot.height_px for slot in candidates) <= most_px:
                break
        sticking = []
        stuck_px = 0
        for slot in candidates:
            if stuck_px + slot.height_px > most_px:
                break
            slot.stuck_px = stuck_px
            stuck_px += slot.height_px
            sticking.append(slot)
        if sticking and not sticking[-1].entry.drawing:  # A heading is of no use without its lanes.
            sticking.pop().stuck_px = None
        return sticking

    def _pinned_and_gpu_slots(self, least_wanted: GpuRole) -> list[Slot]:
        wanted = []
        heading = None
        for slot in self.slots:
            entry = slot.entry
            if not entry.drawing:
                heading = slot
                continue
            role = entry.shelf.gpu_roles.get(entry.drawing.lane)
            if self._arrangement.is_pinned(entry) or (role and role <= least_wanted):
                if heading:
                    wanted.append(heading)
                    heading = None
                wanted.append(slot)
        return wanted
