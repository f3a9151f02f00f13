"""The program's output, live or as it was stored."""

import re

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from cudaprof.gui.look import theme

_MOST_CHARACTERS = 200_000
_MOST_LINES = 5000
_LEFT_OUT = "[Earlier lines are left out here. `cudaprof output` prints them.]"
_TERMINAL_CODES = re.compile(
    r"""
      \x1b \[ [0-?]* [ -/]* [@-~]                # A control sequence, such as a colour.
    | \x1b \] [^\x07\x1b]* (?: \x07 | \x1b\\ )?  # A command to the terminal, such as its title.
    | \x1b .                                     # Any other escape.
    | [\x00-\x08\x0b\x0c\x0e-\x1f]               # A control character, except a tab and the ends of lines.
    """,
    re.VERBOSE,
)
# A terminal would overwrite the part of a line before a carriage return with the text that follows it.
_OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


class OutputPane(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES, undoRedoEnabled=False)
        self.setFont(theme.fixed_font())
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self._last_line = ""

    def show_output(self, text: str, when_empty: str) -> None:
        self.clear()
        self._last_line = ""
        self.setPlaceholderText(when_empty)
        self.add_output(text)

    def add_output(self, text: str) -> None:
        """Appends text. The unfinished last line is replaced, so that a progress bar stays one line."""
        lines = (self._last_line + text)[-_MOST_CHARACTERS:].split("\n")
        if len(lines) > _MOST_LINES or len(text) > _MOST_CHARACTERS:
            # Qt drops the lines beyond `_MOST_LINES` from the top, which must not take the notice.
            kept_count = _MOST_LINES - 2
            lines = [_LEFT_OUT, *lines[-kept_count:]]
        self._last_line = _OVERWRITTEN.sub("", lines[-1])
        self._replace_last_line(_as_a_terminal_shows("\n".join(lines)))

    def _replace_last_line(self, text: str) -> None:
        scroll_bar = self.verticalScrollBar()
        was_at_end = scroll_bar.value() == scroll_bar.maximum()
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(text)
        if was_at_end:
            scroll_bar.setValue(scroll_bar.maximum())


def _as_a_terminal_shows(text: str) -> str:
    text = _OVERWRITTEN.sub("", text)
    text = _TERMINAL_CODES.sub("", text)
    return text.replace("\r", "")
