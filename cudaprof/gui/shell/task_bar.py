"""The status bar's view of background work."""

from collections.abc import Iterator

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QToolButton, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.tasks import Task, Tasks

_REFRESH_MS = 100
_BAR_STEPS = 1000


def message_actions(banners: Banners, tasks: Tasks) -> Iterator[Action]:
    """Declares what the buttons of the banners and of the task bar do, so that the keyboard can do it too."""
    yield Action("dismiss", "Dismiss Messa&ges", banners.clear)
    yield Action("cancel", "Cancel Background &Work", tasks.cancel)


class TaskBar(QWidget):
    """Shows the newest task. To avoid flicker, the bar appears only for work that outlasts one refresh."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self.text = theme.label(wrap=False)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedSize(160, 12)
        self.cancel = QToolButton()
        self.cancel.setText("Cancel")
        self.cancel.setAutoRaise(True)
        self.cancel.clicked.connect(tasks.cancel)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.text, self._bar, self.cancel):
            layout.addWidget(widget)
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        tasks.changed.connect(self._on_change)
        self.hide()

    def _on_change(self) -> None:
        if not self._tasks.running:
            self._timer.stop()
            self.hide()
        elif not self._timer.isActive():
            self._timer.start()

    def _refresh(self) -> None:
        running = self._tasks.running
        if running:
            self._show_task(running[-1])
        self.setVisible(bool(running))

    def _show_task(self, task: Task) -> None:
        self.text.setText(task.status.doing)
        self.cancel.setVisible(task.cancellable)
        if task.status.fraction is None:
            # Qt shows a bar without a range as busy.
            self._bar.setRange(0, 0)
        else:
            self._bar.setRange(0, _BAR_STEPS)
            self._bar.setValue(round(_BAR_STEPS * task.status.fraction))
