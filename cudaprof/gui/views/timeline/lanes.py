"""Lanes of bars along a time axis, for the timeline and the width plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen

from cudaprof.analysis.timeline.lanes import Item, Lane
from cudaprof.analysis.timeline.rows import NOTHING, Row
from cudaprof.gui.look.colours import Argb
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.axes import X_TICK_PX, paint_x_axis, ticks
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.surface import Surface, runs
from cudaprof.gui.plots.viewport import Domain, Viewport
from cudaprof.results.units import Unit, duration, one_line
from cudaprof.trace.arrays import Integers, Mask, Times

_LANE_GAP = 5
_LABEL_FROM_PX = 34
_NAME_CHARACTERS = 60
# However little of a pixel is covered, it is this opaque, so that no event is overlooked.
_FAINTEST = 0.42
_UNMATCHED = 0.2
_REACH_PX = 3


@dataclass(frozen=True, eq=False)
class Track:
    """How a lane is drawn. `colours`, `name` and `heights` go by an event's key. A `gauge` shows load by its height."""

    lane: Lane
    colours: Argb
    name: Callable[[int], str] | None = None
    heights: NDArray[np.floating] | None = None
    thickness: float = 1
    gauge: bool = False


@dataclass(frozen=True, eq=False)
class Shelf:
    """Tracks under a heading, which folds them away when it is clicked."""

    title: str
    tracks: Sequence[Track]


