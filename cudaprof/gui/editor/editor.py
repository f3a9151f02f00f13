"""The text editor: line numbers, notes above lines, and lines that are dimmed or marked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QToolTip, QWidget

from cudaprof.gui.editor.editing import Matching
from cudaprof.gui.editor.heat import Heat, HeatMargin
from cudaprof.gui.editor.highlighter import Highlighter
from cudaprof.gui.editor.notes import HeadroomLayout, Note, NoteStack
from cudaprof.gui.look import theme

_TAB_SPACES = 4
_NOTCH_ANGLE = 120
_STOPPED_LINE_ALPHA = 0.2
_CURSOR_LINE_ALPHA = 0.14
_DIMMING_ALPHA = 0.58
_MARK_GAP_PX = 16
# `go_to` centres a line that is out of view, or nearer than this to the bottom.
_ROOM_BELOW_PX = 60

_FEWEST_GUTTER_DIGITS = 2
# The room for the debugger's signs, and the place of its arrow there, grow with the font.
_SIGNS_DIGITS = 3.5
_ARROW_LEFT_DIGITS = 1.7
_NUMBER_RIGHT_PX = 6
_DOT_LEFT_PX = 2


@dataclass(frozen=True)
class Mark:
    """How a line is marked. `word` follows its text, in `colour`, and `tip` is its tooltip."""

    word: str = ""
    tip: str = ""
    dimmed: bool = False
    colour: QColor | None = None


class Dot(Enum):
    """A breakpoint's sign."""

    FULL = "●"
    CONDITIONAL = "◆"
    HOLLOW = "○"


@dataclass(frozen=True)
class VisibleLine:
    """A line in the viewport. Its notes begin at `top`, and its text is in `row` below them."""

    number: int
    block: QTextBlock
    top: int
    row: QRect


