"""One view of a session. It is built off the UI thread, when it is first seen."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QPoint, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QStackedWidget, QVBoxLayout, QWidget

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress

TYPING_PAUSE_MS = 200
# What is shown stays this long while its replacement is built. It then gives way, and frees its memory.
OUTDATED_MS = 300


class Pane(QWidget):
    changed = Signal()
    jump_wanted = Signal()
    menu_wanted = Signal(QPoint)

    def __init__(self, tasks: Tasks, content: QWidget) -> None:
        super().__init__()
        self.tasks = tasks
        self.subject: Subject | None = None
        self.ready = False
        self.search: QLineEdit | None = None
        self._stale = False
        self._when_ready: Callable[[], object] | None = None
        self._outdated = QTimer(self, singleShot=True, interval=OUTDATED_MS)
        self._outdated.timeout.connect(self._give_way)

        self.placeholder, self._content = Placeholder(), content
        self.pages = QStackedWidget()
        self.pages.addWidget(self.placeholder)
        self.pages.addWidget(content)
        self.bar, self.body = QHBoxLayout(), QHBoxLayout()
        self.body.addWidget(self.pages, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(self.bar)
        layout.addLayout(self.body, 1)

    @property
    def target(self) -> Target | None:
        """What the chosen row or bar stands for."""
        raise NotImplementedError

    @property
    def has_content(self) -> bool:
        """Whether it shows a table or a plot, and not the placeholder."""
        return self.pages.currentWidget() is not self.placeholder

    def builder(self, subject: Subject) -> Callable[[Progress], Any]:
        raise NotImplementedError

    def display(self, built: Any) -> None:
        raise NotImplementedError

    def release(self) -> None:
        raise NotImplementedError

    def export(self) -> None:
        raise NotImplementedError

    def show_target(self, target: Target) -> None:
        """Chooses what stands for the target. Only the views that a jump can lead to need this."""
        raise NotImplementedError

    def shut_down(self) -> None:
        """Ends any process that the pane keeps running."""

    def add_search(self, hint: str, on_pause: Callable[[], None]) -> QLineEdit:
        field = QLineEdit(placeholderText=hint, clearButtonEnabled=True)
        field.setMaximumWidth(320)
        pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        field.textChanged.connect(lambda: pause.start())
        field.returnPressed.connect(pause.stop)
        pause.timeout.connect(on_pause)
        self.bar.addWidget(field, 1)
        return field

    def set_subject(self, subject: Subject | None) -> None:
        self.subject = subject
        self.reload()

    def reload(self) -> None:
        self.ready, self._stale = False, True
        self.tasks.abandon(self)
        if self.subject and self.isVisible():
            self._load(self.subject)
        else:
            self._give_way()

    def when_ready(self, then: Callable[[], object]) -> None:
        self._when_ready = None if self.ready else then
        if self.ready:
            then()

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale and self.subject:
            self._load(self.subject)

    def say(self, title: str, detail: str = "") -> None:
        self.placeholder.say(title, detail)
        self.pages.setCurrentWidget(self.placeholder)

    def say_empty(self, why: str) -> None:
        if self.subject and (wanted := self.subject.trace.filter):
            self.say("Nothing here matches the filter.", f"It keeps only {wanted}. Undo or clear it to see more.")
        else:
            self.say(why, "If there should be some, see the session's warnings and settings.")

    def _load(self, subject: Subject) -> None:
        self._stale = False
        self._outdated.start()
        self.tasks.start(self, "Building the view", self.builder(subject), self._on_built, self._on_failure)

    def _give_way(self) -> None:
        self.say("", "Loading…")
        self.release()

    def _on_built(self, built: Any) -> None:
        self._outdated.stop()
        self.ready = True
        self.pages.setCurrentWidget(self._content)
        self.display(built)
        then, self._when_ready = self._when_ready, None
        if then:
            then()
        self.changed.emit()

    def _on_failure(self, message: str) -> None:
        self._outdated.stop()
        self._stale, self._when_ready = True, None
        self.release()
        self.say("This view was not built.", f"{message} Open its tab again to retry.")