class LaneFigure(Figure):
    """Rows grow to `most_growth` times their height where there is room. A lane's time `shifts[lane]` is drawn at 0."""

    def __init__(
        self, subject: Subject, title: str, domain: Domain, shelves: Sequence[Shelf], most_growth: float
    ) -> None:
        super().__init__(subject, title, domain)
        self.shelves, self._most_growth = shelves, most_growth
        self.shifts: dict[Lane, int] = {}
        self.folded: set[str] = set()
        self._headings: list[tuple[QRectF, Shelf]] = []
        self.places: dict[Lane, tuple[float, float]] = {}

    def describe(self, item: Item) -> Hit:
        raise NotImplementedError

    def matching(self, lane: Lane) -> Mask | None:
        """By key. The others are dimmed."""
        return None

    def origin(self, viewport: Viewport) -> float:
        return 0

    def measure(self, length: float) -> str:
        return duration(length)

    @property
    def selected(self) -> Item | None:
        return self.chosen.mark if self.chosen and isinstance(self.chosen.mark, Item) else None

    def choose(self, hit: Hit | None) -> None:
        if hit and isinstance(hit.mark, Shelf):
            self.folded ^= {hit.mark.title}
        else:
            self.chosen = hit

    def inherit(self, earlier: Figure) -> None:
        if isinstance(earlier, LaneFigure):
            self.folded = earlier.folded

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        line = surface.line_height
        tracks = [track for shelf in self.shelves if shelf.title not in self.folded for track in shelf.tracks]
        titles = (track.lane.title for shelf in self.shelves for track in shelf.tracks[:200])
        title_px = min(max(map(surface.width_of, titles)) + 26, round(body.width() / 4))
        area = self.area = body.adjusted(title_px, line + 2, 0, 0).toRect().toRectF()
        fixed_px = (line + 4) * sum(bool(shelf.title) for shelf in self.shelves) + _LANE_GAP * len(tracks)
        rows = sum(track.thickness * len(track.lane.rows) for track in tracks)
        row_px = min(max((area.height() - fixed_px) // max(rows, 1), line + 1), self._most_growth * line)

        origin = self.origin(viewport)
        marks = ticks(viewport.start - origin, viewport.end - origin, area.width() / X_TICK_PX, Unit.DURATION)
        paint_x_axis(surface, area, body.y(), marks)
        surface.painter.setClipRect(area.adjusted(-title_px, 0, 0, 0))
        edges, y = viewport.edges(surface.columns(area)), area.y() - viewport.scroll_px
        self._headings, self.places = [], {}
        for shelf in self.shelves:
            if shelf.title:
                self._paint_heading(surface, QRectF(body.x(), y, body.width(), line + 2), shelf)
                y += line + 4
            for track in () if shelf.title in self.folded else shelf.tracks:
                height = int(row_px * track.thickness)
                self.places[track.lane] = y + 2, height
                lane = QRectF(body.x(), y + 2, body.width(), height * len(track.lane.rows))
                if lane.intersects(area):
                    self._paint_track(surface, lane, track, edges + self.shifts.get(track.lane, 0))
                y += lane.height() + _LANE_GAP
        self.overflow_px = max(round(y + viewport.scroll_px - area.bottom()), 0)
        surface.painter.setClipRect(area)
        if self.selected:
            self.outline(surface, self.selected, viewport)

    def _paint_heading(self, surface: Surface, rect: QRectF, shelf: Shelf) -> None:
        surface.painter.fillRect(rect, surface.mixed(0.08))
        surface.fold_arrow(QPointF(rect.x() + 8, rect.center().y()), shelf.title in self.folded)
        surface.text(rect.adjusted(18, 0, 0, 0), one_line(shelf.title), bold=True)
        self._headings.append((rect, shelf))

    def _paint_track(self, surface: Surface, rect: QRectF, track: Track, edges: Times) -> None:
        area, height = self.area, rect.height() / len(track.lane.rows)
        title = QRectF(rect.x() + 18, rect.y(), area.x() - rect.x() - 22, height)
        surface.text(title, track.lane.title, colour=surface.muted)
        surface.fill(rect.x(), rect.bottom() + 1, rect.width(), 1, surface.shade)
        for number, row in enumerate(track.lane.rows):
            strip = QRectF(area.x(), rect.y() + number * height, area.width(), height - 1)
            if strip.intersects(area):
                self._paint_row(surface, strip, track, row, edges)

    def _paint_row(self, surface: Surface, rect: QRectF, track: Track, row: Row, edges: Times) -> None:
        events, covered = row.sample(edges)
        present = events != NOTHING
        if not present.any():
            return
        if track.gauge:
            surface.bars(rect, track.colours[0] * present, np.ceil(covered * 16) / 16)
            return
        keys, (first, after) = row.events.keys[events], runs(events)
        alpha = (_FAINTEST + (1 - _FAINTEST) * np.ceil(covered * 4) / 4) * present
        alpha[after[after - first > 3 * surface.ratio] - 1] *= 0.45  # Sets neighbours of one colour apart.
        if (matching := self.matching(track.lane)) is not None:
            alpha = np.where(matching[keys], alpha, alpha * _UNMATCHED)
        colours = track.colours[keys] & np.uint32(0xFFFFFF) | (alpha * 255).astype(np.uint32) << np.uint32(24)
        if track.heights is not None:
            surface.bars(rect, colours, track.heights[keys])
            return
        surface.strip(rect, colours)
        wide = (after - first > _LABEL_FROM_PX * surface.ratio) & present[first]
        self._label(surface, rect, track, first[wide], after[wide], keys, colours)

    def _label(
        self, surface: Surface, rect: QRectF, track: Track, first: Integers, after: Integers, keys: Integers, argb: Argb
    ) -> None:
        if track.name and rect.height() >= surface.metrics.height():
            short = self.subject.short_names.within(_NAME_CHARACTERS)
            for left, right in zip(first.tolist(), after.tolist(), strict=True):
                name, colour = track.name(int(keys[left])), QColor.fromRgba(int(argb[left + 1]))
                room = QRectF(rect.x() + left / surface.ratio + 3, rect.y(), (right - left) / surface.ratio - 6, 0)
                room.setHeight(rect.height())
                surface.text(room, one_line(short.get(name, name)), colour=surface.ink_on(colour))

    def rect_of(self, item: Item, viewport: Viewport) -> QRectF | None:
        if item.lane not in self.places:
            return None
        (top, height), span = self.places[item.lane], item.span
        shift_ns = self.shifts.get(item.lane, 0)
        left, right = (viewport.x_of(ns - shift_ns, self.area) for ns in (span.start_ns, span.end_ns))
        return QRectF(left, top + item.row * height, max(right - left, 1), height - 1)

    def outline(self, surface: Surface, item: Item, viewport: Viewport) -> None:
        if rect := self.rect_of(item, viewport):
            surface.painter.setPen(QPen(surface.ink, 2, j=Qt.PenJoinStyle.MiterJoin))
            surface.painter.drawRect(rect.adjusted(-1, 0, 1, 0))

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        if not self.area.y() <= point.y() <= self.area.bottom():
            return None
        for rect, shelf in self._headings:
            if rect.contains(point):
                return Hit(shelf.title, mark=shelf)
        for lane, (top, height) in self.places.items():
            if 0 <= (number := int((point.y() - top) // height)) < len(lane.rows):
                if point.x() < self.area.x():
                    return Hit(lane.title)
                for before, beyond in ((0, 1), (-_REACH_PX, _REACH_PX)):
                    edges = [viewport.value_at(point.x() + offset, self.area) for offset in (before, beyond)]
                    (index,), _ = lane.rows[number].sample(np.floor(edges).astype(np.int64) + self.shifts.get(lane, 0))
                    if index != NOTHING:
                        return self.describe(Item(lane, int(index)))
        return None
