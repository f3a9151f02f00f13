"""Edits that change many places of a text at once. Each is one step for Undo."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QTextBlock, QTextCursor, QTextDocument

from cudaprof.compiler.python_source import is_python

_INDENTING = " \t"


@dataclass(frozen=True)
class Matching:
    """How a searched text is compared. In a whole word, an underscore counts as a letter, as it does in code."""

    by_case: bool = False
    whole_words: bool = False

    def find(self, document: QTextDocument, text: str, start: QTextCursor | int, forwards: bool = True) -> QTextCursor:
        """Returns a cursor that selects the next match, or a null cursor."""
        if not text:
            return QTextCursor()
        pattern = QRegularExpression.escape(text)
        if self.whole_words:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        flags = QTextDocument.FindFlag(0)
        if self.by_case:
            flags |= QTextDocument.FindFlag.FindCaseSensitively
        if not forwards:
            flags |= QTextDocument.FindFlag.FindBackward
        expression = QRegularExpression(pattern, QRegularExpression.PatternOption.UseUnicodePropertiesOption)
        return document.find(expression, start, flags)


def replace_selected(cursor: QTextCursor, text: str, replacement: str, matching: Matching) -> bool:
    """Replaces what the cursor selects if that is a match of `text`, and returns whether it is."""
    match = matching.find(cursor.document(), text, cursor.selectionStart())
    span = (match.selectionStart(), match.selectionEnd())
    if match.isNull() or span != (cursor.selectionStart(), cursor.selectionEnd()):
        return False
    with _one_step(cursor):
        cursor.insertText(replacement)
    return True


def replace_all(document: QTextDocument, text: str, replacement: str, matching: Matching) -> int:
    """Replaces every match, and returns their number."""
    # All are found first, since a replacement can make or break a word beside it.
    spans = []
    match = matching.find(document, text, 0)
    while not match.isNull():
        spans.append((match.selectionStart(), match.selectionEnd()))
        match = matching.find(document, text, match)

    cursor = QTextCursor(document)
    with _one_step(cursor):
        for start, end in reversed(spans):
            cursor.setPosition(start)
            cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
            cursor.insertText(replacement)
    return len(spans)


def comment_marker(path: Path) -> str:
    return "#" if is_python(path) else "//"


def toggle_comment(selection: QTextCursor, marker: str) -> None:
    """Makes comments of the selected lines or, if all are comments already, code. Blank lines stay as they are."""
    lines = [line for line in _selected_lines(selection) if line.text().strip()]
    are_comments = all(line.text().startswith(marker, _indent(line)) for line in lines)
    least_indent = min(map(_indent, lines), default=0)
    cursor = QTextCursor(selection)
    with _one_step(cursor):
        for line in lines:
            if are_comments:
                _remove_marker(cursor, line, marker)
            else:
                cursor.setPosition(line.position() + least_indent)
                cursor.insertText(f"{marker} ")


def _remove_marker(cursor: QTextCursor, line: QTextBlock, marker: str) -> None:
    indent = _indent(line)
    if line.text().startswith(f"{marker} ", indent):
        marker += " "
    cursor.setPosition(line.position() + indent)
    cursor.setPosition(cursor.position() + len(marker), QTextCursor.MoveMode.KeepAnchor)
    cursor.removeSelectedText()


def _selected_lines(selection: QTextCursor) -> list[QTextBlock]:
    """Returns the lines that the selection touches. One at whose very start it ends does not count."""
    document = selection.document()
    start = selection.selectionStart()
    first = document.findBlock(start).blockNumber()
    last = document.findBlock(max(selection.selectionEnd() - 1, start)).blockNumber()
    return [document.findBlockByNumber(number) for number in range(first, last + 1)]


def _indent(line: QTextBlock) -> int:
    text = line.text()
    return len(text) - len(text.lstrip(_INDENTING))


@contextmanager
def _one_step(cursor: QTextCursor) -> Iterator[None]:
    cursor.beginEditBlock()
    try:
        yield
    finally:
        cursor.endEditBlock()
