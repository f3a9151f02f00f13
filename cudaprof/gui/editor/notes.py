"""Rows that stand above a line of the editor, and are no part of its text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPalette, QTextBlock, QTextDocument
from PySide6.QtWidgets import QPlainTextDocumentLayout

from cudaprof.compiler.lens import Level
from cudaprof.gui.look import theme

COLOURS = {Level.GOOD: theme.GOOD, Level.WARNING: theme.WARNING, Level.BAD: theme.ERROR}
_TOP_PX, _LEFT_PX, _SIGN_PX, _PADDING_PX = 5, 4, 22, 2
_FLAGS = Qt.TextFlag.TextWordWrap.value


@dataclass(frozen=True)
class Note:
    """Without a `level` it is a heading if it has a `title`, a link if it has `follow`, or else advice."""

    level: Level | None
    title: str
    text: str
    follow: Callable[[], object] | None = None


class HeadroomLayout(QPlainTextDocumentLayout):
    """Leaves room above some blocks. A block's own margin would be an edit, and plain text ignores it."""

    def __init__(self, document: QTextDocument) -> None:
        super().__init__(document)
        self.heights: dict[int, int] = {}

    def blockBoundingRect(self, block: QTextBlock) -> QRectF:
        rect = super().blockBoundingRect(block)
        if not block.isValid() or not block.layout().lineCount():
            return rect
        line, wanted = block.layout().lineAt(0), self.heights.get(block.blockNumber(), 0)
        if line.y() == wanted:
            return rect
        line.setPosition(QPointF(line.x(), wanted))
        return super().blockBoundingRect(block)


class NoteBlock:
    """Notes, wrapped to a width."""

    def __init__(self, notes: Sequence[Note], font: QFont, width: int) -> None:
        self.notes, self._font, metrics = notes, font, QFontMetrics(font)
        self._title_px = metrics.horizontalAdvance("Runtime") + 12
        self.rects: list[QRect] = []
        self.height = _TOP_PX
        for note in notes:
            room = QRect(0, 0, max(width - self._indent(note) - 2 * _LEFT_PX - 4, 80), 10_000)
            height = metrics.boundingRect(room, _FLAGS, note.text or note.title).height() + 2 * _PADDING_PX
            self.rects.append(QRect(_LEFT_PX, self.height, width - 2 * _LEFT_PX, height))
            self.height += height
        self.height += 2

    def _indent(self, note: Note) -> int:
        return 4 if note.title and not note.level else _SIGN_PX + self._title_px * bool(note.title)

    def paint(self, painter: QPainter, top: int, palette: QPalette) -> None:
        ink, muted = palette.text().color(), palette.placeholderText().color()
        painter.setFont(self._font)
        for note, rect in zip(self.notes, (rect.translated(0, top) for rect in self.rects), strict=True):
            colour, inner = COLOURS.get(note.level or Level.UNKNOWN), rect.adjusted(0, _PADDING_PX, -4, 0)
            painter.fillRect(rect, theme.with_alpha(colour, 0.16) if colour else theme.with_alpha(ink, 0.05))
            if note.level:
                painter.setPen(colour or muted)
                painter.drawText(inner.adjusted(5, 0, 0, 0), note.level.value)
                painter.setPen(muted)
                painter.drawText(inner.adjusted(_SIGN_PX, 0, 0, 0), note.title)
            link: QColor | None = palette.link().color() if note.follow else None
            painter.setPen(link or (muted if note.level is Level.UNKNOWN else ink))
            painter.drawText(inner.adjusted(self._indent(note), 0, 0, 0), _FLAGS, note.text or note.title)
