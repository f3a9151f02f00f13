"""Paints a table's cells: their bars, colours and place in a tree."""

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QTableView

from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import VERDICTS, Colours
from cudaprof.gui.tables.model import TableModel
from cudaprof.results.columns import VERDICT
from cudaprof.results.units import ABSENT, Unit

PADDING = 7
INDENT = 16
_SWATCH = 10


class Cells:
    """Paints from the model directly, column by column. A delegate would cost a dozen calls into Python a cell."""

    def __init__(self, model: TableModel) -> None:
        self._model = model
        self.colours: Colours | None = None

    def indent(self, row: int) -> int:
        """The room before the text of a row's first cell."""
        if tree := self._model.tree:
            return INDENT * (int(tree.depths[self._model.rows[row]]) + 1)
        return INDENT * bool(self.colours)

    def paint(self, painter: QPainter, view: QTableView, area: QRect) -> None:
        model, height, first = self._model, view.verticalHeader().defaultSectionSize(), view.rowAt(area.y())
        if first < 0:
            return
        tops = range(view.rowViewportPosition(first), area.bottom() + 1, height)
        rows = dict(zip(range(first, model.rowCount()), tops, strict=False))
        width, selection = view.horizontalHeader().length(), view.selectionModel().selection()
        chosen = [range(part.top(), part.bottom() + 1) for part in map(selection.at, range(selection.count()))]
        stripe = theme.with_alpha(view.palette().text().color(), 0.035)
        for row, top in rows.items():
            if any(row in part for part in chosen):
                painter.fillRect(0, top, width, height, theme.with_alpha(theme.ACCENT, 0.28))
            elif row % 2:
                painter.fillRect(0, top, width, height, stripe)
        for number in range(len(model.columns)):
            column = QRect(view.columnViewportPosition(number), area.y(), view.columnWidth(number), area.height())
            if column.intersects(area) and not view.isColumnHidden(number):
                self._paint_marks(painter, view, number, column, rows, height)
                self._paint_texts(painter, view, number, column, rows, height)

    def _paint_marks(
        self, painter: QPainter, view: QTableView, number: int, rect: QRect, rows: dict[int, int], height: int
    ) -> None:
        model, column, x = self._model, self._model.columns[number], rect.x()
        bar = theme.with_alpha(theme.ACCENT, 0.3)
        for row, top in rows.items():
            if column.has_bar:
                painter.fillRect(x + 2, top + 3, round((rect.width() - 4) * model.bar(row, number)), height - 6, bar)
            elif column is VERDICT and (mood := VERDICTS.get(model.value(row, number))):
                painter.fillRect(x + 2, top + 3, rect.width() - 4, height - 6, theme.with_alpha(QColor(mood), 0.3))
            elif self.colours and column.unit is Unit.NAME and not number:
                colour = QColor(self.colours.of(model.value(row, number)))
                painter.fillRect(x + PADDING, top + (height - _SWATCH) // 2, _SWATCH, _SWATCH, colour)
            elif not number and model.tree and model.has_children[own := model.rows[row]]:
                centre = QPointF(x + PADDING + self.indent(row) - INDENT / 2, top + height / 2)
                theme.paint_fold_arrow(painter, centre, own in model.folded, view.palette().placeholderText().color())

    def _paint_texts(
        self, painter: QPainter, view: QTableView, number: int, rect: QRect, rows: dict[int, int], height: int
    ) -> None:
        metrics, palette, is_text = view.fontMetrics(), view.palette(), self._model.columns[number].unit.is_text
        baseline, right = (height + metrics.ascent() - metrics.descent()) // 2, rect.right() - PADDING
        texts = {row: self._model.text(row, number) for row in rows}
        widths = {text: metrics.horizontalAdvance(text) for text in set(texts.values())}
        for absent, colour in ((True, palette.placeholderText()), (False, palette.text())):
            painter.setPen(colour.color())
            for row, text in texts.items():
                if (text == ABSENT) == absent:
                    left, width = rect.x() + PADDING + (0 if number else self.indent(row)), widths[text]
                    if width > right - left + 1:
                        text, width = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, right - left), right - left
                    painter.drawText(left if is_text else right - width, rows[row] + baseline, text)
