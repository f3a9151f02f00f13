"""Colours, icons and text helpers that follow the palette, and so the system's light or dark scheme."""

import html
from dataclasses import dataclass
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
_ICON_SIZES_PX = (16, 20, 32, 40, 64)
_ICON_OPACITIES = {QIcon.Mode.Normal: 0.85, QIcon.Mode.Disabled: 0.3}
_MUTED_OPACITY = 0.6
_ARROW_TO_THE_RIGHT = (QPointF(-2, -4), QPointF(3, 0), QPointF(-2, 4))
_ARROW_DOWN = (QPointF(-4, -2), QPointF(4, -2), QPointF(0, 3))


class Scheme(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


@dataclass(frozen=True)
class _Shades:
    """The colours in which the light and the dark palette differ."""

    window: QColor
    base: QColor
    button: QColor
    text: QColor
    disabled_text: QColor
    link: QColor


_LIGHT = _Shades(
    window=QColor("#efefef"),
    base=QColor("#ffffff"),
    button=QColor("#efefef"),
    text=QColor("#16181b"),
    disabled_text=QColor("#9a9a9a"),
    link=ACCENT.darker(115),
)
_DARK = _Shades(
    window=QColor("#2a2c30"),
    base=QColor("#1d1f22"),
    button=QColor("#3a3d42"),
    text=QColor("#e4e6e9"),
    disabled_text=QColor("#7c7f85"),
    link=ACCENT.lighter(140),
)
_DARK_CHECK_BOX = QColor("#565a61")


def palette(dark: bool) -> QPalette:
    """Returns our own palette. On X11, Qt has no dark one unless the desktop brings it."""
    shades = _DARK if dark else _LIGHT
    Role = QPalette.ColorRole
    colours = {
        Role.Base: shades.base,
        Role.AlternateBase: shades.window,
        Role.ToolTipBase: shades.base,
        Role.ToolTipText: shades.text,
        Role.PlaceholderText: with_alpha(shades.text, _MUTED_OPACITY),
        Role.Highlight: ACCENT,
        Role.HighlightedText: ON_ACCENT,
        Role.Accent: ACCENT,
        Role.Link: shades.link,
        Role.LinkVisited: shades.link,
    }
    result = QPalette(shades.button, shades.window)
    for role, colour in colours.items():
        result.setColor(role, colour)
    for role in (Role.Text, Role.WindowText, Role.ButtonText):
        result.setColor(role, shades.text)
        result.setColor(QPalette.ColorGroup.Disabled, role, shades.disabled_text)
    return result


def apply(scheme: Scheme) -> None:
    """Gives the whole application the scheme's colours."""
    # An empty palette stands for the system's.
    if scheme == Scheme.SYSTEM:
        QApplication.setPalette(QPalette())
    else:
        QApplication.setPalette(palette(dark=scheme == Scheme.DARK))

    for_check_boxes = QPalette()  # An empty palette undoes what an earlier dark scheme set.
    if scheme == Scheme.DARK:
        # Qt's Fusion style outlines a check box darker than the dark window, so the box needs a lighter inside.
        for_check_boxes = QApplication.palette()
        for_check_boxes.setColor(QPalette.ColorRole.Base, _DARK_CHECK_BOX)
    QApplication.setPalette(for_check_boxes, "QCheckBox")  # type: ignore[arg-type]


def paint_fold_arrow(painter: QPainter, centre: QPointF, folded: bool, colour: QColor) -> None:
    corners = _ARROW_TO_THE_RIGHT if folded else _ARROW_DOWN
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon([centre + corner for corner in corners])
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
    """Returns an icon in `colour`, by default the present colour of text. Ask again when the palette changes."""
    colour = colour or text_colour()
    svg = (RESOURCES / "icons" / f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(svg.replace(b"currentColor", colour.name().encode())))
    result = QIcon()
    for mode, opacity in _ICON_OPACITIES.items():
        for size in _ICON_SIZES_PX:
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setOpacity(opacity)
                renderer.render(painter)
            result.addPixmap(pixmap, mode)
    return result


def tooltip(*paragraphs: str) -> str:
    """Returns plain texts as HTML that wraps. Qt would take a bare `scale<float>` for HTML, and drop part of it."""
    return "".join(f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" for text in paragraphs if text)


def label(text: str = "", *, scale: float = 1, bold: bool = False, muted: bool = False, wrap: bool = True) -> QLabel:
    """Returns a label whose text can be selected, and is never taken for HTML."""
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
    """Returns a flat button, which leaves the focus where it is."""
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
