"""The call stack, and the choice between the GPU's thread and the host's threads."""

from dataclasses import dataclass

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QComboBox

from cudaprof.debugger import moves
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.position import Focus, Frame, Position
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look, focus_tint
from cudaprof.gui.debug.pane import DebugPane, lay_out

_HEADINGS = (
    ("Function", "The innermost first. Click one to see its values."),
    ("Place", "Its line, or else its address."),
)
# Stands for the GPU's thread in the list of threads. gdb numbers the host's threads from 1.
_GPU_THREAD = 0


@dataclass(frozen=True)
class _GpuThread:
    """The GPU's thread that was last in focus. The user can switch back to it until the program resumes."""

    focus: Focus
    run: int
    stop_number: int


class StackPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self._gpu_thread: _GpuThread | None = None
        self.grid = Grid()
        self.grid.clicked.connect(self._on_frame_chosen)
        self.grid.activated.connect(self._on_frame_chosen)
        self.threads = QComboBox()
        self.threads.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.threads.activated.connect(self._on_thread_chosen)
        lay_out(self, [self.threads], self.grid)

    def say(self, why_empty: str) -> None:
        self.grid.say(why_empty)
        self.threads.clear()

    def fetch(self, position: Position) -> None:
        self._show_frames(position)
        if position.focus:
            self._gpu_thread = _GpuThread(position.focus, self.debugging.runs, position.stop_number)
        self.ask(
            lambda runner: moves.host_threads(runner.debugger),
            lambda host_threads: self._show_threads(position, host_threads),
        )

    def _show_frames(self, position: Position) -> None:
        frames = list(position.frames)
        if place := self.debugging.place:  # After an exception, this is where it happened, not where the warp halted.
            frames[position.level] = place

        def look(row: int, column: int) -> Look:
            return _frame_cells(frames[row], is_chosen=row == position.level)[column]

        self.grid.show_cells(_HEADINGS, len(frames), look)
        self.grid.clearSelection()
        self.grid.fit_columns()

    def _show_threads(self, position: Position, host_threads: dict[int, str]) -> None:
        radix = self.debugging.radix
        self.threads.clear()
        gpu_thread = self._gpu_thread
        if gpu_thread and gpu_thread.run == self.debugging.runs and gpu_thread.stop_number == position.stop_number:
            self.threads.addItem(f"GPU: {gpu_thread.focus.text(radix)}", _GPU_THREAD)
        for number, name in host_threads.items():
            self.threads.addItem(f"Host: thread {radix.show(number)}, {name}", number)
        in_focus = _GPU_THREAD if position.focus else position.host_thread
        self.threads.setCurrentIndex(self.threads.findData(in_focus))

    def _on_frame_chosen(self, index: QModelIndex) -> None:
        self.debugging.turn(Debugger.select_frame, index.row())

    def _on_thread_chosen(self) -> None:
        thread = self.threads.currentData()
        if thread != _GPU_THREAD:
            self.debugging.turn(Debugger.switch_to_host, thread)
        elif self._gpu_thread:
            focus = self._gpu_thread.focus
            self.debugging.turn(moves.to_exact_lane, focus.warp_key, focus.lane)


def _frame_cells(frame: Frame, is_chosen: bool) -> list[Look]:
    tint = focus_tint() if is_chosen else None
    place = frame.file_and_line if frame.line else hex(frame.address)
    return [
        Look(frame.function, muted=not frame.line, tint=tint),
        Look(place, tip=frame.file, muted=not frame.line, tint=tint),
    ]
