"""The table that the debugger's panes share. A callback supplies each cell when it is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QEvent, Qt
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QTableView

from cudaprof.gui.look import theme
from cudaprof.gui.tables.model import ROOT, Index

Role = Qt.ItemDataRole
# A column's title and its tooltip.
Heading = tuple[str, str]

_MEASURED_ROWS = 60  # Columns are fitted to at most this many rows, plus the last row.
_NARROWEST_COLUMN_PX = 24
_WIDEST_COLUMN_PX = 420
_WIDEST_ROW_TITLE_PX = 180
_ROW_PADDING_PX = 4
_TITLE_PADDING_PX = 4
_MESSAGE_MARGIN_PX = 12


@dataclass(frozen=True)
class Look:
    """How one cell looks. Without a `tip`, its tooltip is its text. `tint` is its background."""

    text: str = ""
    tip: str = ""
    is_number: bool = False
    muted: bool = False
    changed: bool = False
    tint: QColor | None = None


# Gives the look of the cell in a row and a column.
CellLooks = Callable[[int, int], Look]


def changed_colour() -> QColor:
    """Returns the colour of a value that has just changed."""
    return theme.shades().error_text


def focus_tint() -> QColor:
    """Returns the background of the row that is in the debugger's focus."""
    return theme.shades().selection


def is_copying(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy)


def claim_copy_key(event: QEvent) -> bool:
    """Keeps Ctrl+C for the widget, so that the window's Copy action does not fire. Returns whether it was claimed."""
    if event.type() == QEvent.Type.ShortcutOverride and is_copying(event):
        event.accept()
        return True
    return False


def paint_why_empty(view: QAbstractItemView, text: str) -> None:
    """Paints a message in the middle of a view."""
    area = view.viewport().rect().adjusted(_MESSAGE_MARGIN_PX, 0, -_MESSAGE_MARGIN_PX, 0)
    flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
    with QPainter(view.viewport()) as painter:
        painter.setPen(view.palette().placeholderText().color())
        painter.drawText(area, flags, text)


def _alignment(look: Look) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if look.is_number else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


def _text_colour(look: Look) -> QColor | None:
    if look.changed:
        return changed_colour()
    if look.muted:
        return QApplication.palette().placeholderText().color()
    return None


_DATA_BY_ROLE: dict[int, Callable[[Look], Any]] = {
    Role.DisplayRole: lambda look: look.text,
    Role.ToolTipRole: lambda look: theme.tooltip(look.tip or look.text),
    Role.BackgroundRole: lambda look: look.tint,
    Role.TextAlignmentRole: _alignment,
    Role.ForegroundRole: _text_colour,
}


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Heading] = ()
        self.row_titles: Sequence[str] = ()
        self.row_count = 0
        self.look: CellLooks = lambda row, column: Look()

    def set_cells(self, columns: Sequence[Heading], row_count: int, look: CellLooks, row_titles: Sequence[str]) -> None:
        """Takes new content. The model is reset only if the number of columns changes."""

        def store_content() -> None:
            self.columns = columns
            self.row_titles = row_titles
            self.row_count = row_count
            self.look = look

        if len(columns) != len(self.columns):
            self.beginResetModel()
            store_content()
            self.endResetModel()
        elif row_count < self.row_count:
            self.beginRemoveRows(ROOT, row_count, self.row_count - 1)
            store_content()
            self.endRemoveRows()
        elif row_count > self.row_count:
            self.beginInsertRows(ROOT, self.row_count, row_count - 1)
            store_content()
            self.endInsertRows()
        else:
            store_content()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else self.row_count

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        title, tip = self._heading(section, orientation)
        if role == Role.DisplayRole:
            return title
        if role == Role.ToolTipRole:
            return theme.tooltip(tip)
        is_column = orientation is Qt.Orientation.Horizontal and 0 <= section < len(self.columns)
        if role == Role.TextAlignmentRole and is_column and self.row_count:
            return _alignment(self.look(0, section))  # A title stands above its values.
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in _DATA_BY_ROLE or not index.isValid():
            return None
        return _DATA_BY_ROLE[role](self.look(index.row(), index.column()))

    def _heading(self, section: int, orientation: Qt.Orientation) -> Heading:
        if orientation is Qt.Orientation.Horizontal:
            if 0 <= section < len(self.columns):
                return self.columns[section]
        elif 0 <= section < len(self.row_titles):
            return self.row_titles[section], self.row_titles[section]
        return "", ""


