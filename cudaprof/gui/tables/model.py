"""A Qt model over a table of any length. It formats only the rows that are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from cudaprof.gui import theme
from cudaprof.trace.columns import Column
from cudaprof.trace.shortening import shorten
from cudaprof.trace.table import Order, Rows, Table
from cudaprof.trace.units import Unit, one_line, show

Index = QModelIndex | QPersistentModelIndex
PAGE_ROWS = 64
MOST_PAGES = 16
_ROOT = QModelIndex()
_EXACT_UNITS = {Unit.DURATION: "ns", Unit.TIMESTAMP: "ns", Unit.BYTES: "bytes", Unit.BANDWIDTH: "bytes per second"}


@dataclass(frozen=True, eq=False)
class Content:
    """A table in some order, with what takes too long to work out on the UI thread."""

    table: Table
    order: Order
    rows: Rows
    largest: dict[str, float]
    names: list[str]

    @classmethod
    def of(cls, table: Table, order: Order | None, containing: str) -> "Content":
        order = order if order and any(column.key == order.key for column in table.columns) else table.order
        largest = {column.key: table.largest(column) or 0 for column in table.columns if column.has_bar}
        named = [table.data[column.key] for column in table.columns if column.unit is Unit.NAME]
        names = [name for values in named for name in values.dictionary.to_pylist()]
        shorten(names, 40)  # Parses the names now; the model's later calls find them cached.
        return cls(table, order, table.rows(order, containing), largest, names)


def alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column.unit.is_text else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter


class TableModel(QAbstractTableModel):
    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.content: Content | None = None
        self.columns: tuple[Column, ...] = ()
        self._rows: Rows = np.zeros(0, np.int32)
        self._pages: dict[int, list[list[Any]]] = {}
        self._name_width = 80
        self._short_names: dict[str, str] = {}

    def show(self, content: Content) -> None:
        self.beginResetModel()
        self.content, self.columns, self._rows = content, content.table.columns, content.rows
        self._pages.clear()
        self._short_names = {}
        self.endResetModel()

    def fit_names(self, characters: int) -> None:
        if characters != self._name_width:
            self._name_width, self._short_names = characters, {}

    def value(self, row: int, column: int) -> Any:
        assert self.content
        page, at = divmod(row, PAGE_ROWS)
        if page not in self._pages:
            if len(self._pages) >= MOST_PAGES:
                del self._pages[next(iter(self._pages))]
            self._pages[page] = self.content.table.cells(self._rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS])
        return self._pages[page][column][at]

    def text(self, row: int, column: int) -> str:
        assert self.content
        value, unit = self.value(row, column), self.columns[column].unit
        if unit is not Unit.NAME or value is None:
            return show(value, unit)
        self._short_names = self._short_names or shorten(self.content.names, self._name_width)
        return one_line(self._short_names[value])

    def bar(self, row: int, column: int) -> float:
        """From 0 to 1."""
        assert self.content
        largest = self.content.largest.get(self.columns[column].key)
        return (self.value(row, column) or 0) / largest if largest else 0

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid():
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return self.text(index.row(), index.column())
        if role == Qt.ItemDataRole.ToolTipRole:
            value, unit = self.value(index.row(), index.column()), self.columns[index.column()].unit
            if value is None:
                return "Not recorded, or does not apply."
            if unit in _EXACT_UNITS:
                return f"{value:,.0f} {_EXACT_UNITS[unit]}"
            return theme.tooltip(value) if unit is Unit.NAME else None
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical or not 0 <= section < len(self.columns):
            return None
        column = self.columns[section]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.title
        if role == Qt.ItemDataRole.ToolTipRole:
            return theme.tooltip(column.explanation)
        return alignment(column) if role == Qt.ItemDataRole.TextAlignmentRole else None
