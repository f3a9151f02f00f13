"""Messages that stay in view and block nothing."""

from enum import Enum

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme


class Severity(Enum):
    INFORMATION = "information", theme.ACCENT
    WARNING = "warning", theme.WARNING
    ERROR = "warning", theme.ERROR


class Banner(QWidget):
    def __init__(self, text: str, severity: Severity) -> None:
        super().__init__()
        name, self._colour = severity.value
        self._icon = theme.icon(name, self._colour)
        self.text = text
        self.severity = severity
        self.dismiss = QToolButton(autoRaise=True)
        self.dismiss.setIcon(theme.icon("close"))
        self.dismiss.setToolTip("Dismiss")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(34, 3, 3, 3)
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
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
            self._icon.paint(painter, 9, (self.height() - 18) // 2, 18, 18)


class Banners(QWidget):
    """Shows a few at a time. Dismissing one brings the next."""

    MOST_SHOWN = 3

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
        for banner in [banner for banner in self._banners if severity in (None, banner.severity)]:
            self._remove(banner)

    def withdraw(self, text: str) -> None:
        for banner in [banner for banner in self._banners if banner.text == text]:
            self._remove(banner)

    def _remove(self, banner: Banner) -> None:
        self._banners.remove(banner)
        banner.hide()
        banner.deleteLater()
        self._arrange()

    def _arrange(self) -> None:
        errors_first = sorted(self._banners, key=lambda banner: banner.severity is not Severity.ERROR)
        for place, banner in enumerate(errors_first):
            banner.setVisible(place < self.MOST_SHOWN)
        self.setVisible(bool(self._banners))
