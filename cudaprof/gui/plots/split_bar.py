"""One bar that splits a time or a size into parts, with a legend below the bar."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import KEY_INDENT_PX, Surface
from cudaprof.results.units import Unit, show

_BAR_PX = 22
_ABOVE_BAR_PX = 2
_BELOW_BAR_PX = 3
_BETWEEN_KEYS_PX = 18


@dataclass(frozen=True)
class Part:
    title: str
    amount: int
    colour: int
    explanation: str


def paint_split_bar(
    surface: Surface, heading: QRectF, parts: Sequence[Part], spots: Spots, unit: Unit = Unit.DURATION
) -> float:
    """Paints the bar and its legend below the line `heading`. Returns the height from that line's top down."""
    whole = max(sum(part.amount for part in parts), 1)
    bar = QRectF(heading.x(), heading.bottom() + _ABOVE_BAR_PX, heading.width(), _BAR_PX)
    left = bar.x()
    # The place of the next entry in the legend.
    key = QRectF(bar.x(), bar.bottom() + _BELOW_BAR_PX, 0, surface.line_height)
    for part in parts:
        share = part.amount / whole
        least_px = 1 if part.amount else 0
        piece = QRectF(left, bar.y(), max(share * bar.width(), least_px), bar.height())
        surface.painter.fillRect(piece, QColor(part.colour))
        left = piece.right()

        text = f"{part.title} {show(part.amount, unit)} ({show(100 * share, Unit.PERCENT)})"
        key.setWidth(KEY_INDENT_PX + surface.width_of(text))
        needs_new_line = key.right() > bar.right() and key.x() > bar.x()
        if needs_new_line:
            key.moveTo(bar.x(), key.bottom())
        surface.key(key, text, part.colour)

        hit = Hit(f"{text}. {part.explanation}")
        spots.add(piece, hit)
        spots.add(key, hit)
        key.translate(key.width() + _BETWEEN_KEYS_PX, 0)
    return key.bottom() - heading.y()
