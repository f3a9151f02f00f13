"""Rows that stand above a line of the editor, and are no part of its text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPalette, QTextBlock, QTextDocument
from PySide6.QtWidgets import QApplication, QPlainTextDocumentLayout

from cudaprof.compiler.lens import Lens, Level, Line
from cudaprof.gui.look import theme

_LEVEL_COLOURS = {Level.GOOD: theme.GOOD, Level.WARNING: theme.WARNING, Level.BAD: theme.ERROR}
_COLOURED_ALPHA = 0.16
_PLAIN_ALPHA = 0.05
_FONT_SCALE = 0.92
_WORD_WRAP = Qt.TextFlag.TextWordWrap.value

# The margins are around all of a line's notes, and the padding is within each.
_TOP_MARGIN_PX = 5
_BOTTOM_MARGIN_PX = 2
_SIDE_MARGIN_PX = 4
_VERTICAL_PADDING_PX = 2
_SIDE_PADDING_PX = 4
_SIGN_LEFT_PX = 5
_SIGN_COLUMN_PX = 22
_TITLE_GAP_PX = 12
_WIDEST_TITLE = "Runtime"
_NARROWEST_TEXT_PX = 80
_UNLIMITED_HEIGHT_PX = 10_000


@dataclass(frozen=True)
class Note:
    """A row of text. With a `level` it begins with the level's sign, such as ✔. A `title` follows that.

    With `follow` it is a link, and a click calls that function.
    """

    text: str
    level: Level | None = None
    title: str = ""
    is_heading: bool = False
    follow: Callable[[], object] | None = None


class HeadroomLayout(QPlainTextDocumentLayout):
    """Leaves room above some blocks, as Qt calls the lines of a text. `heights` has the pixels, by block number.

    A block's top margin would not do: setting it counts as an edit, and a plain text editor ignores it.
    """

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self.heights: dict[int, int] = {}

    def blockBoundingRect(self, block: QTextBlock) -> QRectF:
        rect = super().blockBoundingRect(block)
        if not block.isValid() or not block.layout().lineCount():
            return rect
        # Moving the block's text down makes its rectangle taller, so the rectangle is then asked for again.
        line = block.layout().lineAt(0)
        headroom = self.heights.get(block.blockNumber(), 0)
        if line.y() == headroom:
            return rect
        line.setPosition(QPointF(line.x(), headroom))
        return super().blockBoundingRect(block)


class NoteStack:
    """The notes above one line, wrapped to a width. `rects` has each note's rectangle within the stack."""

    def __init__(self, notes: Sequence[Note], width: int) -> None:
        self.notes = notes
        self._font = QApplication.font()
        self._font.setPointSizeF(_FONT_SCALE * self._font.pointSizeF())
        self._metrics = QFontMetrics(self._font)

        self.rects: list[QRect] = []
        row_width = width - 2 * _SIDE_MARGIN_PX
        top = _TOP_MARGIN_PX
        for note in notes:
            row_height = self._row_height(note, row_width)
            self.rects.append(QRect(_SIDE_MARGIN_PX, top, row_width, row_height))
            top += row_height
        self.height = top + _BOTTOM_MARGIN_PX

    def note_at(self, point: QPoint) -> Note | None:
        """Returns the note at a point, which counts from the top left corner of the notes."""
        for note, rect in zip(self.notes, self.rects, strict=True):
            if rect.contains(point):
                return note
        return None

    def paint(self, painter: QPainter, top: int, palette: QPalette) -> None:
        painter.setFont(self._font)
        for note, rect in zip(self.notes, self.rects, strict=True):
            self._paint_note(painter, note, rect.translated(0, top), palette)

    def _row_height(self, note: Note, row_width: int) -> int:
        text_width = max(row_width - self._indent(note) - _SIDE_PADDING_PX, _NARROWEST_TEXT_PX)
        room = QRect(0, 0, text_width, _UNLIMITED_HEIGHT_PX)
        return self._metrics.boundingRect(room, _WORD_WRAP, note.text).height() + 2 * _VERTICAL_PADDING_PX

    def _indent(self, note: Note) -> int:
        if note.is_heading:
            return _SIDE_PADDING_PX
        if note.title:
            return _SIGN_COLUMN_PX + self._metrics.horizontalAdvance(_WIDEST_TITLE) + _TITLE_GAP_PX
        return _SIGN_COLUMN_PX

    def _paint_note(self, painter: QPainter, note: Note, rect: QRect, palette: QPalette) -> None:
        level_colour = _LEVEL_COLOURS.get(note.level) if note.level else None
        if level_colour:
            painter.fillRect(rect, theme.with_alpha(level_colour, _COLOURED_ALPHA))
        else:
            painter.fillRect(rect, theme.with_alpha(palette.text().color(), _PLAIN_ALPHA))

        inner = rect.adjusted(0, _VERTICAL_PADDING_PX, -_SIDE_PADDING_PX, 0)
        muted = palette.placeholderText().color()
        if note.level:
            painter.setPen(level_colour or muted)
            painter.drawText(inner.adjusted(_SIGN_LEFT_PX, 0, 0, 0), note.level.value)
        painter.setPen(muted)
        painter.drawText(inner.adjusted(_SIGN_COLUMN_PX, 0, 0, 0), note.title)
        painter.setPen(_text_colour(note, palette))
        painter.drawText(inner.adjusted(self._indent(note), 0, 0, 0), _WORD_WRAP, note.text)


def lens_notes(lens: Lens) -> list[Note]:
    """Returns a kernel's two lines, and its advice."""
    return [runtime_note(lens.runtime), Note(lens.static.text, lens.static.level, "Static"), *map(Note, lens.advice)]


def runtime_note(runtime: Line) -> Note:
    return Note(runtime.text, runtime.level, "Runtime")


def _text_colour(note: Note, palette: QPalette) -> QColor:
    if note.follow:
        return palette.link().color()
    if note.level is Level.UNKNOWN:
        return palette.placeholderText().color()
    return palette.text().color()
