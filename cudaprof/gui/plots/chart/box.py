"""pyqtgraph's view box, with our zoom history and our use of the mouse."""

import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QGraphicsRectItem

from cudaprof.gui.plots.navigation import Place, Stretch, Zoom

# The gestures that the zoom history knows. Changes by one gesture in quick succession are undone together.
ZOOMING = "zoom"
PANNING = "pan"

# A move enters the history only if it exceeds this share of the visible range.
_LEAST_MOVE_SHARE = 1e-6


class PlotBox(pg.ViewBox):  # type: ignore[misc]
    """Shows the current zoom of `place`, and records each zoom and pan in the history of `place`.

    `place.domain` gives the limits of the axes. `moved` is emitted after a zoom, pan, undo, redo or measurement.
    """

    moved = Signal()

    def __init__(self, place: Place) -> None:
        super().__init__(enableMenu=False, defaultPadding=0)
        self.place = place
        domain = place.domain
        self.disableAutoRange()
        self.setMouseEnabled(x=True, y=domain.vertical is not None)
        first, last = domain.extent
        self.setLimits(xMin=first, xMax=last, minXRange=min(domain.least_width, last - first))
        if domain.vertical:
            first, last = domain.vertical.extent
            self.setLimits(yMin=first, yMax=last, minYRange=min(domain.vertical.least_width, last - first))
        self._show(place.history.current)
        # A zoom that was carried over from another figure may reach beyond this one's limits.
        place.history.current = self._shown_zoom()

    def show_zoom(self, zoom: Zoom, gesture: str = "") -> None:
        self._show(zoom)
        self._record(gesture)

    def zoom_by(self, factor: float, about: QPointF) -> None:
        """Magnifies about a point of the scene, as far as the domain allows."""
        domain = self.place.domain
        # At the deepest zoom, an unlimited factor would make the view creep towards the pointer.
        factor = min(factor, max(self.place.width / domain.least_width, 1))
        centre = self.mapSceneToView(about)
        if domain.zooms_from_start:
            centre.setX(self.place.start)
        y_scale = 1 / factor if domain.vertical else None
        self.scaleBy(x=1 / factor, y=y_scale, center=centre)
        self._record(ZOOMING)

    def pan_by(self, share: float) -> None:
        """Moves right by this share of the view's width."""
        self.translateBy(x=share * self.place.width)
        self._record(PANNING)

    def step_history(self, forwards: bool) -> None:
        self.place.history.step(forwards)
        self._show(self.place.history.current)
        self.moved.emit()

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        """Measures the x range dragged over. Pans instead with Shift or the middle button, or if y zooms too."""
        event.accept()
        with_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if with_shift or event.button() == Qt.MouseButton.MiddleButton or self.place.domain.vertical:
            super().mouseDragEvent(event, axis)
            self._record(PANNING)
        else:
            self._measure(event.buttonDownScenePos(), event.scenePos())

    def _measure(self, pressed: QPointF, pointer: QPointF) -> None:
        left, right = sorted(self.mapSceneToView(point).x() for point in (pressed, pointer))
        start = max(left, self.place.start)
        end = min(right, self.place.end)
        self.place.measured = (start, end) if start < end else None
        self.moved.emit()

    def _show(self, zoom: Zoom) -> None:
        self.setRange(xRange=zoom.x, yRange=zoom.y, padding=0)

    def _shown_zoom(self) -> Zoom:
        (left, right), (bottom, top) = self.viewRange()
        return Zoom((left, right), (bottom, top) if self.place.domain.vertical else None)

    def _record(self, gesture: str) -> None:
        shown = self._shown_zoom()
        # At a limit pyqtgraph's range wavers in its last digits, which must not become an undo step.
        if _differ(shown, self.place.history.current):
            self.place.history.go(shown, gesture)
        self.moved.emit()


class BoxSurround(QGraphicsRectItem):
    """An invisible item that forwards drags to the view box when they begin outside the box, as over row titles."""

    def __init__(self, box: PlotBox) -> None:
        super().__init__()
        self._box = box
        self.setFlag(self.GraphicsItemFlag.ItemHasNoContents)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def mouseDragEvent(self, event: Any) -> None:
        self._box.mouseDragEvent(event)


def _differ(first: Zoom, second: Zoom) -> bool:
    if first.y and second.y and _has_moved(first.y, second.y):
        return True
    return _has_moved(first.x, second.x)


def _has_moved(stretch: Stretch, earlier: Stretch) -> bool:
    start, end = stretch
    return math.dist(stretch, earlier) > _LEAST_MOVE_SHARE * (end - start)
