"""Paints a table's cells: their bars, colours and place in a tree."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QTableView

from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import VERDICTS, Colours
from cudaprof.gui.tables.model import TableModel
from cudaprof.results.columns import VERDICT
from cudaprof.results.table import Rows
from cudaprof.results.units import ABSENT, Unit

PADDING_PX = 7
INDENT_PX = 16
# The side of the square that shows a kernel's colour.
_SWATCH_PX = 10
_BAR_SIDE_MARGIN_PX = 2
_BAR_TOP_MARGIN_PX = 3
_STRIPE_ALPHA = 0.025
_BAR_ALPHA = 0.25


@dataclass(frozen=True)
class _Strip:
    """The part of one column that is to be painted. `tops` has the y of the upper edge of each row."""

    column: int
    rect: QRect
    tops: dict[int, int]
    row_height: int


class Cells:
    """Paints from the model directly, column by column. A Qt delegate would cost a dozen Python calls per cell."""

    def __init__(self, model: TableModel) -> None:
        self._model = model
        self.colours: Colours | None = None

    def indent(self, row: int) -> int:
        """Returns the pixels before the text of a row's first cell, which hold a fold arrow or a colour swatch."""
        tree = self._model.tree
        if tree:
            depth = int(tree.depths[self._model.rows[row]])
            return INDENT_PX * (depth + 1)
        return INDENT_PX if self.colours else 0

    def paint(self, painter: QPainter, view: QTableView, area: QRect) -> None:
        """Paints the cells that lie in this area of the view."""
        first_row = view.rowAt(area.y())
        if first_row < 0:  # The area lies below the last row.
            return
        row_height = view.verticalHeader().defaultSectionSize()
        edges = range(view.rowViewportPosition(first_row), area.bottom() + 1, row_height)
        tops = dict(zip(range(first_row, self._model.rowCount()), edges, strict=False))
        self._paint_backgrounds(painter, view, tops, row_height)
        for column in range(len(self._model.columns)):
            rect = QRect(view.columnViewportPosition(column), area.y(), view.columnWidth(column), area.height())
            if rect.intersects(area) and not view.isColumnHidden(column):
                strip = _Strip(column, rect, tops, row_height)
                self._paint_marks(painter, view, strip)
                self._paint_texts(painter, view, strip)
        if view.hasFocus():
            _paint_cursor(painter, view)

    def _paint_backgrounds(self, painter: QPainter, view: QTableView, tops: dict[int, int], row_height: int) -> None:
        width = view.horizontalHeader().length()
        selected = selected_ranges(view)
        stripe = theme.with_alpha(view.palette().text().color(), _STRIPE_ALPHA)
        for row, top in tops.items():
            if any(row in rows for rows in selected):
                painter.fillRect(0, top, width, row_height, theme.shades().selection)
            elif row % 2:
                painter.fillRect(0, top, width, row_height, stripe)

    def _paint_marks(self, painter: QPainter, view: QTableView, strip: _Strip) -> None:
        """Paints the column's bars or verdict colours behind its texts, or its swatches or fold arrows left of them."""
        column = self._model.columns[strip.column]
        is_first = strip.column == 0
        if column.has_bar:
            self._paint_bars(painter, strip)
        elif column is VERDICT:
            self._paint_verdicts(painter, strip)
        elif is_first and self.colours and column.unit is Unit.NAME:
            self._paint_swatches(painter, strip, self.colours)
        elif is_first and self._model.tree:
            self._paint_fold_arrows(painter, strip, view.palette().placeholderText().color())

    def _paint_bars(self, painter: QPainter, strip: _Strip) -> None:
        colour = theme.with_alpha(theme.ACCENT, _BAR_ALPHA)
        for row in strip.tops:
            painter.fillRect(_inner_rect(strip, row, self._model.bar(row, strip.column)), colour)

    def _paint_verdicts(self, painter: QPainter, strip: _Strip) -> None:
        for row in strip.tops:
            colour = VERDICTS.get(self._model.value(row, strip.column))
            if colour:
                painter.fillRect(_inner_rect(strip, row), theme.with_alpha(QColor(colour), _BAR_ALPHA))

    def _paint_swatches(self, painter: QPainter, strip: _Strip, colours: Colours) -> None:
        left = strip.rect.x() + PADDING_PX
        for row, top in strip.tops.items():
            colour = QColor(colours.of(self._model.value(row, strip.column)))
            painter.fillRect(left, top + (strip.row_height - _SWATCH_PX) // 2, _SWATCH_PX, _SWATCH_PX, colour)

    def _paint_fold_arrows(self, painter: QPainter, strip: _Strip, colour: QColor) -> None:
        for row, top in strip.tops.items():
            table_row = self._model.rows[row]
            if self._model.has_children[table_row]:
                centre = QPointF(
                    strip.rect.x() + PADDING_PX + self.indent(row) - INDENT_PX / 2, top + strip.row_height / 2
                )
                theme.paint_fold_arrow(painter, centre, table_row in self._model.folded, colour)

    def _paint_texts(self, painter: QPainter, view: QTableView, strip: _Strip) -> None:
        """Paints absent values in grey, and then the others, so that the pen changes only twice."""
        texts = {row: self._model.text(row, strip.column) for row in strip.tops}
        painter.setPen(view.palette().placeholderText().color())
        self._draw_texts(painter, view, strip, {row: text for row, text in texts.items() if text == ABSENT})
        painter.setPen(view.palette().text().color())
        self._draw_texts(painter, view, strip, {row: text for row, text in texts.items() if text != ABSENT})

    def _draw_texts(self, painter: QPainter, view: QTableView, strip: _Strip, texts: dict[int, str]) -> None:
        metrics = view.fontMetrics()
        is_left_aligned = self._model.columns[strip.column].unit.is_text
        baseline = (strip.row_height + metrics.ascent() - metrics.descent()) // 2
        right = strip.rect.right() - PADDING_PX
        padded_left = strip.rect.x() + PADDING_PX
        widths = {text: metrics.horizontalAdvance(text) for text in set(texts.values())}
        for row, text in texts.items():
            left = padded_left + self.indent(row) if strip.column == 0 else padded_left
            width = widths[text]
            if width > right - left + 1:  # Both ends count, as in a QRect.
                width = right - left
                text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, width)
            painter.drawText(left if is_left_aligned else right - width, strip.tops[row] + baseline, text)