class Editor(QPlainTextEdit):
    """Edits a document, whose lines count from 1. Qt calls lines blocks, and counts blocks from 0.

    A `Note` is a row of text above a line, and a click calls its `follow`, if it has one.
    `standing` is the line at which a debugged program has stopped, or 0. While the editor
    `is_debugging`, it shows no notes, marks or heat, since those describe another build.
    """

    resized = Signal()
    gutter_clicked = Signal(int)
    # The user has turned the wheel by this many notches with Ctrl held.
    zoom_wanted = Signal(int)

    def __init__(self, document: QTextDocument, is_python: bool = False) -> None:
        super().__init__()
        self.notes: dict[int, NoteStack] = {}
        self.mark_of: Callable[[int], Mark | None] = lambda line: None
        self.margin = HeatMargin()
        self.dots: Mapping[int, Dot] = {}
        self.standing = 0
        self.is_debugging = False
        self.matching = Matching()
        self._wheel_angle = 0

        self._layout = HeadroomLayout(document)
        document.setDocumentLayout(self._layout)
        self._highlighter = Highlighter(document, is_python)
        self.setDocument(document)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setAcceptDrops(False)
        self.viewport().setMouseTracking(True)

        self.gutter = _Gutter(self)
        self.use_font(theme.fixed_font())
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(self.gutter.update)
        self.cursorPositionChanged.connect(self.viewport().update)
        # Qt scrolls by moving pixels, but the notes do not scroll sideways.
        self.horizontalScrollBar().valueChanged.connect(lambda: self.viewport().update())

    @property
    def line(self) -> int:
        """The line that the cursor is on."""
        return self.textCursor().blockNumber() + 1

    def use_font(self, font: QFont) -> None:
        self.setFont(font)
        self.document().setDefaultFont(font)
        self.setTabStopDistance(_TAB_SPACES * QFontMetricsF(font).horizontalAdvance(" "))
        self._place_gutter()

    def go_to(self, line: int) -> None:
        line = min(max(line, 1), self.blockCount())
        self.setTextCursor(QTextCursor(self.document().findBlockByNumber(line - 1)))
        well_in_view = self.viewport().rect().adjusted(0, 0, 0, -_ROOM_BELOW_PX)
        if not well_in_view.contains(self.cursorRect()):
            self.centerCursor()

    def lay_out(self, notes: Sequence[Note]) -> NoteStack:
        return NoteStack(notes, self.viewport().width())

    def show_notes(self, notes_by_line: Mapping[int, Sequence[Note]]) -> None:
        if self.is_debugging:
            notes_by_line = {}
        self.notes = {line: self.lay_out(notes) for line, notes in notes_by_line.items() if notes}
        heights = {line - 1: note_stack.height for line, note_stack in self.notes.items()}
        if heights != self._layout.heights:
            was_cursor_in_view = self.viewport().rect().contains(self.cursorRect())
            self._layout.heights = heights
            self._layout.documentSizeChanged.emit(self._layout.documentSize())
            # The notes above the line that a link has led to may push that line out of view.
            if was_cursor_in_view and not self.viewport().rect().contains(self.cursorRect()):
                self.centerCursor()
        self.update_all()

    def show_heat(self, heats_by_line: dict[int, Heat]) -> None:
        width_before = self.margin.width_px
        self.margin = HeatMargin(None if self.is_debugging else heats_by_line)
        if self.margin.width_px != width_before:
            self._place_gutter()
        self.update_all()

    def show_debugger(self, dots: Mapping[int, Dot], standing: int) -> None:
        if dots != self.dots or standing != self.standing:
            self.dots = dots
            self.standing = standing
            self.update_all()

    def update_all(self) -> None:
        """Schedules a repaint of both the text and the gutter."""
        self.viewport().update()
        self.gutter.update()

    def find_text(self, text: str, forwards: bool) -> bool:
        """Selects the next match, wrapping around at the end, and returns whether there is one."""
        document = self.document()
        match = self.matching.find(document, text, self.textCursor(), forwards)
        if match.isNull():
            other_end = 0 if forwards else document.characterCount() - 1
            match = self.matching.find(document, text, other_end, forwards)
        if match.isNull():
            return False
        self.setTextCursor(match)
        return True

    def find_typed(self, text: str) -> bool:
        """Searches from the start of the last match, so that the match grows with what is typed."""
        cursor = self.textCursor()
        cursor.setPosition(cursor.selectionStart())
        self.setTextCursor(cursor)
        return self.find_text(text, forwards=True)

    def visible_lines(self) -> Iterator[VisibleLine]:
        viewport = self.viewport()
        block = self.firstVisibleBlock()
        top = round(self.blockBoundingGeometry(block).translated(self.contentOffset()).top())
        while block.isValid() and top <= viewport.height():
            height = round(self.blockBoundingRect(block).height())  # This also lays the block out.
            text_top = top + self._layout.heights.get(block.blockNumber(), 0)
            text_height = round(block.layout().lineAt(0).height())
            row = QRect(0, text_top, viewport.width(), text_height)
            yield VisibleLine(block.blockNumber() + 1, block, top, row)
            block = block.next()
            top += height

    def paintEvent(self, event: QPaintEvent) -> None:
        lines = list(self.visible_lines())
        if lines:
            self._highlighter.show_blocks(range(lines[0].number - 1, lines[-1].number))
        with QPainter(self.viewport()) as painter:
            for line in lines:
                self._paint_background(painter, line)
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setFont(QApplication.font())
            for line in lines:
                self._paint_mark(painter, line)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        note = self._note_at(event.position().toPoint())
        if not note:
            shape = Qt.CursorShape.IBeamCursor
        elif note.follow:
            shape = Qt.CursorShape.PointingHandCursor
        else:
            shape = Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        note = self._note_at(event.position().toPoint())
        if note and note.follow and event.button() == Qt.MouseButton.LeftButton:
            note.follow()
        else:
            super().mousePressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self._tip_at(event.pos()), self)
            return True
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Return is handled here, whatever the modifiers. With Shift, Qt would put U+2028 into the file.
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not self.isReadOnly():
            self._begin_indented_line()
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        # A touchpad sends fractions of a notch, which add up here.
        self._wheel_angle += event.angleDelta().y()
        if notches := int(self._wheel_angle / _NOTCH_ANGLE):
            self._wheel_angle -= notches * _NOTCH_ANGLE
            self.zoom_wanted.emit(notches)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()
        self.resized.emit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        is_set_up = hasattr(self, "_highlighter")  # Qt sends events from its constructor too.
        if is_set_up and event.type() == QEvent.Type.PaletteChange:
            self._highlighter.forget_view()

    def _begin_indented_line(self) -> None:
        cursor = self.textCursor()
        before_cursor = cursor.block().text()[: cursor.positionInBlock()]
        indent = before_cursor.removesuffix(before_cursor.lstrip(" \t"))
        self.insertPlainText("\n" + indent)
        self.ensureCursorVisible()

    def _paint_background(self, painter: QPainter, line: VisibleLine) -> None:
        if note_stack := self.notes.get(line.number):
            note_stack.paint(painter, line.top, self.palette())
        if line.number == self.standing:
            painter.fillRect(line.row, theme.with_alpha(theme.WARNING, _STOPPED_LINE_ALPHA))
        elif line.number == self.line:
            painter.fillRect(line.row, theme.with_alpha(theme.ACCENT, _CURSOR_LINE_ALPHA))

    def _paint_mark(self, painter: QPainter, line: VisibleLine) -> None:
        mark = self._shown_mark(line.number)
        if not mark:
            return
        text_rect = line.block.layout().lineAt(0).naturalTextRect()
        text_end = round(text_rect.right() + self.contentOffset().x())
        if mark.dimmed:
            veil = theme.with_alpha(self.palette().base().color(), _DIMMING_ALPHA)
            painter.fillRect(QRect(0, line.row.y(), text_end, line.row.height()), veil)
        painter.setPen(mark.colour or self.palette().placeholderText().color())
        after_text = line.row.adjusted(text_end + _MARK_GAP_PX, 0, 0, 0)
        painter.drawText(after_text, Qt.AlignmentFlag.AlignVCenter, mark.word)

    def _shown_mark(self, line: int) -> Mark | None:
        return None if self.is_debugging else self.mark_of(line)

    def _tip_at(self, point: QPoint) -> str:
        if self._note_at(point):
            return ""
        line = self.cursorForPosition(point).blockNumber() + 1
        mark = self._shown_mark(line)
        return self.margin.tip_of(line) or theme.tooltip(mark.tip if mark else "")

    def _note_at(self, point: QPoint) -> Note | None:
        for line in self.visible_lines():
            if line.number in self.notes and line.top <= point.y() < line.row.top():
                return self.notes[line.number].note_at(point - QPoint(0, line.top))
        return None

    def _place_gutter(self) -> None:
        digits = max(len(str(self.blockCount())), _FEWEST_GUTTER_DIGITS)
        width = round(self.fontMetrics().horizontalAdvance("0") * (digits + _SIGNS_DIGITS)) + _NUMBER_RIGHT_PX
        width += self.margin.width_px
        self.setViewportMargins(width, 0, 0, 0)
        corner = self.contentsRect().topLeft()
        self.gutter.setGeometry(corner.x(), corner.y(), width, self.viewport().height())


