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
_PAGE_ROWS = 64
_MOST_PAGES = 16
_MOST_FITTED_NAMES = 1024
# Longer texts may be cut, so they get a tooltip.
_SHORT_CHARACTERS = 30
ROOT = QModelIndex()
_EXACT_UNITS = {Unit.DURATION: "ns", Unit.TIMESTAMP: "ns", Unit.BYTES: "bytes", Unit.BANDWIDTH: "bytes per second"}


@dataclass(frozen=True, eq=False)
class Content:
    """A sorted and searched table, with everything that takes too long to work out on the UI thread.

    `rows` has the indices into `table` of the rows that match the search, sorted by `order`. `largest` has, by
    column key, the value at which a cell's bar is full.
    """

    table: Table
    order: Order
    rows: Rows
    largest: dict[str, float]
    names: ShortNames

    @classmethod
    def of(cls, table: Table, order: Order | None, containing: str) -> "Content":
        """Keeps the rows with the words in `containing`, sorted by `order` if the table has that column."""
        if not order or all(column.key != order.key for column in table.columns):
            order = table.order
        largest = {column.key: table.largest(column) or 0 for column in table.columns if column.has_bar}
        name_columns = [table.data[column.key] for column in table.columns if column.unit is Unit.NAME]
        names = ShortNames(name for values in name_columns for name in values.dictionary.to_pylist())
        return cls(table, order, table.rows(order, containing), largest, names)


def alignment(column: Column) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column.unit.is_text else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter


class TableModel(QAbstractTableModel):
    """Shows a `Content`. A method's `row` is a position on screen, and `rows[row]` is that row's index in the table.

    In a tree, `rows` leaves out the children of `folded` rows. `folded` and `has_children` use the table's indices.
    """

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.content: Content | None = None
        self.columns: tuple[Column, ...] = ()
        self.rows: Rows = np.zeros(0, np.int32)
        self.folded: frozenset[int] = frozenset()
        self.has_children: Mask = np.zeros(0, bool)
        # By the number of a page, a list of values for each column.
        self._pages: dict[int, list[list[Any]]] = {}
        # Shortens a kernel's name. Until `fit_names` is called, names stay whole.
        self._fit_name: Callable[[str], str] = str

    @property
    def tree(self) -> Tree | None:
        if self.content and isinstance(self.content.table, Tree):
            return self.content.table
        return None

    def show(self, content: Content | None, folded: frozenset[int] = frozenset()) -> None:
        self.beginResetModel()
        self.content = content
        self.folded = folded
        self.columns = content.table.columns if content else ()
        self.rows = content.rows if content else np.zeros(0, np.int32)
        tree = self.tree
        if tree:
            self.rows = tree.unfolded(self.rows, folded)
            self.has_children = tree.has_children
        self._pages.clear()
        self.endResetModel()

    def fit_names(self, metrics: QFontMetrics, width: int) -> None:
        """Shortens kernel names to this many pixels from now on."""
        if self.content:
            self._fit_name = lru_cache(_MOST_FITTED_NAMES)(
                partial(self.content.names.fit, metrics=metrics, width_px=width)
            )

    def value(self, row: int, column: int) -> Any:
        """Returns a cell's exact value. Values are fetched by the page, and the latest pages are kept."""
        assert self.content
        page, row_in_page = divmod(row, _PAGE_ROWS)
        if page not in self._pages:
            if len(self._pages) >= _MOST_PAGES:
                oldest_page = next(iter(self._pages))
                del self._pages[oldest_page]
            self._pages[page] = self.content.table.cells(self.rows[page * _PAGE_ROWS : (page + 1) * _PAGE_ROWS])
        return self._pages[page][column][row_in_page]

    def text(self, row: int, column: int) -> str:
        value = self.value(row, column)
        unit = self.columns[column].unit
        if unit is Unit.NAME and value is not None:
            return self._fit_name(value)
        return show(value, unit)

    def bar(self, row: int, column: int) -> float:
        """Returns the length of a cell's bar, from 0 to 1."""
        assert self.content
        largest = self.content.largest.get(self.columns[column].key)
        return abs(self.value(row, column) or 0) / largest if largest else 0

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid():
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return self.text(index.row(), index.column())
        if role == Qt.ItemDataRole.ToolTipRole:
            return self._tooltip(index.row(), index.column())
        return None

    def _tooltip(self, row: int, column: int) -> str | None:
        value = self.value(row, column)
        unit = self.columns[column].unit
        if value is None:
            return "Not recorded, or does not apply."
        if unit in _EXACT_UNITS:
            return f"{value:,.0f} {_EXACT_UNITS[unit]}"
        if unit.is_text and (column == 0 or len(str(value)) > _SHORT_CHARACTERS):
            return theme.tooltip(value)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical or not 0 <= section < len(self.columns):
            return None
        column = self.columns[section]
        if role == Qt.ItemDataRole.DisplayRole:
            if self.content and self.content.order.key == column.key:
                return f" {column.title} \N{EM SPACE}"  # The space is for Qt's sort arrow.
            return f" {column.title} "
        if role == Qt.ItemDataRole.ToolTipRole:
            return theme.tooltip(column.explanation)
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return alignment(column)
        return None
