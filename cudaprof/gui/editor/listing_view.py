"""Shows PTX or SASS of any length, with some rows marked."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.gui.editor.highlighter import colour
from cudaprof.gui.look import theme

_PADDING = 6
_INKS = {RowKind.SOURCE: "string", RowKind.HEADING: "cuda", RowKind.OTHER: "comment"}


class ListingView(QAbstractScrollArea):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setFont(theme.fixed_font())
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.rows: Sequence[Row] = ()
        self.marked: frozenset[int] = frozenset()
        self.current = self._anchor = -1
        self.when_empty, self._widest = "", ""

    @property
    def page_rows(self) -> int:
        return max(self.viewport().height() // self.fontMetrics().lineSpacing(), 1)

    def show_rows(self, rows: Sequence[Row], widest: str, when_empty: str) -> None:
        if rows is not self.rows:
            self.rows, self._widest, self.marked = rows, widest, frozenset()
            self.current = self._anchor = -1
            self._fit_scroll_bars()
        self.when_empty = when_empty
        self.viewport().update()

    def mark(self, rows: Sequence[int], shown: int | None) -> None:
        self.marked = frozenset(rows)
        if shown is not None:
            self.current = self._anchor = -1
            self.reveal(shown)
        self.viewport().update()

    def reveal(self, row: int) -> None:
        if not 0 <= row - self.verticalScrollBar().value() < self.page_rows - 2:
            self.verticalScrollBar().setValue(row - min(self.page_rows // 4, 4))

    def choose(self, row: int, extending: bool = False) -> None:
        if self.rows:
            self.current, bar = min(max(row, 0), len(self.rows) - 1), self.verticalScrollBar()
            self._anchor = self._anchor if extending and self._anchor >= 0 else self.current
            bar.setValue(min(max(bar.value(), self.current - self.page_rows + 1), self.current))
            self.viewport().update()
            self.row_chosen.emit(self.current)

    @property
    def selected(self) -> range:
        return range(max(min(self.current, self._anchor), 0), max(self.current, self._anchor) + 1)

    def copy(self) -> None:
        QApplication.clipboard().setText("\n".join(self.rows[at].text for at in self.selected))

    def start_search(self) -> None:
        self.current -= 1

    def find_text(self, text: str, forwards: bool) -> bool:
        step, count, text = 1 if forwards else -1, len(self.rows), text.lower()
        order = ((max(self.current, -1) + step * n) % count for n in range(1, count + 1))
        if (found := next((at for at in order if text in self.rows[at].text.lower()), None)) is not None:
            self.reveal(found)
            self.choose(found)
        return found is not None

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, palette, area = self.fontMetrics(), self.palette(), self.viewport().rect()
        with QPainter(self.viewport()) as painter:
            if not self.rows:
                painter.setFont(QApplication.font())
                painter.setPen(palette.placeholderText().color())
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                painter.drawText(area.adjusted(12, 0, -12, 0), flags, self.when_empty)
            first, x = self.verticalScrollBar().value(), _PADDING - self.horizontalScrollBar().value()
            for at in range(first, min(first + self.page_rows + 1, len(self.rows))):
                row, rect = (
                    self.rows[at],
                    QRect(0, (at - first) * metrics.lineSpacing(), area.width(), metrics.lineSpacing()),
                )
                if at in self.selected or at in self.marked:
                    painter.fillRect(rect, theme.with_alpha(theme.ACCENT, 0.36 if at in self.selected else 0.18))
                painter.setPen(colour(_INKS[row.kind]) if row.kind in _INKS else palette.text().color())
                painter.drawText(x, rect.y() + metrics.ascent(), row.text)

    def _row_at(self, event: QMouseEvent) -> int:
        return self.verticalScrollBar().value() + int(event.position().y() // self.fontMetrics().lineSpacing())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.choose(self._row_at(event), bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.choose(self._row_at(event), extending=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys, page, whole = Qt.Key, self.page_rows, len(self.rows)
        steps = {keys.Key_Down: 1, keys.Key_Up: -1, keys.Key_PageDown: page, keys.Key_PageUp: -page}
        steps |= {keys.Key_End: whole, keys.Key_Home: -whole}
        if event.matches(QKeySequence.StandardKey.SelectAll):
            self._anchor, self.current = 0, whole - 1
            self.viewport().update()
        elif step := next((step for key, step in steps.items() if key == event.key()), 0):
            start = self.current if self.current >= 0 else self.verticalScrollBar().value()
            self.choose(start + step, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bars()

    def _fit_scroll_bars(self) -> None:
        width, rows, columns = self.viewport().width(), self.verticalScrollBar(), self.horizontalScrollBar()
        rows.setPageStep(self.page_rows)
        rows.setRange(0, max(len(self.rows) - self.page_rows, 0))
        columns.setPageStep(width)
        columns.setSingleStep(20)
        columns.setRange(0, max(self.fontMetrics().horizontalAdvance(self._widest) + 2 * _PADDING - width, 0))
