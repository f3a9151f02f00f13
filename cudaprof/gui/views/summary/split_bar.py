"""One bar that splits a time into parts, with their key below it."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.surface import SWATCH, Surface
from cudaprof.results.units import Unit, duration, show

_AFTER_SWATCH_PX = 5
_BETWEEN_KEYS_PX = 18


@dataclass(frozen=True)
class Part:
    title: str
    ns: int
    colour: int
    explanation: str


def paint_split_bar(surface: Surface, bar: QRectF, parts: Sequence[Part], hits: list[tuple[QRectF, Hit]]) -> float:
    """Adds what can be hovered over to `hits`, and gives where the key ends below."""
    whole_ns = max(sum(part.ns for part in parts), 1)
    left = bar.x()
    key = QRectF(bar.x(), bar.bottom() + 3, 0, surface.line_height)
    for part in parts:
        share = part.ns / whole_ns
        least_px = 1 if part.ns else 0
        piece = QRectF(left, bar.y(), max(share * bar.width(), least_px), bar.height())
        surface.painter.fillRect(piece, QColor(part.colour))
        left = piece.right()

        text = f"{part.title} {duration(part.ns)} ({show(100 * share, Unit.PERCENT)})"
        key.setWidth(SWATCH + _AFTER_SWATCH_PX + surface.width_of(text))
        if key.right() > bar.right() and key.x() > bar.x():
            key.moveTo(bar.x(), key.bottom())
        surface.swatch(key.x(), key.center().y(), part.colour)
        surface.text(key.adjusted(SWATCH + _AFTER_SWATCH_PX, 0, 0, 0), text)
        hits += [(QRectF(area), Hit(f"{text}. {part.explanation}")) for area in (piece, key)]
        key.translate(key.width() + _BETWEEN_KEYS_PX, 0)
    return key.bottom()
