"""The call stack, and the choice between the GPU's thread and the host's threads."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox

from cudaprof.debugger import moves
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.position import Focus, Position
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look.theme import ACCENT, with_alpha

_COLUMNS = (
    ("Function", "The innermost first. Click one to see its values."),
    ("Place", "Its line, or else its address."),
)


class StackPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.grid, self.threads = Grid(), QComboBox()
        self._last_focus: tuple[int, int, Focus] | None = None
        self.threads.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for chosen in (self.grid.clicked, self.grid.activated):
            chosen.connect(lambda index: debugging.turn(Debugger.select_frame, index.row()))
        self.threads.activated.connect(self._on_thread)
        lay_out(self, [self.threads], self.grid)

    def say(self, why_empty: str) -> None:
        self.grid.say(why_empty)
        self.threads.clear()

    def fetch(self, position: Position) -> None:
        chosen = self.debugging.place or position.frame

        def look(row: int, column: int) -> Look:
            frame = chosen if row == position.level else position.frames[row]
            place = f"{Path(frame.file).name}:{frame.line}" if frame.line else hex(frame.address)
            tint = with_alpha(ACCENT, 0.25) if row == position.level else None
            return Look((frame.function, place)[column], frame.file * column, muted=not frame.line, tint=tint)

        self.grid.show_cells(_COLUMNS, len(position.frames), look)
        self.grid.clearSelection()
        self.grid.fit_columns()
        if position.focus:
            self._last_focus = self.debugging.runs, position.stop, position.focus
        self.ask(lambda runner: moves.host_threads(runner.debugger), lambda threads: self._list(position, threads))

    def _list(self, position: Position, threads: dict[int, str]) -> None:
        radix, last = self.debugging.radix, self._last_focus
        self.threads.clear()
        if last and last[:2] == (self.debugging.runs, position.stop):
            self.threads.addItem(f"GPU: {last[2].text(radix)}", 0)
        for number, name in threads.items():
            self.threads.addItem(f"Host: thread {radix.show(number)}, {name}", number)
        self.threads.setCurrentIndex(self.threads.findData(0 if position.focus else position.host_thread))

    def _on_thread(self) -> None:
        if number := self.threads.currentData():
            self.debugging.turn(Debugger.switch_to_host, number)
        elif self._last_focus:
            self.debugging.turn(moves.to_warp, self._last_focus[2].warp_key, self._last_focus[2].lane, True)
