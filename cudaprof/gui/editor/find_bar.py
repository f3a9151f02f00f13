"""Finds text in an open source's editor, PTX or SASS, whichever pane was last used, and replaces it in the editor."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from cudaprof.gui.editor.editing import Matching, replace_all, replace_selected
from cudaprof.gui.editor.editor import Editor
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.look import design, theme
from cudaprof.results.units import counted

_FIELD_WIDTH_PX = 260


class FindBar(QWidget):
    """A row for finding, and below it `replace_row`, whose switches hold for both while it is shown."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self._pane: Editor | ListingView = editor
        self.field = QLineEdit(clearButtonEnabled=True)
        self.field.textEdited.connect(self._on_typed)
        self.result = theme.Line(muted=True)
        self.replacement = QLineEdit(clearButtonEnabled=True, placeholderText="Replace with")
        # `n` and `N` are different names in code, so replacing minds the case unless it is told not to.
        self.by_case = QCheckBox("Match case")
        self.by_case.setChecked(True)
        self.whole_words = QCheckBox("Whole words")
        for switch in (self.by_case, self.whole_words):
            switch.toggled.connect(self._update_matching)
        self.replace_row = self._make_replace_row()

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(design.TIGHT_PX)
        layout.addWidget(self._make_find_row())
        layout.addWidget(self.replace_row)
        self.replace_row.hide()
        self.hide()

    def _make_find_row(self) -> QWidget:
        previous_button = theme.button("Previous", "Shift+F3")
        previous_button.clicked.connect(lambda: self.step(forwards=False))
        next_button = theme.button("Next", "F3")
        next_button.clicked.connect(lambda: self.step(forwards=True))
        return _row(self.field, previous_button, next_button, last=self.result)

    def _make_replace_row(self) -> QWidget:
        one_button = theme.button("Replace", "Enter")
        one_button.clicked.connect(self.replace_one)
        all_button = theme.button("Replace All", "Ctrl+Enter")
        all_button.clicked.connect(self.replace_all)
        return _row(self.replacement, one_button, all_button, self.by_case, last=self.whole_words)

    def open(self, pane: Editor | ListingView, title: str, replacing: bool = False) -> None:
        self._pane = pane
        self.field.setPlaceholderText(f"Find in {title}")
        self.result.clear()
        self.show_replace_row(replacing)
        self.show()
        self.field.setFocus()
        self.field.selectAll()

    def show_replace_row(self, is_shown: bool) -> None:
        self.replace_row.setVisible(is_shown)
        self._update_matching()

    def step(self, forwards: bool) -> None:
        """Goes to the next match, or to the previous one."""
        if text := self.field.text():
            self._show_result(self._pane.find_text(text, forwards))

    def replace_one(self) -> None:
        """Replaces the selected match, and selects the next. If no match is selected, it only does the latter."""
        cursor = self._editor.textCursor()
        if replace_selected(cursor, self.field.text(), self.replacement.text(), self._editor.matching):
            self._editor.setTextCursor(cursor)
        self.step(forwards=True)

    def replace_all(self) -> None:
        editor = self._editor
        count = replace_all(editor.document(), self.field.text(), self.replacement.text(), editor.matching)
        self.result.setText(f"Replaced {counted(count, 'match', 'matches')}.")

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Tab leads from the text to find straight to its replacement, past the buttons between them."""
        if forwards and self.field.hasFocus() and self.replace_row.isVisible():
            self.replacement.setFocus(Qt.FocusReason.TabFocusReason)
            return True
        return super().focusNextPrevChild(forwards)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.hide()
            self._pane.setFocus()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._on_enter(event.modifiers())
        else:
            super().keyPressEvent(event)

    def _on_enter(self, modifiers: Qt.KeyboardModifier) -> None:
        if self.replace_row.isVisible() and modifiers & Qt.KeyboardModifier.ControlModifier:
            self.replace_all()
        elif self.replacement.hasFocus():
            self.replace_one()
        else:
            self.step(forwards=not modifiers & Qt.KeyboardModifier.ShiftModifier)

    def _update_matching(self) -> None:
        if self.replace_row.isHidden():
            self._editor.matching = Matching()
        else:
            self._editor.matching = Matching(self.by_case.isChecked(), self.whole_words.isChecked())

    def _on_typed(self, text: str) -> None:
        has_match = self._pane.find_typed(text)
        self._show_result(has_match or not text)

    def _show_result(self, has_match: bool) -> None:
        self.result.setText("" if has_match else "Not found. Escape closes this.")


def _row(field: QLineEdit, *controls: QWidget, last: QWidget) -> QWidget:
    """Returns a row in which the `last` widget takes the spare width."""
    field.setFixedWidth(_FIELD_WIDTH_PX)
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in (field, *controls):
        layout.addWidget(widget)
    layout.addWidget(last, stretch=1)
    return row
