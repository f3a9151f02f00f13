"""The field in which the user names a function, a variable or a line to go to."""

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtWidgets import QCompleter, QLineEdit

_WIDTH_PX = 290
_MOST_DIGITS = 9  # A longer number might not fit Qt's integers.


class GoToField(QLineEdit):
    line_chosen = Signal(int)
    symbol_chosen = Signal(str)
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__(placeholderText="Go to function, symbol or line (Ctrl+G)")
        self.setFixedWidth(_WIDTH_PX)
        self._symbols = QStringListModel(self)
        completer = QCompleter(self._symbols, self)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setCompleter(completer)
        completer.activated.connect(self.symbol_chosen)
        self.returnPressed.connect(self._on_entered)

    def offer(self, symbols: list[str]) -> None:
        self._symbols.setStringList(symbols)

    def begin(self) -> None:
        """Takes the focus and, if nothing is typed yet, lists all the symbols."""
        self.setFocus()
        self.selectAll()
        if not self.text():
            self.completer().complete()

    def _on_entered(self) -> None:
        text = self.text().strip()
        matches = [name for name in self._symbols.stringList() if text.lower() in name.lower()]
        if text.isdecimal() and text.isascii():
            self.line_chosen.emit(int(text[:_MOST_DIGITS]))
        elif text in matches:
            self.symbol_chosen.emit(text)
        elif matches:
            self.symbol_chosen.emit(min(matches, key=_plainest_first))
        else:
            self.failed.emit(f'No function or symbol has "{text}" in its name.')


def _plainest_first(name: str) -> tuple[bool, int]:
    """A sort key. Variables within functions, such as `f(int)::tile`, come last. Otherwise shorter names come first."""
    _, _, after_parameters = name.rpartition(")")
    return "::" in after_parameters, len(name)