class _Gutter(QWidget):
    """The strip beside the text, with the lines' heat, their numbers and the debugger's signs."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(self._editor.font())
            painter.fillRect(self.rect(), self.palette().alternateBase())
            for line in self._editor.visible_lines():
                self._paint_line(painter, line)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        line = self._line_at(event.position().y())
        if not line or event.button() != Qt.MouseButton.LeftButton:
            return
        if event.position().x() < self._editor.margin.width_px:
            self._editor.go_to(line)
        else:
            self._editor.gutter_clicked.emit(line)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            tip = self._editor.margin.tip_of(self._line_at(event.pos().y()))
            QToolTip.showText(event.globalPos(), tip, self)
            return True
        return super().event(event)

    def _line_at(self, y: float) -> int:
        """Returns the line whose text is at this height, or 0."""
        for line in self._editor.visible_lines():
            if line.row.top() <= y <= line.row.bottom():
                return line.number
        return 0

    def _paint_line(self, painter: QPainter, line: VisibleLine) -> None:
        cell = QRect(0, line.row.y(), self.width() - _NUMBER_RIGHT_PX, line.row.height())
        self._editor.margin.paint(painter, line.number, cell, self.palette())
        cell.setLeft(self._editor.margin.width_px)
        if line.number == self._editor.line:
            painter.setPen(self.palette().text().color())
        else:
            painter.setPen(self.palette().placeholderText().color())
        painter.drawText(cell, Qt.AlignmentFlag.AlignRight, str(line.number))
        if dot := self._editor.dots.get(line.number):
            painter.setPen(theme.ERROR)
            painter.drawText(cell.adjusted(_DOT_LEFT_PX, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, dot.value)
        if line.number == self._editor.standing:
            painter.setPen(theme.WARNING)
            arrow_left = round(painter.fontMetrics().horizontalAdvance("0") * _ARROW_LEFT_DIGITS)
            painter.drawText(cell.adjusted(arrow_left, 0, 0, 0), Qt.AlignmentFlag.AlignLeft, "▶")
