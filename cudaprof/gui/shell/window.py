"""The main window. It only lays out and connects its parts, which do the work."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QDialog, QDockWidget, QMainWindow, QMenu, QStackedWidget, QToolBar, QVBoxLayout, QWidget

from cudaprof.compiler.locating import is_editable
from cudaprof.gui.debug.commands import DebugCommands
from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.commands import SourceCommands
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.frames.commands import FrameCommands
from cudaprof.gui.look import design, theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.project.ordering import in_name_order
from cudaprof.gui.recording.commands import NO_DRIVER, ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.focus_order import next_stop
from cudaprof.gui.shell.menus.edit import edit_actions
from cudaprof.gui.shell.menus.file import RecentMenu, export_actions, project_actions
from cudaprof.gui.shell.menus.focus import focus_actions, turning_pages
from cudaprof.gui.shell.menus.front import Front
from cudaprof.gui.shell.menus.help import HelpCommands
from cudaprof.gui.shell.menus.layout import PANE_MENU, SESSION_MENU, Menu, add_toolbar, fill_menu_bar, fit_toolbar
from cudaprof.gui.shell.menus.navigate import navigate_actions
from cudaprof.gui.shell.menus.session import SessionCommands
from cudaprof.gui.shell.menus.timeline_events import timeline_event_actions
from cudaprof.gui.shell.menus.timeline_lanes import lane_actions
from cudaprof.gui.shell.menus.view import turning_to, view_actions
from cudaprof.gui.shell.resuming import Resumer
from cudaprof.gui.shell.session_tree import SessionTree
from cudaprof.gui.shell.stored_output import StoredOutput
from cudaprof.gui.shell.task_bar import TaskBar, message_actions
from cudaprof.gui.shell.view_links import ViewLinks
from cudaprof.gui.shell.welcome import WelcomePage
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.places import Places
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.gui.views.catalogue import VIEWS
from cudaprof.gui.views.live.commands import LiveCommands
from cudaprof.gui.views.live.snapshots import SnapshotCommands
from cudaprof.reports.manual import FIRST_PAGE
from cudaprof.sessions.opening import Source

_MESSAGE_MS = 6000
_FIRST_SIZE_PX = (1280, 720)
_SESSIONS_WIDTH_PX = 170
_OUTPUT_HEIGHT_PX = 160
_DIRECT_CHILDREN = Qt.FindChildOption.FindDirectChildrenOnly


class Window(QMainWindow):
    """Makes the parts, and hands each part the others that it uses. The parts know the window only as their parent."""

    def __init__(self) -> None:
        super().__init__()
        # Set as soon as the window is to close, which may have to wait until a recording is stored.
        self._closes_after_recording = False
        # Set once that wait is over. `closeEvent` then asks nothing.
        self._may_close = False
        self.preferences = Preferences(self)
        if self.preferences.scheme is not theme.Scheme.SYSTEM:
            theme.apply(self.preferences.scheme)
        self.tasks = Tasks(self)
        self.workspace = Workspace(self)
        self.actions_by_id = Actions(self)
        places = Places()

        self.banners = Banners()
        self.tree = SessionTree(self.workspace)
        self.views = SessionViews(VIEWS, self.workspace, self.tasks, self.preferences, places)
        self.pages = QStackedWidget()
        self.sources = SourcePages(self, self.views, self.actions_by_id, self.tasks, self.preferences)
        self.output = OutputPane()
        self.view_links = ViewLinks(self.actions_by_id)
        self.docks = Docks(self, self.view_links.below(self.tree), self.output)
        self._stored_output = StoredOutput(self.output, self.tasks)

        self._make_commands()
        self._resumer = Resumer(self.workspace, self.views, self.sources, self.tree, self.commands, places)
        self._make_menus()
        self._lay_out()
        self._connect()
        self.refresh()

    @property
    def view(self) -> SessionView | None:
        """The view of the active session."""
        return self.views.active

    def _make_commands(self) -> None:
        # `commands` opens and saves projects, and `profile` starts and stops recordings.
        self.commands = ProjectCommands(self, self.workspace, self.tasks, self.preferences)
        self.profile = ProfileCommands(self, self.workspace, self.tasks, self.commands)
        self.live = LiveCommands(
            self,
            recorder=self.profile.recorder,
            workspace=self.workspace,
            views=self.views,
            projects=self.commands,
            preferences=self.preferences,
        )
        self._snapshots = SnapshotCommands(
            self,
            live=self.live,
            workspace=self.workspace,
            projects=self.commands,
            tasks=self.tasks,
            preferences=self.preferences,
        )
        self.debug = DebugCommands(
            docks=self.docks,
            output=self.output,
            banners=self.banners,
            actions=self.actions_by_id,
            views=self.views,
            sources=self.sources,
            profile=self.profile,
            tasks=self.tasks,
            workspace=self.workspace,
            preferences=self.preferences,
        )
        # No recording may start while the debugger or the sanitizer runs a program.
        self.profile.why_occupied = lambda: self.debug.why_busy
        self.source_commands = SourceCommands(
            self,
            sources=self.sources,
            views=self.views,
            profile=self.profile,
            tasks=self.tasks,
            workspace=self.workspace,
            preferences=self.preferences,
            banners=self.banners,
            why_debugging=lambda: self.debug.why_busy,
        )
        self.frames = FrameCommands(self.views, self.debug.debugging, self.profile, self.workspace, self.actions_by_id)
        self._session_commands = SessionCommands(
            self,
            views=self.views,
            workspace=self.workspace,
            projects=self.commands,
            profile=self.profile,
            tasks=self.tasks,
        )

    def _make_menus(self) -> None:
        # Some actions, such as Save and Zoom In, have another meaning while a source or a frame is shown.
        actions = [self.source_commands.also_for_sources(action) for action in self._general_actions()]
        actions += self.debug.actions()
        self.actions_by_id.add(self.frames.also_for_frames(action) for action in actions)
        self.actions_by_id.add(self.source_commands.actions())
        self.actions_by_id.add(self.frames.actions())

        self.recent_menu = RecentMenu(self, self.commands, self.preferences, self.profile.recorder)
        for menu in fill_menu_bar(self.menuBar(), self.actions_by_id, VIEWS.values(), self.recent_menu):
            menu.aboutToShow.connect(self.refresh)
        self._toolbar = add_toolbar(self, self.actions_by_id)

    def _general_actions(self) -> Iterator[Action]:
        front = Front(self.views)  # Finds the table, plot or row that an action applies to.
        recorder = self.profile.recorder
        yield from project_actions(self.commands, self.workspace, self.views, recorder)
        yield from export_actions(front, self.tasks)
        yield Action("quit", "&Quit", self.close, "Ctrl+Q")
        yield from edit_actions(front)
        yield from self.profile.actions()
        yield from self.live.actions()
        yield from self._snapshots.actions()
        yield from self._session_commands.actions()
        for view in VIEWS.values():
            yield turning_to(view, self.views, self.sources, self.live)
        yield from view_actions(front, self.preferences, self.docks)
        yield from navigate_actions(front)
        yield from timeline_event_actions(front)
        yield from focus_actions(front, self.docks.sessions, self.views)
        yield turning_pages(self.sources, self.pages)
        yield from message_actions(self.banners, self.tasks)
        yield from lane_actions(front)
        yield from HelpCommands(self, self.banners, self._manual_page).actions()

    def _lay_out(self) -> None:
        self.welcome = WelcomePage(self.actions_by_id, self.workspace, self.preferences)
        for page in (self.welcome, self.live.make_page(self.actions_by_id), self.views, self.sources.stack):
            self.pages.addWidget(page)
        centre = QWidget()
        self.setCentralWidget(centre)
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(6, 2, 6, 0)
        layout.setSpacing(3)
        layout.addWidget(self.banners)
        layout.addWidget(self.sources.tabs)
        layout.addWidget(self.pages, 1)
        self.driver_notice = theme.Line()
        self.statusBar().setContentsMargins(design.TIGHT_PX, 0, 0, 0)
        self.statusBar().addWidget(self.driver_notice, 1)
        self.statusBar().addPermanentWidget(TaskBar(self.tasks))
        self.setAcceptDrops(True)

        self.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        self.resize(*_FIRST_SIZE_PX)
        self.resizeDocks([self.docks.sessions], [_SESSIONS_WIDTH_PX], Qt.Orientation.Horizontal)
        self.resizeDocks([self.docks.output], [_OUTPUT_HEIGHT_PX], Qt.Orientation.Vertical)
        self.docks.output.hide()
        self.restoreGeometry(self.preferences.layout("window"))
        self.restoreState(self.preferences.layout("docks"))

    def _connect(self) -> None:
        recorder = self.profile.recorder
        self.tasks.failed.connect(lambda message: self.banners.add(message, Severity.ERROR))
        self.tasks.said.connect(lambda message: self.statusBar().showMessage(message, _MESSAGE_MS))
        self.workspace.changed.connect(self.refresh)
        self.tree.entry_changed.connect(lambda: self.views.show_main(self.tree.entry))
        self.tree.base_chosen.connect(self._compare_with)
        self.tree.move_wanted.connect(self.commands.move)
        self.welcome.source_wanted.connect(self.commands.open_recent)
        self.tree.menu_wanted.connect(self._show_session_menu)
        self.views.changed.connect(self.refresh)
        self.views.changed.connect(self._show_stored_output)
        self.views.menu_wanted.connect(self._show_pane_menu)
        self.views.changed.connect(self.sources.follow_session)
        self.sources.changed.connect(self.refresh)
        self.debug.changed.connect(self.refresh)
        self.live.changed.connect(self.refresh)
        self._snapshots.changed.connect(self.refresh)
        self.tree.clicked.connect(self.live.leave_watched)
        self.tree.itemSelectionChanged.connect(self.live.leave_watched)
        self.commands.code_wanted.connect(self.sources.open)
        self.commands.opening.connect(self.sources.show_session)
        self.commands.watcher.mended.connect(self.banners.withdraw)
        self.commands.packed.connect(lambda message: self.banners.add(message, Severity.INFORMATION))
        self.commands.session_wanted.connect(self.tree.select)
        self.profile.driver_checked.connect(self._on_driver_checked)
        recorder.started.connect(self._on_recording_started)
        recorder.output_arrived.connect(self.output.add_output)
        recorder.finished.connect(self._on_recording_ended)
        recorder.failed.connect(self._on_recording_ended)

    def refresh(self) -> None:
        """Brings the title, the page in the centre and all actions up to date."""
        # Qt shows "[*]" as a star while something is unsaved.
        if self.workspace.file:
            self.setWindowTitle(f"{self.workspace.file.path.name}[*] – cudaprof")
        else:
            self.setWindowTitle("cudaprof[*]")
        self.setWindowModified(self.workspace.modified or bool(self.sources.unsaved))
        if not self.view:
            self.welcome.refresh()
        self.tree.setEnabled(not self.profile.recorder.hides_sessions)
        self.pages.setCurrentWidget(self._page_to_show())
        self.live.refresh(is_shown=self.pages.currentWidget() is self.live.page)
        self.actions_by_id.refresh()
        self.view_links.refresh()

    def _page_to_show(self) -> QWidget:
        if self.sources.current:
            return self.sources.stack
        if self.live.is_live:
            return self.live.page
        if self.view:
            return self.views
        return self.welcome

    def _manual_page(self) -> str:
        """Returns the page of the manual that explains what the user is doing."""
        if self.debug.why_busy:
            return "debugging"
        if self.sources.current:
            return "source"
        if self.live.is_live:
            return "live"
        if not self.view:
            return FIRST_PAGE
        if self.focusWidget() in self.view.filter_bar.children():
            return "filter"
        return self.view.current.manual_page

    def _compare_with(self, base: Entry) -> None:
        if self.views.main:
            self.sources.show_session()
            self.views.main.compare_with(base)
            self.tree.setFocus()  # The user may go on selecting with the keys.

    def _show_session_menu(self, entry: Entry, at: QPoint) -> None:
        # While the menu is open, its commands apply to the clicked session instead of the active one.
        self._session_commands.clicked = entry
        self._pop_up(SESSION_MENU, at, only_enabled=False)
        self._session_commands.clicked = None
        self.refresh()

    def _show_pane_menu(self, at: QPoint) -> None:
        self._pop_up(PANE_MENU, at, only_enabled=True)

    def _pop_up(self, declaration: Menu, at: QPoint, only_enabled: bool) -> None:
        self.refresh()
        menu = QMenu(self)
        declaration.fill(menu, self.actions_by_id, only_enabled)
        menu.exec(at)
        menu.deleteLater()

    def _show_stored_output(self) -> None:
        shows_running_program = self.profile.recorder.running or self.debug.why_busy
        if not shows_running_program:
            self._stored_output.show(self.view.entry if self.view else None)

    def _on_driver_checked(self) -> None:
        if self.profile.why_no_device:
            self.driver_notice.setText(NO_DRIVER)
            self.driver_notice.setToolTip(theme.tooltip(self.profile.why_no_device))
        self.refresh()

    def _on_recording_started(self) -> None:
        self._stored_output.forget()
        self.banners.clear(Severity.ERROR)
        self.output.show_output("", when_empty="The program has written nothing yet.")
        if not self.sources.current:
            self.docks.output.show()
        self.refresh()

    def _on_recording_ended(self) -> None:
        self.refresh()
        if self._closes_after_recording:
            self.close_without_asking()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        others = [*self.findChildren(QDockWidget), *self.findChildren(QToolBar, options=_DIRECT_CHILDREN)]
        parts = dict.fromkeys([self.docks.sessions, self.centralWidget(), *others, self.statusBar()])
        stop = next_stop(filter(None, parts), self.focusWidget(), forwards)
        if stop:
            stop.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
        return stop is not None

    def resizeEvent(self, event: QResizeEvent) -> None:
        fit_toolbar(self, self._toolbar, self.actions_by_id)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.actions_by_id.refresh_icons()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()) and not self.profile.recorder.running:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        """Opens the dropped files. Traces that land on the project's list of sessions are imported instead."""
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        sources = [Source(path) for path in in_name_order(paths)]
        is_on_tree = self.childAt(event.position().toPoint()) is self.tree.viewport()
        are_all_traces = not any(source.is_project or is_editable(source.path) for source in sources)
        if is_on_tree and are_all_traces and self.workspace.file:
            self.commands.import_files(paths)
        else:
            self.commands.open_sources(sources)

    def close_without_asking(self) -> None:
        """Closes the window. A running recording is stopped and stored first."""
        self._closes_after_recording = True
        self.profile.recorder.stop()
        if not self.profile.recorder.running:
            self._may_close = True
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Closes at once if nothing would be lost. Otherwise asks first, and closes later if the user agrees."""
        if self._may_close:
            self._shut_down()
        elif not self.sources.ask_before_closing(self.sources.pages):
            event.ignore()
        elif self.profile.recorder.running:
            event.ignore()
            if questions.choose(
                self, "Stop the recording and quit?", "What has been recorded is kept.", "Stop and Quit"
            ):
                self._close_soon()
        elif self.workspace.modified:
            event.ignore()
            self.commands.after_saving(self._close_soon)
        else:
            self._shut_down()

    def _close_soon(self) -> None:
        # Qt disregards `close` while it is handling a close event.
        QTimer.singleShot(0, self, self.close_without_asking)

    def _shut_down(self) -> None:
        self.debug.shut_down()
        self._resumer.save()
        self.preferences.remember_layout("window", self.saveGeometry())
        self.preferences.remember_layout("docks", self.saveState())
        self.commands.watcher.timer.stop()
        self.sources.shut_down()
        self.live.shut_down()
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        self.views.shut_down()
        self.tasks.shut_down()
        self.debug.debugging.keeper.shut_down()
        self.preferences.wait_until_written()
