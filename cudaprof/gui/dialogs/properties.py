"""Non-modal dialogs that list the properties of devices or of sessions."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from cudaprof.gui.look import theme
from cudaprof.gui.state.tasks import Tasks
from cudaprof.hardware.devices import Machine, find_gpus, with_state
from cudaprof.reports.properties import Section, device_sections
from cudaprof.reports.spreadsheet import cell_text
from cudaprof.results.units import one_line

LIVE_MS = 1000
_WIDEST_COLUMN_PX = 460
_COLUMN_GAP_PX = 16


def _titles(sections: list[Section]) -> list[str]:
    return [title for section in sections for title, *_ in section.rows]


class PropertiesDialog(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.status = theme.label(muted=True)
        self.sections: list[Section] = []
        self._items: list[QTreeWidgetItem] = []
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        copy_button = buttons.addButton("Copy All", QDialogButtonBox.ButtonRole.ActionRole)
        copy_button.setAutoDefault(False)  # Enter in the search field must not replace the clipboard.
        copy_button.clicked.connect(self.copy)
        buttons.button(QDialogButtonBox.StandardButton.Close).setAutoDefault(False)
        buttons.rejected.connect(self.reject)
        self.search.textChanged.connect(self._hide_unmatched_rows)
        layout = QVBoxLayout(self)
        for part in (self.search, self.tree, self.status, buttons):
            layout.addWidget(part)
        self.status.hide()
        self.resize(760, 600)

    def show_sections(self, sections: list[Section]) -> None:
        """Shows the sections. If the rows' titles are as before, only the values change, and the layout stays."""
        rows = [row for section in sections for row in section.rows]
        has_new_rows = _titles(sections) != _titles(self.sections)
        self.sections = sections
        if has_new_rows:
            self._make_empty_rows()
        for item, row in zip(self._items, rows, strict=True):
            for column, text in enumerate(row):
                item.setText(column, one_line(text))
                item.setToolTip(column, theme.tooltip(text))
        if has_new_rows:
            for column in range(self.tree.columnCount()):
                needed_px = self.tree.sizeHintForColumn(column) + _COLUMN_GAP_PX
                self.tree.setColumnWidth(column, min(needed_px, _WIDEST_COLUMN_PX))
        self._hide_unmatched_rows()

    def _make_empty_rows(self) -> None:
        self.tree.clear()
        self.tree.setColumnCount(max(len(row) for section in self.sections for row in section.rows))
        self._items = []
        for section in self.sections:
            heading = QTreeWidgetItem(self.tree, [section.title])
            font = heading.font(0)
            font.setBold(True)
            heading.setFont(0, font)
            self._items += [QTreeWidgetItem(heading) for _ in section.rows]
        self.tree.expandAll()

    def _hide_unmatched_rows(self) -> None:
        words = self.search.text().lower().split()
        for item in self._items:
            text = " ".join(item.text(column) for column in range(item.columnCount())).lower()
            item.setHidden(not all(word in text for word in words))

    def copy(self) -> None:
        """Puts all rows on the clipboard, with tabs between their cells."""
        lines = []
        for section in self.sections:
            for row in ([section.title], *section.rows):
                lines.append("\t".join(cell_text(one_line(text)) for text in row) + "\n")
        QApplication.clipboard().setText("".join(lines))


class DevicesDialog(PropertiesDialog):
    """This machine's GPUs, whose state is read again every second."""

    def __init__(self, parent: QWidget, tasks: Tasks) -> None:
        super().__init__(parent, "Device Properties")
        self._tasks = tasks
        self._machine: Machine | None = None
        self._timer = QTimer(self, singleShot=True, interval=LIVE_MS)
        self._timer.timeout.connect(self._read_state)
        self.finished.connect(self._stop)
        self.status.setText("Asking the driver…")
        self.status.show()
        tasks.start(self, "Listing the devices", lambda _: find_gpus(), self._show, self.status.setText)

    def _show(self, machine: Machine) -> None:
        self._machine = machine
        if not machine.gpus:
            self.status.setText("The driver knows of no device.")
            return
        self.show_sections(device_sections(machine.gpus, "Now"))
        about_state = "Their state is live." if machine.gpus[0].state else "NVML does not tell their state."
        self.status.setText(f"Attributes through {machine.source}. {about_state}")
        self._timer.start()

    def _read_state(self) -> None:
        machine = self._machine
        assert machine
        self._tasks.start(
            self, "Reading the devices", lambda _: Machine(machine.source, with_state(machine.gpus)), self._show
        )

    def _stop(self) -> None:
        self._timer.stop()
        self._tasks.abandon(self)
