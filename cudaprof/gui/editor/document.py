"""A source file that is open for editing. No edit is lost: not to another editor's save, and not to a crash."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QTextCursor, QTextDocument

from cudaprof.compiler.text_file import TextFile, stamp
from cudaprof.errors import CudaprofError
from cudaprof.gui.editor.highlighter import qt_length

DRAFT_AFTER_MS = 500
# Qt cannot hold the surrogates that stand for bytes that are no UTF-8, so private characters stand for those.
_TO_QT = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_FROM_QT = {private: surrogate for surrogate, private in _TO_QT.items()} | {0x2029: ord("\n")}


class Document(QObject):
    """`is_overtaken` while it has unsaved edits, and the file has changed as well."""

    state_changed = Signal()
    file_changed = Signal(str, str)  # Its text before, and now.

    def __init__(self, file: TextFile, parent: QObject) -> None:
        super().__init__(parent)
        self.file, self.path, self.is_overtaken = file, file.path, False
        self._seen = file.stamp
        self.qt = QTextDocument(self)
        self.qt.setPlainText(file.text.translate(_TO_QT))
        self.qt.setModified(False)
        self._drafting = QTimer(self, singleShot=True, interval=DRAFT_AFTER_MS)
        self._drafting.timeout.connect(self.keep_draft)
        self.qt.contentsChanged.connect(lambda: self._drafting.isActive() or self._drafting.start())
        self.qt.modificationChanged.connect(self.state_changed)

    @property
    def text(self) -> str:
        return self.qt.toRawText().translate(_FROM_QT)

    @property
    def modified(self) -> bool:
        return self.qt.isModified()

    def restore_draft(self) -> bool:
        if (draft := self.file.draft()) is None or draft[0] == self.file.text:
            return False
        self.is_overtaken = not draft[1]
        self._become(draft[0])
        return True

    def keep_draft(self) -> None:
        self._drafting.stop()
        with suppress(OSError):  # The text is still in the window.
            self.file.keep_draft(self.text if self.modified else None, not self.is_overtaken)

    def save(self) -> None:
        self._settle(self.file.write(self.text))

    def discard(self) -> None:
        self.qt.setModified(False)
        self.keep_draft()

    def follow_file(self) -> None:
        """Takes another editor's save over, unless there are unsaved edits. A file that is gone is unsaved."""
        if (now := stamp(self.path)) == self._seen:
            return
        self._seen = now
        with suppress(OSError, CudaprofError):
            file = TextFile.read(self.path)
            if file.text == self.file.text and self.modified:
                self.file = file
            elif self.modified and file.text != self.text:
                self.is_overtaken = True
                self.state_changed.emit()
            else:
                self.reload()

    def reload(self) -> None:
        """Undo brings back what was there."""
        file = TextFile.read(self.path)
        self._become(file.text)
        self._settle(file)

    @property
    def is_unsaved(self) -> bool:
        return self.modified or self._seen is None

    def _settle(self, file: TextFile) -> None:
        before, self.file, self._seen, self.is_overtaken = self.file, file, file.stamp, False
        self.file_changed.emit(before.text.translate(_TO_QT), file.text.translate(_TO_QT))
        self.discard()
        self.state_changed.emit()

    def _become(self, text: str) -> None:
        """Only what differs is replaced, so that the cursor and the view stay."""
        old, new = self.text.translate(_TO_QT), text.translate(_TO_QT)
        head = _shared_length(old, new)
        tail = _shared_length(old[head:][::-1], new[head:][::-1])
        cursor = QTextCursor(self.qt)
        cursor.setPosition(qt_length(old[:head]))
        cursor.setPosition(qt_length(old[: len(old) - tail]), QTextCursor.MoveMode.KeepAnchor)
        cursor.beginEditBlock()
        cursor.insertText(new[head : len(new) - tail])
        cursor.endEditBlock()


def _shared_length(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
