"""The open source files, as tabs beside the session's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from cudaprof.compiler.lens import Measured
from cudaprof.compiler.locating import unit_of
from cudaprof.compiler.text_file import TextFile
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.code_panes import TITLES
from cudaprof.gui.editor.page import SourcePage
from cudaprof.gui.editor.unit import Unit
from cudaprof.gui.look import theme
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.sessions.measured import measured, source_folders, usual_arch
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources, shown_path

WATCH_EVERY_MS = 400


class SourcePages(QObject):
    """The first tab is the session's. The runtime lines are of the session that is chosen."""

    changed = Signal()
    added = Signal(object)
    run_wanted = Signal(object)

    def __init__(
        self, window: QWidget, views: SessionViews, actions: Actions, tasks: Tasks, preferences: Preferences
    ) -> None:
        super().__init__(window)
        self._window = window
        self._views = views
        self._actions = actions
        self._tasks = tasks
        self._preferences = preferences
        self.pages: list[SourcePage] = []
        self.measured: Measured | None = None
        self._measured_of: object = None
        self._is_debugging = False
        self._discarded: list[tuple[SourcePage, str]] = []
        self.stack = QStackedWidget()
        self.tabs = QTabBar(documentMode=True, expanding=False, tabsClosable=True, autoHide=True)
        self.tabs.addTab("Session")
        for side in QTabBar.ButtonPosition:
            self.tabs.setTabButton(0, side, None)
        self.tabs.currentChanged.connect(self._on_turned)
        self.tabs.tabCloseRequested.connect(lambda at: self.close(self.pages[at - 1]))
        self.watcher = QTimer(self, interval=WATCH_EVERY_MS)
        self.watcher.timeout.connect(self.follow_files)

    @property
    def current(self) -> SourcePage | None:
        return self.pages[at - 1] if 0 < (at := self.tabs.currentIndex()) <= len(self.pages) else None

    @property
    def unsaved(self) -> list[SourcePage]:
        return [page for page in self.pages if page.document.is_unsaved]

    @property
    def _units(self) -> set[Unit]:
        return {page.unit for page in self.pages}

    def show_session(self) -> None:
        self.tabs.setCurrentIndex(0)

    def set_debugging(self, is_debugging: bool) -> None:
        if is_debugging != self._is_debugging:
            self._is_debugging = is_debugging
            self.refresh()

    def open(self, path: Path, line: int = 0, function: str = "") -> None:
        self._turn_to(path, lambda page: page.show_line(line, function) if line or function else page.setFocus())

    def reveal(self, path: Path, line: int) -> None:
        """Leaves the keyboard's focus where it is."""
        self._turn_to(path, lambda page: page.editor.go_to(page.editor.standing or line))

    def _turn_to(self, path: Path, then: Callable[[SourcePage], object]) -> None:
        named, path, view = path.absolute(), path.resolve(), self._views.active
        folders = source_folders(view.entry.file, view.entry.session) if view else []
        preferred = sorted(self._units, key=lambda unit: not (self.current and unit is self.current.unit))
        known = next((unit.path for unit in preferred if path in unit.files), named if path.suffix == ".cu" else None)

        def read(progress: Progress) -> tuple[TextFile, Path]:
            file = TextFile.read(path)
            unit = known or unit_of(path, folders, progress)
            # A project's folders must not lead from a file here to one on a host, whose compiling would connect.
            if not known and HostSources.holding(unit) != HostSources.holding(path):
                return file, path
            return file, unit

        def show(found: tuple[TextFile, Path] | None = None) -> None:
            page = next((page for page in self.pages if page.path == path), None) or (found and self._add(*found))
            assert page
            self.tabs.setCurrentIndex(self.pages.index(page) + 1)
            then(page)

        if any(page.path == path for page in self.pages):
            show()
        else:
            self._tasks.start(self, f"Opening {path.name}", read, show)

    def _add(self, file: TextFile, unit_path: Path) -> SourcePage:
        if not (unit := next((unit for unit in self._units if unit.path == unit_path), None)):
            unit = Unit(unit_path, BuildPlan.of(unit_path, self._preferences), self._usual_arch, self._tasks, self)
            unit.changed.connect(self.refresh)
            unit.run_wanted.connect(partial(self.run_wanted.emit, unit))
        self.pages.append(page := SourcePage(file, unit, self._actions))
        page.place_wanted.connect(self.open)
        page.document.state_changed.connect(self.refresh)
        self.stack.addWidget(page)
        self.tabs.addTab("")
        self.added.emit(page)
        self.watcher.start()
        self.follow_session()
        self.refresh()
        return page

    def save(self, page: SourcePage) -> bool:
        """Whether it was saved. Its unit then analyses it again."""
        page.document.follow_file()
        question = f"Replace the other program's changes to {page.path.name}?"
        if page.document.is_overtaken and not questions.choose(self._window, question, "They will be lost.", "Replace"):
            return False
        try:
            if page.document.is_unsaved:
                page.document.save()
        except (CudaprofError, OSError) as error:
            self._tasks.failed.emit(f"It was not saved, and your edits are kept. {explain(error)}")
            return False
        if sources := HostSources.holding(page.path):
            self._tasks.start(self, f"Saving on {sources.host}", sources.send_edits, lambda _: None, cancellable=False)
        self.follow_files()
        return True

    def may_close(self, pages: list[SourcePage]) -> bool:
        """Asks about each that is unsaved. Nothing is discarded until it does close."""
        self._discarded = []
        for page in (page for page in pages if page.document.is_unsaved):
            choice = questions.choose(
                self._window, f"Save {page.path.name}?", f"{page.path} has changed.", "Save", "Discard"
            )
            if not choice or (choice == "Save" and not self.save(page)):
                self._discarded = []
                return False
            self._discarded += [(page, page.document.text)] * (choice == "Discard")
        return True

    def close(self, page: SourcePage) -> None:
        if not self.may_close([page]):
            return
        page.document.discard()
        at = self.pages.index(page)
        self.pages.remove(page)
        self.tabs.removeTab(at + 1)
        if page.unit not in self._units:
            self._tasks.abandon(page.unit)
            page.unit.deleteLater()
        self.stack.removeWidget(page)
        page.deleteLater()
        self._on_turned()

    def shut_down(self) -> None:
        self.watcher.stop()
        for page in self.pages:
            page.document.discard() if (page, page.document.text) in self._discarded else page.document.keep_draft()

    def follow_files(self) -> None:
        for page in self.pages:
            page.document.follow_file()
        for unit in self._units:
            unit.follow_files()

    @property
    def _usual_arch(self) -> str:
        return usual_arch(self._views.active.entry.session) if self._views.active else "native"

    def follow_session(self) -> None:
        view = self._views.active
        self.tabs.setTabText(0, (view.entry.session.name if view else "Session").replace("&", "&&"))
        opened = view.subject.opened if view and view.subject and self.pages else None
        if (key := opened and (opened.file, opened.session, opened.run)) == self._measured_of:
            return
        self._measured_of = key
        work = partial(measured, opened) if opened else lambda _: None
        self._tasks.start(self, "Reading the session's kernels", work, self._on_measured, slot="measured")

    def _on_measured(self, found: Measured | None) -> None:
        self.measured = found
        for unit in self._units if found else ():
            unit.set_usual_arch(self._usual_arch)
        self.refresh()

    def refresh(self) -> None:
        for at, each in enumerate(self.pages, 1):
            self.tabs.setTabText(at, each.path.name.replace("&", "&&") + " •" * each.document.is_unsaved)
            self.tabs.setTabToolTip(at, theme.tooltip(shown_path(each.path)))
        if page := self.current:
            for key in TITLES:
                page.code.holders[key].setVisible(self._preferences.get(f"show-{key}", True) and not self._is_debugging)
            is_edited = any(other.document.modified for other in self.pages if other.path in page.unit.files)
            page.refresh(self.measured, is_edited, self._is_debugging)
        self.changed.emit()

    def _on_turned(self) -> None:
        if page := self.current:
            self.stack.setCurrentWidget(page)
        self.refresh()
