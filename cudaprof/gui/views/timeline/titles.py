"""The headings of shelves and the titles of lanes, with the buttons that arrange them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from cudaprof.gui.look import theme
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.views.timeline.shelves import Arrangement, Entry
from cudaprof.gui.views.timeline.slots import ABOVE_ROWS_PX, Column, Slot
from cudaprof.results.units import counted, one_line

INDENT_PX = 22
_AFTER_TITLE_PX = 8
BUTTON_PX = 18
_ARROW_X_PX = 11
_CURRENT_EDGE_PX = 2
_CURRENT_OPACITY = 0.14
# These are shares of the way from the background to the ink.
_TITLES_SHADE = 0.025
_HEADING_SHADE = 0.07
_LINE_SHADE = 0.09
_TITLE_INK = 0.85
# The outlines of the icons, about their centres.
_PIN_HEAD = [QPointF(x, y) for x, y in ((-2.5, -5), (2.5, -5), (2, -1), (4, 1.5), (-4, 1.5), (-2, -1))]
_PIN_NEEDLE = QLineF(0, 1.5, 0, 5.5)
_CROSS = [QLineF(-3.5, -3.5, 3.5, 3.5), QLineF(-3.5, 3.5, 3.5, -3.5)]
_ICON_LINE_PX = 1.2


@dataclass(frozen=True)
class Button:
    rect: QRectF
    tip: str
    press: Callable[[], None]


class Title:
    """The heading or the lane's title of one slot. `rect` runs across the plot, and the events begin at `events_x`."""

    def __init__(self, slot: Slot, rect: QRectF, events_x: float, arrangement: Arrangement, look: Look) -> None:
        self.entry: Entry = slot.entry
        self._slot = slot
        self.rect = rect
        self._events_x = events_x
        self._arrangement = arrangement
        self._look = look

    def button_at(self, point: QPointF) -> Button | None:
        return next((button for button in self._buttons() if button.rect.contains(point)), None)

    def _buttons(self) -> list[Button]:
        arrangement = self._arrangement
        if not self.entry.drawing:
            return [Button(self._hidden_link(), "Show Them", partial(arrangement.show_hidden, self.entry.shelf))]
        pin_tip = "Unpin Lane (P)" if arrangement.is_pinned(self.entry) else "Pin Lane to the Top (P)"
        buttons = [
            Button(self._pin_rect, pin_tip, partial(arrangement.toggle_pin, self.entry)),
            Button(self._hide_rect, "Hide Lane (H)", partial(arrangement.hide, self.entry)),
        ]
        if self._can_fold:
            fold_rect = QRectF(self.rect.topLeft(), self._first_line.bottomLeft())
            buttons.append(Button(fold_rect, "Fold or Unfold Lane (X)", partial(arrangement.toggle_fold, self.entry)))
        return buttons

    @property
    def _can_fold(self) -> bool:
        return self.entry.drawing is not None and len(self.entry.drawing.lane.rows) > 1

    @property
    def _first_line(self) -> QRectF:
        assert self.entry.drawing
        left = self.rect.x() + INDENT_PX
        height_px = self._slot.row_px / len(self.entry.drawing.title_lines)
        return QRectF(left, self.rect.y() + ABOVE_ROWS_PX, self._events_x - _AFTER_TITLE_PX / 2 - left, height_px)

    @property
    def _pin_rect(self) -> QRectF:
        line = self._first_line
        return QRectF(line.right() - BUTTON_PX, line.y(), BUTTON_PX, line.height())

    @property
    def _hide_rect(self) -> QRectF:
        return self._pin_rect.translated(-BUTTON_PX, 0)

    def _hidden_text(self) -> str:
        count = len(self._arrangement.hidden_in(self.entry.shelf))
        return f"Show {counted(count, 'hidden lane')}" if count else ""

    def _hidden_link(self) -> QRectF:
        link = self.rect.adjusted(0, 0, -_AFTER_TITLE_PX, 0)
        link.setLeft(link.right() - self._look.width_of(self._hidden_text()))
        return link

    def paint_heading(self, surface: Surface, column: Column, is_current: bool) -> None:
        rect = self.rect
        surface.painter.fillRect(rect, surface.mixed(_HEADING_SHADE))
        if is_current:
            self._paint_current(surface, rect)
        surface.fold_arrow(QPointF(rect.x() + _ARROW_X_PX, rect.center().y()), self._arrangement.is_folded(self.entry))
        link = self._hidden_link()
        surface.text(link, self._hidden_text(), colour=surface.palette.link().color())
        room = rect.adjusted(INDENT_PX, 0, -link.width() - 2 * _AFTER_TITLE_PX, 0)
        if empty_count := column.empty_lanes[self.entry.shelf]:
            note = f"{counted(empty_count, 'lane')} empty here"
            surface.text(room, note, RIGHT, surface.muted)
            room.adjust(0, 0, -surface.width_of(note) - _AFTER_TITLE_PX, 0)
        surface.text(room, one_line(self.entry.shelf.title), bold=True)

    def paint_lane(self, surface: Surface, is_current: bool, pointer: QPointF | None) -> None:
        """Paints a lane's title and the line below the lane. The buttons show while the `pointer` is on the title."""
        cell = QRectF(self.rect)
        cell.setRight(self._events_x)
        surface.painter.fillRect(cell, surface.mixed(_TITLES_SHADE))
        if is_current:
            self._paint_current(surface, cell)
        surface.fill(cell.x(), cell.bottom() - 1, self.rect.width(), 1, surface.mixed(_LINE_SHADE))
        surface.fill(cell.right() - 1, cell.y(), 1, cell.height(), surface.grid)

        line = self._first_line
        if self._can_fold:
            centre = QPointF(cell.x() + _ARROW_X_PX, line.center().y())
            surface.fold_arrow(centre, self._arrangement.is_folded(self.entry))
        is_pinned = self._arrangement.is_pinned(self.entry)
        is_hovered = pointer is not None and cell.contains(pointer)
        if is_hovered or is_pinned:
            _paint_pin(surface, self._pin_rect.center(), is_pinned)
            line.setRight(self._pin_rect.left())
        if is_hovered:
            _paint_cross(surface, self._hide_rect.center())
            line.setRight(self._hide_rect.left())

        first, *others = self._arrangement.title_lines(self.entry)
        # A thread's lanes differ only in how their titles end.
        first = surface.metrics.elidedText(first, Qt.TextElideMode.ElideMiddle, round(line.width()) + 1)
        surface.text(line, first, colour=surface.mixed(_TITLE_INK))
        for text in others:
            line.translate(0, line.height())
            surface.text(line, text, colour=surface.muted)

    @staticmethod
    def _paint_current(surface: Surface, rect: QRectF) -> None:
        surface.painter.fillRect(rect, theme.with_alpha(theme.ACCENT, _CURRENT_OPACITY))
        surface.fill(rect.x(), rect.y(), _CURRENT_EDGE_PX, rect.height(), theme.ACCENT)


def width_for_px(entry: Entry, arrangement: Arrangement, look: Look) -> int:
    """Returns the width that a lane's title needs."""
    width_px = INDENT_PX + max(map(look.width_of, arrangement.title_lines(entry))) + _AFTER_TITLE_PX
    if arrangement.is_pinned(entry):
        width_px += BUTTON_PX
    return width_px


def _begin_icon(painter: QPainter, centre: QPointF, colour: QColor) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(centre)
    painter.setPen(QPen(colour, _ICON_LINE_PX, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))


def _paint_pin(surface: Surface, centre: QPointF, is_pinned: bool) -> None:
    painter = surface.painter
    _begin_icon(painter, centre, theme.ACCENT if is_pinned else surface.muted)
    if is_pinned:
        painter.setBrush(theme.ACCENT)
    painter.drawPolygon(_PIN_HEAD)
    painter.drawLine(_PIN_NEEDLE)
    painter.restore()


def _paint_cross(surface: Surface, centre: QPointF) -> None:
    _begin_icon(surface.painter, centre, surface.muted)
    surface.painter.drawLines(_CROSS)
    surface.painter.restore()
