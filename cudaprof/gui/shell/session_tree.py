"""The sessions of the project, with their repeats, and the files opened beside it."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QIcon, QMouseEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from cudaprof.gui.look import theme
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.project.model import Session


class _Icons:
    """The tree's icons, drawn once in the colours of the present palette."""

    def __init__(self) -> None:
        self.group = theme.icon("project")
        self._pending = theme.icon("recording", theme.ERROR)
        self._complete = theme.icon("session")
        self._incomplete = theme.icon("warning", theme.WARNING)

    def of(self, session: Session) -> QIcon:
        if session.pending:
            return self._pending
        return self._complete if session.complete else self._incomplete


class SessionTree(QTreeWidget):
    """Lists the workspace's sessions. `entry` is the selected run. `menu_wanted` carries a right-clicked run."""

    entry_changed = Signal()
    menu_wanted = Signal(object, QPoint)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._items: list[tuple[QTreeWidgetItem, Entry]] = []
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setIndentation(14)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.currentItemChanged.connect(self.entry_changed)
        workspace.changed.connect(self._rebuild)

    @property
    def entry(self) -> Entry | None:
        return self._entry_of(self.currentItem())

    def _entry_of(self, wanted: QTreeWidgetItem | None) -> Entry | None:
        return next((entry for item, entry in self._items if item is wanted), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Leaves the selection alone on a right click, so that a session can be opened beside the selected one."""
        if event.button() != Qt.MouseButton.RightButton:
            super().mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            entry = self._entry_of(self.itemAt(event.pos()))
        else:
            entry = self.entry
        if entry:
            self.menu_wanted.emit(entry, event.globalPos())

    def select(self, session_id: str, run: int | None = None) -> None:
        """Selects a run of a session. Without `run`, the session's first run is selected."""
        for item, entry in self._items:
            if entry.session.id == session_id and run in (None, entry.run):
                self.setCurrentItem(item)
                return

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._rebuild()

    def _rebuild(self) -> None:
        before = self.entry
        workspace = self._workspace
        icons = _Icons()
        with QSignalBlocker(self):
            self._items = []
            self.clear()
            if workspace.file:
                self._add_group(workspace.file.path.name, str(workspace.file.path), workspace.project_entries, icons)
            if workspace.files:
                self._add_group("Opened files", "These are not part of a project.", workspace.files, icons)
            self.expandAll()
            if before:
                self.select(before.session.id, before.run)
            if not self.entry and workspace.entries:
                self.select(workspace.entries[-1].session.id)
        if self.entry != before:
            self.entry_changed.emit()

    def _add_group(self, title: str, explanation: str, entries: list[Entry], icons: _Icons) -> None:
        group = QTreeWidgetItem(self, [title])
        group.setFlags(Qt.ItemFlag.ItemIsEnabled)
        group.setIcon(0, icons.group)
        group.setToolTip(0, theme.tooltip(explanation))
        for entry in entries:
            self._add_session(group, entry, icons)

    def _add_session(self, group: QTreeWidgetItem, entry: Entry, icons: _Icons) -> None:
        session = entry.session
        item = QTreeWidgetItem(group, [session.name])
        item.setIcon(0, icons.of(session))
        date_and_state = f"{session.created:%Y-%m-%d %H:%M}, {session.state}"
        item.setToolTip(0, theme.tooltip(session.origin, date_and_state, session.note))
        # The runs go into `_items` first, so that `select` prefers a run's own row to that of its session.
        if len(session.runs) > 1:
            for run in session.runs:
                self._items.append((QTreeWidgetItem(item, [f"Run {run}"]), replace(entry, run=run)))
        self._items.append((item, entry))
