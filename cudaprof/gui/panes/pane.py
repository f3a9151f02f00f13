"""One view of a session. It is built off the UI thread, when it is first seen."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QPoint, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QStackedWidget, QVBoxLayout, QWidget

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Priority, Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

TYPING_PAUSE_MS = 200
# Old content stays this long while its replacement is built. It is then freed, and "Loading…" is shown.
_OUTDATED_MS = 300


class Pane(QWidget):
    """The base of every view's widget. It shows its content, or a placeholder that says why there is none.

    A subclass supplies `builder`, `display` and `release`. It may add controls to `bar`, which is above the
    content, and to `body`, which is beside it. `search` is the field that Edit > Search turns to, if there is one.
    The content is built from `subject`, a filtered run. `ready` is true once it is built for the present subject.
    """

    changed = Signal()
    # The user has double-clicked what `target` stands for.
    jump_wanted = Signal()
    menu_wanted = Signal(QPoint)
    # The user has followed a link to the view with this key, and to this `Target` in it.
    view_wanted = Signal(str, object)
    # The user has followed a link into a kernel's source: its shown name, its variant's `Code`, and the `SourceLine`.
    line_wanted = Signal(str, object, object)

    def __init__(self, tasks: Tasks, content: QWidget) -> None:
        super().__init__()
        self.tasks = tasks
        self.subject: Subject | None = None
        self.ready = False
        # Whether its content has an entry for each of millions of calls, and must not be held twice.
        self.is_bulky = False
        self.search: QLineEdit | None = None
        self._builds_when_shown = False
        self._when_ready: Callable[[], object] | None = None
        self._outdated_timer = QTimer(self, singleShot=True, interval=_OUTDATED_MS)
        self._outdated_timer.timeout.connect(self._show_loading)

        self.placeholder = Placeholder()
        self._content = content
        self.pages = QStackedWidget()
        self.pages.addWidget(self.placeholder)
        self.pages.addWidget(content)
        self.bar = QHBoxLayout()
        self.body = QHBoxLayout()
        self.body.addWidget(self.pages, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(self.bar)
        layout.addLayout(self.body, 1)

    @property
    def target(self) -> Target | None:
        """The events that the chosen row or bar stands for."""
        raise NotImplementedError

    @property
    def has_content(self) -> bool:
        """This is false while the placeholder is shown."""
        return self.pages.currentWidget() is not self.placeholder

    def builder(self, subject: Subject) -> Callable[[Progress], Any]:
        """Returns the work that builds the content. That runs off the UI thread, and must touch no widget."""
        raise NotImplementedError

    def display(self, built: Any) -> None:
        """Shows what the work of `builder` returned."""
        raise NotImplementedError

    def release(self) -> None:
        """Drops what is shown, so that its memory is freed."""
        raise NotImplementedError

    def export(self) -> None:
        """Asks for a file, and writes the content into it."""
        raise NotImplementedError

    def show_target(self, target: Target) -> None:
        """Chooses the target's row or bar. Only views that the user can jump to from another view need this."""
        raise NotImplementedError

    def show_base(self, base: Entry) -> None:
        """Shows the figures of another session too. Only a view that a comparison leads to needs this."""
        raise NotImplementedError

    def chooser(self) -> Callable[[], object] | None:
        """Returns a function that chooses the present row or bar again, once the same content is built anew.

        The function must not keep the content in memory. Returns None if nothing is chosen.
        """
        return None

    def saved_state(self) -> dict[str, Any]:
        """Returns, as JSON data, what the pane should have again when its project is next opened."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Takes what `saved_state` returned, before the pane has a subject. Raises `ValueError` if that is damaged."""

    def shut_down(self) -> None:
        """Ends any process that the pane keeps running."""

    def add_search(self, hint: str, on_pause: Callable[[], None]) -> QLineEdit:
        """Adds a search field to the bar. `on_pause` is called when the user pauses in typing."""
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
        """Builds the content again: now if the pane is visible, and else when it is next shown."""
        self.ready = False
        self._builds_when_shown = True
        self.tasks.abandon(self)
        if self.subject and self.isVisible():
            self._load(self.subject)
        else:
            self._show_loading()

    def when_ready(self, then: Callable[[], object]) -> None:
        """Calls `then` as soon as the content is built. It replaces any call that is still waiting."""
        if self.ready:
            self._when_ready = None
            then()
        else:
            self._when_ready = then

    def showEvent(self, event: QShowEvent) -> None:
        if self._builds_when_shown and self.subject:
            self._load(self.subject)

    def say(self, title: str, detail: str = "") -> None:
        """Shows a message in place of the content."""
        self.placeholder.say(title, detail)
        self.pages.setCurrentWidget(self.placeholder)

    def say_empty(self, why: str) -> None:
        """Says why there is nothing to show. While a filter is on, the filter is given as the reason instead."""
        trace = self.subject.trace if self.subject else None
        if trace and trace.filter and not self.is_empty_under_any_filter(trace):
            self.say("Nothing here matches the filter.", f"It keeps only {trace.filter}. Undo or clear it to see more.")
        else:
            self.say(why, "If there should be some, see the session's warnings and settings.")

    def is_empty_under_any_filter(self, trace: Trace) -> bool:
        """Tells whether the session is known to lack what the pane shows. The filter is then not to blame."""
        return False

    def _load(self, subject: Subject) -> None:
        self._builds_when_shown = False
        if self.is_bulky:
            self._show_loading()
        else:
            self._outdated_timer.start()
        build = self.builder(subject)
        self.tasks.start(self, "Building the view", build, self._on_built, self._on_failure, priority=Priority.VIEW)

    def _show_loading(self) -> None:
        self.say("", "Loading…")
        self.release()

    def _on_built(self, built: Any) -> None:
        self._outdated_timer.stop()
        self.ready = True
        self.pages.setCurrentWidget(self._content)
        self.display(built)
        # `display` may have set `ready` to False again, in which case `when_ready` keeps the call waiting.
        if self._when_ready:
            self.when_ready(self._when_ready)
        self.changed.emit()

    def _on_failure(self, message: str) -> None:
        self._outdated_timer.stop()
        self._builds_when_shown = True
        self._when_ready = None
        self.release()
        self.say("This view was not built.", f"{message} Open its tab again to retry.")
