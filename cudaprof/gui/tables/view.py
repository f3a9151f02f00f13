"""The grid: cells with bars behind them, and a selection that is read as ranges."""

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPainter, QPalette, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from cudaprof.gui import theme
from cudaprof.gui.tables.model import Content, Index, TableModel, alignment
from cudaprof.trace.table import Order, Rows
from cudaprof.trace.units import ABSENT, Unit

PADDING = 7
LEAST_NAME_WIDTH = 300
BAR_ROOM = 16
MEASURED_ROWS = 50


class _CellDelegate(QStyledItemDelegate):
    """Paints from the model directly. The stock delegate asks Python for seven roles a cell."""

    def __init__(self, model: TableModel, parent: QTableView) -> None:
        super().__init__(parent)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, number = index.row(), index.column()
        column, text = self._model.columns[number], self._model.text(row, number)
        rect, palette = option.rect, option.palette
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        if selected:
            painter.fillRect(rect, theme.with_alpha(theme.ACCENT, 0.28))
        elif row % 2:
            painter.fillRect(rect, theme.with_alpha(palette.text().color(), 0.035))
        if column.has_bar and (width := round((rect.width() - 4) * self._model.bar(row, number))):
            bar = QRect(rect.x() + 2, rect.y() + 3, width, rect.height() - 6)
            painter.fillRect(bar, theme.with_alpha(theme.ACCENT, 0.3))
        inner = rect.adjusted(PADDING, 0, -PADDING, 0)
        painter.setPen(palette.color(QPalette.ColorRole.PlaceholderText if text == ABSENT else QPalette.ColorRole.Text))
        painter.drawText(
            inner, alignment(column), option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideMiddle, inner.width())
        )


class TableView(QTableView):
    order_wanted = Signal(object)
    copy_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.table_model = TableModel(self)
        self.setModel(self.table_model)
        self.setItemDelegate(_CellDelegate(self.table_model, self))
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
        header.sectionResized.connect(self._fit_names)
        self._name_stretches = True
        self._arranging = False

    def show_content(self, content: Content) -> None:
        before = self.table_model.columns
        self.table_model.show(content)
        self._show_order(content)
        if content.table.columns != before:
            self._size_columns()

    def selected_rows(self) -> Rows:
        """The table's row numbers, in the order shown."""
        assert self.table_model.content
        chosen = np.zeros(self.table_model.rowCount(), bool)
        selection = self.selectionModel().selection()
        for part in map(selection.at, range(selection.count())):
            chosen[part.top() : part.bottom() + 1] = True
        return self.table_model.content.rows[chosen]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_wanted.emit()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._stretch_names()

    def _show_order(self, content: Content) -> None:
        section = [column.key for column in content.table.columns].index(content.order.key)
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
        return bool(self.table_model.columns) and self.table_model.columns[0].unit is Unit.NAME

    def _size_columns(self) -> None:
        model, measure = self.table_model, self.fontMetrics().horizontalAdvance
        count = model.rowCount()
        sample = sorted({*range(min(count, MEASURED_ROWS)), *range(max(count - MEASURED_ROWS, 0), count)})
        for number, column in enumerate(model.columns):
            if column.unit is not Unit.NAME:
                widest = max(map(measure, ["000 ms", *(model.text(row, number) for row in sample)]))
                needed = widest + 2 * PADDING + 4 + BAR_ROOM * column.has_bar
                self.setColumnWidth(number, max(needed, measure(column.title) + 26))
        self._stretch_names()

    def _stretch_names(self) -> None:
        if self._has_names() and self._name_stretches:
            others = self.horizontalHeader().length() - self.columnWidth(0)
            self._arranging = True
            self.setColumnWidth(0, max(LEAST_NAME_WIDTH, self.viewport().width() - others))
            self._arranging = False

    def _fit_names(self, section: int, _: int, width: int) -> None:
        if section == 0 and self._has_names():
            self._name_stretches &= self._arranging  # Once the user has set a width, it stays.
            typical = "elementwise_kernel<128, 4, float>"
            character = self.fontMetrics().horizontalAdvance(typical) / len(typical)
            self.table_model.fit_names(max(int((width - 2 * PADDING) / character) - 2, 12))
