"""Places the roofline's labels clear of its lines, its dots and each other."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPainterPathStroker, QPolygonF

from cudaprof.gui.plots.surface import Surface

_GAP_PX = 4
_BEFORE_LINE_PX = 12


class Labels:
    """Paints labels within `area`, and remembers what room is taken. All points are in pixels."""

    def __init__(self, surface: Surface, area: QRectF) -> None:
        self._surface = surface
        self._area = area
        self._lines: list[QPainterPath] = []
        # The rectangles of the dots, and of the labels painted so far.
        self._taken: list[QRectF] = []

    def avoid_line(self, corners: Sequence[QPointF]) -> None:
        line = QPainterPath()
        line.addPolygon(QPolygonF(corners))
        # The line's outline is kept, since Qt's `intersects` would treat the bare line as the edge of a filled shape.
        self._lines.append(QPainterPathStroker().createStroke(line))

    def avoid_dot(self, centre: QPointF, radius_px: float) -> None:
        corner = QPointF(radius_px, radius_px)
        self._taken.append(QRectF(centre - corner, centre + corner))

    def paint_before(self, text: str, point: QPointF) -> None:
        """Paints a muted label above and to the left of a point of a rising line, if that point is in view."""
        label = self._rect_for(text)
        label.moveBottomRight(point - QPointF(_BEFORE_LINE_PX, 0))
        label.moveLeft(max(label.x(), self._area.x() + _GAP_PX))
        if self._area.contains(point):
            self._surface.text(label, text, colour=self._surface.muted)
            self._taken.append(label)

    def paint_beside(self, text: str, centre: QPointF, radius_px: float) -> None:
        """Paints a label at the first free place around a dot. It lies on a line only if no other place is free."""
        if not self._area.contains(centre):
            return
        places = _places_around(centre, radius_px + _GAP_PX, self._rect_for(text), self._area)
        free = [place for place in places if self._area.contains(place) and not _meets(place, self._taken)]
        off_lines = [place for place in free if not _meets(place, self._lines)]
        if free:
            label = (off_lines or free)[0]
            self._surface.text(label, text)
            self._taken.append(label)

    def _rect_for(self, text: str) -> QRectF:
        return QRectF(0, 0, self._surface.width_of(text), self._surface.metrics.height())


def _meets(label: QRectF, shapes: Sequence[QRectF | QPainterPath]) -> bool:
    return any(shape.intersects(label) for shape in shapes)


def _places_around(centre: QPointF, distance_px: float, label: QRectF, area: QRectF) -> list[QRectF]:
    """Returns the places for a label, best first. Above comes last, since a roof's line often runs there."""
    right = centre.x() + distance_px
    left = centre.x() - distance_px - label.width()
    # These are values of x and y for the label's top left corner.
    # Above or below the dot, a label is centred as far as the area's edges let it.
    middle = max(min(centre.x() - label.width() / 2, area.right() - label.width()), area.left())
    level = centre.y() - label.height() / 2
    lower = centre.y()
    below = centre.y() + distance_px
    above = centre.y() - distance_px - label.height()
    beside = [(right, level), (right, lower), (left, level), (left, lower)]
    farther = [(right, below), (left, below), (middle, below)]
    # Two dots may lie on each other, and their labels are then stacked.
    stacked = [(middle, below + lines * label.height()) for lines in (0.5, 1)]
    return [label.translated(x, y) for x, y in (*beside, *farther, *stacked, (middle, above))]
