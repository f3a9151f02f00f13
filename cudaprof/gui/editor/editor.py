"""The text editor: line numbers, notes above lines, and lines that are dimmed or marked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QToolTip, QWidget

from cudaprof.gui.editor.highlighter import Highlighter
from cudaprof.gui.editor.notes import HeadroomLayout, Note, NoteBlock
from cudaprof.gui.look import theme

TAB_SPACES = 4
_GUTTER_PADDING = 30


@dataclass(frozen=True)
class Mark:
    """`word` follows the line's text, in `colour` if it has one. `tip` is for the pointer."""

    word: str = ""
    tip: str = ""
    dimmed: bool = False
    colour: QColor | None = None


class Dot(Enum):
    """A breakpoint's sign."""

    FULL = "●"
    CONDITIONAL = "◆"
    HOLLOW = "○"


class _Gutter(QWidget):
    def __init__(self, editor: "Editor") -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, palette = self._editor, self.palette()
        with QPainter(self) as painter:
            painter.setFont(editor.font())
            painter.fillRect(self.rect(), palette.window())
            for block, _, line in editor.visible_lines():
                is_current = block.blockNumber() + 1 == editor.line
                painter.setPen((palette.text() if is_current else palette.placeholderText()).color())
                number = QRect(0, line.y(), self.width() - 6, line.height())
                painter.drawText(number, Qt.AlignmentFlag.AlignRight, str(block.blockNumber() + 1))
                if dot := editor.dots.get(block.blockNumber() + 1):
                    painter.setPen(theme.ERROR)
                    painter.drawText(number.adjusted(2, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, dot.value)
                if block.blockNumber() + 1 == editor.standing:
                    painter.setPen(theme.WARNING)
                    painter.drawText(number.adjusted(12, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, "▶")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for block, _, row in self._editor.visible_lines():
            if row.top() <= event.position().y() <= row.bottom() and event.button() == Qt.MouseButton.LeftButton:
                self._editor.gutter_clicked.emit(block.blockNumber() + 1)


class Editor(QPlainTextEdit):
    """Lines count from 1. Read-only, for debugging, it shows no notes or marks: they are another build's."""

    resized = Signal()
    gutter_clicked = Signal(int)

    def __init__(self, document: QTextDocument) -> None:
        super().__init__()
        self._layout = HeadroomLayout(document)
        document.setDocumentLayout(self._layout)
        document.setDefaultFont(theme.fixed_font())
        self.setDocument(document)
        self.setFont(theme.fixed_font())
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabStopDistance(TAB_SPACES * self.fontMetrics().horizontalAdvance(" "))
        self.setAcceptDrops(False)
        self.viewport().setMouseTracking(True)
        self.notes: dict[int, NoteBlock] = {}
        self.dots: Mapping[int, Dot] = {}
        self.standing = 0
        self.mark_of: Callable[[int], Mark | None] = lambda _: None
        self._highlighter, self.gutter = Highlighter(document), _Gutter(self)
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(self.gutter.update)
        self.cursorPositionChanged.connect(self.viewport().update)
        self.horizontalScrollBar().valueChanged.connect(lambda: self.viewport().update())  # Notes stay where they are.
        self._place_gutter()

    @property
    def line(self) -> int:
        return self.textCursor().blockNumber() + 1

    def go_to(self, line: int) -> None:
        block = self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)
        self.setTextCursor(QTextCursor(block))
        if not self.viewport().rect().adjusted(0, 0, 0, -60).contains(self.cursorRect()):
            self.centerCursor()

    def block_of(self, notes: Sequence[Note]) -> NoteBlock:
        font = QApplication.font()
        font.setPointSizeF(0.92 * font.pointSizeF())
        return NoteBlock(notes, font, self.viewport().width())

    def show_notes(self, notes: Mapping[int, Sequence[Note]]) -> None:
        self.notes = {line: self.block_of(own) for line, own in notes.items() if own and not self.isReadOnly()}
        heights = {line - 1: block.height for line, block in self.notes.items()}
        if heights != self._layout.heights:
            self._layout.heights = heights
            self._layout.documentSizeChanged.emit(self._layout.documentSize())
        self.viewport().update()
        self.gutter.update()

    def show_debugger(self, dots: Mapping[int, Dot], standing: int) -> None:
        if (dots, standing) != (self.dots, self.standing):
            self.dots, self.standing = dots, standing
            self.viewport().update()
            self.gutter.update()

    def visible_lines(self) -> Iterator[tuple[QTextBlock, int, QRect]]:
        """Each with the top of its notes, and the row of its text."""
        block = self.firstVisibleBlock()
        top = round(self.blockBoundingGeometry(block).translated(self.contentOffset()).top())
        while block.isValid() and top <= self.viewport().height():
            bottom, room = (
                top + round(self.blockBoundingRect(block).height()),
                self._layout.heights.get(block.blockNumber(), 0),
            )
            yield block, top, QRect(0, top + room, self.viewport().width(), round(block.layout().lineAt(0).height()))
            block, top = block.next(), bottom

    def paintEvent(self, event: QPaintEvent) -> None:
        lines, palette = list(self.visible_lines()), self.palette()
        with QPainter(self.viewport()) as painter:
            for block, top, row in lines:
                if notes := self.notes.get(block.blockNumber() + 1):
                    notes.paint(painter, top, palette)
                if block.blockNumber() + 1 == self.standing:
                    painter.fillRect(row, theme.with_alpha(theme.WARNING, 0.3))
                elif block.blockNumber() + 1 == self.line:
                    painter.fillRect(row, theme.with_alpha(theme.ACCENT, 0.14))
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setFont(QApplication.font())
            for block, _, row in lines:
                if not self.isReadOnly() and (mark := self.mark_of(block.blockNumber() + 1)):
                    self._paint_mark(painter, mark, block, row)

    def _paint_mark(self, painter: QPainter, mark: Mark, block: QTextBlock, row: QRect) -> None:
        end = round(block.layout().lineAt(0).naturalTextRect().right() + self.contentOffset().x())
        if mark.dimmed:
            painter.fillRect(
                QRect(0, row.y(), end, row.height()), theme.with_alpha(self.palette().base().color(), 0.58)
            )
        painter.setPen(mark.colour or self.palette().placeholderText().color())
        painter.drawText(row.adjusted(end + 16, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, mark.word)

    def _note_at(self, point: QPoint) -> Note | None:
        for block, top, _ in self.visible_lines():
            if notes := self.notes.get(block.blockNumber() + 1):
                for note, rect in zip(notes.notes, notes.rects, strict=True):
                    if rect.translated(0, top).contains(point):
                        return note
        return None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        note, shapes = self._note_at(event.position().toPoint()), Qt.CursorShape
        self.viewport().setCursor(
            shapes.IBeamCursor if not note else shapes.PointingHandCursor if note.follow else shapes.ArrowCursor
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        note = self._note_at(event.position().toPoint())
        if note and note.follow and event.button() == Qt.MouseButton.LeftButton:
            note.follow()
        else:
            super().mousePressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            mark = (
                None
                if self._note_at(event.pos()) or self.isReadOnly()
                else self.mark_of(self.cursorForPosition(event.pos()).blockNumber() + 1)
            )
            QToolTip.showText(event.globalPos(), theme.tooltip(mark.tip if mark else ""), self)
            return True
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """A new line is indented like the last. With Shift, Qt would put a line separator into the file."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not self.isReadOnly():
            before = self.textCursor().block().text()[: self.textCursor().positionInBlock()]
            self.insertPlainText("\n" + before[: len(before) - len(before.lstrip(" \t"))])
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)

    def find_text(self, text: str, forwards: bool) -> bool:
        """Goes round at the end."""
        flags, document = (
            QTextDocument.FindFlag(0) if forwards else QTextDocument.FindFlag.FindBackward,
            self.document(),
        )
        found = document.find(text, self.textCursor(), flags)
        if found.isNull():
            found = document.find(text, 0 if forwards else document.characterCount() - 1, flags)
        if not found.isNull():
            self.setTextCursor(found)
        return not found.isNull()

    def start_search(self) -> None:
        """So that a longer word is found where its beginning was."""
        cursor = self.textCursor()
        cursor.setPosition(cursor.selectionStart())
        self.setTextCursor(cursor)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()
        self.resized.emit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "gutter"):
            self._highlighter.rehighlight()

    def _place_gutter(self) -> None:
        width = self.fontMetrics().horizontalAdvance("0" * max(len(str(self.blockCount())), 2)) + _GUTTER_PADDING
        self.setViewportMargins(width, 0, 0, 0)
        self.gutter.setGeometry(self.contentsRect().x(), self.contentsRect().y(), width, self.viewport().height())
