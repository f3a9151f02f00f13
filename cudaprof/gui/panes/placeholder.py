"""What stands in a view that has nothing to show: why, and what to do."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme


class Placeholder(QWidget):
    def __init__(self, title: str = "", detail: str = "", actions: Sequence[QAction] = ()) -> None:
        super().__init__()
        self.title = theme.label(title, scale=1.35)
        self.detail = theme.label(detail, muted=True)
        buttons = QHBoxLayout()
        buttons.addStretch()
        self.buttons = [QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon) for _ in actions]
        for action, button in zip(actions, self.buttons, strict=True):
            button.setDefaultAction(action)
            button.setMinimumHeight(32)
            buttons.addWidget(button)
        buttons.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(40, 0, 40, 0)
        layout.setSpacing(12)
        layout.addStretch(2)
        for text in (self.title, self.detail):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
            layout.addWidget(text)
        layout.addLayout(buttons)
        layout.addStretch(3)

    def button_of(self, action: QAction) -> QToolButton:
        return next(button for button in self.buttons if button.defaultAction() is action)

    def say(self, title: str, detail: str = "") -> None:
        self.title.setText(title)
        self.detail.setText(detail)
