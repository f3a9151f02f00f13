"""Shows a figure, and turns the mouse into zooming, panning, measuring and choosing."""

import html

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QCursor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QToolTip

from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.viewport import Viewport

ZOOM_STEP = 1.3
PAN_STEP = 0.1
SCROLL_STEP_PX = 24
_NOTCH = 120
_SLIDER_STEPS = 10**6
_LONGEST_NAME = 1200


def tooltip(hit: Hit) -> str:
    rows = (f"<tr><td>{html.escape(key)}&nbsp;&nbsp;</td><td>{html.escape(text)}</td></tr>" for key, text in hit.facts)
    return theme.tooltip(hit.name[:_LONGEST_NAME]) + f"<table>{''.join(rows)}</table>" * bool(hit.facts)


class Canvas(QAbstractScrollArea):
    changed = Signal()
    chosen = Signal()
    activated = Signal()
    menu_wanted = Signal(QPoint)
    height_zoom_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.figure: Figure | None = None
        self.view = Viewport()
        self._pressed: QPointF | None = None
        self._dragging = False
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.verticalScrollBar().setSingleStep(SCROLL_STEP_PX)
        self.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.horizontalScrollBar().actionTriggered.connect(self._on_slid)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_figure(self, figure: Figure | None) -> None:
        self.figure = figure
        policy = Qt.ScrollBarPolicy
        self.setHorizontalScrollBarPolicy(policy.ScrollBarAlwaysOn if self.zoomable else policy.ScrollBarAlwaysOff)
        self.refresh()

    @property
    def zoomable(self) -> bool:
        return bool(self.figure and self.figure.domain)

    def refresh(self) -> None:
        """After any change to the view."""
        first, last = self.view.domain.extent
        slider, scale = self.horizontalScrollBar(), _SLIDER_STEPS / (last - first)
        slider.setRange(0, round((last - first - self.view.width) * scale))
        slider.setPageStep(max(round(self.view.width * scale), 1))
        slider.setValue(round((self.view.start - first) * scale))
        self.viewport().update()
        self.changed.emit()

    def zoom(self, steps: float, at: QPointF | None = None) -> None:
        """About the pointer if it is on the plot, else about the middle."""
        if self.figure:
            at, area = at or self.viewport().mapFromGlobal(QCursor.pos()).toPointF(), self.figure.area
            self.view.zoom(ZOOM_STEP**steps, self.view.value_at((at if area.contains(at) else area.center()).x(), area))
            self.refresh()

    def pan(self, steps: float) -> None:
        self.view.pan(PAN_STEP * steps)
        self.refresh()

    def show_stretch(self, start: float, end: float) -> None:
        self.view.show(start, end)
        self.refresh()

    @property
    def place(self) -> Viewport:
        return self.view

    def show_all(self) -> None:
        self.show_stretch(*self.view.domain.extent)

    def step_history(self, forwards: bool) -> None:
        self.view.history.step(forwards)
        self.refresh()

    def choose(self, hit: Hit | None) -> None:
        if self.figure:
            self.figure.choose(hit)
            self.chosen.emit()
            self.refresh()

    def _hit(self, point: QPointF) -> Hit | None:
        return self.figure.hit(point, self.view) if self.figure else None

    def paintEvent(self, event: QPaintEvent) -> None:
        target = self.viewport()
        with QPainter(target) as painter:
            if not self.figure:
                painter.fillRect(target.rect(), self.palette().base())
                return
            surface = Surface(painter, self.palette(), self.font(), self.devicePixelRatioF())
            self.figure.paint(surface, QRectF(target.rect()), self.view)
        if self.figure.overflow_px != self.verticalScrollBar().maximum():
            QTimer.singleShot(0, self, self._fit_scroll_bar)

    def _fit_scroll_bar(self) -> None:
        self.verticalScrollBar().setPageStep(self.viewport().height() * 3 // 4)
        self.verticalScrollBar().setRange(0, min(self.figure.overflow_px, 2**31 - 1) if self.figure else 0)

    def _on_scrolled(self, value: int) -> None:
        self.view.scroll_px = value
        self.viewport().update()

    def _on_slid(self, action: int) -> None:
        slider, actions = self.horizontalScrollBar(), self.horizontalScrollBar().SliderAction
        steps = {
            actions.SliderSingleStepAdd: 1,
            actions.SliderSingleStepSub: -1,
            actions.SliderPageStepAdd: 9,
            actions.SliderPageStepSub: -9,
        }
        if step := steps.get(actions(action)):  # Far zoomed in, one of the slider's own steps is many screens.
            self.pan(step)
        else:
            first, last = self.view.domain.extent
            start = first + slider.sliderPosition() / _SLIDER_STEPS * (last - first)
            self.view.show(start, start + self.view.width, "pan")
            self.refresh()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            hit = self._hit(event.pos().toPointF())
            QToolTip.showText(event.globalPos(), tooltip(hit) if hit else "", self)
            return True
        return super().viewportEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        across, along, keys = event.angleDelta().x() / _NOTCH, event.angleDelta().y() / _NOTCH, event.modifiers()
        if not self.figure or not self.zoomable or event.position().x() < self.figure.area.x():
            super().wheelEvent(event)
        elif abs(across) > abs(along) or keys & Qt.KeyboardModifier.ShiftModifier:
            self.pan(-across or -along)
        elif keys & Qt.KeyboardModifier.ControlModifier:
            self.height_zoom_wanted.emit(round(along))
        else:
            self.zoom(along, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._pressed, self._dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self.figure or not self.zoomable or self._pressed is None:
            return
        x, area = event.position().x(), self.figure.area
        self._dragging |= abs(x - self._pressed.x()) >= QApplication.startDragDistance() / 2
        if not self._dragging:
            return
        if event.buttons() & Qt.MouseButton.MiddleButton or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.view.pan((self._pressed.x() - x) / area.width())
            self._pressed = event.position()
        else:
            ends = (min(max(each, area.x()), area.right()) for each in (self._pressed.x(), x))
            start, end = sorted(self.view.value_at(each, area) for each in ends)
            self.view.measured = (start, end) if end > start else None
        self.refresh()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.figure and self._pressed is not None and not self._dragging:
            if self.figure.area.contains(event.position()):
                self.view.cursor = self.view.value_at(event.position().x(), self.figure.area)
            self.view.measured = None
            self.choose(hit := self._hit(event.position()))
            if hit and hit.link and event.button() == Qt.MouseButton.LeftButton:
                self.activated.emit()
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (hit := self._hit(event.position())) and hit.target:
            self.activated.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if (
            event.reason() == QContextMenuEvent.Reason.Mouse
            and (hit := self._hit(event.pos().toPointF()))
            and hit.target
        ):
            self.choose(hit)
        self.menu_wanted.emit(event.globalPos())
