"""The sessions of the project, with their repeats, and the files opened beside it."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QItemSelectionModel, QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QDropEvent, QIcon, QMouseEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from cudaprof.gui.look import theme
from cudaprof.gui.state.places import RunName
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session

_SESSIONS_IN_A_COMPARISON = 2
_RUN_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_SESSION_FLAGS = _RUN_FLAGS | Qt.ItemFlag.ItemIsDragEnabled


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
    """Lists the workspace's sessions. `entry` is the selected run or, of two, the lower one."""

    entry_changed = Signal()
    # Two sessions are selected. This is the upper one, with which `entry` is to be compared.
    base_chosen = Signal(object)
    # This run was right-clicked.
    menu_wanted = Signal(object, QPoint)
    # This session was dragged to this index in its list.
    move_wanted = Signal(object, int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.entry: Entry | None = None
        # The run that is to be selected as soon as it is listed, unless the user selects another before.
        self.awaited: RunName | None = None
        self._items: list[tuple[QTreeWidgetItem, Entry]] = []
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setIndentation(14)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QTreeWidget.DragDropMode.InternalMove)
        self.invisibleRootItem().setFlags(Qt.ItemFlag.ItemIsEnabled)
        self.itemSelectionChanged.connect(self._on_selection)
        workspace.changed.connect(self._rebuild)

    @property
    def _selected(self) -> list[Entry]:
        """The selected runs, from the top down."""
        return [entry for item, entry in self._items if item.isSelected()]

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
        """Selects only this run of a session. Without `run`, the session's first run is selected."""
        self.awaited = None
        if item := self._item_of(session_id, run):
            self.setCurrentItem(item, 0, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def dropEvent(self, event: QDropEvent) -> None:
        """Asks for the dragged session to be moved. The rows follow once the project has the new order."""
        # After any other action, Qt would remove the dragged rows.
        event.setDropAction(Qt.DropAction.IgnoreAction)
        event.accept()
        self.stopAutoScroll()
        self.setState(QTreeWidget.State.NoState)
        self.viewport().update()
        if dragged := self._entry_of(self.currentItem()):
            self.move_wanted.emit(dragged, self._index_at(dragged, event.position().y()))

    def _index_at(self, dragged: Entry, y_px: float) -> int:
        """Returns the number of other sessions in the dragged one's list whose rows lie above this height."""
        index = 0
        for other in self._workspace.listed_with(dragged):
            item = self._item_of(other.session.id)
            assert item
            is_above = self.visualItemRect(item).center().y() < y_px
            if is_above and other.session_key != dragged.session_key:
                index += 1
        return index

    def _item_of(self, session_id: str, run: int | None = None) -> QTreeWidgetItem | None:
        for item, entry in self._items:
            if entry.session.id == session_id and run in (None, entry.run):
                return item
        return None

    def _on_selection(self) -> None:
        """Shows the selected run, or compares two sessions. While none or more are selected, the last one stays."""
        self.awaited = None
        selected = self._selected
        session_count = len({entry.session_key for entry in selected})
        if session_count == 1:
            self._set_entry(selected[0])
        elif session_count == _SESSIONS_IN_A_COMPARISON:
            self._set_entry(selected[-1])
            self.base_chosen.emit(selected[0])

    def _set_entry(self, entry: Entry | None) -> None:
        if entry != self.entry:
            self.entry = entry
            self.entry_changed.emit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._rebuild()

    def _rebuild(self) -> None:
        selected_keys = {entry.key for entry in self._selected}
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
            shown = self._item_to_show()
            if shown:
                self.setCurrentItem(shown, 0, QItemSelectionModel.SelectionFlag.ClearAndSelect)
                self._select_too(selected_keys)
        self._set_entry(self._entry_of(shown))

    def _item_to_show(self) -> QTreeWidgetItem | None:
        """Returns the row of the awaited run, or else that of the run that was shown, or else the last session's."""
        if self.awaited and (item := self._item_of(self.awaited.session_id, self.awaited.run)):
            self.awaited = None
            return item
        if self.entry and (item := self._item_of(self.entry.session.id, self.entry.run)):
            return item
        entries = self._workspace.entries
        return self._item_of(entries[-1].session.id) if entries else None

    def _select_too(self, keys: set[tuple[ProjectFile, str, int]]) -> None:
        """Selects again the runs that were selected together with the current one."""
        current = self._entry_of(self.currentItem())
        if current and current.key in keys:
            for _, session_id, run in keys:
                if item := self._item_of(session_id, run):
                    item.setSelected(True)

    def _add_group(self, title: str, explanation: str, entries: list[Entry], icons: _Icons) -> None:
        group = QTreeWidgetItem(self, [title])
        group.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsDropEnabled)
        group.setIcon(0, icons.group)
        group.setToolTip(0, theme.tooltip(explanation))
        for entry in entries:
            self._add_session(group, entry, icons)

    def _add_session(self, group: QTreeWidgetItem, entry: Entry, icons: _Icons) -> None:
        session = entry.session
        item = QTreeWidgetItem(group, [entry.name_among(self._workspace.entries)])
        item.setFlags(_SESSION_FLAGS)
        item.setIcon(0, icons.of(session))
        date_and_state = f"{session.created:%Y-%m-%d %H:%M}, {session.state}"
        item.setToolTip(0, theme.tooltip(session.origin, date_and_state, session.note))
        # The runs go into `_items` first, so that `select` prefers a run's own row to that of its session.
        if len(session.runs) > 1:
            for run in session.runs:
                run_item = QTreeWidgetItem(item, [f"Run {run}"])
                run_item.setFlags(_RUN_FLAGS)
                self._items.append((run_item, replace(entry, run=run)))
        self._items.append((item, entry))
