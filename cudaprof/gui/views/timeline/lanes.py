"""Lanes along a time axis: the base of the timeline, the aligned timelines and the width plot.

A *lane* is a titled strip of events, with more than one row if they overlap. The chart's `area` holds the events, and
its `band` is that area together with the titles on its left.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPen

from cudaprof.analysis.timeline.lanes import Heading, Item, Lane
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.chart import Layer, Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.timeline.drawings import NoteDrawing
from cudaprof.gui.views.timeline.filling import FilledRows
from cudaprof.gui.views.timeline.shelves import Arrangement, Entry, Shelf
from cudaprof.gui.views.timeline.slots import ABOVE_ROWS_PX, AROUND_ROWS_PX, Column, Slot
from cudaprof.gui.views.timeline.titles import Title, width_for_px
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span

# A row is this much higher than its text, which includes the gap to the next row.
_AROUND_TEXT_PX = 3
_BETWEEN_ROWS_PX = 1
_HEADING_PADDING_PX = 1
_NARROWEST_TITLES_PX = 130
_WIDEST_TITLES_SHARE = 0.25
# A shelf may have thousands of lanes, and at most this many titles are measured.
_TITLES_MEASURED = 400
# The pointer finds an event that is this near, if there is none right under it.
_REACH_PX = 3
# At most this many tiles are read for a pixel ahead of a click on it. A track keeps more.
_TILES_IN_PIXEL = 2
_OUTLINE_PX = 2
_DROP_LINE_PX = 2
# The opacity of each line of the shadow that the lanes at the top cast on those that pass beneath them.
_SHADOW_OPACITIES = (0.35, 0.12, 0.05)


class LanePlot(Plot):
    """Shelves of lanes, which scroll. A hit's `handle` is an `Item`, or the `Entry` of a heading.

    `shifts_ns` has the time by which a lane is moved left.
    """

    view_type = "cudaprof.gui.views.timeline.lane_view:LaneView"

    def __init__(self, subject: Subject, title: str, domain: Domain, shelves: Sequence[Shelf]) -> None:
        super().__init__(subject, title, domain)
        self.shelves = shelves
        self.shifts_ns: dict[Lane, int] = {}
        # After a click on a lane that chose no event: that lane, and the time within reach of the pointer.
        self.clicked_spot: tuple[Lane, Span] | None = None
        # While a title is dragged: where it would be dropped.
        self.drop_y: float | None = None
        self._filled = FilledRows(self.shifts_ns)

    def describe(self, item: Item) -> Hit:
        """Returns an event's name and facts. A hit without a `handle` cannot be selected."""
        raise NotImplementedError

    def matching_keys(self, lane: Lane) -> Mask | None:
        """Tells for each key (see `Item.key`) of a lane whether a search found it. With None, no event is dimmed."""
        return None

    def row_px(self) -> float:
        """Returns the usual height of a row."""
        return self.chart.look.metrics.height() + _AROUND_TEXT_PX

    def filling_row_px(self) -> float:
        """Returns the height at which the rows of all lanes would fill the area, if there were no headings."""
        drawings = [drawing for shelf in self.shelves for drawing in shelf.drawings]
        rows = sum(drawing.thickness * len(drawing.lane.rows) for drawing in drawings)
        return (self.chart.area.height() - len(drawings) * AROUND_ROWS_PX) // max(rows, 1)

    @property
    def selected(self) -> Item | None:
        """The event that the user has chosen."""
        if self.chosen and isinstance(self.chosen.handle, Item):
            return self.chosen.handle
        return None

    @property
    def current(self) -> Entry | None:
        """The lane or heading that the keys act on, if it is shown."""
        slot = self.column.by_key.get(self.chart.place.current_lane)
        return slot.entry if slot else None

    def chosen_finder(self) -> Callable[[Figure], Hit | None] | None:
        item = self.selected
        if not item:
            return super().chosen_finder()
        return partial(_find_again, item.lane.heading, item.row, item.span)

    def choose(self, hit: Hit | None) -> None:
        if hit and isinstance(hit.handle, Entry):
            self.arrangement.toggle_fold(hit.handle)
        else:
            self.chosen = hit

    def unfold(self, lane: Lane) -> None:
        """Shows all rows of this lane, even if the user had hidden it or folded it away."""
        self.arrangement.uncover(self.arrangement.by_lane[lane])

    def populate(self) -> None:
        self.show_shelves(self.shelves)
        self.chart.add_x_axis(Unit.DURATION, on_top=True)
        self.chart.paint_band_with(self._paint_titles)
        self.chart.paint_area_with(self.paint_events)
        self.chart.paint_band_with(self._paint_over_band, Layer.OVER_BOX)

    def show_shelves(self, shelves: Sequence[Shelf]) -> None:
        """Replaces the shelves of a figure that has its chart."""
        self.shelves = shelves
        self.arrangement = Arrangement(shelves, self.chart.place.markup)
        self.column = self._new_column()

    def layout(self, width_px: float) -> Layout:
        entries = islice(self.arrangement.by_lane.values(), _TITLES_MEASURED)
        widths_px = [width_for_px(entry, self.arrangement, self.chart.look) for entry in entries]
        return Layout(left_px=min(max([_NARROWEST_TITLES_PX, *widths_px]), round(width_px * _WIDEST_TITLES_SHARE)))

    def fit_rows(self, may_shrink: bool) -> bool:
        """Finds the rows that have events in view, and returns whether that changes anything."""
        if not self.can_be_arranged:
            return False
        lanes = (entry.drawing.lane for entry in self.arrangement.shown() if entry.drawing)
        place = self.chart.place
        return self._filled.update(lanes, Span(math.floor(place.start), math.ceil(place.end)), may_shrink)

    def lay_out_rows(self) -> None:
        self.fit_rows(may_shrink=False)
        place = self.chart.place
        earlier = self.column
        self.column = self._new_column()
        # The topmost lane that scrolls stays where it is, if those above it change their heights.
        for slot, _ in earlier.in_view(place.scroll_px, self.chart.area.height()):
            moved = self.column.by_key.get(slot.entry.key)
            if place.scroll_px and moved and slot.stuck_px is None:
                grown_px = self.column.sticking_above_px(moved) - earlier.sticking_above_px(slot)
                place.scroll_px = max(place.scroll_px + moved.top_px - slot.top_px - grown_px, 0)
                break

    def _new_column(self) -> Column:
        heading_px = self.chart.look.line_height + _HEADING_PADDING_PX
        return Column(self.arrangement, self._filled.rows, self.row_px(), heading_px, self.chart.area.height())

    @property
    def all_rows_px(self) -> float:
        return self.column.height_px

    def slot_rect(self, slot: Slot) -> QRectF:
        """Returns a slot's rectangle across the band. If scrolled away, it lies out of sight."""
        band = self.chart.band
        return QRectF(band.x(), band.y() + slot.y(self.chart.place.scroll_px), band.width(), slot.height_px)

    def _in_view(self) -> Iterator[tuple[Slot, QRectF]]:
        """Yields the slots that can be seen, each with the part of its rectangle that no other covers."""
        for slot, uncovered_px in self.column.in_view(self.chart.place.scroll_px, self.chart.area.height()):
            rect = self.slot_rect(slot)
            rect.setTop(self.chart.band.y() + uncovered_px)
            yield slot, rect

    def _slot_of(self, lane: Lane) -> Slot | None:
        return self.column.by_key.get(self.arrangement.by_lane[lane].key)

    def _slot_or_heading(self, lane: Lane) -> Slot:
        return self._slot_of(lane) or self.column.by_key[self.arrangement.by_lane[lane].shelf.key]

    def _row_rect(self, slot: Slot, place: int) -> QRectF:
        """Returns the rectangle of the row that stands at this place among those that the slot shows."""
        area = self.chart.area
        top = area.y() + slot.y(self.chart.place.scroll_px) + ABOVE_ROWS_PX + place * slot.row_px
        return QRectF(area.x(), top, area.width(), slot.row_px - _BETWEEN_ROWS_PX)

    def row_rect(self, lane: Lane, row_number: int) -> QRectF:
        """Returns the rectangle of a row, even if scrolled away. It is empty if the row takes no room."""
        slot = self._slot_of(lane)
        if not slot or row_number not in slot.rows:
            return QRectF()
        return self._row_rect(slot, slot.rows.index(row_number))

    def rect_of(self, item: Item) -> QRectF | None:
        """Returns where an event is drawn, or None if its row takes no room."""
        row = self.row_rect(item.lane, item.row)
        if row.isEmpty():
            return None
        shift_ns = self.shifts_ns.get(item.lane, 0)
        left = self.chart.x_of(item.span.start_ns - shift_ns)
        right = self.chart.x_of(item.span.end_ns - shift_ns)
        return QRectF(left, row.y(), max(right - left, 1), row.height())

    def stand_in_rect(self, lane: Lane) -> QRectF:
        """Returns what stands for a row that takes no room: its lane or, if that takes none either, its heading."""
        return self.slot_rect(self._slot_or_heading(lane))

    def room_of(self, lane: Lane) -> QRectF:
        """Returns the part of the area in which this lane can be seen, since others may stay in sight above it."""
        if self._slot_or_heading(lane).stuck_px is not None:
            return self.chart.area
        return self.chart.area.adjusted(0, self.column.covered_px(self.chart.place.scroll_px), 0, 0)

    def scroll_showing(self, item: Item) -> float:
        """Returns a scroll position at which the event's row is in sight, which is the present one if it is already."""
        slot = self._slot_of(item.lane)
        row = self.row_rect(item.lane, item.row)
        if not slot or row.isEmpty():
            return self.chart.place.scroll_px
        return self.scroll_showing_part(slot, row)

    def scroll_showing_part(self, slot: Slot, part: QRectF) -> float:
        """Returns the nearest scroll position at which this part of a slot is in sight. Its top matters most."""
        scroll_px: float = self.chart.place.scroll_px
        area = self.chart.area
        scroll_px += max(part.bottom() + ABOVE_ROWS_PX - area.bottom(), 0)
        if slot.stuck_px is not None:
            return scroll_px
        top_px = slot.top_px + max(part.top() - ABOVE_ROWS_PX - self.slot_rect(slot).top(), 0)
        return min(scroll_px, top_px - self.column.sticking_above_px(slot))

    def _title(self, slot: Slot) -> Title:
        return Title(slot, self.slot_rect(slot), self.chart.area.x(), self.arrangement, self.chart.look)

    def _paint_titles(self, surface: Surface) -> None:
        current = self.current
        pointer = self.chart.pointer if self.can_be_arranged else None
        for slot, uncovered in self._in_view():
            with _clipped(surface, uncovered):
                if slot.entry.drawing:
                    self._title(slot).paint_lane(surface, slot.entry is current, pointer)
                else:
                    self._title(slot).paint_heading(surface, self.column, slot.entry is current)

    @property
    def can_be_arranged(self) -> bool:
        """Whether the user may pin, hide and move lanes. That takes headings, which show what is hidden."""
        return all(shelf.title for shelf in self.shelves)

    def _paint_over_band(self, surface: Surface) -> None:
        """Paints the shadow of the lanes that stay in sight, and the line at which a dragged title would land."""
        band = self.chart.band
        scroll_px = self.chart.place.scroll_px
        if scroll_px and (covered_px := self.column.covered_px(scroll_px)):
            for line, opacity in enumerate(_SHADOW_OPACITIES):
                shade = theme.with_alpha(surface.ink, opacity)
                surface.fill(band.x(), band.y() + covered_px - 1 + line, band.width(), 1, shade)
        if self.drop_y is not None:
            surface.fill(band.x(), self.drop_y - _DROP_LINE_PX / 2, band.width(), _DROP_LINE_PX, theme.ACCENT)

    def paint_events(self, surface: Surface) -> None:
        """Paints the area: the rows in view, and the outline of the chosen event."""
        edges_ns = self.chart.edges(surface.columns(self.chart.area))
        for slot, uncovered in self._in_view():
            drawing = slot.entry.drawing
            if not drawing:
                continue
            lane = drawing.lane
            lane_edges_ns = edges_ns + self.shifts_ns.get(lane, 0)
            in_sight = uncovered.intersected(self.chart.area)
            with _clipped(surface, in_sight):
                for place, number in enumerate(slot.rows):
                    rect = self._row_rect(slot, place)
                    if isinstance(drawing, NoteDrawing):
                        drawing.paint_note(surface, rect)
                    elif rect.intersects(in_sight):
                        drawing.paint_row(surface, rect, lane.rows[number], lane_edges_ns, self.matching_keys(lane))
        if self.selected:
            self.outline(surface, self.selected)

    def wanted_detail(self) -> Callable[[Progress], object] | None:
        """Returns the work that reads a tile which is seen too close up for its sketch."""
        columns = round(self.chart.area.width() * self.chart.devicePixelRatioF())
        edges_ns = self.chart.edges(max(columns, 1))
        for slot, _ in self._in_view():
            if slot.entry.drawing:
                lane = slot.entry.drawing.lane
                for number in lane.tiles.lacking(edges_ns + self.shifts_ns.get(lane, 0)):
                    return partial(lane.tiles.get, number)
        return None

    def add_detail(self, detail: object) -> None:
        """Does nothing, since the lanes have kept the tile themselves."""

    def outline(self, surface: Surface, item: Item) -> None:
        rect = self.rect_of(item)
        if rect:
            pen = QPen(surface.ink, _OUTLINE_PX)
            pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
            with _clipped(surface, self.room_of(item.lane)):
                surface.painter.setPen(pen)
                surface.painter.drawRect(rect.adjusted(-1, 0, 1, 0))

    def _slot_at(self, point: QPointF) -> Slot | None:
        if not self.chart.band.contains(point):
            return None
        return next((slot for slot, rect in self._in_view() if rect.top() <= point.y() < rect.bottom()), None)

    def title_at(self, point: QPointF) -> Title | None:
        """Returns the title of the heading or lane that runs through this point."""
        slot = self._slot_at(point)
        return self._title(slot) if slot else None

    def note_click(self, point: QPointF) -> None:
        self.clicked_spot = None
        slot = self._slot_at(point)
        if not slot or not slot.entry.drawing or not self.chart.area.contains(point):
            return
        if self.can_be_arranged:
            self.chart.place.current_lane = slot.entry.key
        hit = self.hit_at(point)
        if not hit or not hit.handle:
            start_ns, end_ns = (round(self.chart.value_at(point.x() + px)) for px in (-_REACH_PX, _REACH_PX))
            self.clicked_spot = (slot.entry.drawing.lane, Span(start_ns, end_ns))

    def hit_at(self, point: QPointF) -> Hit | None:
        slot = self._slot_at(point)
        if not slot:
            return None
        entry = slot.entry
        if self.can_be_arranged and (button := self._title(slot).button_at(point)):
            return Hit(button.tip)
        if not entry.drawing:
            return Hit(entry.shelf.title, handle=entry)
        lane = entry.drawing.lane
        if point.x() < self.chart.area.x():
            return Hit(lane.title, [("In", entry.shelf.title)] if entry.shelf.title else ())
        row_number = self._row_at(slot, point)
        if row_number is None:
            return None
        # The event in this very pixel comes before one that is only within reach.
        for left, right in ((0, 1), (-_REACH_PX, _REACH_PX)):
            if item := lane.item_within(row_number, *self._times_of(lane, point.x() + left, point.x() + right)):
                return self.describe(item)
        return None

    def reading_for(self, point: QPointF) -> Callable[[Progress], object] | None:
        """Returns the work that reads a tile for which `hit_at` would have to wait."""
        slot = self._slot_at(point)
        if not slot or not slot.entry.drawing or point.x() < self.chart.area.x():
            return None
        row_number = self._row_at(slot, point)
        if row_number is None:
            return None
        lane = slot.entry.drawing.lane
        for number in lane.tiles_within(row_number, *self._times_of(lane, point.x(), point.x() + 1))[:_TILES_IN_PIXEL]:
            if not lane.tiles.is_at_hand(number):
                return partial(lane.tiles.get, number)
        return None

    def _row_at(self, slot: Slot, point: QPointF) -> int | None:
        """Returns the number of the lane's row at the height of this point."""
        assert slot.entry.drawing
        place = math.floor((point.y() - self._row_rect(slot, 0).y()) / slot.row_px)
        if not slot.entry.drawing.lane.rows or not 0 <= place < len(slot.rows):
            return None
        return slot.rows[place]

    def _times_of(self, lane: Lane, left: float, right: float) -> tuple[int, int]:
        shift_ns = self.shifts_ns.get(lane, 0)
        return math.floor(self.chart.value_at(left)) + shift_ns, math.floor(self.chart.value_at(right)) + shift_ns


def _find_again(heading: Heading, row_number: int, span: Span, figure: Figure) -> Hit | None:
    """Returns the hit of the event with this span, in this row of the lane with this heading."""
    assert isinstance(figure, LanePlot)
    lanes = [drawing.lane for shelf in figure.shelves for drawing in shelf.drawings if drawing.lane.rows]
    for lane in lanes:
        if lane.heading != heading:
            continue
        for item in lane.items_at(span.start_ns):
            if item.span == span and item.row == row_number:
                return figure.describe(item)
    return None


@contextmanager
def _clipped(surface: Surface, rect: QRectF) -> Iterator[None]:
    surface.painter.save()
    surface.painter.setClipRect(rect, Qt.ClipOperation.IntersectClip)
    yield
    surface.painter.restore()
