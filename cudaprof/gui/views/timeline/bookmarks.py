"""The bookmarks on the timeline: a flag with each one's name above the axis, and its lines across the lanes."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.chart.chart import Chart
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.markup import Bookmark
from cudaprof.gui.plots.surface import Surface
from cudaprof.results.units import Unit, duration, one_line, show

BOOKMARK_COLOUR = QColor("#b5479d")
_PADDING_PX = 5
_WIDEST_FLAG_PX = 220
_NARROWEST_FLAG_PX = 4
_STRETCH_OPACITY = 0.3
_LINE_OPACITY = 0.7
_MOST_NAME_CHARACTERS = 200


class Flags:
    """The flags stand in the last line of the chart's header, which the timeline adds once it has a bookmark."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    @property
    def height_px(self) -> int:
        return self._chart.look.line_height if self._chart.place.markup.bookmarks else 0

    @property
    def rect(self) -> QRectF:
        area = self._chart.area
        return QRectF(area.x(), self._chart.header.bottom() - self.height_px + 1, area.width(), self.height_px - 1)

    def in_view(self) -> Iterator[tuple[Bookmark, QRectF]]:
        """Yields the bookmarks in view, each with its flag, which ends before the next begins."""
        chart = self._chart
        place = chart.place
        strip = self.rect
        shown = [mark for mark in place.markup.bookmarks if mark.start_ns <= place.end and mark.end_ns >= place.start]
        lefts = [max(round(chart.x_of(bookmark.start_ns)), strip.left()) for bookmark in shown]
        for bookmark, left, next_left in zip(shown, lefts, [*lefts[1:], strip.right()], strict=False):
            wanted_px = chart.look.width_of(one_line(bookmark.name)) + 2 * _PADDING_PX
            width_px = max(min(wanted_px, _WIDEST_FLAG_PX, next_left - left - 1), _NARROWEST_FLAG_PX)
            yield bookmark, QRectF(left, strip.y(), width_px, strip.height())

    def bookmark_at(self, point: QPointF) -> Bookmark | None:
        return next((bookmark for bookmark, flag in self.in_view() if flag.contains(point)), None)

    def hit_at(self, point: QPointF) -> Hit | None:
        bookmark = self.bookmark_at(point)
        if not bookmark:
            return None
        facts = [("At", show(bookmark.start_ns, Unit.TIMESTAMP))]
        if bookmark.end_ns > bookmark.start_ns:
            facts.append(("For", duration(bookmark.end_ns - bookmark.start_ns)))
        return Hit(bookmark.name, facts)

    def paint(self, surface: Surface) -> None:
        for bookmark, flag in self.in_view():
            stretch = QRectF(flag)
            stretch.setRight(max(min(self._chart.x_of(bookmark.end_ns), self.rect.right()), flag.left()))
            surface.painter.fillRect(stretch, theme.with_alpha(BOOKMARK_COLOUR, _STRETCH_OPACITY))
            surface.painter.fillRect(flag, BOOKMARK_COLOUR)
            text_rect = flag.adjusted(_PADDING_PX, 0, -_PADDING_PX, 0)
            surface.text(text_rect, one_line(bookmark.name), colour=theme.ON_ACCENT)

    def paint_lines(self, surface: Surface) -> None:
        area = self._chart.area
        colour = theme.with_alpha(BOOKMARK_COLOUR, _LINE_OPACITY)
        for bookmark, _ in self.in_view():
            for time_ns in {bookmark.start_ns, bookmark.end_ns}:
                surface.fill(round(self._chart.x_of(time_ns)), area.y(), 1, area.height(), colour)


class NameField(QLineEdit):
    """Edits a bookmark's name in the place of its flag. Enter or a click elsewhere keeps it, and Escape does not."""

    def __init__(self, owner: QWidget, flag: QRectF, name: str, on_done: Callable[[str], None]) -> None:
        super().__init__(name, owner, maxLength=_MOST_NAME_CHARACTERS, frame=False)
        self._owner = owner
        self._name = name
        self._on_done = on_done
        self.setAccessibleName("Bookmark's name")
        left = max(min(round(flag.x()), owner.width() - _WIDEST_FLAG_PX), 0)
        self.setGeometry(QRect(left, round(flag.y()), _WIDEST_FLAG_PX, round(flag.height())))
        self.selectAll()
        self.show()
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.setText(self._name)
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._owner.setFocus()
            self._finish()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:  # The field's own context menu takes the focus too.
            self._finish()

    def event(self, event: QEvent) -> bool:
        # The window has its own use for Escape, which must not come first.
        is_escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if is_escape and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)

    def _finish(self) -> None:
        if self.isVisible():
            self.hide()
            self.deleteLater()
            self._on_done(self.text())
