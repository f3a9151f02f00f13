"""The colours and the font of a plot."""

from functools import cached_property

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPalette, qGray

# A height that no text reaches.
ENDLESS_PX = 10_000
BELOW_PARAGRAPH_PX = 2
_LINE_SPACING_PX = 4
_MID_GREY = 128


class Look:
    """The colours and the measures of text that follow from a palette and a font. `ink` is the colour of text."""

    def __init__(self, palette: QPalette, font: QFont) -> None:
        self.palette = palette
        self.font = font
        self.background = palette.base().color()
        self.ink = palette.text().color()
        self.metrics = QFontMetrics(font)
        self.line_height = self.metrics.height() + _LINE_SPACING_PX

    @cached_property
    def muted(self) -> QColor:
        return self.mixed(0.66)

    @cached_property
    def grid(self) -> QColor:
        return self.mixed(0.13)

    @cached_property
    def shade(self) -> QColor:
        return self.mixed(0.05)

    @property
    def is_dark(self) -> bool:
        return qGray(self.background.rgb()) < _MID_GREY

    def mixed(self, ink_share: float) -> QColor:
        """Returns the opaque colour that lies this share of the way from the background to the ink."""
        channels = []
        for channel in (QColor.red, QColor.green, QColor.blue):
            channels.append(round(channel(self.ink) * ink_share + channel(self.background) * (1 - ink_share)))
        return QColor(*channels)

    def ink_on(self, colour: QColor) -> QColor:
        """Returns a colour for text that is readable on a background of `colour`."""
        if colour.alphaF() < 0.5:  # The plot's own background mostly shows through.
            return self.muted
        return QColor("black" if qGray(colour.rgb()) > _MID_GREY else "white")

    def width_of(self, text: str) -> int:
        return self.metrics.horizontalAdvance(text)

    def paragraph_height(self, text: str, width_px: float) -> float:
        """Returns the height of a text that is wrapped to this width."""
        wrapped = self.metrics.boundingRect(0, 0, int(width_px), ENDLESS_PX, Qt.TextFlag.TextWordWrap, text)
        return wrapped.height() + BELOW_PARAGRAPH_PX
