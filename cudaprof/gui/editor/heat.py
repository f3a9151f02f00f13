"""The margin that shows a line's or an instruction's share of a kernel's samples, and what it mostly waited for."""

from dataclasses import dataclass

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPalette
from PySide6.QtWidgets import QApplication

from cudaprof.gui.look import theme

_FONT_SCALE = 0.88
_WIDEST_SHARE = "100%"
_GAP_PX = 6
_BAR_ALPHA = 0.34
_STALE_BAR_ALPHA = 0.14
# Below this share, the figure is muted and the reason left to the tooltip.
_NOTABLE_PERCENT = 1


@dataclass(frozen=True)
class Heat:
    """What the margin shows for one row, and its tooltip's `sentences`.

    It `is_stale` if the source has been edited since it ran.
    """

    share_percent: float
    reason: str
    sentences: tuple[str, ...]
    is_stale: bool = False

    @property
    def is_notable(self) -> bool:
        return self.share_percent >= _NOTABLE_PERCENT


def share_text(percent: float) -> str:
    if 0 < percent < _NOTABLE_PERCENT:
        return f"<{_NOTABLE_PERCENT}%"
    return f"{percent:.0f}%"


class HeatMargin:
    """The heat of some rows, by their numbers. It is as wide as their reasons need, and has no width without any."""

    def __init__(self, heats: dict[int, Heat] | None = None) -> None:
        self.heats = heats or {}
        self._font = QFont(QApplication.font())
        self._font.setPointSizeF(_FONT_SCALE * self._font.pointSizeF())
        metrics = QFontMetrics(self._font)
        self._share_px = metrics.horizontalAdvance(_WIDEST_SHARE) + _GAP_PX
        reasons = {heat.reason for heat in self.heats.values() if heat.is_notable}
        reason_px = max(map(metrics.horizontalAdvance, reasons), default=0)
        self.width_px = self._share_px + reason_px + 2 * _GAP_PX if self.heats else 0

    def tip_of(self, row: int) -> str:
        """Returns a row's tooltip as HTML, which is empty without heat."""
        return theme.tooltip(*self.heats[row].sentences) if row in self.heats else ""

    def paint(self, painter: QPainter, row: int, row_rect: QRect, palette: QPalette) -> None:
        """Paints a row's heat at the left end of its rectangle."""
        heat = self.heats.get(row)
        if not heat:
            return
        cell = QRect(row_rect.x(), row_rect.y(), self.width_px, row_rect.height())
        muted = palette.placeholderText().color()
        bar = QRect(cell.x(), cell.y() + 1, round(cell.width() * heat.share_percent / 100), cell.height() - 2)
        if heat.is_stale:
            painter.fillRect(bar, theme.with_alpha(muted, _STALE_BAR_ALPHA))
        else:
            painter.fillRect(bar, theme.with_alpha(theme.WARNING, _BAR_ALPHA))

        painter.save()
        painter.setFont(self._font)
        painter.setPen(palette.text().color() if heat.is_notable and not heat.is_stale else muted)
        middle = Qt.AlignmentFlag.AlignVCenter
        share_cell = QRect(cell.x(), cell.y(), self._share_px, cell.height())
        painter.drawText(share_cell, middle | Qt.AlignmentFlag.AlignRight, share_text(heat.share_percent))
        if heat.is_notable:
            painter.drawText(cell.adjusted(self._share_px + _GAP_PX, 0, 0, 0), middle, heat.reason)
        painter.restore()
