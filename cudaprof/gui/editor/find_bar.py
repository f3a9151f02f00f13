"""Finds text in whichever of a page's panes was last used."""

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
        self.field, self.result = QLineEdit(clearButtonEnabled=True), theme.Line(muted=True)
        self.field.textEdited.connect(self._on_typed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.field, 1)
        for title, forwards in (("Previous", False), ("Next", True)):
            button = theme.button(title, "F3" if forwards else "Shift+F3")
            button.clicked.connect(lambda _=False, forwards=forwards: self.step(forwards))
            layout.addWidget(button)
        layout.addWidget(self.result, 2)
        self.hide()

    def open(self, pane: Editor | ListingView, title: str) -> None:
        self._pane = pane
        self.field.setPlaceholderText(f"Find in {title}")
        self.show()
        self.field.setFocus()
        self.field.selectAll()

    def step(self, forwards: bool) -> None:
        found = not self.field.text() or self._pane.find_text(self.field.text(), forwards)
        self.result.setText("" if found else "Not found. Escape closes this.")

    def _on_typed(self) -> None:
        self._pane.start_search()
        self.step(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.hide()
            self._pane.setFocus()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.step(not event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        else:
            super().keyPressEvent(event)
