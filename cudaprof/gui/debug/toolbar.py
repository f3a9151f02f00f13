"""The debugger's toolbar: steps, the focus, and the radix."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QToolBar

from cudaprof.debugger import moves
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.lane_strip import LaneStrip
from cudaprof.gui.look import theme
from cudaprof.gui.state.actions import Actions


class DebugToolbar(QToolBar):
    def __init__(self, debugging: Debugging, actions: Actions) -> None:
        super().__init__("Debugging", movable=False, iconSize=QSize(18, 18))
        self.setObjectName("debugging")
        self.toggleViewAction().setVisible(False)
        self._debugging, self.strip, self.status = debugging, LaneStrip(debugging), theme.Line()
        self.coordinates = QLineEdit(placeholderText="on the host")
        self.coordinates.setToolTip(
            theme.tooltip('The thread in focus. Type "block 1 thread 5", or "lane 5", and Enter.')
        )
        self.coordinates.setFixedWidth(self.fontMetrics().horizontalAdvance("block (1000,0,0) thread (1000,0,0)"))
        self.coordinates.returnPressed.connect(self._on_typed)
        self.addActions(
            [actions[key] for key in ("debug", "pause", "end-debugging", "step-over", "step-into", "step-out")]
        )
        for unit in ("block", "warp", "lane"):
            self.addSeparator()
            self.addAction(actions[f"previous-{unit}"])
            self.addWidget(self.strip if unit == "lane" else theme.label(unit, wrap=False))
            self.addAction(actions[f"next-{unit}"])
        self.addWidget(self.coordinates)
        self.addActions([actions["freeze"], actions["hexadecimal"]])
        self.addSeparator()
        self.status.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.status.setMinimumWidth(1)
        self.addWidget(self.status)
        self._shown: object = None
        debugging.changed.connect(self._refresh)

    def _on_typed(self) -> None:
        self._shown = None
        self._debugging.turn(moves.to_typed, self.coordinates.text())

    def _refresh(self) -> None:
        debugging, radix = self._debugging, self._debugging.radix
        focus = debugging.position.focus if debugging.position else None
        if self._shown != (focus, radix):
            self._shown = focus, radix
            self.coordinates.setText(focus.text(radix) if focus else "")
        where = (
            f"SM {radix.show(focus.sm)}, warp {radix.show(focus.warp)}, lane {radix.show(focus.lane)}" if focus else ""
        )
        frozen = f"{radix.show(len(debugging.frozen))} frozen" * bool(debugging.frozen)
        parts = (debugging.stop.why if debugging.stop else "", frozen, where)
        self.status.setText("Running…" if debugging.state is State.RUNNING else " · ".join(filter(None, parts)))
        self.status.setToolTip(theme.tooltip(self.status.text()))
