"""The main window. It lays the parts out and connects them; the work is theirs."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from cudaprof.compiler.locating import is_source
from cudaprof.gui.debug.commands import DebugCommands
from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.manual import Manual
from cudaprof.gui.editor.commands import SourceCommands
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.frames.commands import FrameCommands
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.recording.commands import NO_DRIVER, ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell import menus
from cudaprof.gui.shell.session_tree import SessionTree
from cudaprof.gui.shell.task_bar import TaskBar
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.reports.manual import FIRST_PAGE
from cudaprof.sessions.opening import Source, read_output

MESSAGE_MS = 6000


class Window(QMainWindow):
    recent_menu: QMenu

    def __init__(self) -> None:
        super().__init__()
        self.preferences = Preferences(self)
        if (scheme := self.preferences.get("scheme", "system")) != "system":
            theme.apply(scheme)
        self.tasks = Tasks(self)
        self.workspace = Workspace(self)
        self.commands = ProjectCommands(self, self.workspace, self.tasks, self.preferences)
        self.profile = ProfileCommands(self, self.workspace, self.tasks, self.commands)
        self._manual: Manual | None = None
        self._clicked: Entry | None = None
        self._output_of: Entry | None = None
        self._may_close = False
        self._closing = False

        self.banners = Banners()
        self.tree = SessionTree(self.workspace)
        self.views = SessionViews(self.workspace, self.tasks, self.preferences)
        self.actions_by_id = Actions(self)
        self.sources = SourcePages(self, self.views, self.actions_by_id, self.tasks, self.preferences)
        self.output = OutputPane()
        self.docks = Docks(self, self.tree, self.output)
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
        self.debug.changed.connect(self.refresh)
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
        self.profile.why_occupied = lambda: self.debug.why_busy
        self.actions_by_id.add(menus.window_actions(self))
        menus.build_menus(self)
        self._lay_out()
        self._connect()
        self.refresh()

    @property
    def view(self) -> SessionView | None:
        return self.views.active

    @property
    def pointed_at(self) -> Entry | None:
        """The session whose context menu is open, or else the active one."""
        return self._clicked or (self.view.entry if self.view else None)

    def _lay_out(self) -> None:
        self.welcome = Placeholder(actions=[self.actions_by_id[key] for key in ("start", "open", "sample")])
        self.live = Placeholder(actions=[self.actions_by_id[key] for key in ("capture-next", "stop")])
        self.pages = QStackedWidget()
        self.pages.addWidget(self.welcome)
        self.pages.addWidget(self.live)
        self.pages.addWidget(self.views)
        self.pages.addWidget(self.sources.stack)
        self.setAcceptDrops(True)
        centre = QWidget()
        self.setCentralWidget(centre)
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(8, 6, 8, 0)
        layout.addWidget(self.banners)
        layout.addWidget(self.sources.tabs)
        layout.addWidget(self.pages, 1)
        self.statusBar().addPermanentWidget(TaskBar(self.tasks))
        self.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        self.resize(1280, 720)
        self.resizeDocks([self.docks.sessions], [190], Qt.Orientation.Horizontal)
        self.resizeDocks([self.docks.output], [160], Qt.Orientation.Vertical)
        self.docks.output.hide()
        self.restoreGeometry(self.preferences.layout("window"))
        self.restoreState(self.preferences.layout("docks"))

    def _connect(self) -> None:
        recorder = self.profile.recorder
        self.tasks.failed.connect(lambda message: self.banners.add(message, Severity.ERROR))
        self.tasks.said.connect(lambda message: self.statusBar().showMessage(message, MESSAGE_MS))
        self.workspace.changed.connect(self.refresh)
        self.tree.entry_changed.connect(lambda: self.views.show_main(self.tree.entry))
        self.tree.menu_wanted.connect(self._show_session_menu)
        self.views.changed.connect(self.refresh)
        self.views.changed.connect(self._show_stored_output)
        self.views.menu_wanted.connect(self._show_pane_menu)
        self.views.changed.connect(self.sources.follow_session)
        self.sources.changed.connect(self.refresh)
        self.commands.code_wanted.connect(self.sources.open)
        self.commands.opening.connect(self.sources.show_session)
        self.commands.mended.connect(self.banners.withdraw)
        self.commands.packed.connect(lambda message: self.banners.add(message, Severity.INFORMATION))
        self.commands.session_wanted.connect(self.tree.select)
        self.profile.driver_checked.connect(self._on_driver_checked)
        recorder.started.connect(self._on_recording_started)
        recorder.progressed.connect(self.live.title.setText)
        recorder.output_arrived.connect(self.output.add_output)
        recorder.noticed.connect(self.live.detail.setText)
        recorder.finished.connect(self._on_recording_ended)
        recorder.failed.connect(self._on_recording_ended)

    def refresh(self) -> None:
        workspace = self.workspace
        self.setWindowTitle(f"{workspace.file.path.name}[*] – cudaprof" if workspace.file else "cudaprof[*]")
        self.setWindowModified(workspace.modified or bool(self.sources.unsaved))
        self.welcome.say(
            "This project has no sessions yet." if workspace.file else "See where a CUDA program spends its time.",
            "Start records a program. Open reads a project, any CUDA profile or a .cu file; so does dropping it here.",
        )
        self.live.buttons[0].setVisible(self.profile.recorder.awaits_capture)
        self.tree.setEnabled(not self.profile.recorder.running)
        session = self.live if self.profile.recorder.running else self.views if self.view else self.welcome
        self.pages.setCurrentWidget(self.sources.stack if self.sources.current else session)
        self.actions_by_id.refresh()

    def show_manual(self) -> None:
        self._manual = self._manual or Manual(self)
        if self.debug.why_busy:
            self._manual.show_page("debugging")
        elif self.sources.current:
            self._manual.show_page("source")
        elif self.profile.recorder.running:
            self._manual.show_page("recording")
        elif self.view and self.focusWidget() in self.view.filter_bar.children():
            self._manual.show_page("filter")
        else:
            self._manual.show_page(self.view.pane.manual_page if self.view else FIRST_PAGE)

    def _show_session_menu(self, entry: Entry, at: QPoint) -> None:
        self._clicked = entry
        self._pop_up(menus.SESSION_MENU, at)
        self._clicked = None
        self.refresh()

    def _show_pane_menu(self, at: QPoint) -> None:
        self.refresh()
        self._pop_up(
            [key for key in menus.PANE_MENU if key == menus.SEPARATOR or self.actions_by_id[key].isEnabled()], at
        )

    def _pop_up(self, items: Sequence[str], at: QPoint) -> None:
        self.refresh()
        menu = menus.fill_menu(self, QMenu(self), items)
        menu.exec(at)
        menu.deleteLater()

    def _show_stored_output(self) -> None:
        entry = self.view.entry if self.view else None
        if self.profile.recorder.running or self.debug.why_busy or entry == self._output_of:
            return
        self._output_of = entry
        recorded = entry and entry.session.settings
        when_empty = "The program wrote nothing." if recorded else "A recorded program's output appears here."
        self.tasks.start(
            self,
            "Reading the output",
            lambda _: read_output(entry.file, entry.session, entry.run) if entry else "",
            lambda text: self.output.show_output(text, when_empty),
            slot="output",
        )

    def _on_driver_checked(self) -> None:
        if self.profile.why_no_device:
            self.banners.add(NO_DRIVER, Severity.INFORMATION)
        self.refresh()

    def _on_recording_started(self, command_line: str) -> None:
        self._output_of = None
        self.banners.clear(Severity.ERROR)
        self.live.say("Starting the program", command_line[:400])
        self.output.show_output("", "The program has written nothing yet.")
        if not self.sources.current:
            self.docks.output.show()
        self.refresh()

    def _on_recording_ended(self) -> None:
        self.refresh()
        if self._closing:
            self.close_without_asking()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.actions_by_id.refresh_icons()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()) and not self.profile.recorder.running:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        """Files are opened. Traces that land on the project's list of sessions are imported."""
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        sources = [Source(path) for path in paths]
        on_tree = self.childAt(event.position().toPoint()) is self.tree.viewport()
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if (
            on_tree
            and self.workspace.file
            and not any(source.is_project or is_source(source.path) for source in sources)
        ):
            self.commands.import_files(paths)
        else:
            self.commands.open_sources(sources)

    def close_without_asking(self) -> None:
        """A recording is stopped and stored first."""
        self._closing = True
        self.profile.recorder.stop()
        if not self.profile.recorder.running:
            self._may_close = True
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        recording = self.profile.recorder.running
        if not self._may_close and not self.sources.may_close(self.sources.pages):
            event.ignore()
            return
        if self._may_close or not (recording or self.workspace.modified):
            self.debug.shut_down()
            self.preferences.remember_layout("window", self.saveGeometry())
            self.preferences.remember_layout("docks", self.saveState())
            self.commands.watcher.timer.stop()
            self.sources.shut_down()
            for dialog in self.findChildren(QDialog):
                dialog.reject()
            self.views.shut_down()
            self.tasks.shut_down()
            self.debug.debugging.keeper.shut_down()
            event.accept()
            return
        event.ignore()
        if not recording:
            self.commands.after_saving(lambda: QTimer.singleShot(0, self, self.close_without_asking))
        elif questions.choose(self, "Stop the recording and quit?", "What has been recorded is kept.", "Stop and Quit"):
            QTimer.singleShot(0, self, self.close_without_asking)
