"""The widget that shows a table or a tree. A *place* is a row's position among the rows that are shown."""

from collections.abc import Collection, Sequence

import numpy as np
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QKeyCombination, QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from cudaprof.gui.tables.cells import INDENT_PX, PADDING_PX, Cells, rows_in, selected_ranges
from cudaprof.gui.tables.model import Content, TableModel
from cudaprof.results import columns
from cudaprof.results.table import Order, Rows

_LEAST_NAME_WIDTH_PX = 300
_WIDEST_TEXT_PX = 460
_BAR_ROOM_PX = 16
_SORT_ARROW_ROOM_PX = 20
_ROW_PADDING_PX = 8
_SPARE_WIDTH_PX = 4
# Columns are sized by this many rows at each end of the table, and are never narrower than this text.
_MEASURED_ROWS = 50
_NARROWEST_TEXT = "000 ms"
_NO_SECTION = -1
# Qt itself knows only the keyboard's Menu key, which many lack.
_MENU_KEYS = QKeyCombination(Qt.KeyboardModifier.ShiftModifier, Qt.Key.Key_F10)
_DEPTHS = (columns.DEPTH, columns.CODE_DEPTH)


class TableView(QTableView):
    """Shows a table's rows. Sorting and copying are only signalled: the pane does them off the UI thread."""

    order_wanted = Signal(object)
    copy_wanted = Signal()

    def __init__(self, least_name_width: int = _LEAST_NAME_WIDTH_PX) -> None:
        super().__init__()
        self._least_name_width = least_name_width
        self.table_model = TableModel(self)
        self.setModel(self.table_model)
        self.cells = Cells(self.table_model)
        self._hidden_keys: frozenset[str] = frozenset()
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        # Qt scrolls only an opaque widget by moving its pixels, and the style sheet does not make it one.
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setTabKeyNavigation(False)
        row_header = self.verticalHeader()
        header = self.horizontalHeader()
        row_header.hide()
        row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        row_header.setDefaultSectionSize(self.fontMetrics().height() + _ROW_PADDING_PX)
        # A header that shares the selection asks about every row of a column, which hangs Select All for minutes.
        row_header.setSelectionModel(QItemSelectionModel(self.table_model, self))
        header.setSelectionModel(QItemSelectionModel(self.table_model, self))
        header.setSectionsMovable(True)
        header.setSortIndicatorShown(True)
        header.sectionPressed.disconnect()  # Qt would select the column.
        header.sectionClicked.connect(self.sort_by)
        header.sectionResized.connect(self._on_section_resized)
        # The names' column takes the spare width, until the user sets its width.
        self._name_stretches = True
        # Tells our own resizing of that column from the user's.
        self._is_stretching_now = False

    def show_content(self, content: Content | None) -> None:
        model = self.table_model
        old_columns = model.columns
        is_same_table = model.content and content and model.content.table is content.table
        cursor_column = self.currentIndex().column()
        model.show(content, model.folded if is_same_table else frozenset())
        if content:
            self._show_order(content)
            if content.table.columns != old_columns:
                self._size_columns()
            self._fit_names()
        if is_same_table and cursor_column != _NO_SECTION:
            self._put_cursor_in(cursor_column)

    @property
    def hideable_columns(self) -> list[columns.Column]:
        """The columns that the user may hide, in the order shown. The first tells the rows apart, and so stays."""
        all_columns = self.table_model.columns
        numbers = sorted(range(1, len(all_columns)), key=self.horizontalHeader().visualIndex)
        return [all_columns[number] for number in numbers if all_columns[number] not in _DEPTHS]

    @property
    def hidden_columns(self) -> list[columns.Column]:
        """The columns of the present table that the user has hidden."""
        return [column for column in self.hideable_columns if column.key in self._hidden_keys]

    def hide_columns(self, keys: Collection[str]) -> None:
        """Hides the columns with these keys, also in later tables, and shows all others."""
        self._hidden_keys = frozenset(keys)
        self._update_hidden()
        self._stretch_names()
        if self.isColumnHidden(self.currentIndex().column()):
            self._move_cursor(self.currentIndex().siblingAtColumn(0))

    def sort_by(self, section: int) -> None:
        """Asks for the rows in this column's order, or in the reverse if they are in that order already."""
        content = self.table_model.content
        if not content:
            return
        self._show_order(content)  # A click has moved the sort arrow. It goes back until the sorted rows arrive.
        column = content.table.columns[section]
        if column.key == content.order.key:
            self.order_wanted.emit(Order(column.key, not content.order.descending))
        else:
            self.order_wanted.emit(Order.natural(column))

    @property
    def current_row(self) -> int | None:
        """The chosen row's index in the table, or None if no row is chosen."""
        if not self.currentIndex().isValid() or not self.selectionModel().hasSelection():
            return None
        return int(self.table_model.rows[self.currentIndex().row()])

    def selected_rows(self) -> Rows:
        """Returns the selected rows' indices in the table, in the order shown."""
        return rows_in(selected_ranges(self), self.table_model.rows)

    def select(self, row: int, is_centred: bool = True) -> bool:
        """Selects a row by its index in the table. Returns False if that row is not shown."""
        places = np.flatnonzero(self.table_model.rows == row)
        if not len(places):
            return False
        self._choose(self.table_model.index(int(places[0]), max(self.currentIndex().column(), 0)))
        if is_centred:
            self.scrollTo(self.currentIndex(), QTableView.ScrollHint.PositionAtCenter)
        return True

    def select_places(self, places: Sequence[range]) -> None:
        """Selects the rows that are shown at these places."""
        model = self.table_model
        selection = QItemSelection()
        for stretch in places:
            selection.select(model.index(stretch.start, 0), model.index(stretch.stop - 1, model.columnCount() - 1))
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def move_to_front(self, leading: Sequence[columns.Column]) -> None:
        """Shows those of these columns that the table has before all others, in this order."""
        shown = self.table_model.columns
        header = self.horizontalHeader()
        for column in reversed(leading):
            if column in shown:
                header.moveSection(header.visualIndex(shown.index(column)), 0)

    def fit_name_column(self) -> None:
        """Keeps no more room for the names than they need, up to the usual width. It suits names that are short."""
        rows = self._measured_rows()
        indent_px = max(map(self.cells.indent, rows), default=0)
        self._least_name_width = min(self._needed_width(0, rows) + indent_px, _LEAST_NAME_WIDTH_PX)
        self._stretch_names()

    def fold(self, place: int, folded: bool) -> None:
        """Hides or shows the children of the row that is shown at this place."""
        model = self.table_model
        scrolled = self.verticalScrollBar().value()
        row = int(model.rows[place])
        cursor_column = max(self.currentIndex().column(), 0)
        if folded:
            model.show(model.content, model.folded | {row})
        else:
            model.show(model.content, model.folded - {row})
        self._choose(model.index(place, cursor_column))
        self.verticalScrollBar().setValue(scrolled)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        model = self.table_model
        if model.tree and index.column() == 0:
            text_left = self.columnViewportPosition(0) + PADDING_PX + self.cells.indent(index.row())
            is_on_fold_arrow = event.position().x() < text_left
            if is_on_fold_arrow:
                self.fold(index.row(), model.rows[index.row()] not in model.folded)
                return
        super().mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_wanted.emit()
        elif event.keyCombination() == _MENU_KEYS:
            self.customContextMenuRequested.emit(self.visualRect(self.currentIndex()).center())
        elif self._folds(event):
            self.fold(self.currentIndex().row(), event.key() == Qt.Key.Key_Left)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), self.palette().base())
            self.cells.paint(painter, self, event.rect())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._stretch_names()

    def _folds(self, event: QKeyEvent) -> bool:
        """Returns whether the key folds or unfolds the chosen row. Otherwise Left and Right move the cursor."""
        model = self.table_model
        row = self.current_row
        has_ctrl = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if not model.tree or row is None or not model.has_children[row] or has_ctrl:
            return False
        return event.key() == (Qt.Key.Key_Right if row in model.folded else Qt.Key.Key_Left)

    def _choose(self, index: QModelIndex) -> None:
        """Selects this cell's row alone. `setCurrentIndex` would extend the selection while Shift or Ctrl is held."""
        Flag = QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(index, Flag.ClearAndSelect | Flag.Rows)

    def _put_cursor_in(self, section: int) -> None:
        """Puts the cursor into this column of the top row in view, so that keys go on working after a sort."""
        place = min(self.verticalScrollBar().value(), self.table_model.rowCount() - 1)
        self._move_cursor(self.table_model.index(place, section))

    def _move_cursor(self, index: QModelIndex) -> None:
        """Moves the cursor, and neither selects nor scrolls."""
        self.setAutoScroll(False)
        self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
        self.setAutoScroll(True)

    def _update_hidden(self) -> None:
        hidden = {*self.hidden_columns, *_DEPTHS}  # A tree shows depth by indenting.
        for number, column in enumerate(self.table_model.columns):
            self.setColumnHidden(number, column in hidden)

    def _show_order(self, content: Content) -> None:
        keys = [column.key for column in content.table.columns]
        section = keys.index(content.order.key) if content.order.key in keys else _NO_SECTION
        order = Qt.SortOrder.DescendingOrder if content.order.descending else Qt.SortOrder.AscendingOrder
        self.horizontalHeader().setSortIndicator(section, order)

    def _has_names(self) -> bool:
        return bool(self.table_model.columns) and self.table_model.columns[0].key == "name"

    def _size_columns(self) -> None:
        """Makes each column wide enough for its title and for its first and last rows. The names get the rest."""
        measured_rows = self._measured_rows()
        self._update_hidden()
        for number in range(len(self.table_model.columns)):
            if number > 0 or not self._has_names():
                self.setColumnWidth(number, self._needed_width(number, measured_rows))
        self._stretch_names()

    def _measured_rows(self) -> list[int]:
        count = self.table_model.rowCount()
        return sorted({*range(min(count, _MEASURED_ROWS)), *range(max(count - _MEASURED_ROWS, 0), count)})

    def _needed_width(self, number: int, rows: list[int]) -> int:
        column = self.table_model.columns[number]
        measure = self.fontMetrics().horizontalAdvance
        texts = [_NARROWEST_TEXT, *(self.table_model.text(row, number) for row in rows)]
        width = min(max(map(measure, texts)), _WIDEST_TEXT_PX) + _SPARE_WIDTH_PX
        if column.has_bar:
            width += _BAR_ROOM_PX
        return max(width, measure(column.title) + _SORT_ARROW_ROOM_PX) + 2 * PADDING_PX

    def _stretch_names(self) -> None:
        if self._has_names() and self._name_stretches:
            others = self.horizontalHeader().length() - self.columnWidth(0)
            self._is_stretching_now = True
            self.setColumnWidth(0, max(self._least_name_width, self.viewport().width() - others))
            self._is_stretching_now = False

    def _on_section_resized(self, section: int) -> None:
        if section == 0 and self._has_names():
            if not self._is_stretching_now:
                self._name_stretches = False
            self._fit_names()

    def _fit_names(self) -> None:
        self.table_model.fit_names(self.fontMetrics(), self.columnWidth(0) - 2 * PADDING_PX - INDENT_PX)
