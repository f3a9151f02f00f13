"""Finds text in an open source's editor, PTX or SASS, whichever pane was last used."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QWidget

from cudaprof.gui.editor.editor import Editor
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.look import theme


class FindBar(QWidget):
    def __init__(self, pane: Editor | ListingView) -> None:
        super().__init__()
        self._pane = pane
        self.field = QLineEdit(clearButtonEnabled=True)
        self.field.textEdited.connect(self._on_typed)
        self.result = theme.Line(muted=True)
        previous_button = theme.button("Previous", "Shift+F3")
        previous_button.clicked.connect(lambda: self.step(forwards=False))
        next_button = theme.button("Next", "F3")
        next_button.clicked.connect(lambda: self.step(forwards=True))

        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.field, stretch=1)
        layout.addWidget(previous_button)
        layout.addWidget(next_button)
        layout.addWidget(self.result, stretch=2)
        self.hide()

    def open(self, pane: Editor | ListingView, title: str) -> None:
        self._pane = pane
        self.field.setPlaceholderText(f"Find in {title}")
        self.show()
        self.field.setFocus()
        self.field.selectAll()

    def step(self, forwards: bool) -> None:
        """Goes to the next match, or to the previous one."""
        if text := self.field.text():
            self._show_result(self._pane.find_text(text, forwards))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.hide()
            self._pane.setFocus()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            has_shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.step(forwards=not has_shift)
        else:
            super().keyPressEvent(event)

    def _on_typed(self, text: str) -> None:
        has_match = self._pane.find_typed(text)
        self._show_result(has_match or not text)

    def _show_result(self, has_match: bool) -> None:
        self.result.setText("" if has_match else "Not found. Escape closes this.")
