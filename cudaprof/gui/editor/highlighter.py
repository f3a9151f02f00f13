"""Colours the lines of CUDA C++ or Python that are in view."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QSyntaxHighlighter, QTextDocument

from cudaprof.gui.editor.qt_text import qt_length

_NOTHING_OPEN = -1  # Also the state that Qt gives a new block.
_MOST_COLOURED_CHARACTERS = 5000  # In each line.


class Highlighter(QSyntaxHighlighter):
    """Follows comments and strings through the whole text, and colours only the lines in view.

    Colouring all of a large file would take seconds. A block is Qt's word for a line. An opening is what
    began a comment or a string that goes on in the next line, such as `/*`.
    """

    def __init__(self, document: QTextDocument, is_python: bool) -> None:
        # Pygments is slow to load, so it is imported with the first editor.
        from cudaprof.gui.editor import lexing, python_lexing

        super().__init__(document)
        self._lexing = python_lexing if is_python else lexing
        self._in_view = range(0)
        # Qt keeps one number as each block's state. That number is the index, in this list, of the block's opening.
        self._openings: list[str] = []
        document.blockCountChanged.connect(self.forget_view)

    def show_blocks(self, numbers: range) -> None:
        """Notes that these blocks are now in view, and colours the ones that were not in view before."""
        newly_in_view = [number for number in numbers if number not in self._in_view]
        self._in_view = numbers
        document = self.document()
        with QSignalBlocker(document):  # The document would report new colours as an edit.
            for number in newly_in_view:
                self.rehighlightBlock(document.findBlockByNumber(number))

    def forget_view(self) -> None:
        """Has the next `show_blocks` colour all of its blocks afresh."""
        self._in_view = range(0)

    def highlightBlock(self, text: str) -> None:
        state_before = self.previousBlockState()
        opening = "" if state_before == _NOTHING_OPEN else self._openings[state_before]
        self.setCurrentBlockState(self._state_for(self._lexing.opening_of(opening + text)))
        if self._in_view and self.currentBlock().blockNumber() in self._in_view:
            self._colour(opening, text[:_MOST_COLOURED_CHARACTERS])

    def _state_for(self, opening: str) -> int:
        if not opening:
            return _NOTHING_OPEN
        if opening not in self._openings:
            self._openings.append(opening)
        return self._openings.index(opening)

    def _colour(self, opening: str, text: str) -> None:
        end = -qt_length(opening)  # The opening is lexed too, but lies before position 0 of the line.
        for piece, ink in self._lexing.pieces(opening + text):
            start = max(end, 0)
            end += qt_length(piece)
            if ink and end > start:
                self.setFormat(start, end - start, ink.colour())
