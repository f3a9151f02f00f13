"""What stands in a view that has nothing to show: why, and what to do."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import design, theme

_BUTTON_HEIGHT_PX = 32


class Placeholder(QWidget):
    """Shows a title, a line of detail, and a button for each of the actions."""

    def __init__(self, title: str = "", detail: str = "", actions: Sequence[QAction] = ()) -> None:
        super().__init__()
        self.title = theme.label(title, scale=design.TITLE_TEXT)
        self.detail = theme.label(detail, muted=True)
        self.buttons = [_button_for(action) for action in actions]

        button_row = QHBoxLayout()
        button_row.addStretch()
        for button in self.buttons:
            button_row.addWidget(button)
        button_row.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(40, 0, 40, 0)
        layout.setSpacing(12)
        layout.addStretch(2)
        for text in (self.title, self.detail):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
            layout.addWidget(text)
        layout.addLayout(button_row)
        layout.addStretch(3)

    def button_of(self, action: QAction) -> QToolButton:
        return next(button for button in self.buttons if button.defaultAction() is action)

    def say(self, title: str, detail: str = "") -> None:
        self.title.setText(title)
        self.detail.setText(detail)


def _button_for(action: QAction) -> QToolButton:
    button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setDefaultAction(action)
    button.setMinimumHeight(_BUTTON_HEIGHT_PX)
    return button
