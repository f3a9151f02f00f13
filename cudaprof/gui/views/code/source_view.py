"""Shows a source file, with the time or the memory of each line in its margin."""

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QHelpEvent, QKeyEvent, QPainter
from PySide6.QtWidgets import QToolTip

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.gui.debug.grid import claim_copy_key, is_copying
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.view import tooltip
from cudaprof.gui.views.code.annotated import AnnotatedFile, SourceLine
from cudaprof.results.facts import row_facts
from cudaprof.results.table import Record
from cudaprof.results.units import show

# The margin's three columns are as wide as these texts.
_WIDEST_AMOUNT = " 000.0 ms "
_WIDEST_NOTE = " copies 00.0 ms"
_WIDEST_NUMBER = " 00000 "
_NO_LINES = "This session knows the file, but none of its lines. `cudaprof record` keeps those."
_MARGIN_ALPHA = 0.04
_OWN_ALPHA = 0.45
_CALLED_ALPHA = 0.16
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class SourceView(ListingView):
    """A line's margin has an amount such as its kernel time, a note such as the time that it waited, and its number.

    The amount includes the functions that the line calls. The darker part of the bar behind it is the line's own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.file: AnnotatedFile | None = None

    @property
    def margin_px(self) -> int:
        return self.fontMetrics().horizontalAdvance(_WIDEST_AMOUNT + _WIDEST_NOTE + _WIDEST_NUMBER)

    @property
    def marked_line(self) -> SourceLine | None:
        if not self.file or not self.marked:
            return None
        return self.file.lines[min(self.marked)]

    def show_file(self, file: AnnotatedFile, line_number: int | None) -> None:
        """Shows the file, and marks the line of this number."""
        if file is not self.file:
            self.file = file
            shown_texts = [source_line.shown_text for source_line in file.lines]
            widest_text = max(shown_texts, key=len, default="")
            rows = [Row(source_line.text, RowKind.CODE) for source_line in file.lines]
            self.show_rows(rows, widest_text, _NO_LINES)
        index = file.index_of(line_number)
        self.mark([] if index is None else [index], shown=index)

    def say(self, why_empty: str) -> None:
        """Shows a message in place of a file."""
        self.file = None
        self.show_rows([], "", why_empty)

    def paint_text(self, painter: QPainter, row: int, rect: QRect) -> None:
        assert self.file
        line = self.file.lines[row]
        self._paint_margin(painter, line, QRect(0, rect.y(), self.margin_px, rect.height()))
        painter.setClipRect(rect.adjusted(self.margin_px, 0, 0, 0))
        metrics = self.fontMetrics()
        before = ""
        for text, ink in line.pieces:
            painter.setPen(ink.colour() if ink else self.palette().text().color())
            # Adding up the pieces' rounded widths would let the columns drift.
            painter.drawText(self.text_left_px + metrics.horizontalAdvance(before), rect.y() + metrics.ascent(), text)
            before += text
        painter.setClipping(False)

    def _paint_margin(self, painter: QPainter, line: SourceLine, margin: QRect) -> None:
        assert self.file
        width_of = self.fontMetrics().horizontalAdvance
        painter.fillRect(margin, theme.with_alpha(self.palette().text().color(), _MARGIN_ALPHA))
        painter.setPen(self.palette().placeholderText().color())
        if line.number is not None:
            painter.drawText(margin, _RIGHT, f"{line.number} ")
        costs = self.file.costs_of(line)
        if not costs:
            return
        painter.drawText(margin.adjusted(0, 0, -width_of(_WIDEST_NUMBER), 0), _RIGHT, self.file.measure.note(costs))
        if costs[self.file.measure.whole.key]:
            self._paint_amount(painter, costs, QRect(0, margin.y(), width_of(_WIDEST_AMOUNT), margin.height()))

    def _paint_amount(self, painter: QPainter, costs: Record, cell: QRect) -> None:
        assert self.file
        measure = self.file.measure
        for column, alpha in ((measure.whole, _CALLED_ALPHA), (measure.own, _OWN_ALPHA)):
            bar = cell.adjusted(0, 1, 0, -1)
            bar.setWidth(round(cell.width() * costs[column.key] / self.file.largest))
            painter.fillRect(bar, theme.with_alpha(theme.ACCENT, alpha))
        painter.setPen(self.palette().text().color())
        painter.drawText(cell, _RIGHT, f"{show(costs[measure.whole.key], measure.whole.unit)} ")

    def event(self, event: QEvent) -> bool:
        return claim_copy_key(event) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_copying(event):
            self.copy()
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), self.tooltip_of(self.row_at(event.pos().y())), self)
            return True
        return super().viewportEvent(event)

    def tooltip_of(self, row: int) -> str:
        """Returns all costs of a line, or "" if it has none."""
        if not self.file or row >= len(self.file.lines):
            return ""
        margin_row = self.file.margin_rows.get(self.file.lines[row].number)
        if margin_row is None:
            return ""
        return tooltip(Hit(self.file.path, row_facts(self.file.margin, margin_row)))
