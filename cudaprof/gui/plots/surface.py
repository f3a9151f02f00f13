"""A painter for what pyqtgraph has no item for: plain text that is cut to fit, and bars sampled for each pixel."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPalette

from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import Argb
from cudaprof.gui.plots.look import BELOW_PARAGRAPH_PX, ENDLESS_PX, Look
from cudaprof.trace.arrays import Integers, groups

LEFT = Qt.AlignmentFlag.AlignLeft
CENTRE = Qt.AlignmentFlag.AlignHCenter
RIGHT = Qt.AlignmentFlag.AlignRight
_SWATCH_PX = 10
# The text of a legend's entry begins this far from the left of its swatch.
KEY_INDENT_PX = _SWATCH_PX + 5

# More bars than this are quicker to paint as one image.
_MOST_RECTANGLES = 300
# At most this many of the highest bars, called spikes, are kept out of that image.
_MOST_SPIKES = 60
_HIGHLIGHT_OPACITY = 0.2
_ALPHA_SHIFT = 24


def unchanging_stretches(*arrays: NDArray[np.generic]) -> tuple[Integers, Integers]:
    """Returns the first index, and the one after the last, of each stretch in which none of the arrays changes."""
    is_bound = np.zeros(len(arrays[0]) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    for array in arrays:
        is_bound[1:-1] |= array[1:] != array[:-1]
    (bounds,) = is_bound.nonzero()
    return bounds[:-1], bounds[1:]


class Surface(Look):
    """A `QPainter` with the colours and the font of a `Look`. A `vector` surface is for SVG, and paints no images.

    Lengths are in Qt's pixels, each of which is `pixel_ratio` of the device's. A *column* is a vertical strip
    of a rectangle. Arrays have an entry for each column from left to right, and the columns are equally wide.
    """

    def __init__(
        self, painter: QPainter, palette: QPalette, font: QFont, pixel_ratio: float, vector: bool = False
    ) -> None:
        super().__init__(palette, font)
        self.painter = painter
        self.pixel_ratio = pixel_ratio
        self.vector = vector
        painter.setFont(font)

    @classmethod
    def on(cls, painter: QPainter, look: Look, vector: bool) -> Self:
        horizontal_scale = painter.deviceTransform().m11()
        return cls(painter, look.palette, look.font, pixel_ratio=horizontal_scale, vector=vector)

    def columns(self, rect: QRectF) -> int:
        """Returns how many of the device's pixels the rectangle is wide."""
        return max(round(rect.width() * self.pixel_ratio), 1)

    def text(
        self, rect: QRectF, text: str, side: Qt.AlignmentFlag = LEFT, colour: QColor | None = None, bold: bool = False
    ) -> None:
        """Paints one line of plain text, cut to fit."""
        metrics = self.metrics
        if bold:
            bold_font = QFont(self.font)
            bold_font.setBold(True)
            self.painter.setFont(bold_font)
            metrics = QFontMetrics(bold_font)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, round(rect.width()) + 1)
        x = rect.x()
        if side == CENTRE:
            x += (rect.width() - metrics.horizontalAdvance(text)) / 2
        elif side == RIGHT:
            x += rect.width() - metrics.horizontalAdvance(text)
        baseline = rect.center().y() + (metrics.ascent() - metrics.descent()) / 2
        self.painter.setPen(colour or self.ink)
        # Rounding would send halves to the even pixel, and so space rows of an odd height unevenly.
        self.painter.drawText(QPointF(round(x), math.floor(baseline)), text)
        if bold:
            self.painter.setFont(self.font)

    def paragraph(self, first_line: QRectF, text: str, colour: QColor | None = None) -> float:
        """Paints a text that is wrapped to the width of `first_line`, and returns the height that it took."""
        room = QRectF(first_line.x(), first_line.y(), first_line.width(), ENDLESS_PX)
        self.painter.setPen(colour or self.ink)
        return self.painter.drawText(room, Qt.TextFlag.TextWordWrap, text).height() + BELOW_PARAGRAPH_PX

    def fill(self, x: float, y: float, width: float, height: float, colour: QColor) -> None:
        self.painter.fillRect(QRectF(x, y, width, height), colour)

    def swatch(self, x: float, centre_y: float, colour: int) -> None:
        """Paints a small square. It is opaque unless the colour has an alpha."""
        shown = QColor.fromRgba(colour) if colour >> _ALPHA_SHIFT else QColor(colour)
        self.fill(x, round(centre_y - _SWATCH_PX / 2), _SWATCH_PX, _SWATCH_PX, shown)

    def key(self, rect: QRectF, text: str, colour: int) -> None:
        """Paints a swatch of the colour, and after it the text that says what the colour means."""
        self.swatch(rect.x(), rect.center().y(), colour)
        self.text(rect.adjusted(KEY_INDENT_PX, 0, 0, 0), text)

    def fold_arrow(self, centre: QPointF, folded: bool) -> None:
        theme.paint_fold_arrow(self.painter, centre, folded, self.muted)

    def highlight(self, rect: QRectF) -> None:
        self.painter.fillRect(rect, theme.with_alpha(theme.ACCENT, _HIGHLIGHT_OPACITY))

    def strip(self, rect: QRectF, colours: Argb) -> None:
        """Fills the rectangle with columns of these colours."""
        if self.vector:
            self.bars(rect, colours, np.ones(len(colours)))
        else:
            self.painter.drawImage(rect, QImage(colours.data, len(colours), 1, QImage.Format.Format_ARGB32))

    def bars(
        self, rect: QRectF, colours: Argb, tops: NDArray[np.floating], bottoms: NDArray[np.floating] | None = None
    ) -> None:
        """Paints a column of each colour, at least a pixel high. `tops` and `bottoms` are shares of the height."""
        device_height = rect.height() * self.pixel_ratio
        # The ends of each column, in the device's pixels above the rectangle's bottom.
        low = np.zeros(len(tops))
        if bottoms is not None:
            low = np.floor(bottoms.clip(0, 1) * device_height).clip(0, device_height - 1)
        high = np.maximum(np.rint(tops.clip(0, 1) * device_height), low + 1)
        # Neighbouring columns that are alike make one rectangle, from column `first` to just before `after`.
        first, after = unchanging_stretches(colours, high, low)
        if len(first) > _MOST_RECTANGLES and not self.vector:
            # An image costs as much as its highest column, so the few spikes stay rectangles.
            image_height = np.sort(high[first])[-_MOST_SPIKES]
            high_in_image = np.where(high > image_height, 0, high)
            self._bars_as_image(rect, colours, low.astype(np.int16), high_in_image.astype(np.int16))
            is_spike = high[first] > image_height
            first = first[is_spike]
            after = after[is_spike]

        column_width = rect.width() / len(colours)
        xs = rect.x() + first * column_width
        ys = rect.bottom() - high[first] / self.pixel_ratio
        widths = (after - first) * column_width
        heights = (high - low)[first] / self.pixel_ratio
        boxes = np.column_stack([xs, ys, widths, heights])
        self.painter.setPen(Qt.PenStyle.NoPen)
        for colour, members in groups(colours[first]):
            alpha = colour >> _ALPHA_SHIFT
            if alpha:
                self.painter.setBrush(QColor.fromRgba(colour))
                self.painter.drawRects([QRectF(*box) for box in boxes[members].tolist()])
        self.painter.setBrush(Qt.BrushStyle.NoBrush)

    def _bars_as_image(self, rect: QRectF, colours: Argb, low: NDArray[np.int16], high: NDArray[np.int16]) -> None:
        # `levels` has how high each row of the image lies, top row first. `covered` and `pixels` are rows by columns.
        levels = np.arange(high.max() - 1, -1, -1, dtype=np.int16)[:, None]
        covered = levels < high
        if low.any():
            covered &= levels >= low
        # What is not covered becomes 0, which is transparent.
        pixels = covered * premultiplied(colours)
        image = QImage(pixels.data, len(colours), len(levels), QImage.Format.Format_ARGB32_Premultiplied)
        self.painter.drawImage(rect.adjusted(0, rect.height() - len(levels) / self.pixel_ratio, 0, 0), image)


def premultiplied(colours: Argb) -> Argb:
    """Returns the colours with each channel multiplied by the alpha, which is the form that Qt paints from."""
    image = QImage(colours.data, len(colours), 1, QImage.Format.Format_ARGB32)
    image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return np.frombuffer(image.constBits(), np.uint32).copy()
