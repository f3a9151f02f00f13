"""Lanes along a time axis: the base of the timeline, the aligned timelines and the width plot.

A *lane* is a titled strip of events, with more than one row if they overlap. The chart's `area` holds the events, and
its `band` is that area together with the titles on its left.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPen

from cudaprof.analysis.timeline.lanes import Heading, Item, Lane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.timeline.drawings import Drawing
from cudaprof.results.units import Unit, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span

_ABOVE_LANE_PX = 2
_BELOW_LANE_PX = 3
_HEADING_PADDING_PX = 2
_BELOW_HEADING_PX = 2
_HEADING_SHADE = 0.08
_FOLD_ARROW_X_PX = 8
_TITLE_INDENT_PX = 18
_AFTER_TITLE_PX = 8
_WIDEST_TITLES_SHARE = 0.25
# A shelf may have thousands of lanes, and at most this many of their titles are measured.
_TITLES_MEASURED = 200
# The pointer finds an event that is this near, if there is none right under it.
_REACH_PX = 3
_OUTLINE_PX = 2
_BETWEEN_ROWS_PX = 1


@dataclass(frozen=True, eq=False)
class Shelf:
    """Lanes under a heading. A click on the heading folds the lanes away. A shelf without a title has no heading.

    `key` identifies the shelf when the figure is built again, so that a folded shelf stays folded.
    """

    key: Hashable
    title: str
    drawings: Sequence[Drawing]


@dataclass(frozen=True)
class _Slot:
    """Where a lane is laid out. `top_px` counts from the top of the first heading or lane."""

    drawing: Drawing
    top_px: float
    row_px: int

    @property
    def height_px(self) -> int:
        return self.row_px * len(self.drawing.lane.rows)


class LanePlot(Plot):
    """Shelves of lanes, which scroll. A hit's `handle` is an `Item`, or the `Shelf` of a heading.

    Where there is room, rows grow to `most_row_lines` lines of text. `shifts_ns` has the time by which
    a lane is moved left.
    """

    def __init__(
        self, subject: Subject, title: str, domain: Domain, shelves: Sequence[Shelf], most_row_lines: float
    ) -> None:
        super().__init__(subject, title, domain)
        self.shelves = shelves
        self.shifts_ns: dict[Lane, int] = {}
        # After a click on a lane that chose no event: that lane, and the time within reach of the pointer.
        self.clicked_spot: tuple[Lane, Span] | None = None
        self._most_row_lines = most_row_lines
        # What `lay_out_rows` works out. A lane that is folded away has no slot.
        self._heading_tops_px: dict[Shelf, float] = {}
        self._slots: dict[Lane, _Slot] = {}
        self._all_rows_px = 0

    def describe(self, item: Item) -> Hit:
        """Returns an event's name and facts. A hit without a `handle` cannot be selected."""
        raise NotImplementedError

    def matching_keys(self, lane: Lane) -> Mask | None:
        """Tells for each key (see `Item.key`) of a lane whether a search found it. With None, no event is dimmed."""
        return None

    @property
    def selected(self) -> Item | None:
        """The event that the user has chosen."""
        if self.chosen and isinstance(self.chosen.handle, Item):
            return self.chosen.handle
        return None

    def chosen_finder(self) -> Callable[[Figure], Hit | None] | None:
        item = self.selected
        if not item:
            return super().chosen_finder()
        return partial(_find_again, item.lane.heading, item.row, item.span)

    def choose(self, hit: Hit | None) -> None:
        if hit and isinstance(hit.handle, Shelf):
            self._toggle(hit.handle)
        else:
            self.chosen = hit

    def _toggle(self, shelf: Shelf) -> None:
        folded = self.chart.place.folded
        if shelf.key in folded:
            folded.remove(shelf.key)
        else:
            folded.add(shelf.key)

    def unfold(self, lane: Lane) -> None:
        """Opens the shelf that holds this lane."""
        for shelf in self.shelves:
            if any(drawing.lane is lane for drawing in shelf.drawings):
                self.chart.place.folded.discard(shelf.key)

    def populate(self) -> None:
        self.chart.add_x_axis(Unit.DURATION, on_top=True)
        self.chart.paint_band_with(self._paint_titles)
        self.chart.paint_area_with(self.paint_events)

    def layout(self, width_px: float) -> Layout:
        widest_px = 0
        for shelf in self.shelves:
            for drawing in shelf.drawings[:_TITLES_MEASURED]:
                widest_px = max(widest_px, *map(self.chart.look.width_of, drawing.title_lines))
        wanted_px = _TITLE_INDENT_PX + widest_px + _AFTER_TITLE_PX
        return Layout(left_px=min(wanted_px, round(width_px * _WIDEST_TITLES_SHARE)))

    def lay_out_rows(self) -> None:
        usual_row_px = self._usual_row_px()
        self._heading_tops_px = {}
        self._slots = {}
        y = 0
        for shelf in self.shelves:
            if shelf.title:
                self._heading_tops_px[shelf] = y
                y += self._heading_px + _BELOW_HEADING_PX
            for drawing in self._unfolded(shelf):
                slot = _Slot(drawing, y + _ABOVE_LANE_PX, int(usual_row_px * drawing.thickness))
                self._slots[drawing.lane] = slot
                y += _ABOVE_LANE_PX + slot.height_px + _BELOW_LANE_PX
        self._all_rows_px = y

    @property
    def all_rows_px(self) -> float:
        return self._all_rows_px

    @property
    def _heading_px(self) -> int:
        return self.chart.look.line_height + _HEADING_PADDING_PX

    def _unfolded(self, shelf: Shelf) -> Sequence[Drawing]:
        if shelf.key in self.chart.place.folded:
            return ()
        return shelf.drawings

    def _usual_row_px(self) -> float:
        """Returns the height at which all rows fill the area, but no less than a line of text needs."""
        room_px = self.chart.area.height()
        rows = 0.0
        for shelf in self.shelves:
            if shelf.title:
                room_px -= self._heading_px + _BELOW_HEADING_PX
            for drawing in self._unfolded(shelf):
                room_px -= _ABOVE_LANE_PX + _BELOW_LANE_PX
                rows += drawing.thickness * len(drawing.lane.rows)
        filling_px = room_px // max(rows, 1)
        line_px = self.chart.look.line_height
        return min(max(filling_px, line_px + _BETWEEN_ROWS_PX), self._most_row_lines * line_px)

    def _across_band(self, top_px: float, height_px: float) -> QRectF:
        """Returns the rectangle across the band for something laid out at `top_px`, allowing for scrolling."""
        band = self.chart.band
        return QRectF(band.x(), band.y() + top_px - self.chart.place.scroll_px, band.width(), height_px)

    def _slots_in_view(self) -> Iterator[_Slot]:
        top_px = self.chart.place.scroll_px
        bottom_px = top_px + self.chart.area.height()
        for slot in self._slots.values():
            if slot.top_px >= bottom_px:
                return
            if slot.top_px + slot.height_px + _BELOW_LANE_PX > top_px:
                yield slot

    def row_rect(self, lane: Lane, row_number: int) -> QRectF:
        """Returns the rectangle of a row of an unfolded lane. If scrolled away, it lies above or below the area."""
        slot = self._slots[lane]
        rect = self._across_band(slot.top_px + row_number * slot.row_px, slot.row_px - _BETWEEN_ROWS_PX)
        rect.setLeft(self.chart.area.x())
        return rect

    def rect_of(self, item: Item) -> QRectF | None:
        """Returns where an event is drawn, or None if its lane is folded away."""
        if item.lane not in self._slots:
            return None
        shift_ns = self.shifts_ns.get(item.lane, 0)
        left = self.chart.x_of(item.span.start_ns - shift_ns)
        right = self.chart.x_of(item.span.end_ns - shift_ns)
        row = self.row_rect(item.lane, item.row)
        return QRectF(left, row.y(), max(right - left, 1), row.height())

    def scroll_showing(self, item: Item) -> float:
        """Returns a scroll position at which the event's row is in sight, which is the present one if it is already."""
        row = self.row_rect(item.lane, item.row)
        area = self.chart.area
        if area.top() <= row.top() and row.bottom() <= area.bottom():
            return self.chart.place.scroll_px
        return self.chart.place.scroll_px + row.top() - area.center().y()

    def note_click(self, point: QPointF) -> None:
        self.clicked_spot = None
        hit = self.hit_at(point)
        if not self.chart.area.contains(point) or (hit and hit.handle):
            return
        for slot in self._slots_in_view():
            if self._across_band(slot.top_px, slot.height_px).contains(point):
                start_ns, end_ns = (round(self.chart.value_at(point.x() + px)) for px in (-_REACH_PX, _REACH_PX))
                self.clicked_spot = (slot.drawing.lane, Span(start_ns, end_ns))

    def _paint_titles(self, surface: Surface) -> None:
        for shelf, top_px in self._heading_tops_px.items():
            rect = self._across_band(top_px, self._heading_px)
            if rect.intersects(self.chart.band):
                surface.painter.fillRect(rect, surface.mixed(_HEADING_SHADE))
                arrow_centre = QPointF(rect.x() + _FOLD_ARROW_X_PX, rect.center().y())
                surface.fold_arrow(arrow_centre, shelf.key in self.chart.place.folded)
                surface.text(rect.adjusted(_TITLE_INDENT_PX, 0, 0, 0), one_line(shelf.title), bold=True)

        for slot in self._slots_in_view():
            rect = self._across_band(slot.top_px, slot.height_px)
            surface.fill(rect.x(), rect.bottom() + 1, rect.width(), 1, surface.shade)
            titles = slot.drawing.title_lines
            line = QRectF(rect.x() + _TITLE_INDENT_PX, rect.y(), 0, slot.row_px / len(titles))
            line.setRight(self.chart.area.x() - _AFTER_TITLE_PX / 2)
            for title in titles:
                surface.text(line, title, colour=surface.muted)
                line.translate(0, line.height())

    def paint_events(self, surface: Surface) -> None:
        """Paints the area: the rows in view, and the outline of the chosen event."""
        area = self.chart.area
        edges_ns = self.chart.edges(surface.columns(area))
        for slot in self._slots_in_view():
            lane = slot.drawing.lane
            lane_edges_ns = edges_ns + self.shifts_ns.get(lane, 0)
            for row_number, row in enumerate(lane.rows):
                rect = self.row_rect(lane, row_number)
                if rect.intersects(area):
                    slot.drawing.paint_row(surface, rect, row, lane_edges_ns, self.matching_keys(lane))
        if self.selected:
            self.outline(surface, self.selected)

    def wanted_detail(self) -> Callable[[Progress], object] | None:
        """Returns the work that reads a tile which is seen too close up for its sketch."""
        columns = round(self.chart.area.width() * self.chart.devicePixelRatioF())
        edges_ns = self.chart.edges(max(columns, 1))
        for slot in self._slots_in_view():
            lane = slot.drawing.lane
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
            surface.painter.setPen(pen)
            surface.painter.drawRect(rect.adjusted(-1, 0, 1, 0))

    def hit_at(self, point: QPointF) -> Hit | None:
        if not self.chart.band.contains(point):
            return None
        for shelf, top_px in self._heading_tops_px.items():
            if self._across_band(top_px, self._heading_px).contains(point):
                return Hit(shelf.title, handle=shelf)
        for slot in self._slots_in_view():
            lane = slot.drawing.lane
            lane_top = self._across_band(slot.top_px, slot.height_px).y()
            row_number = math.floor((point.y() - lane_top) / slot.row_px)
            if not 0 <= row_number < len(lane.rows):
                continue
            if point.x() < self.chart.area.x():
                return Hit(lane.title)
            return self._hit_in_row(lane, row_number, point.x())
        return None

    def _hit_in_row(self, lane: Lane, row_number: int, x: float) -> Hit | None:
        """Describes the event in this pixel of a row, or else an event within `_REACH_PX` of the pixel."""
        shift_ns = self.shifts_ns.get(lane, 0)
        for left, right in ((x, x + 1), (x - _REACH_PX, x + _REACH_PX)):
            start_ns = math.floor(self.chart.value_at(left)) + shift_ns
            end_ns = math.floor(self.chart.value_at(right)) + shift_ns
            if item := lane.item_within(row_number, start_ns, end_ns):
                return self.describe(item)
        return None


def _find_again(heading: Heading, row_number: int, span: Span, figure: Figure) -> Hit | None:
    """Returns the hit of the event with this span, in this row of the lane with this heading."""
    assert isinstance(figure, LanePlot)
    lanes = [drawing.lane for shelf in figure.shelves for drawing in shelf.drawings if drawing.lane.heading == heading]
    for lane in lanes:
        for item in lane.items_at(span.start_ns):
            if item.span == span and item.row == row_number:
                return figure.describe(item)
    return None
