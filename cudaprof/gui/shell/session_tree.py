"""The sessions of the project, with their repeats, and the files opened beside it."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from cudaprof.gui.look import theme
from cudaprof.gui.state.workspace import Entry, Workspace


class SessionTree(QTreeWidget):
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
        """A right click leaves the selection alone, so that another session can be opened beside it."""
        if event.button() != Qt.MouseButton.RightButton:
            super().mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if entry := self._entry_of(self.itemAt(event.pos())) if by_mouse else self.entry:
            self.menu_wanted.emit(entry, event.globalPos())

    def select(self, session_id: str, run: int | None = None) -> None:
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
        self._icons = {name: theme.icon(name) for name in ("project", "session")}
        self._icons |= {
            "recording": theme.icon("recording", theme.ERROR),
            "warning": theme.icon("warning", theme.WARNING),
        }
        with QSignalBlocker(self):
            self._items = []
            self.clear()
            if workspace.file:
                own = [entry for entry in workspace.entries if entry.file == workspace.file]
                self._add_group(workspace.file.path.name, str(workspace.file.path), own)
            if workspace.files:
                self._add_group("Opened files", "These are not part of a project.", workspace.files)
            self.expandAll()
            if before:
                self.select(before.session.id, before.run)
            if not self.entry and workspace.entries:
                self.select(workspace.entries[-1].session.id)
        if self.entry != before:
            self.entry_changed.emit()

    def _add_group(self, title: str, explanation: str, entries: list[Entry]) -> None:
        group = QTreeWidgetItem(self, [title])
        group.setFlags(Qt.ItemFlag.ItemIsEnabled)
        group.setIcon(0, self._icons["project"])
        group.setToolTip(0, theme.tooltip(explanation))
        for entry in entries:
            session = entry.session
            item = QTreeWidgetItem(group, [session.name])
            item.setIcon(
                0, self._icons["recording" if session.pending else "session" if session.complete else "warning"]
            )
            item.setToolTip(
                0, theme.tooltip(session.origin, f"{session.created:%Y-%m-%d %H:%M}, {session.state}", session.note)
            )
            if len(session.runs) > 1:
                self._items += [
                    (QTreeWidgetItem(item, [f"Run {run}"]), replace(entry, run=run)) for run in session.runs
                ]
            self._items.append((item, entry))
