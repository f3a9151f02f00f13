"""What the window shows while no session is open: ways to begin, and the files that were opened last."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from cudaprof.gui.look import design, theme
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.workspace import Workspace

_WIDTH_PX = 640
_NAME_WIDTH_PX = 220
_INTRODUCTION = "Record a program, or open a project, any CUDA profile or a .cu file. Dropping it here does that too."
_EMPTY_PROJECT = "Record a program into it, or import the traces that other tools have made."


class WelcomePage(QWidget):
    """Greets the user, or stands for a project without sessions. `source_wanted` carries a recent file's path."""

    source_wanted = Signal(str)

    def __init__(self, actions: Actions, workspace: Workspace, preferences: Preferences) -> None:
        super().__init__()
        self._workspace = workspace
        self._preferences = preferences
        self._listed: list[str] = []
        self.title = theme.label(scale=design.TITLE_TEXT, bold=True)
        self.detail = theme.label(muted=True)
        # The dialog of the settings has Start, and also serves a machine that can only record on a host.
        self.record_button = _button("Record…", actions["settings"])
        self.open_button = _button("Open…", actions["open"])
        self.import_button = _button("Import…", actions["import"])
        self.sample_button = _button("Open the Sample", actions["sample"])
        self._recent_title = theme.label("Recent", bold=True)
        self.recent = QTreeWidget(columnCount=2)
        self.recent.setHeaderHidden(True)
        self.recent.setRootIsDecorated(False)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setColumnWidth(0, _NAME_WIDTH_PX)
        self.recent.setSizeAdjustPolicy(QTreeWidget.SizeAdjustPolicy.AdjustToContents)
        self.recent.itemActivated.connect(self._open_recent)
        self.setFocusProxy(self.record_button)
        self._lay_out()

    def refresh(self) -> None:
        file = self._workspace.file
        if file:
            self.title.setText(f"{file.path.name} has no sessions yet.")
            self.detail.setText(_EMPTY_PROJECT)
        else:
            self.title.setText("See where a CUDA program spends its time.")
            self.detail.setText(_INTRODUCTION)
        self.import_button.setVisible(bool(file))
        self.open_button.setVisible(not file)
        self.sample_button.setVisible(not file)
        self._list_recent([] if file else self._preferences.recent_sources)

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        for button in (self.record_button, self.import_button, self.open_button, self.sample_button):
            buttons.addWidget(button)
        buttons.addStretch()
        column = QWidget()
        column.setMaximumWidth(_WIDTH_PX)
        rows = QVBoxLayout(column)
        rows.setSpacing(design.GAP_PX)
        rows.addStretch(2)
        rows.addWidget(self.title)
        rows.addWidget(self.detail)
        rows.addLayout(buttons)
        rows.addSpacing(design.WIDE_PX)
        rows.addWidget(self._recent_title)
        rows.addWidget(self.recent)
        rows.addStretch(3)
        QHBoxLayout(self).addWidget(column)

    def _list_recent(self, sources: list[str]) -> None:
        self._recent_title.setVisible(bool(sources))
        self.recent.setVisible(bool(sources))
        if sources == self._listed:
            return
        self._listed = sources
        self.recent.clear()
        for source in sources:
            item = QTreeWidgetItem(self.recent, [Path(source).name, str(Path(source).parent)])
            for column in range(item.columnCount()):
                item.setToolTip(column, theme.tooltip(source))

    def _open_recent(self, item: QTreeWidgetItem) -> None:
        self.source_wanted.emit(self._listed[self.recent.indexOfTopLevelItem(item)])


def _button(text: str, action: QAction) -> QPushButton:
    button = QPushButton(text, autoDefault=True)  # Enter presses such a button while it has the focus.
    button.clicked.connect(action.trigger)
    action.enabledChanged.connect(button.setEnabled)
    return button