def selected_ranges(view: QTableView) -> list[range]:
    """Returns the selected rows as ranges, since there may be millions."""
    selection = view.selectionModel().selection()
    parts = [selection.at(number) for number in range(selection.count())]
    return [range(part.top(), part.bottom() + 1) for part in parts]


def rows_in(ranges: list[range], shown_rows: Rows) -> Rows:
    """Returns the table's rows that are shown at these places, in the order shown. The ranges may overlap."""
    is_wanted = np.zeros(len(shown_rows), bool)
    for places in ranges:
        is_wanted[places.start : places.stop] = True
    return shown_rows[is_wanted]


def _paint_cursor(painter: QPainter, view: QTableView) -> None:
    """Outlines the cell that keys act on."""
    cell = view.visualRect(view.currentIndex())
    if cell.isValid():
        painter.setPen(theme.ACCENT)
        # A line is sharp if it runs through the middle of its pixels.
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawRect(QRectF(cell).adjusted(0.5, 0.5, -0.5, -0.5))


def _inner_rect(strip: _Strip, row: int, share: float = 1) -> QRect:
    """Returns a cell's rectangle less a small margin, cut to `share` of its width."""
    width = round((strip.rect.width() - 2 * _BAR_SIDE_MARGIN_PX) * share)
    height = strip.row_height - 2 * _BAR_TOP_MARGIN_PX
    return QRect(strip.rect.x() + _BAR_SIDE_MARGIN_PX, strip.tops[row] + _BAR_TOP_MARGIN_PX, width, height)
