"""A source file that is open for editing. No edit is lost to another editor's save, or to a crash."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QTextCursor, QTextDocument

from cudaprof.compiler.edits import shared_ends
from cudaprof.compiler.text_file import TextFile, stamp_of
from cudaprof.errors import CudaprofError
from cudaprof.gui.editor.drafts import Draft, delete_draft, read_draft, write_draft
from cudaprof.gui.editor.qt_text import from_qt, qt_length, to_qt

_DRAFT_AFTER_MS = 500


class Document(QObject):
    """The text in the editor, `qt`, and the `file` as it was last read or written.

    `is_overtaken` is true while there are unsaved edits and another program has changed the file as well.
    The draft is a copy of the unsaved edits on disk, which outlasts a crash.
    """

    state_changed = Signal()
    file_changed = Signal(str, str)  # The file's text before, and now.

    def __init__(self, file: TextFile, parent: QObject) -> None:
        super().__init__(parent)
        self.file = file
        self.path = file.path
        self.is_overtaken = False
        # A stamp changes whenever the file does, and is None while the file is gone.
        self._last_seen_stamp = file.stamp
        self._draft_timer = QTimer(self, singleShot=True, interval=_DRAFT_AFTER_MS)
        self._draft_timer.timeout.connect(self.keep_draft)

        self.qt = QTextDocument(self)
        self.qt.setPlainText(to_qt(file.text))
        self.qt.setModified(False)
        self.qt.contentsChanged.connect(self._keep_draft_soon)
        self.qt.modificationChanged.connect(self.state_changed)

    @property
    def text(self) -> str:
        return from_qt(self.qt.toRawText())

    @property
    def modified(self) -> bool:
        return self.qt.isModified()

    @property
    def is_unsaved(self) -> bool:
        """Whether closing would lose text: there are unsaved edits, or the file is gone."""
        return self.modified or self._last_seen_stamp is None

    def restore_draft(self) -> bool:
        """Brings back the edits that were not saved last time, and returns whether there were any."""
        draft = read_draft(self.file)
        if not draft or draft.text == self.file.text:
            return False
        self.is_overtaken = draft.is_overtaken
        self._replace_text(draft.text)
        return True

    def keep_draft(self) -> None:
        """Writes the unsaved edits to the draft, or deletes the draft if there are none."""
        self._draft_timer.stop()
        with suppress(OSError):  # The text is still in the window.
            if self.modified:
                write_draft(self.file, Draft(self.text, self.is_overtaken))
            else:
                delete_draft(self.file)

    def save(self) -> None:
        self._adopt(self.file.write(self.text))

    def discard(self) -> None:
        """Stops counting the text as edited, and deletes its draft. The text itself stays."""
        self.qt.setModified(False)
        self.keep_draft()

    def reload(self) -> None:
        """Takes the file's text in place of the editor's. Undo brings the editor's text back."""
        file = TextFile.read(self.path)
        self._replace_text(file.text)
        self._adopt(file)

    def follow_file(self) -> None:
        """Reloads a file that another program has changed, unless that would lose edits."""
        stamp = stamp_of(self.path)
        if stamp == self._last_seen_stamp:
            return
        self._last_seen_stamp = stamp
        with suppress(OSError, CudaprofError):  # If the file is gone or unreadable, the editor keeps its text.
            file = TextFile.read(self.path)
            if self.modified and file.text == self.file.text:  # The file's text is unchanged.
                self.file = file
            elif self.modified and file.text != self.text:
                self.is_overtaken = True
                self.state_changed.emit()
            else:  # There are no edits, or the file now has the same edits.
                self.reload()

    def _keep_draft_soon(self) -> None:
        # If each key restarted the timer, no draft would be written during steady typing.
        if not self._draft_timer.isActive():
            self._draft_timer.start()

    def _adopt(self, file: TextFile) -> None:
        """Notes that the editor and this file now have the same text."""
        text_before = self.file.text
        self.file = file
        self._last_seen_stamp = file.stamp
        self.is_overtaken = False
        self.file_changed.emit(to_qt(text_before), to_qt(file.text))
        self.discard()
        self.state_changed.emit()

    def _replace_text(self, text: str) -> None:
        """Replaces only the part that differs, so that the cursor and the view stay."""
        old = to_qt(self.text)
        new = to_qt(text)
        head, tail = shared_ends(old, new)
        cursor = QTextCursor(self.qt)
        cursor.setPosition(qt_length(old[:head]))
        cursor.setPosition(qt_length(old[: len(old) - tail]), QTextCursor.MoveMode.KeepAnchor)
        cursor.beginEditBlock()
        cursor.insertText(new[head : len(new) - tail])
        cursor.endEditBlock()
