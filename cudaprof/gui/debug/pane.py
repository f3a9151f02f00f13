"""What the debugger's panes share: each asks only while it is in view, and only if its answer may differ."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from cudaprof.debugger.position import Position
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State

T = TypeVar("T")
NOT_DEBUGGING = "No program is being debugged. Debug > Start Debugging starts one."
RUNNING = "The program is running. Debug > Pause stops it."
# A step is mostly over sooner, and the panes should not blink.
_STALE_AFTER_MS = 700


def lay_out(pane: QWidget, bar: list[QWidget], body: QWidget) -> None:
    row, layout = QHBoxLayout(), QVBoxLayout(pane)
    for widget in bar:
        row.addWidget(widget, isinstance(widget, QLineEdit))
    layout.setContentsMargins(2, 2, 2, 2)
    layout.setSpacing(2)
    layout.addLayout(row)
    layout.addWidget(body, 1)


class DebugPane(QWidget):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__()
        self.debugging, self.is_in_view = debugging, False
        self._asked: Hashable = None
        self._going_stale = QTimer(self, singleShot=True, interval=_STALE_AFTER_MS)
        self._going_stale.timeout.connect(lambda: self._empty(RUNNING))
        debugging.changed.connect(self.refresh)

    def depends_on(self, position: Position) -> Hashable:
        """Besides the stop and the radix."""
        return position.focus, position.host_thread, position.level

    def fetch(self, position: Position) -> None:
        raise NotImplementedError

    def say(self, why_empty: str) -> None:
        raise NotImplementedError

    def ask(self, work: Callable[[Runner], T], show: Callable[[T], object]) -> None:
        self.debugging.ask(self, work, show, self.say)

    def _empty(self, why: str) -> None:
        self._asked = None
        self.say(why)

    def set_in_view(self, in_view: bool) -> None:
        self.is_in_view = in_view
        self.refresh()

    def refresh(self) -> None:
        debugging, position = self.debugging, self.debugging.position
        if debugging.state is State.RUNNING and position:
            self._going_stale.start()
            return
        self._going_stale.stop()
        if not position:
            self._empty(RUNNING if debugging.state is State.RUNNING else NOT_DEBUGGING)
        elif self.is_in_view:
            wanted = debugging.runs, position.stop, debugging.radix, self.depends_on(position)
            if wanted != self._asked:
                self._asked = wanted
                self.fetch(position)
