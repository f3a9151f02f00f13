"""Colours, icons and text helpers that follow the palette, and so the system's light or dark scheme."""

import html
from enum import StrEnum

from PySide6.QtCore import QByteArray, QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPaintEvent, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QLabel, QSizePolicy, QToolButton

from cudaprof.resources import RESOURCES

ACCENT = QColor("#2f80d0")
WARNING = QColor("#d98e04")
ERROR = QColor("#d5482f")
GOOD = QColor("#2e9459")
ON_ACCENT = QColor("white")
_ICON_SIZES = (16, 20, 32, 40, 64)


class Scheme(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


def palette(dark: bool) -> QPalette:
    """Our own, since on X11 Qt has no dark scheme unless the desktop brings one."""
    window, base, text, button = map(
        QColor, ("#2a2c30", "#1d1f22", "#e4e6e9", "#3a3d42") if dark else ("#efefef", "#ffffff", "#16181b", "#efefef")
    )
    result, role = QPalette(button, window), QPalette.ColorRole
    for roles, colour in (
        ((role.Base, role.ToolTipBase), base),
        ((role.AlternateBase,), window),
        ((role.Text, role.WindowText, role.ButtonText, role.ToolTipText), text),
        ((role.PlaceholderText,), with_alpha(text, 0.6)),
        ((role.Highlight, role.Accent), ACCENT),
        ((role.HighlightedText,), ON_ACCENT),
        ((role.Link, role.LinkVisited), ACCENT.lighter(140) if dark else ACCENT.darker(115)),
    ):
        for each in roles:
            result.setColor(each, colour)
    for each in (role.Text, role.WindowText, role.ButtonText):
        result.setColor(QPalette.ColorGroup.Disabled, each, QColor("#7c7f85" if dark else "#9a9a9a"))
    return result


def apply(scheme: str) -> None:
    """`system`, `light` or `dark`."""
    QApplication.setPalette(QPalette() if scheme == "system" else palette(scheme == "dark"))
    boxes = QApplication.palette()
    if scheme == "dark":  # Fusion outlines a check box in a darker colour still.
        boxes.setColor(QPalette.ColorRole.Base, QColor("#565a61"))
    QApplication.setPalette(boxes if scheme == "dark" else QPalette(), "QCheckBox")  # type: ignore[arg-type]


def paint_fold_arrow(painter: QPainter, centre: QPointF, folded: bool, colour: QColor) -> None:
    corners = ((-2, -4), (3, 0), (-2, 4)) if folded else ((-4, -2), (4, -2), (0, 3))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon([centre + QPointF(*corner) for corner in corners])
    painter.restore()


def text_colour() -> QColor:
    return QApplication.palette().color(QPalette.ColorRole.Text)


def is_dark() -> bool:
    return QApplication.palette().base().color().lightnessF() < 0.5


def fixed_font() -> QFont:
    return QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)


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


def button(text: str, tip: str = "") -> QToolButton:
    """A flat one, which leaves the focus where it is."""
    result = QToolButton(autoRaise=True)
    result.setText(text)
    result.setToolTip(tooltip(tip))
    result.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return result


class Line(QLabel):
    """One line of plain text that takes any width, and ends in … if it must."""

    def __init__(self, muted: bool = False, bold: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setForegroundRole(QPalette.ColorRole.PlaceholderText if muted else QPalette.ColorRole.WindowText)
        font = self.font()
        font.setBold(bold)
        self.setFont(font)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)
