"""The colours of code."""

from enum import Enum

from PySide6.QtGui import QColor

from cudaprof.gui.look import theme


class Ink(Enum):
    """A kind of text in code, with its colour on a light background and on a dark one."""

    COMMENT = "#67707a", "#8b949e"
    STRING = "#0a7a3c", "#8fd19e"
    DIRECTIVE = "#8a5a00", "#e0b060"
    CUDA = "#8a2bb8", "#d2a8ff"
    KEYWORD = "#0b5cad", "#79b8ff"
    NUMBER = "#b0440e", "#ffab70"

    def colour(self) -> QColor:
        """Returns the colour for the present palette."""
        on_light, on_dark = self.value
        return QColor(on_dark if theme.is_dark() else on_light)
