"""Shows PTX or SASS of any length, with some rows marked."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QFont, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.gui.editor.inks import Ink
from cudaprof.gui.look import theme

_INKS = {RowKind.SOURCE: Ink.STRING, RowKind.HEADING: Ink.CUDA, RowKind.OTHER: Ink.COMMENT}
_SELECTED_ALPHA = 0.36
_MARKED_ALPHA = 0.18
_PADDING_PX = 6
_MESSAGE_PADDING_PX = 12
_SIDEWAYS_STEP_PX = 20
# `reveal` leaves this many rows in view above and below the row that it shows.
_ROWS_ABOVE = 4
_ROWS_BELOW = 2
_NO_ROW = -1


class ListingView(QAbstractScrollArea):
    """Paints only the rows in view. The selection reaches from the anchor, where it began, to the `current` row.

    The `marked` rows, such as the code of the editor's line, are tinted more faintly than the selected ones.
    """

    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setFont(theme.fixed_font())
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.rows: Sequence[Row] = ()
        self.marked: frozenset[int] = frozenset()
        self.current = _NO_ROW
        self.when_empty = ""
        self._anchor = _NO_ROW
        self._widest_text = ""

    @property
    def page_rows(self) -> int:
        """How many rows fit in the view."""
        return max(self.viewport().height() // self._row_height, 1)

    @property
    def selected(self) -> range:
        if self.current == _NO_ROW:
            return range(0)
        return range(min(self.current, self._anchor), max(self.current, self._anchor) + 1)

    @property
    def margin_px(self) -> int:
        """The width at the left that a subclass keeps for itself. It does not scroll sideways."""
        return 0

    @property
    def text_left_px(self) -> int:
        return self.margin_px + _PADDING_PX - self.horizontalScrollBar().value()

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().lineSpacing()

    @property
    def _top_row(self) -> int:
        return self.verticalScrollBar().value()

    def show_rows(self, rows: Sequence[Row], widest_text: str, when_empty: str) -> None:
        """Shows these rows, or the text `when_empty`. Marks and selection stay only if the rows do."""
        if rows is not self.rows:
            self.rows = rows
            self._widest_text = widest_text
            self.marked = frozenset()
            self._clear_selection()
            self._fit_scroll_bars()
        self.when_empty = when_empty
        self.viewport().update()

    def use_font(self, font: QFont) -> None:
        self.setFont(font)
        self._fit_scroll_bars()

    def mark(self, rows: Sequence[int], shown: int | None) -> None:
        """Marks these rows. If a row is given as `shown`, it also clears the selection and scrolls to that row."""
        self.marked = frozenset(rows)
        if shown is not None:
            self._clear_selection()
            self.reveal(shown)
        self.viewport().update()

    def reveal(self, row: int) -> None:
        """Scrolls a row to near the top, unless it is in view with some rows below it."""
        if not self._top_row <= row < self._top_row + self.page_rows - _ROWS_BELOW:
            rows_above = min(_ROWS_ABOVE, self.page_rows // 4)  # Fewer in a short view.
            self.verticalScrollBar().setValue(row - rows_above)

    def choose(self, row: int, extending: bool = False) -> None:
        """Selects a row as a click does, or extends the selection to it."""
        if not self.rows:
            return
        self.current = min(max(row, 0), len(self.rows) - 1)
        if not extending or self._anchor == _NO_ROW:
            self._anchor = self.current
        if self.current < self._top_row:
            self.verticalScrollBar().setValue(self.current)
        elif self.current >= self._top_row + self.page_rows:
            self.verticalScrollBar().setValue(self.current - self.page_rows + 1)
        self.viewport().update()
        self.row_chosen.emit(self.current)

    def copy(self) -> None:
        QApplication.clipboard().setText("\n".join(self.rows[row].text for row in self.selected))

    def find_text(self, text: str, forwards: bool) -> bool:
        """Chooses the next row with this text, wrapping around at the end. Returns whether a row was found."""
        step = 1 if forwards else -1
        return self._find(text, self.current + step, step)

    def find_typed(self, text: str) -> bool:
        """Searches from the current row on, so that a match stays while more of it is typed."""
        return bool(text) and self._find(text, max(self.current, 0), step=1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            if not self.rows:
                self._paint_message(painter)
            end = min(self._top_row + self.page_rows + 1, len(self.rows))
            for row in range(self._top_row, end):
                self._paint_row(painter, row)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.choose(self.row_at(event.position().y()), extending=_has_shift(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.choose(self.row_at(event.position().y()), extending=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps: dict[int, int] = {
            Qt.Key.Key_Down: 1,
            Qt.Key.Key_Up: -1,
            Qt.Key.Key_PageDown: self.page_rows,
            Qt.Key.Key_PageUp: -self.page_rows,
            Qt.Key.Key_End: len(self.rows),
            Qt.Key.Key_Home: -len(self.rows),
        }
        if event.matches(QKeySequence.StandardKey.SelectAll):
            self._anchor = 0
            self.current = len(self.rows) - 1
            self.viewport().update()
        elif event.key() in steps:
            start = self._top_row if self.current == _NO_ROW else self.current
            self.choose(start + steps[event.key()], extending=_has_shift(event))
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bars()

    def _clear_selection(self) -> None:
        self.current = _NO_ROW
        self._anchor = _NO_ROW

    def _find(self, text: str, start: int, step: int) -> bool:
        text = text.lower()
        for distance in range(len(self.rows)):
            row = (start + step * distance) % len(self.rows)
            if text in self.rows[row].text.lower():
                self.reveal(row)
                self.choose(row)
                return True
        return False

    def _paint_message(self, painter: QPainter) -> None:
        painter.setFont(QApplication.font())
        painter.setPen(self.palette().placeholderText().color())
        area = self.viewport().rect().adjusted(_MESSAGE_PADDING_PX, 0, -_MESSAGE_PADDING_PX, 0)
        flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
        painter.drawText(area, flags, self.when_empty)

    def _paint_row(self, painter: QPainter, row: int) -> None:
        top = (row - self._top_row) * self._row_height
        rect = QRect(0, top, self.viewport().width(), self._row_height)
        if row in self.selected:
            painter.fillRect(rect, theme.with_alpha(theme.ACCENT, _SELECTED_ALPHA))
        elif row in self.marked:
            painter.fillRect(rect, theme.with_alpha(theme.ACCENT, _MARKED_ALPHA))
        self.paint_text(painter, row, rect)

    def paint_text(self, painter: QPainter, row: int, rect: QRect) -> None:
        """Paints a row over its background. `rect` reaches across the view."""
        ink = _INKS.get(self.rows[row].kind)
        painter.setPen(ink.colour() if ink else self.palette().text().color())
        painter.drawText(self.text_left_px, rect.y() + self.fontMetrics().ascent(), self.rows[row].text)

    def row_at(self, y: float) -> int:
        return self._top_row + int(y // self._row_height)

    def _fit_scroll_bars(self) -> None:
        vertical = self.verticalScrollBar()
        vertical.setPageStep(self.page_rows)
        vertical.setRange(0, max(len(self.rows) - self.page_rows, 0))

        view_width = self.viewport().width() - self.margin_px
        text_width = self.fontMetrics().horizontalAdvance(self._widest_text) + 2 * _PADDING_PX
        horizontal = self.horizontalScrollBar()
        horizontal.setPageStep(view_width)
        horizontal.setSingleStep(_SIDEWAYS_STEP_PX)
        horizontal.setRange(0, max(text_width - view_width, 0))


def _has_shift(event: QKeyEvent | QMouseEvent) -> bool:
    return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
