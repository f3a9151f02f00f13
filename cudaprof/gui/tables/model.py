"""A Qt model over a table of any length. It formats only the rows that are asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QFontMetrics

from cudaprof.gui.look import theme
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, show
from cudaprof.trace.arrays import Mask

Index = QModelIndex | QPersistentModelIndex
PAGE_ROWS = 64
MOST_PAGES = 16
_SHORT = 30
_ROOT = QModelIndex()
_EXACT_UNITS = {Unit.DURATION: "ns", Unit.TIMESTAMP: "ns", Unit.BYTES: "bytes", Unit.BANDWIDTH: "bytes per second"}


@dataclass(frozen=True, eq=False)
class Content:
    """A table in some order, with what takes too long to work out on the UI thread."""

    table: Table
    order: Order
    rows: Rows
    largest: dict[str, float]
    names: ShortNames

    @classmethod
    def of(cls, table: Table, order: Order | None, containing: str) -> "Content":
        order = order if order and any(column.key == order.key for column in table.columns) else table.order
        largest = {column.key: table.largest(column) or 0 for column in table.columns if column.has_bar}
        named = [table.data[column.key] for column in table.columns if column.unit is Unit.NAME]
        names = ShortNames(name for values in named for name in values.dictionary.to_pylist())
        return cls(table, order, table.rows(order, containing), largest, names)


def alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column.unit.is_text else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter


class TableModel(QAbstractTableModel):
    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.content: Content | None = None
        self.columns: tuple[Column, ...] = ()
        self.rows: Rows = np.zeros(0, np.int32)
        self.folded: frozenset[int] = frozenset()
        self.has_children: Mask = np.zeros(0, bool)
        self._pages: dict[int, list[list[Any]]] = {}
        self._fit: Callable[[str], str] = str

    @property
    def tree(self) -> Tree | None:
        return self.content.table if self.content and isinstance(self.content.table, Tree) else None

    def show(self, content: Content | None, folded: frozenset[int] = frozenset()) -> None:
        self.beginResetModel()
        self.content, self.folded = content, folded
        self.columns, self.rows = (content.table.columns, content.rows) if content else ((), np.zeros(0, np.int32))
        if tree := self.tree:
            self.rows, self.has_children = tree.unfolded(self.rows, folded), tree.has_children
        self._pages.clear()
        self.endResetModel()

    def fit_names(self, metrics: QFontMetrics, width: int) -> None:
        if self.content:
            self._fit = lru_cache(1024)(partial(self.content.names.fit, metrics=metrics, width=width))

    def value(self, row: int, column: int) -> Any:
        assert self.content
        page, at = divmod(row, PAGE_ROWS)
        if page not in self._pages:
            if len(self._pages) >= MOST_PAGES:
                del self._pages[next(iter(self._pages))]
            self._pages[page] = self.content.table.cells(self.rows[page * PAGE_ROWS : (page + 1) * PAGE_ROWS])
        return self._pages[page][column][at]

    def text(self, row: int, column: int) -> str:
        value, unit = self.value(row, column), self.columns[column].unit
        return self._fit(value) if unit is Unit.NAME and value is not None else show(value, unit)

    def bar(self, row: int, column: int) -> float:
        """From 0 to 1."""
        assert self.content
        largest = self.content.largest.get(self.columns[column].key)
        return abs(self.value(row, column) or 0) / largest if largest else 0

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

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
            return theme.tooltip(value) if unit.is_text and (not index.column() or len(str(value)) > _SHORT) else None
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical or not 0 <= section < len(self.columns):
            return None
        column = self.columns[section]
        if role == Qt.ItemDataRole.DisplayRole:
            is_sorted = self.content and self.content.order.key == column.key
            arrow_room = "\N{EM SPACE}" * bool(is_sorted)  # Qt's arrow would lie over a right-aligned title.
            return f" {column.title} {arrow_room}"
        if role == Qt.ItemDataRole.ToolTipRole:
            return theme.tooltip(column.explanation)
        return alignment(column) if role == Qt.ItemDataRole.TextAlignmentRole else None
