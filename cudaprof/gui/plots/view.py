"""What the widgets that show a figure share: scrolling, tooltips, choosing and following links."""

import html
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QHelpEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Navigation, Place
from cudaprof.gui.plots.surface import Surface
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress

_SCROLL_STEP_PX = 24
_PAGE_SHARE = 0.75
# A scroll bar's range is a 32-bit number.
_MOST_SCROLL_PX = 2**31 - 1
_SIDE_MARGIN_PX = 10
_END_MARGIN_PX = 6
_BELOW_CAPTION_PX = 4
_MOST_NAME_CHARACTERS = 1200


def tooltip(hit: Hit) -> str:
    """Returns the hit's name and facts as HTML that shows them as plain text."""
    text = theme.tooltip(hit.name[:_MOST_NAME_CHARACTERS])
    rows = [
        f"<tr><td>{html.escape(title)}&nbsp;&nbsp;</td><td>{html.escape(value)}</td></tr>" for title, value in hit.facts
    ]
    if rows:
        text += f"<table>{''.join(rows)}</table>"
    return text


class FigureView(QAbstractScrollArea):
    """Shows one figure, in the colours and font of `look`, at the zoom and scroll position in `place`.

    Points are in pixels of `drawing`, the widget that takes the mouse.
    `overflow_px` is how much of the figure's height does not fit.
    """

    # The window's commands may have to be brought up to date.
    changed = Signal()
    chosen = Signal()
    # The zoom, the scroll position or a mark may have changed. This comes with every frame of a pan.
    moved = Signal()
    # The user has double-clicked what is chosen, or clicked a link.
    activated = Signal()
    menu_wanted = Signal(QPoint)
    height_zoom_wanted = Signal(int)
    # `wanted_detail` has new work, for which the user is waiting.
    detail_wanted = Signal()

    def __init__(self, figure: Figure, look: Look, place: Place) -> None:
        super().__init__()
        self.figure = figure
        self.look = look
        self.place = place
        self.overflow_px = 0
        # Whether the picture goes into a file without having been in a window that says what it shows.
        self.stands_alone = False
        # Whether it is a `LaneView` whose lanes can be arranged.
        self.has_lanes = False
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.verticalScrollBar().setSingleStep(_SCROLL_STEP_PX)
        self.verticalScrollBar().valueChanged.connect(self._on_scrolled)

    @property
    def drawing(self) -> QWidget:
        raise NotImplementedError

    @property
    def navigation(self) -> Navigation | None:
        return None

    def hit(self, point: QPointF) -> Hit | None:
        """Returns what lies at this point."""
        raise NotImplementedError

    def once_known(self, point: QPointF, action: Callable[[], None]) -> None:
        """Calls an action that needs `hit` at this point, as soon as that has nothing to wait for."""
        action()

    def wanted_detail(self) -> Callable[[Progress], object] | None:
        """Returns the work that loads what the figure lacks. Its result is passed to `add_detail`."""
        return self.figure.wanted_detail()

    def add_detail(self, detail: object) -> None:
        self.figure.add_detail(detail)
        self.refresh()

    def refresh(self) -> None:
        """Lays the figure out and paints it again. Call it after any change to the figure."""
        raise NotImplementedError

    def show_place(self) -> None:
        """Paints the figure again after `place` has changed, and has the window bring its commands up to date."""
        self.show_scrolled()
        self.changed.emit()

    def show_scrolled(self) -> None:
        """Paints the figure again at `place`. No command depends on scrolling, so the window is not told."""
        raise NotImplementedError

    def render_to(self, painter: QPainter, vector: bool) -> None:
        """Paints what is in view, at the size of `drawing`. For a `vector` painter it uses no images."""
        raise NotImplementedError

    def choose(self, hit: Hit | None) -> None:
        self.figure.choose(hit)
        self.chosen.emit()
        self.refresh()

    def scroll_to(self, scroll_px: float) -> None:
        self.verticalScrollBar().setValue(round(scroll_px))

    def close_down(self) -> None:
        """Deletes the widget, and lets go of the figure at once, so that its memory is freed."""
        self.blockSignals(True)
        self.drawing.removeEventFilter(self)
        self.hide()
        self.deleteLater()
        del self.figure

    def caption_rect(self) -> QRectF:
        width_px = self.viewport().width() - 2 * _SIDE_MARGIN_PX
        return QRectF(_SIDE_MARGIN_PX, _END_MARGIN_PX, width_px, self.look.line_height)

    def body_rect(self) -> QRectF:
        """Returns what is left within the margins and below the caption."""
        body = self.caption_rect()
        body.setTop(body.bottom() + _BELOW_CAPTION_PX)
        body.setBottom(self.viewport().height() - _END_MARGIN_PX)
        return body

    def paint_caption(self, surface: Surface) -> None:
        surface.text(self.caption_rect(), one_line(self.figure.caption), bold=True)

    def set_overflow(self, overflow_px: float) -> None:
        """Fits the vertical scroll bar to this much hidden height, and keeps the scroll position within it."""
        self.overflow_px = min(max(round(overflow_px), 0), _MOST_SCROLL_PX)
        self.place.scroll_px = min(self.place.scroll_px, self.overflow_px)
        bar = self.verticalScrollBar()
        bar.setPageStep(round(_PAGE_SHARE * self.viewport().height()))
        bar.setRange(0, self.overflow_px)
        bar.setValue(self.place.scroll_px)

    def _on_scrolled(self, scroll_px: int) -> None:
        if scroll_px != self.place.scroll_px:
            self.place.scroll_px = scroll_px
            self.show_scrolled()

    def click(self, point: QPointF, button: Qt.MouseButton) -> None:
        """Chooses what lies at the point, and follows it if it is a link."""
        hit = self.hit(point)
        self.choose(hit)
        if hit and hit.link and button == Qt.MouseButton.LeftButton:
            self.activated.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Handles the events of `drawing` that mean the same for every figure."""
        if watched is not self.drawing:
            return super().eventFilter(watched, event)
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            point = event.pos().toPointF()
            self.once_known(point, partial(self._show_tooltip, point, event.globalPos()))
            return True
        if isinstance(event, QContextMenuEvent):
            self.contextMenuEvent(event)
            return True
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonDblClick:
            if event.button() == Qt.MouseButton.LeftButton:
                self.once_known(event.position(), partial(self._activate, event.position()))
            return True
        # The context menu swallows the right button's release. So its press is dropped too, or it would begin a drag.
        return isinstance(event, QMouseEvent) and event.button() == Qt.MouseButton.RightButton

    def _show_tooltip(self, point: QPointF, on_screen: QPoint) -> None:
        hit = self.hit(point)
        QToolTip.showText(on_screen, tooltip(hit) if hit else "", self)

    def _activate(self, point: QPointF) -> None:
        hit = self.hit(point)
        if hit and hit.target:
            self.activated.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            point = event.pos().toPointF()
            self.once_known(point, partial(self._choose_for_menu, point, event.globalPos()))
        else:
            self.menu_wanted.emit(event.globalPos())

    def _choose_for_menu(self, point: QPointF, on_screen: QPoint) -> None:
        hit = self.hit(point)
        if hit and hit.target:
            self.choose(hit)
        self.menu_wanted.emit(on_screen)
