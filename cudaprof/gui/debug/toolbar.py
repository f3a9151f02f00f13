"""The debugger's toolbar: stepping, choosing the thread in focus, and switching between decimal and hexadecimal."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QToolBar, QWidget

from cudaprof.debugger import moves
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.lane_strip import LaneStrip
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions

_ICON_SIZE_PX = 16
_RUNNING_ACTIONS = ("debug", "pause", "end-debugging", "step-over", "step-into", "step-out")
_TEXT_FOR_FIELD_WIDTH = "block (1000,0,0) thread (1000,0,0)"
_COORDINATES_TIP = 'The thread in focus. Type "block 1 thread 5", or "lane 5", and Enter.'


class DebugToolbar(QToolBar):
    def __init__(self, debugging: Debugging, actions: Actions) -> None:
        super().__init__("Debugging", movable=False, iconSize=QSize(_ICON_SIZE_PX, _ICON_SIZE_PX))
        self.setObjectName("debugging")
        self.toggleViewAction().setVisible(False)
        self._debugging = debugging
        self._shown_coordinates: object = None

        self.strip = LaneStrip(debugging)
        self.coordinates = QLineEdit(placeholderText="on the host")
        self.coordinates.setToolTip(theme.tooltip(_COORDINATES_TIP))
        self.coordinates.setFixedWidth(self.fontMetrics().horizontalAdvance(_TEXT_FOR_FIELD_WIDTH))
        self.coordinates.returnPressed.connect(self._on_typed)
        self.status = theme.Line()
        self.status.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.status.setMinimumWidth(1)

        self.addActions([actions[key] for key in _RUNNING_ACTIONS])
        self._add_stepper(actions["previous-block"], theme.label("block", wrap=False), actions["next-block"])
        self._add_stepper(actions["previous-warp"], theme.label("warp", wrap=False), actions["next-warp"])
        self._add_stepper(actions["previous-lane"], self.strip, actions["next-lane"])
        self.addWidget(self.coordinates)
        self.addActions([actions["freeze"], actions["hexadecimal"]])
        self.addSeparator()
        self.addWidget(self.status)
        debugging.changed.connect(self._refresh)

    def _add_stepper(self, to_previous: QAction, middle: QWidget, to_next: QAction) -> None:
        self.addSeparator()
        self.addAction(to_previous)
        self.addWidget(middle)
        self.addAction(to_next)

    def _on_typed(self) -> None:
        self._shown_coordinates = None  # The typed text is replaced even if it names the same thread.
        self._debugging.turn(moves.to_typed, self.coordinates.text())

    def _refresh(self) -> None:
        focus = self._debugging.focus
        radix = self._debugging.radix
        # The field is rewritten only after a change, so that what the user is typing stays.
        if self._shown_coordinates != (focus, radix):
            self._shown_coordinates = (focus, radix)
            self.coordinates.setText(focus.text(radix) if focus else "")
        self.status.setText(self._status_text())
        self.status.setToolTip(theme.tooltip(self.status.text()))

    def _status_text(self) -> str:
        debugging = self._debugging
        if debugging.state is State.RUNNING:
            return "Running…"
        show = debugging.radix.show
        parts = []
        if debugging.stop and debugging.stop.why:
            parts.append(debugging.stop.why)
        if debugging.frozen:
            parts.append(f"{show(len(debugging.frozen))} frozen")
        if focus := debugging.focus:
            parts.append(f"SM {show(focus.sm)}, warp {show(focus.warp)}, lane {show(focus.lane)}")
        return " · ".join(parts)
