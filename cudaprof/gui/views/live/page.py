"""The page of a running recording: what it is doing, its buttons and, once there are any, its figures."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QStackedLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import design, theme
from cudaprof.gui.look.colours import Colours
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.views.live.board import Board
from cudaprof.gui.views.live.follower import Sight


class LivePage(QWidget):
    """Shows a `notice` in its middle until there are figures. Then its words and buttons stand above the `board`."""

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        self.notice = Placeholder(actions=actions)
        self.board = Board()
        self._title = theme.Line(bold=True)
        self._detail = theme.Line(muted=True)
        self._buttons = [QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon) for _ in actions]

        words = QVBoxLayout()
        words.setSpacing(design.TIGHT_PX)
        words.addWidget(self._title)
        words.addWidget(self._detail)
        heading = QHBoxLayout()
        heading.setContentsMargins(design.GAP_PX, design.GAP_PX, design.GAP_PX, 0)
        heading.addLayout(words, 1)
        for button, action in zip(self._buttons, actions, strict=True):
            button.setDefaultAction(action)
            heading.addWidget(button)
        self._figures = QWidget()
        column = QVBoxLayout(self._figures)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(heading)
        column.addWidget(self.board, 1)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self.notice)
        self._stack.addWidget(self._figures)

    def say(self, title: str, detail: str) -> None:
        self.notice.say(title, detail)
        self._title.setText(title)
        self._detail.setText(detail)

    def offer(self, actions: Sequence[QAction]) -> None:
        """Shows the buttons of only these actions."""
        for button in (*self.notice.buttons, *self._buttons):
            button.setVisible(button.defaultAction() in actions)

    def show_sight(self, sight: Sight | None, colours: Colours) -> None:
        self.board.show_sight(sight, colours)
        self._stack.setCurrentWidget(self._figures if sight and sight.picture.gauges else self.notice)
