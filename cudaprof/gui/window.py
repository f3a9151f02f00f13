"""The main window. It lays the parts out and connects them; the work is theirs."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from cudaprof.gui import menus
from cudaprof.gui.actions import Actions
from cudaprof.gui.banners import Banners, Severity
from cudaprof.gui.dialogs import questions
from cudaprof.gui.output_pane import OutputPane
from cudaprof.gui.placeholder import Placeholder
from cudaprof.gui.preferences import Preferences
from cudaprof.gui.profile_commands import NO_DRIVER, ProfileCommands
from cudaprof.gui.project_commands import ProjectCommands
from cudaprof.gui.session_tree import SessionTree
from cudaprof.gui.session_view import SessionView
from cudaprof.gui.task_bar import TaskBar
from cudaprof.gui.tasks import Tasks
from cudaprof.gui.workspace import Entry, Workspace
from cudaprof.project.source import read_output

MESSAGE_MS = 6000


class Window(QMainWindow):
    recent_menu: QMenu

    def __init__(self) -> None:
        super().__init__()
        self.preferences = Preferences(self)
        self.tasks = Tasks(self)
        self.workspace = Workspace(self)
        self.commands = ProjectCommands(self, self.workspace, self.tasks, self.preferences)
        self.profile = ProfileCommands(self, self.workspace, self.tasks, self.commands)
        self.view: SessionView | None = None
        self._may_close = False
        self._closing = False

        self.banners = Banners()
        self.tree = SessionTree(self.workspace)
        self.output = OutputPane()
        self.docks = {
            "sessions": self._dock("Sessions", self.tree, Qt.DockWidgetArea.LeftDockWidgetArea),
            "output": self._dock("Program Output", self.output, Qt.DockWidgetArea.BottomDockWidgetArea),
        }
        self.actions_by_id = Actions(self, menus.window_actions(self))
        menus.build_menus(self)
        self._lay_out()
        self._connect()
        self.refresh()

    def _dock(self, title: str, widget: QWidget, area: Qt.DockWidgetArea) -> QDockWidget:
        dock = QDockWidget(title, self)
        dock.setObjectName(title)
        dock.setWidget(widget)
        self.addDockWidget(area, dock)
        return dock

    def _lay_out(self) -> None:
        self.welcome = Placeholder(actions=[self.actions_by_id[key] for key in ("start", "open", "sample")])
        self.live = Placeholder(actions=[self.actions_by_id["stop"]])
        self.pages = QStackedWidget()
        self.pages.addWidget(self.welcome)
        self.pages.addWidget(self.live)
        centre = QWidget()
        self.setCentralWidget(centre)
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(8, 6, 8, 0)
        layout.addWidget(self.banners)
        layout.addWidget(self.pages, 1)
        self.statusBar().addPermanentWidget(TaskBar(self.tasks))
        self.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        self.resize(1280, 720)
        self.resizeDocks([self.docks["sessions"]], [190], Qt.Orientation.Horizontal)
        self.resizeDocks([self.docks["output"]], [160], Qt.Orientation.Vertical)
        self.docks["output"].hide()
        self.restoreGeometry(self.preferences.layout("window"))
        self.restoreState(self.preferences.layout("docks"))

    def _connect(self) -> None:
        recorder = self.profile.recorder
        self.tasks.failed.connect(lambda message: self.banners.add(message, Severity.ERROR))
        self.tasks.said.connect(lambda message: self.statusBar().showMessage(message, MESSAGE_MS))
        self.workspace.changed.connect(self.refresh)
        self.tree.entry_changed.connect(self._show_entry)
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
        self.setWindowModified(workspace.modified)
        self.welcome.say(
            "This project has no sessions yet." if workspace.file else "See where a CUDA program spends its time.",
            "Start records a program. Open reads a project, or a file from Nsight Systems.",
        )
        self.tree.setEnabled(not self.profile.recorder.running)
        self.pages.setCurrentWidget(self.live if self.profile.recorder.running else self.view or self.welcome)
        self.actions_by_id.refresh()

    def show_tab(self, key: str) -> None:
        if self.view:
            self.view.show_tab(key)

    def _show_entry(self) -> None:
        entry, old = self.tree.entry, self.view
        if old and entry == old.entry:
            return
        self.view = SessionView(entry, self.tasks, self.preferences) if entry else None
        if self.view:
            self.pages.addWidget(self.view)
            self.view.changed.connect(self.refresh)
            if old:
                self.view.tabs.setCurrentIndex(old.tabs.currentIndex())
        self.refresh()
        if old:
            self.tasks.abandon(old)
            old.deleteLater()
        if not self.profile.recorder.running:
            self._show_stored_output(entry)

    def _show_stored_output(self, entry: Entry | None) -> None:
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

    def _on_recording_started(self) -> None:
        assert self.workspace.settings
        self.banners.clear(Severity.ERROR)
        self.live.say("Starting the program", self.workspace.settings.command_line[:400])
        self.output.show_output("", "The program has written nothing yet.")
        self.docks["output"].show()
        self.refresh()

    def _on_recording_ended(self) -> None:
        self.refresh()
        if self._closing:
            self.close_without_asking()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.actions_by_id.refresh_icons()

    def close_without_asking(self) -> None:
        """A recording is stopped and stored first."""
        self._closing = True
        self.profile.recorder.stop()
        if not self.profile.recorder.running:
            self._may_close = True
            self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        recording = self.profile.recorder.running
        if self._may_close or not (recording or self.workspace.modified):
            self.preferences.remember_layout("window", self.saveGeometry())
            self.preferences.remember_layout("docks", self.saveState())
            self.tasks.shut_down()
            event.accept()
            return
        event.ignore()
        if not recording:
            self.commands.after_saving(lambda: QTimer.singleShot(0, self, self.close_without_asking))
        elif questions.choose(self, "Stop the recording and quit?", "What has been recorded is kept.", "Stop and Quit"):
            QTimer.singleShot(0, self, self.close_without_asking)
