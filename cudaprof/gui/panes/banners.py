"""Messages that stay in view and block nothing."""

from enum import Enum

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme

_ICON_LEFT_PX = 9
_ICON_PX = 18
_TEXT_LEFT_PX = 34
_CORNER_PX = 4
_MOST_SHOWN = 3


class Severity(Enum):
    """How grave a message is. The value holds the name of its icon, and its colour."""

    INFORMATION = "information", theme.ACCENT
    WARNING = "warning", theme.WARNING
    ERROR = "warning", theme.ERROR


class Banner(QWidget):
    def __init__(self, text: str, severity: Severity) -> None:
        super().__init__()
        icon_name, self._colour = severity.value
        self._icon = theme.icon(icon_name, self._colour)
        self.text = text
        self.severity = severity
        self.dismiss = QToolButton(autoRaise=True)
        self.dismiss.setIcon(theme.icon("close"))
        self.dismiss.setToolTip("Dismiss")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(_TEXT_LEFT_PX, 3, 3, 3)
        layout.addWidget(theme.label(text), 1)
        layout.addWidget(self.dismiss, 0, Qt.AlignmentFlag.AlignTop)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.dismiss.setIcon(theme.icon("close"))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.with_alpha(self._colour, 0.55))
            painter.setBrush(theme.with_alpha(self._colour, 0.14))
            # A line is sharp if it runs through the middle of its pixels.
            outline = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.drawRoundedRect(outline, _CORNER_PX, _CORNER_PX)
            icon_top_px = (self.height() - _ICON_PX) // 2
            self._icon.paint(painter, _ICON_LEFT_PX, icon_top_px, _ICON_PX, _ICON_PX)


class Banners(QWidget):
    """A stack of banners. Only a few are shown at a time, errors by preference. Dismissing one shows the next."""

    def __init__(self) -> None:
        super().__init__()
        self._banners: list[Banner] = []
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(4)
        self.hide()

    @property
    def texts(self) -> list[str]:
        return [banner.text for banner in self._banners]

    def add(self, text: str, severity: Severity) -> None:
        if text not in self.texts:
            banner = Banner(text, severity)
            banner.dismiss.clicked.connect(lambda: self._remove(banner))
            self._banners.append(banner)
            self._layout.addWidget(banner)
            self._arrange()

    def clear(self, severity: Severity | None = None) -> None:
        """Removes the banners of one severity, or all."""
        for banner in list(self._banners):
            if severity is None or banner.severity is severity:
                self._remove(banner)

    def withdraw(self, text: str) -> None:
        for banner in list(self._banners):
            if banner.text == text:
                self._remove(banner)

    def _remove(self, banner: Banner) -> None:
        self._banners.remove(banner)
        banner.hide()
        banner.deleteLater()
        self._arrange()

    def _arrange(self) -> None:
        errors_first = sorted(self._banners, key=lambda banner: banner.severity is not Severity.ERROR)
        for place, banner in enumerate(errors_first):
            banner.setVisible(place < _MOST_SHOWN)
        self.setVisible(bool(self._banners))
