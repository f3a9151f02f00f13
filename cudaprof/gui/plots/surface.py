"""What figures paint on."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPalette, qGray

from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import Argb
from cudaprof.trace.arrays import Integers, groups

LEFT, CENTRE, RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
SWATCH = 10
# More bars than this are quicker to paint as one image.
_MOST_RECTANGLES = 300


def runs(*values: NDArray[np.generic]) -> tuple[Integers, Integers]:
    """Where each stretch in which none of these arrays changes begins and ends."""
    changes = np.flatnonzero(np.any([each[1:] != each[:-1] for each in values], axis=0)) + 1
    return np.append(0, changes), np.append(changes, len(values[0]))


class Surface:
    """`ratio` is pixels for each unit of length. A `vector` surface is given no images."""

    def __init__(self, painter: QPainter, palette: QPalette, font: QFont, ratio: float, vector: bool = False) -> None:
        self.painter, self.ratio, self.vector = painter, ratio, vector
        self.background, self.ink = palette.base().color(), palette.text().color()
        self.muted, self.grid, self.shade = (self.mixed(share) for share in (0.66, 0.13, 0.05))
        self._font, self._bold = font, QFont(font)
        self._bold.setBold(True)
        painter.setFont(font)
        self.metrics = painter.fontMetrics()
        self.line_height = self.metrics.height() + 4

    def mixed(self, ink_share: float) -> QColor:
        pairs = ((part(self.ink), part(self.background)) for part in (QColor.red, QColor.green, QColor.blue))
        return QColor(*(round(ink * ink_share + back * (1 - ink_share)) for ink, back in pairs))

    def columns(self, rect: QRectF) -> int:
        return max(round(rect.width() * self.ratio), 1)

    def width_of(self, text: str) -> int:
        return self.metrics.horizontalAdvance(text)

    def text(
        self, rect: QRectF, text: str, side: Qt.AlignmentFlag = LEFT, colour: QColor | None = None, bold: bool = False
    ) -> None:
        """One line, cut to fit."""
        painter = self.painter
        if bold:
            painter.setFont(self._bold)
        metrics = painter.fontMetrics() if bold else self.metrics
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, round(rect.width()) + 1)
        spare = 0 if side == LEFT else (rect.width() - metrics.horizontalAdvance(text)) / (2 if side == CENTRE else 1)
        painter.setPen(colour or self.ink)
        baseline = rect.center().y() + (metrics.ascent() - metrics.descent()) / 2
        painter.drawText(QPointF(round(rect.x() + spare), round(baseline)), text)
        if bold:
            painter.setFont(self._font)

    def paragraph(self, at: QRectF, text: str, colour: QColor | None = None) -> float:
        """Wrapped to the width of `at`, from its top on. Gives the height that it took."""
        room = QRectF(at.x(), at.y(), at.width(), 10_000)
        self.painter.setPen(colour or self.ink)
        return self.painter.drawText(room, Qt.TextFlag.TextWordWrap, text).height() + 2

    def fill(self, x: float, y: float, width: float, height: float, colour: QColor) -> None:
        self.painter.fillRect(QRectF(x, y, width, height), colour)

    def swatch(self, x: float, centre_y: float, colour: int) -> None:
        self.fill(x, round(centre_y - SWATCH / 2), SWATCH, SWATCH, QColor(colour))

    def fold_arrow(self, centre: QPointF, folded: bool) -> None:
        theme.paint_fold_arrow(self.painter, centre, folded, self.muted)

    def ink_on(self, colour: QColor) -> QColor:
        if colour.alphaF() < 0.5:
            return self.muted
        return QColor("black" if qGray(colour.rgb()) > 128 else "white")

    def highlight(self, rect: QRectF) -> None:
        self.painter.fillRect(rect, theme.with_alpha(theme.ACCENT, 0.2))

    def strip(self, rect: QRectF, colours: Argb) -> None:
        """Fills `rect` with columns of these colours."""
        if self.vector:
            self.bars(rect, colours, np.ones(len(colours)))
        else:
            self.painter.drawImage(rect, QImage(colours.data, len(colours), 1, QImage.Format.Format_ARGB32))

    def bars(
        self, rect: QRectF, colours: Argb, tops: NDArray[np.floating], bottoms: NDArray[np.floating] | None = None
    ) -> None:
        """Columns between these shares of `rect`'s height. None is thinner than a pixel."""
        pixels = rect.height() * self.ratio
        low = np.zeros(len(tops)) if bottoms is None else np.floor(bottoms.clip(0, 1) * pixels).clip(0, pixels - 1)
        high = np.maximum(np.rint(tops.clip(0, 1) * pixels), low + 1)
        first, after = runs(colours, high, low)
        if len(first) > _MOST_RECTANGLES and not self.vector:
            self._bars_as_image(rect, colours, low.astype(np.int16), high.astype(np.int16))
            return
        step = rect.width() / len(colours)
        sides = (rect.x() + first * step, rect.bottom() - high[first] / self.ratio, (after - first) * step)
        boxes = np.column_stack([*sides, (high - low)[first] / self.ratio])
        self.painter.setPen(Qt.PenStyle.NoPen)
        for colour, members in groups(colours[first]):
            if colour >> 24:
                self.painter.setBrush(QColor.fromRgba(colour))
                self.painter.drawRects([QRectF(*box) for box in boxes[members].tolist()])
        self.painter.setBrush(Qt.BrushStyle.NoBrush)

    def _bars_as_image(self, rect: QRectF, colours: Argb, low: NDArray[np.int16], high: NDArray[np.int16]) -> None:
        levels = np.arange(high.max() - 1, -1, -1, dtype=np.int16)[:, None]
        pixels = ((levels < high) & (levels >= low) if low.any() else levels < high) * _premultiplied(colours)
        image = QImage(pixels.data, len(colours), len(levels), QImage.Format.Format_ARGB32_Premultiplied)
        self.painter.drawImage(rect.adjusted(0, rect.height() - len(levels) / self.ratio, 0, 0), image)


def _premultiplied(colours: Argb) -> Argb:
    image = QImage(colours.data, len(colours), 1, QImage.Format.Format_ARGB32)
    image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return np.frombuffer(image.constBits(), np.uint32).copy()
