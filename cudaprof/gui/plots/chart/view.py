"""Shows a plot on a chart, between its caption and its legend, and handles zooming and panning."""

from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QCursor, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.chart.box import PANNING
from cudaprof.gui.plots.chart.chart import Chart, Layer, Layout
from cudaprof.gui.plots.chart.legend import Legend
from cudaprof.gui.plots.chart.painted import PaintedItem
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Navigation, Place, Stretch, Zoom
from cudaprof.gui.plots.surface import CENTRE, Surface
from cudaprof.gui.plots.view import FigureView

# One step zooms by this factor, or pans by this share of the view's width.
_ZOOM_STEP = 1.3
_PAN_STEP = 0.1
# Qt counts the wheel's turn in eighths of a degree.
_WHEEL_NOTCH = 120
_SLIDER_STEPS = 10**6
# The marks lie over a plot's own items. They are the cursor (the last click) and the stretch measured by dragging.
_MARKS_Z = 100
_LABEL_PADDING_PX = 12
# The slider is the horizontal scroll bar. Far zoomed in, one of its `_SLIDER_STEPS` would be many screens, so
# its arrows and its track pan by this many pan steps instead.
_PAN_STEPS_OF_SLIDER = {
    QAbstractSlider.SliderAction.SliderSingleStepAdd: 1,
    QAbstractSlider.SliderAction.SliderSingleStepSub: -1,
    QAbstractSlider.SliderAction.SliderPageStepAdd: 9,
    QAbstractSlider.SliderAction.SliderPageStepSub: -9,
}


