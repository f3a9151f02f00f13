"""Colours, icons and text helpers that follow the palette, and so the system's light or dark scheme."""

import html
from enum import StrEnum
from functools import cache
from string import Template

from PySide6.QtCore import QByteArray, QDir, QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPaintEvent, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QLabel, QSizePolicy, QToolButton

from cudaprof.gui.look import design
from cudaprof.resources import RESOURCES

# These colours are for marks and fills, and serve both schemes. Text takes its colours from `shades`.
ACCENT = QColor("#4667ec")
WARNING = QColor("#bd7a00")
ERROR = QColor("#d5482f")
GOOD = QColor("#2e9459")
ON_ACCENT = QColor("white")
_ICON_SIZES_PX = (16, 20, 32, 40, 64)
_ICON_OPACITIES = {QIcon.Mode.Normal: 0.85, QIcon.Mode.Disabled: 0.3}
# The names of the application's properties that say which scheme is wanted.
_CHOSEN_SCHEME = "chosen_scheme"
_STARTED_DARK = "started_dark"
_ARROW_TO_THE_RIGHT = (QPointF(-2, -4), QPointF(3, 0), QPointF(-2, 4))
_ARROW_DOWN = (QPointF(-4, -2), QPointF(4, -2), QPointF(0, 3))


class Scheme(StrEnum):
    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


def install(application: QApplication) -> None:
    """Gives the application the window's look, in the system's scheme until `apply` chooses another."""
    if application.property(_CHOSEN_SCHEME) is None:
        # Under a style sheet, widgets would otherwise not inherit their parents' fonts and palettes.
        application.setAttribute(Qt.ApplicationAttribute.AA_UseStyleSheetPropagationInWidgetStyles)
        application.setStyle("Fusion")
        application.setProperty(_STARTED_DARK, is_dark())
        QDir.addSearchPath("controls", str(RESOURCES / "controls"))
        application.styleHints().colorSchemeChanged.connect(lambda: apply(application.property(_CHOSEN_SCHEME)))
    apply(Scheme.SYSTEM)


def apply(scheme: Scheme) -> None:
    """Gives the whole application the scheme's colours."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setProperty(_CHOSEN_SCHEME, str(scheme))
    dark = _system_is_dark(application) if scheme == Scheme.SYSTEM else scheme == Scheme.DARK
    style_sheet = _style_sheet(_shades_for(dark))
    # Setting a style sheet polishes every widget again, even if it is the same.
    if style_sheet != application.styleSheet():
        application.setPalette(palette(dark))
        application.setStyleSheet(style_sheet)


def _system_is_dark(application: QApplication) -> bool:
    """Asks the desktop. If that does not say, the palette with which it started the application tells."""
    scheme = application.styleHints().colorScheme()
    if scheme == Qt.ColorScheme.Unknown:
        return bool(application.property(_STARTED_DARK))
    return scheme == Qt.ColorScheme.Dark


def _shades_for(dark: bool) -> design.Shades:
    return design.DARK if dark else design.LIGHT


def shades() -> design.Shades:
    """Returns the colours of the present scheme. Ask again when the palette changes."""
    return _shades_for(is_dark())


def palette(dark: bool) -> QPalette:
    colours = _shades_for(dark)
    Role = QPalette.ColorRole
    by_role = {
        Role.Base: colours.sheet,
        Role.AlternateBase: colours.chrome,
        Role.Mid: colours.hairline,
        Role.ToolTipBase: colours.chrome,
        Role.ToolTipText: colours.text,
        Role.PlaceholderText: colours.muted_text,
        Role.Highlight: ACCENT,
        Role.HighlightedText: ON_ACCENT,
        Role.Accent: ACCENT,
        Role.Link: colours.link,
        Role.LinkVisited: colours.link,
    }
    result = QPalette(colours.chrome, colours.sheet)
    for role, colour in by_role.items():
        result.setColor(role, colour)
    for role in (Role.Text, Role.WindowText, Role.ButtonText):
        result.setColor(role, colours.text)
        result.setColor(QPalette.ColorGroup.Disabled, role, colours.disabled_text)
    return result


def _style_sheet(colours: design.Shades) -> str:
    by_name = vars(colours) | {"accent": ACCENT, "on_accent": ON_ACCENT}
    lengths_px = {"tight": design.TIGHT_PX, "gap": design.GAP_PX, "wide": design.WIDE_PX, "corner": design.CORNER_PX}
    values = {name: colour.name() for name, colour in by_name.items()}
    values |= {name: f"{length}px" for name, length in lengths_px.items()}
    return Template((RESOURCES / "window.qss").read_text()).substitute(values)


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
    return QIcon(_icon(name, (colour or text_colour()).name()))


@cache
def _icon(name: str, colour_name: str) -> QIcon:
    svg = (RESOURCES / "icons" / f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(svg.replace(b"currentColor", colour_name.encode())))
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
    """Returns a flat button, which Tab reaches. A click leaves the focus where it is."""
    result = QToolButton(autoRaise=True)
    result.setText(text)
    result.setToolTip(tooltip(tip))
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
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
