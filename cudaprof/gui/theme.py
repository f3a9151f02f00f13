"""Colours, icons and text helpers that follow the palette, and so the system's light or dark scheme."""

import html

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QLabel

from cudaprof.resources import RESOURCES

ACCENT = QColor("#2f80d0")
WARNING = QColor("#d98e04")
ERROR = QColor("#d5482f")
_ICON_SIZES = (16, 20, 32, 40, 64)


def text_colour() -> QColor:
    return QApplication.palette().color(QPalette.ColorRole.Text)


def with_alpha(colour: QColor, alpha: float) -> QColor:
    faded = QColor(colour)
    faded.setAlphaF(alpha)
    return faded


def icon(name: str, colour: QColor | None = None) -> QIcon:
    """Drawn in the text's colour as it is now, so ask again when the palette changes."""
    svg = (RESOURCES / "icons" / f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(svg.replace(b"currentColor", (colour or text_colour()).name().encode())))
    result = QIcon()
    for mode, opacity in ((QIcon.Mode.Normal, 0.85), (QIcon.Mode.Disabled, 0.3)):
        for size in _ICON_SIZES:
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setOpacity(opacity)
                renderer.render(painter)
            result.addPixmap(pixmap, mode)
    return result


def tooltip(*paragraphs: str) -> str:
    """Qt guesses whether a tooltip is HTML, and `scale<float>` looks it. This one always is, and wraps."""
    return "".join(f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" for text in paragraphs if text)


def label(text: str = "", *, scale: float = 1, bold: bool = False, muted: bool = False, wrap: bool = True) -> QLabel:
    """Shows its text as it is, whatever that looks like."""
    result = QLabel()
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    result.setText(text)
    result.setWordWrap(wrap)
    font = result.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setBold(bold)
    result.setFont(font)
    if muted:
        result.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return result
