"""The grid. Its selection is read as ranges, and a tree's rows fold."""

import numpy as np
from PySide6.QtCore import QItemSelectionModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from cudaprof.gui.tables.cells import INDENT, PADDING, Cells
from cudaprof.gui.tables.model import Content, TableModel
from cudaprof.results import columns
from cudaprof.results.table import Order, Rows

LEAST_NAME_WIDTH = 300
WIDEST_TEXT = 460
BAR_ROOM = 16
SORT_ARROW_ROOM = 20
MEASURED_ROWS = 50


class TableView(QTableView):
    order_wanted = Signal(object)
    copy_wanted = Signal()

    def __init__(self, least_name_width: int = LEAST_NAME_WIDTH) -> None:
        super().__init__()
        self._least_name_width = least_name_width
        self.table_model = TableModel(self)
        self.setModel(self.table_model)
        self.cells = Cells(self.table_model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 8)
        # A header that shares the selection asks about every row of a column, which hangs Select All for minutes.
        for each in (rows, header):
            each.setSelectionModel(QItemSelectionModel(self.table_model, self))
        header.setSectionsMovable(True)
        header.setSortIndicatorShown(True)
        header.sectionPressed.disconnect()
        header.sectionClicked.connect(self._on_header_clicked)
        header.sectionResized.connect(self._on_section_resized)
        self._name_stretches = True
        self._arranging = False

    def show_content(self, content: Content | None) -> None:
        model = self.table_model
        before, same_table = model.columns, model.content and content and model.content.table is content.table
        model.show(content, model.folded if same_table else frozenset())
        if content:
            self._show_order(content)
            if content.table.columns != before:
                self._size_columns()
            self._fit_names()

    @property
    def current_row(self) -> int | None:
        """Its number in the table."""
        chosen = self.currentIndex().isValid() and self.selectionModel().hasSelection()
        return int(self.table_model.rows[self.currentIndex().row()]) if chosen else None

    def selected_rows(self) -> Rows:
        """The table's row numbers, in the order shown."""
        chosen = np.zeros(self.table_model.rowCount(), bool)
        selection = self.selectionModel().selection()
        for part in map(selection.at, range(selection.count())):
            chosen[part.top() : part.bottom() + 1] = True
        return self.table_model.rows[chosen]

    def select(self, row: int, is_centred: bool = True) -> bool:
        """False if the table's row is not shown."""
        for place in np.flatnonzero(self.table_model.rows == row).tolist():
            self.setCurrentIndex(self.table_model.index(place, 0))
            if is_centred:
                self.scrollTo(self.currentIndex(), QTableView.ScrollHint.PositionAtCenter)
            return True
        return False

    def fold(self, place: int, folded: bool) -> None:
        model, scrolled = self.table_model, self.verticalScrollBar().value()
        row = frozenset([int(model.rows[place])])
        model.show(model.content, model.folded | row if folded else model.folded - row)
        self.setCurrentIndex(model.index(place, 0))
        self.verticalScrollBar().setValue(scrolled)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index, model = self.indexAt(event.position().toPoint()), self.table_model
        text_x = self.columnViewportPosition(0) + PADDING + (self.cells.indent(index.row()) if index.isValid() else 0)
        if model.tree and index.column() == 0 and event.position().x() < text_x:
            self.fold(index.row(), model.rows[index.row()] not in model.folded)
        else:
            super().mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_wanted.emit()
        elif (
            self.table_model.tree
            and self.current_row is not None
            and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        ):
            self.fold(self.currentIndex().row(), event.key() == Qt.Key.Key_Left)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self.cells.paint(painter, self, event.rect())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._stretch_names()

    def _show_order(self, content: Content) -> None:
        section = next((at for at, column in enumerate(content.table.columns) if column.key == content.order.key), -1)
        order = Qt.SortOrder.DescendingOrder if content.order.descending else Qt.SortOrder.AscendingOrder
        self.horizontalHeader().setSortIndicator(section, order)

    def _on_header_clicked(self, section: int) -> None:
        if content := self.table_model.content:
            column, now = content.table.columns[section], content.order
            self._show_order(content)  # Until the new order has arrived.
            self.order_wanted.emit(
                Order(now.key, not now.descending) if column.key == now.key else Order.natural(column)
            )

    def _has_names(self) -> bool:
        return bool(self.table_model.columns) and self.table_model.columns[0].key == "name"

    def _size_columns(self) -> None:
        model, measure = self.table_model, self.fontMetrics().horizontalAdvance
        count = model.rowCount()
        sample = sorted({*range(min(count, MEASURED_ROWS)), *range(max(count - MEASURED_ROWS, 0), count)})
        for number, column in enumerate(model.columns):
            self.setColumnHidden(number, column is columns.DEPTH)
            if number or column.key != "name":
                widest = max(map(measure, ["000 ms", *(model.text(row, number) for row in sample)]))
                needed = min(widest, WIDEST_TEXT) + 2 * PADDING + 4 + BAR_ROOM * column.has_bar
                self.setColumnWidth(number, max(needed, measure(column.title) + 2 * PADDING + SORT_ARROW_ROOM))
        self._stretch_names()

    def _stretch_names(self) -> None:
        if self._has_names() and self._name_stretches:
            others = self.horizontalHeader().length() - self.columnWidth(0)
            self._arranging = True
            self.setColumnWidth(0, max(self._least_name_width, self.viewport().width() - others))
            self._arranging = False

    def _on_section_resized(self, section: int) -> None:
        if section == 0 and self._has_names():
            self._name_stretches &= self._arranging  # Once the user has set a width, it stays.
            self._fit_names()

    def _fit_names(self) -> None:
        self.table_model.fit_names(self.fontMetrics(), self.columnWidth(0) - 2 * PADDING - INDENT)
