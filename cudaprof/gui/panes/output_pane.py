"""The program's output, live or as it was stored."""

import re

from PySide6.QtGui import QFontDatabase, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

MOST_CHARACTERS = 200_000
MOST_LINES = 5000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|.)|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


class OutputPane(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, maximumBlockCount=MOST_LINES, undoRedoEnabled=False)
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self._last_line = ""

    def show_output(self, text: str, when_empty: str) -> None:
        self.clear()
        self._last_line = ""
        self.setPlaceholderText(when_empty)
        self.add_output(text)

    def add_output(self, text: str) -> None:
        """Redraws the unfinished last line, so that a progress bar stays one line."""
        lines = (self._last_line + text)[-MOST_CHARACTERS:].split("\n")
        if len(lines) > MOST_LINES or len(text) > MOST_CHARACTERS:
            lines = ["[Earlier lines are left out here. `cudaprof output` prints them.]", *lines[2 - MOST_LINES :]]
        self._last_line = _OVERWRITTEN.sub("", lines[-1])
        shown = _ESCAPE.sub("", _OVERWRITTEN.sub("", "\n".join(lines))).replace("\r", "")
        scroll = self.verticalScrollBar()
        following = scroll.value() == scroll.maximum()
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(shown)
        if following:
            scroll.setValue(scroll.maximum())
