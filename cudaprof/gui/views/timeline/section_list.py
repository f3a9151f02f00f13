"""One small table of the details panel."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QKeySequence, QMouseEvent, QPalette
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from cudaprof.analysis.details.sheet import Entry, Section
from cudaprof.gui.look import design, theme
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.reports.spreadsheet import cell_text
from cudaprof.results.units import Unit

_MOST_TOOLTIP_CHARACTERS = 1200
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def entries_as_text(entries: list[Entry]) -> str:
    """Returns a line for each entry, with tabs between exact values, which a spreadsheet will not run."""
    return "\n".join("\t".join(cell_text(cell.exact_text) for cell in entry.cells) for entry in entries)


class SectionList(QTreeWidget):
    """Shows a `Section`. A click on a link, or Enter on its row, emits `followed` with it."""

    followed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.section = Section.titled("", [])
        # The entry of each row.
        self.entries: list[Entry] = []
        self.short_names = ShortNames([])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setMouseTracking(True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_CellDelegate(self))
        self.header().setStretchLastSection(False)
        self.header().setSectionsMovable(False)
        self.clicked.connect(self._on_clicked)

    def show_section(self, section: Section, short_names: ShortNames, with_libraries: bool) -> None:
        self.clear()
        self.section = section
        self.short_names = short_names
        self.entries = [entry for entry in section.entries if with_libraries or not entry.is_in_library]
        self.setAccessibleName(section.title)
        self.setColumnCount(len(section.headers))
        self.setHeaderLabels(list(section.headers))
        self.addTopLevelItems([_item(entry) for entry in self.entries])
        for column in range(self.columnCount()):
            is_main = column == section.main_column
            mode = QHeaderView.ResizeMode.Stretch if is_main else QHeaderView.ResizeMode.ResizeToContents
            self.header().setSectionResizeMode(column, mode)

    def is_link(self, index: QModelIndex | QPersistentModelIndex) -> bool:
        return index.column() == self.section.main_column and self.entries[index.row()].link is not None

    def copy(self) -> None:
        """Copies the selected rows, or all of them if none is selected."""
        rows = sorted(index.row() for index in self.selectionModel().selectedRows())
        selected = [self.entries[row] for row in rows]
        QApplication.clipboard().setText(entries_as_text(selected or self.entries))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._follow(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_on_link = self.is_link(self.indexAt(event.position().toPoint()))
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_on_link else Qt.CursorShape.ArrowCursor)
        super().mouseMoveEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("&Copy Rows", self.copy)
        if self.currentIndex().isValid():
            value = self.entries[self.currentIndex().row()].cells[self.section.main_column]
            menu.addAction("Copy &Value", lambda: QApplication.clipboard().setText(cell_text(value.exact_text)))
        menu.popup(event.globalPos())

    def _on_clicked(self, index: QModelIndex) -> None:
        # With Shift or Ctrl, a click selects rows to copy.
        if self.is_link(index) and QApplication.keyboardModifiers() == Qt.KeyboardModifier.NoModifier:
            self._follow(index.row())

    def _follow(self, row: int) -> None:
        if link := self.entries[row].link:
            self.followed.emit(link)


def _item(entry: Entry) -> QTreeWidgetItem:
    item = QTreeWidgetItem([cell.text for cell in entry.cells])
    is_table_of_sums = len(entry.cells) > 2
    for column, cell in enumerate(entry.cells):
        item.setToolTip(column, theme.tooltip(cell.exact_text[:_MOST_TOOLTIP_CHARACTERS], entry.more))
        if is_table_of_sums and not cell.unit.is_text:
            item.setTextAlignment(column, _RIGHT)
    return item


class _CellDelegate(QStyledItemDelegate):
    """Colours links and titles by the present palette, and shortens kernels' names to the present width."""

    def __init__(self, rows: SectionList) -> None:
        super().__init__(rows)

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        rows = self.parent()
        assert isinstance(rows, SectionList)
        cell = rows.entries[index.row()].cells[index.column()]
        if cell.unit is Unit.NAME:
            width_px = rows.columnWidth(index.column()) - design.GAP_PX
            option.text = rows.short_names.fit(cell.value, option.fontMetrics, width_px)
        if rows.is_link(index):
            option.palette.setColor(QPalette.ColorRole.Text, theme.shades().link)
        elif index.column() < rows.section.main_column:
            option.palette.setColor(QPalette.ColorRole.Text, theme.shades().muted_text)