class Grid(QTableView):
    """A read-only table, which shows `when_empty` if it has no rows. `by_rows` selects whole rows, not cells."""

    def __init__(self, by_rows: bool = True) -> None:
        super().__init__(showGrid=not by_rows, wordWrap=False, cornerButtonEnabled=False)
        self.when_empty = ""
        self._model = _Model(self)
        self.setModel(self._model)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setProperty("padded", by_rows)  # Without lines between the cells, the theme keeps their texts apart.
        if by_rows:
            self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)

        row_header = self.verticalHeader()
        row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        row_header.setMinimumSectionSize(1)
        row_header.setDefaultSectionSize(self.fontMetrics().height() + _ROW_PADDING_PX)
        row_header.setMaximumWidth(_WIDEST_ROW_TITLE_PX)
        row_header.setHighlightSections(False)

        column_header = self.horizontalHeader()
        column_header.setMinimumSectionSize(_NARROWEST_COLUMN_PX)
        column_header.setStretchLastSection(by_rows)
        column_header.setHighlightSections(False)

    def show_cells(
        self, columns: Sequence[Heading], row_count: int, look: CellLooks, row_titles: Sequence[str] = ()
    ) -> None:
        """Shows new content. Scrolling and selection stay, unless the number of columns changes."""
        self._model.set_cells(columns, row_count, look, row_titles)
        self.verticalHeader().setVisible(bool(row_titles))
        self.horizontalHeader().setVisible(row_count > 0)
        if row_count:
            self._model.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(columns) - 1)
            self._model.headerDataChanged.emit(Qt.Orientation.Vertical, 0, row_count - 1)
        self.viewport().update()

    def say(self, why_empty: str) -> None:
        """Shows a message in place of the rows."""
        self.when_empty = why_empty
        self.show_cells(self._model.columns, 0, self._model.look)

    def fit_columns(self, padding_px: int = 22, only_wider: bool = False) -> None:
        """Fits the columns to their titles, to some rows from the top of the view, and to the last row."""
        model = self._model
        text_width = self.fontMetrics().horizontalAdvance
        first = self._top_row
        rows = list(range(first, min(first + _MEASURED_ROWS, model.row_count)))
        if model.row_count:
            rows.append(model.row_count - 1)
        for column, (title, _) in enumerate(model.columns):
            widths_px = [text_width(model.look(row, column).text) for row in rows]
            widths_px.append(text_width(title) + _TITLE_PADDING_PX)
            width_px = min(max(widths_px) + padding_px, _WIDEST_COLUMN_PX)
            if only_wider:
                width_px = max(width_px, self.columnWidth(column))
            self.setColumnWidth(column, width_px)

    @property
    def _top_row(self) -> int:
        return max(self.rowAt(0), 0)

    @property
    def shown_rows(self) -> range:
        bottom_row = self.rowAt(self.viewport().height() - 1)
        if bottom_row < 0:  # The rows end above the bottom of the view.
            return range(self._top_row, self._model.row_count)
        return range(self._top_row, bottom_row + 1)

    @property
    def selected_rows(self) -> list[int]:
        """The rows that have a selected cell, in order."""
        rows: set[int] = set()
        for area in self.selectionModel().selection():  # type: ignore[attr-defined]
            rows.update(range(area.top(), area.bottom() + 1))
        return sorted(rows)

    def texts(self, row: int) -> list[str]:
        return [self._model.look(row, column).text for column in range(len(self._model.columns))]

    def event(self, event: QEvent) -> bool:
        return claim_copy_key(event) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_copying(event):
            lines = ["\t".join(self.texts(row)) for row in self.selected_rows]
            QApplication.clipboard().setText("\n".join(lines))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._model.row_count:
            super().paintEvent(event)
        else:
            paint_why_empty(self, self.when_empty)