class ChartView(FigureView):
    """The widget that shows a `Plot`. It also implements `Navigation`. `place` holds the user's zoom and marks."""

    figure: Plot

    def __init__(self, plot: Plot, look: Look, place: Place) -> None:
        self.chart = Chart(look, place)
        self._drawing: QWidget = self.chart.viewport()
        super().__init__(plot, look, place)
        self.chart.setParent(self.viewport())
        self._announced_possibilities = place.possibilities
        self._legend = Legend(plot, look, QRectF())
        self._layout = Layout()
        self._caption_item = self._add_to_frame(PaintedItem(self.paint_caption, self.chart.surface_of, Layer.FRAME))
        self._header_item = self._add_to_frame(PaintedItem(plot.paint_header, self.chart.surface_of, Layer.FRAME))
        self._legend_item = self._add_to_frame(PaintedItem(self._paint_legend, self.chart.surface_of, Layer.FRAME))
        self.chart.paint_area_with(self._paint_marks, _MARKS_Z)
        plot.chart = self.chart
        plot.populate()

        is_list = place.domain.zooms_from_start
        zooms_in_y = place.domain.vertical is not None
        # Rows would jump if the slider came and went with the zoom.
        if not is_list and not zooms_in_y:
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.horizontalScrollBar().actionTriggered.connect(self._on_slid)
        self.chart.box.moved.connect(self._on_moved)
        self.chart.scene().sigMouseClicked.connect(self._on_clicked)
        self.chart.scene().sigMouseMoved.connect(self.on_hovered)
        self._drawing.installEventFilter(self)

    def _add_to_frame(self, item: PaintedItem) -> PaintedItem:
        self.chart.addItem(item)
        return item

    @property
    def drawing(self) -> QWidget:
        return self._drawing

    @property
    def navigation(self) -> Navigation:
        return self

    def hit(self, point: QPointF) -> Hit | None:
        return self._legend.hit_at(point) or self.figure.hit_at(point)

    def render_to(self, painter: QPainter, vector: bool) -> None:
        self.chart.pointer = None
        self.chart.render_to(painter, vector)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.chart.resize(self.viewport().size())
        self._arrange()
        self.refresh()

    def _arrange(self) -> None:
        body = self.body_rect()
        self._legend = Legend(self.figure, self.look, body)
        above_legend = body.adjusted(0, 0, 0, -self._legend.height_px)
        self._layout = self.figure.layout(body.width())
        self.chart.arrange(above_legend, self._layout)
        self._caption_item.cover(self.caption_rect())
        above_area = QRectF(self.chart.header)
        above_area.setBottom(self.chart.area.top())
        self._header_item.cover(above_area)
        # If the legend's item touched the area, Qt would repaint the legend with every zoom and pan.
        self._legend_item.cover(self._legend.rect)

    def refresh(self) -> None:
        if self.figure.layout(self.body_rect().width()) != self._layout:
            self._arrange()
        self.figure.lay_out_rows()
        self.set_overflow(self.figure.all_rows_px - self.chart.area.height())
        self.repaint_header()
        self.show_place()

    def repaint_header(self) -> None:
        self._header_item.update()

    def show_scrolled(self) -> None:
        self.chart.show_scrolled_rows()
        self._on_moved()

    def _on_moved(self) -> None:
        self.figure.update_items()
        self.chart.repaint_band()
        self._fit_slider()
        self.moved.emit()
        # On `changed` the window checks all its commands, which is too slow for every frame. So the signal is
        # sent only when undo, redo or a measured stretch becomes available or unavailable.
        if self.place.possibilities != self._announced_possibilities:
            self._announced_possibilities = self.place.possibilities
            self.changed.emit()

    def zoom(self, steps: float) -> None:
        pointer = self._drawing.mapFromGlobal(QCursor.pos()).toPointF()
        self._zoom_about(pointer, steps)

    def pan(self, steps: float) -> None:
        self.chart.box.pan_by(_PAN_STEP * steps)

    def show_all(self) -> None:
        self.chart.box.show_zoom(self.place.domain.whole_zoom)

    def show_stretch(self, start: float, end: float) -> None:
        # A short stretch is widened, since pyqtgraph would keep the view's width for a stretch of width 0.
        lacking_width = max(self.place.domain.least_width - (end - start), 0)
        self.chart.box.show_zoom(Zoom((start - lacking_width / 2, end + lacking_width / 2)))

    def show_zoom(self, zoom: Zoom) -> None:
        self.chart.box.show_zoom(zoom, PANNING)

    def step_history(self, forwards: bool) -> None:
        self.chart.box.step_history(forwards)

    def _zoom_about(self, point: QPointF, steps: float) -> None:
        if not self.chart.area.contains(point):
            point = self.chart.area.center()
        self.chart.box.zoom_by(_ZOOM_STEP**steps, point)

    def _fit_slider(self) -> None:
        first, last = self.place.domain.extent
        scale = _SLIDER_STEPS / (last - first)
        slider = self.horizontalScrollBar()
        slider.setRange(0, round((last - first - self.place.width) * scale))
        slider.setPageStep(max(round(self.place.width * scale), 1))
        slider.setValue(round((self.place.start - first) * scale))

    def _on_slid(self, action: int) -> None:
        steps = _PAN_STEPS_OF_SLIDER.get(QAbstractSlider.SliderAction(action))
        if steps:
            self.pan(steps)
            return
        first, last = self.place.domain.extent
        start = first + self.horizontalScrollBar().sliderPosition() / _SLIDER_STEPS * (last - first)
        self.chart.box.show_zoom(Zoom((start, start + self.place.width)), PANNING)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self._drawing and isinstance(event, QWheelEvent):
            self._on_wheel(event)
            return True
        if watched is self._drawing and event.type() == QEvent.Type.Leave:
            self.on_hovered(None)
        return super().eventFilter(watched, event)

    def _on_wheel(self, event: QWheelEvent) -> None:
        """The wheel zooms, except that it scrolls when over the rows' titles or in a list of bars that does not fit.

        With Shift it pans. With Ctrl it zooms the x axis of a list of bars, and the height of any other plot.
        """
        notches_x = event.angleDelta().x() / _WHEEL_NOTCH
        notches_y = event.angleDelta().y() / _WHEEL_NOTCH
        with_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        with_control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        is_list = self.place.domain.zooms_from_start or self.figure.prefers_scrolling
        over_titles = event.position().x() < self.chart.area.x()
        scrolls = over_titles or (is_list and self.overflow_px > 0)
        if abs(notches_x) > abs(notches_y) or with_shift:
            self.pan(-(notches_x or notches_y))
        elif with_control and not is_list:
            self.height_zoom_wanted.emit(round(notches_y))
        elif scrolls and not with_control:
            self.wheelEvent(event)
        else:
            self._zoom_about(event.position(), notches_y)
        event.accept()

    def on_hovered(self, point: QPointF | None) -> None:
        """Notes where the pointer is, which is None once it has left."""
        self.chart.pointer = point
        if self.figure.follows_pointer:
            self.chart.repaint_band()

    def _on_clicked(self, event: Any) -> None:
        self.click_once_known(QPointF(event.scenePos()), event.button())

    def click_once_known(self, point: QPointF, button: Qt.MouseButton) -> None:
        """Does all that a click of the mouse does: it sets the cursor, and chooses what lies at the point."""
        self.once_known(point, partial(self._mark_and_click, point, button))

    def _mark_and_click(self, point: QPointF, button: Qt.MouseButton) -> None:
        if self.chart.area.contains(point):
            self.place.cursor = self.chart.value_at(point.x())
        self.place.measured = None
        self.figure.note_click(point)
        self.click(point, button)

    def _paint_legend(self, surface: Surface) -> None:
        self._legend.paint(surface)

    def _paint_marks(self, surface: Surface) -> None:
        area = self.chart.area
        if self.place.cursor is not None and self.place.domain.is_clock:
            surface.fill(round(self.chart.x_of(self.place.cursor)), area.y(), 1, area.height(), surface.muted)
        if self.place.measured:
            self._paint_measured(surface, self.place.measured)

    def _paint_measured(self, surface: Surface, measured: Stretch) -> None:
        area = self.chart.area
        start, end = measured
        left = round(self.chart.x_of(start))
        right = round(self.chart.x_of(end))
        if left >= area.right() or right <= area.x():
            return
        surface.highlight(QRectF(left, area.y(), right - left, area.height()))
        for x in (left, right):
            surface.fill(x, area.y(), 1, area.height(), theme.ACCENT)
        text = self.figure.measure(end - start)
        label = QRectF(0, area.y() + 1, surface.width_of(text) + _LABEL_PADDING_PX, surface.line_height)
        centred_x = (left + right - label.width()) / 2
        label.moveLeft(min(max(centred_x, area.x()), area.right() - label.width()))
        surface.painter.fillRect(label, theme.ACCENT)
        surface.text(label, text, CENTRE, theme.ON_ACCENT)
