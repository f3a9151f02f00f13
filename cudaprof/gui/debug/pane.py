"""What the debugger's panes share."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from cudaprof.debugger.position import Position
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State

T = TypeVar("T")

_NOT_DEBUGGING = "No program is being debugged. Debug > Start Debugging starts one."
_RUNNING = "The program is running. Debug > Pause stops it."
# Values are cleared once the program has run this long. A step is mostly over sooner, and the panes should not blink.
_STALE_AFTER_MS = 700
_MARGIN_PX = 2


def lay_out(pane: QWidget, bar: list[QWidget], body: QWidget) -> None:
    """Puts a row of controls above a pane's body. Text fields take the row's spare width."""
    row = QHBoxLayout()
    for widget in bar:
        stretch = 1 if isinstance(widget, QLineEdit) else 0
        row.addWidget(widget, stretch)
    layout = QVBoxLayout(pane)
    layout.setContentsMargins(_MARGIN_PX, _MARGIN_PX, _MARGIN_PX, _MARGIN_PX)
    layout.setSpacing(_MARGIN_PX)
    layout.addLayout(row)
    layout.addWidget(body, stretch=1)


class DebugPane(QWidget):
    """A pane about the stopped program. It asks the debugger only while in view, and if the answer may differ.

    A subclass implements `fetch` and `say`, and overrides `depends_on` if its content depends on anything else.
    """

    def __init__(self, debugging: Debugging) -> None:
        super().__init__()
        self.debugging = debugging
        self.is_in_view = False
        self._fetched_for: Hashable = None
        self._going_stale = QTimer(self, singleShot=True, interval=_STALE_AFTER_MS)
        self._going_stale.timeout.connect(lambda: self._clear(_RUNNING))
        debugging.changed.connect(self.refresh)

    def depends_on(self, position: Position) -> Hashable:
        """Returns all that the content depends on, besides the stop and the radix. A change calls `fetch` again."""
        return position.focus, position.host_thread, position.level

    def fetch(self, position: Position) -> None:
        """Asks the debugger for the content at a position, and shows the content when the answer arrives."""
        raise NotImplementedError

    def say(self, why_empty: str) -> None:
        """Shows a message in place of the content."""
        raise NotImplementedError

    def ask(self, work: Callable[[Runner], T], show: Callable[[T], object]) -> None:
        """Has `work` done on the debugger's thread, superseding this pane's earlier `work`. `say` shows a refusal."""
        self.debugging.ask(self, work, show, self.say)

    def set_in_view(self, is_in_view: bool) -> None:
        self.is_in_view = is_in_view
        self.refresh()

    def refresh(self) -> None:
        debugging = self.debugging
        position = debugging.position
        is_running = debugging.state is State.RUNNING
        if is_running and position:  # The position is that of the last stop, whose content stays for a moment.
            self._going_stale.start()
            return
        self._going_stale.stop()
        if not position:
            self._clear(_RUNNING if is_running else _NOT_DEBUGGING)
        elif self.is_in_view:
            circumstances = (debugging.runs, position.stop_number, debugging.radix, self.depends_on(position))
            if circumstances != self._fetched_for:
                self._fetched_for = circumstances
                self.fetch(position)

    def _clear(self, why_empty: str) -> None:
        self._fetched_for = None
        self.say(why_empty)
