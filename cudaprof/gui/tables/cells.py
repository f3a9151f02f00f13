"""Paints a table's cells: their bars, colours and place in a tree."""

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from cudaprof.gui import theme
from cudaprof.gui.colours import Colours
from cudaprof.gui.tables.model import Index, TableModel, alignment
from cudaprof.trace.units import ABSENT, Unit

PADDING = 7
INDENT = 16
_SWATCH = 10


class CellDelegate(QStyledItemDelegate):
    """Paints from the model directly. The stock delegate asks Python for seven roles a cell."""

    def __init__(self, model: TableModel, parent: QWidget) -> None:
        super().__init__(parent)
        self._model = model
        self.colours: Colours | None = None

    def indent(self, row: int) -> int:
        """The room before the text of a row's first cell."""
        if tree := self._model.tree:
            return INDENT * (int(tree.depths[self._model.rows[row]]) + 1)
        return INDENT * bool(self.colours)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, row, number = self._model, index.row(), index.column()
        column, text = model.columns[number], model.text(row, number)
        rect, palette = option.rect, option.palette
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, theme.with_alpha(theme.ACCENT, 0.28))
        elif row % 2:
            painter.fillRect(rect, theme.with_alpha(palette.text().color(), 0.035))
        if column.has_bar and (width := round((rect.width() - 4) * model.bar(row, number))):
            bar = QRect(rect.x() + 2, rect.y() + 3, width, rect.height() - 6)
            painter.fillRect(bar, theme.with_alpha(theme.ACCENT, 0.3))
        inner = rect.adjusted(PADDING + (0 if number else self.indent(row)), 0, -PADDING, 0)
        if self.colours and column.unit is Unit.NAME:
            swatch = QRect(rect.x() + PADDING, rect.center().y() - _SWATCH // 2 + 1, _SWATCH, _SWATCH)
            painter.fillRect(swatch, QColor(self.colours.of(model.value(row, number))))
        elif not number and model.tree and model.has_children[own := model.rows[row]]:
            centre = QPointF(inner.x() - INDENT / 2, rect.center().y() + 1)
            theme.paint_fold_arrow(painter, centre, own in model.folded, palette.placeholderText().color())
        painter.setPen(palette.color(QPalette.ColorRole.PlaceholderText if text == ABSENT else QPalette.ColorRole.Text))
        painter.drawText(
            inner, alignment(column), option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideMiddle, inner.width())
        )
