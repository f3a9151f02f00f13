"""The table that the debugger's panes share. Its cells are asked for as they are shown, and change in place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QTableView

from cudaprof.gui.look import theme

Index = QModelIndex | QPersistentModelIndex
Heading = tuple[str, str]
_ROOT = QModelIndex()
_ROLE = Qt.ItemDataRole
_WIDEST_COLUMN = 420
_MEASURED_ROWS = 60


@dataclass(frozen=True)
class Look:
    text: str = ""
    tip: str = ""
    is_number: bool = False
    muted: bool = False
    changed: bool = False
    tint: QColor | None = None


def changed_colour() -> QColor:
    return theme.ERROR.lighter(135) if theme.is_dark() else theme.ERROR.darker(110)


def is_copying(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy)


def paint_why_empty(view: QAbstractItemView, text: str) -> None:
    with QPainter(view.viewport()) as painter:
        painter.setPen(view.palette().placeholderText().color())
        flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
        painter.drawText(view.viewport().rect().adjusted(12, 0, -12, 0), flags, text)


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Heading] = ()
        self.row_titles: Sequence[str] = ()
        self.rows = 0
        self.look: Callable[[int, int], Look] = lambda row, column: Look()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else self.rows

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        if orientation is Qt.Orientation.Horizontal:
            title, tip = self.columns[section] if 0 <= section < len(self.columns) else ("", "")
        else:
            title = tip = self.row_titles[section] if 0 <= section < len(self.row_titles) else ""
        return title if role == _ROLE.DisplayRole else theme.tooltip(tip) if role == _ROLE.ToolTipRole else None

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        if role not in _LOOKS or not index.isValid():
            return None
        return _LOOKS[role](self.look(index.row(), index.column()))


_LOOKS: dict[int, Callable[[Look], Any]] = {
    _ROLE.DisplayRole: lambda look: look.text,
    _ROLE.ToolTipRole: lambda look: theme.tooltip(look.tip or look.text),
    _ROLE.BackgroundRole: lambda look: look.tint,
    _ROLE.TextAlignmentRole: lambda look: (
        Qt.AlignmentFlag.AlignVCenter | (Qt.AlignmentFlag.AlignRight if look.is_number else Qt.AlignmentFlag.AlignLeft)
    ),
    _ROLE.ForegroundRole: lambda look: (
        changed_colour() if look.changed else QApplication.palette().placeholderText().color() if look.muted else None
    ),
}


class Grid(QTableView):
    def __init__(self, by_rows: bool = True) -> None:
        super().__init__(showGrid=not by_rows, wordWrap=False, cornerButtonEnabled=False)
        self.setTabKeyNavigation(False)
        self._model, self.when_empty = _Model(self), ""
        self.setModel(self._model)
        behaviours = QAbstractItemView.SelectionBehavior
        self.setSelectionBehavior(behaviours.SelectRows if by_rows else behaviours.SelectItems)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 4)
        rows.setMaximumWidth(180)
        columns.setMinimumSectionSize(24)
        columns.setStretchLastSection(by_rows)
        for header in (rows, columns):
            header.setHighlightSections(False)

    def show_cells(
        self, columns: Sequence[Heading], rows: int, look: Callable[[int, int], Look], row_titles: Sequence[str] = ()
    ) -> None:
        """Scrolling and selection stay, unless the number of columns changes."""
        model = self._model
        if len(columns) != len(model.columns):
            model.beginResetModel()
            model.columns, model.rows, model.look = columns, rows, look
            model.endResetModel()
        elif rows < model.rows:
            model.beginRemoveRows(_ROOT, rows, model.rows - 1)
            model.rows, model.look = rows, look
            model.endRemoveRows()
        elif rows > model.rows:
            model.beginInsertRows(_ROOT, model.rows, rows - 1)
            model.rows, model.look = rows, look
            model.endInsertRows()
        model.columns, model.look, model.row_titles = columns, look, row_titles
        self.verticalHeader().setVisible(bool(row_titles))
        self.horizontalHeader().setVisible(bool(rows))
        if rows:
            model.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(columns) - 1)
            model.headerDataChanged.emit(Qt.Orientation.Vertical, 0, rows - 1)
        self.viewport().update()

    def say(self, why_empty: str) -> None:
        self.when_empty = why_empty
        self.show_cells(self._model.columns, 0, self._model.look)

    def fit_columns(self, padding: int = 18, only_wider: bool = False) -> None:
        """To the rows from the first that is shown, and to the last."""
        model, width, first = self._model, self.fontMetrics().horizontalAdvance, max(self.rowAt(0), 0)
        rows = [*range(first, min(first + _MEASURED_ROWS, model.rows)), *range(model.rows)[-1:]]
        for column, (title, _) in enumerate(model.columns):
            widest = max((width(model.look(row, column).text) for row in rows), default=0)
            wanted = min(max(widest, width(title) + 4) + padding, _WIDEST_COLUMN)
            self.setColumnWidth(column, max(wanted, self.columnWidth(column) * only_wider))

    @property
    def shown_rows(self) -> range:
        first, last = max(self.rowAt(0), 0), self.rowAt(self.viewport().height() - 1)
        return range(first, self._model.rows if last < 0 else last + 1)

    @property
    def selected_rows(self) -> list[int]:
        ranges = self.selectionModel().selection()
        return sorted({row for part in ranges for row in range(part.top(), part.bottom() + 1)})  # type: ignore[attr-defined]

    def texts(self, row: int) -> list[str]:
        return [self._model.look(row, column).text for column in range(len(self._model.columns))]

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and is_copying(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_copying(event):
            QApplication.clipboard().setText("\n".join("\t".join(self.texts(row)) for row in self.selected_rows))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event) if self._model.rows else paint_why_empty(self, self.when_empty)
