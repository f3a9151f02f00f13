"""A page of memory, of any space."""

from collections.abc import Hashable

from PySide6.QtWidgets import QComboBox, QLineEdit

from cudaprof.debugger.memory import PAGE_BYTES, TYPES, Page, Space, read_memory, width
from cudaprof.debugger.position import Position
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

_COLUMNS = 16


class MemoryPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.grid, self.address = Grid(by_rows=False), QLineEdit(placeholderText="A pointer, an array or an address")
        self.space, self.type, self.read_from = QComboBox(), QComboBox(), theme.label(muted=True, wrap=False)
        self.earlier, self.later = (
            theme.button(f"{word} KiB", f"The {word.lower()} page.") for word in ("Previous", "Next")
        )
        self._expression, self._offset = "", 0
        self._before: Page | None = None
        self._shown: tuple[Page, Position] | None = None
        self.space.addItems(["any space", *Space])
        self.space.setToolTip(theme.tooltip("With any space, the expression's type decides."))
        self.type.addItems(list(TYPES))
        self.address.returnPressed.connect(self._on_typed)
        self.earlier.clicked.connect(lambda: self._turn_page(-1))
        self.later.clicked.connect(lambda: self._turn_page(1))
        for box in (self.space, self.type):
            box.currentIndexChanged.connect(self.refresh)
        lay_out(self, [self.address, self.space, self.type, self.earlier, self.later, self.read_from], self.grid)

    def _on_typed(self) -> None:
        self._expression, self._offset = self.address.text().strip(), 0
        self.refresh()

    def _turn_page(self, step: int) -> None:
        self._offset += step * PAGE_BYTES
        self.refresh()

    def depends_on(self, position: Position) -> Hashable:
        chosen = self._expression, self._offset, self.space.currentIndex(), self.type.currentIndex()
        return super().depends_on(position), chosen

    def say(self, why_empty: str) -> None:
        self.read_from.clear()
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        asked = self._expression, [None, *Space][self.space.currentIndex()], self._offset
        if self._expression:
            self.ask(lambda runner: read_memory(runner.debugger, *asked), lambda page: self._show(page, position))
        else:
            self.say("Type where to look, such as out, tile or &point, and Enter.")

    def _show(self, page: Page, position: Position) -> None:
        if self._shown and self._shown[1] != position:
            self._before = self._shown[0]
        self._shown, radix, type = (page, position), self.debugging.radix, self.type.currentText()
        is_same = self._before and (self._before.space, self._before.address) == (page.space, page.address)
        texts, size = page.texts(type, radix), width(type)
        old = self._before.texts(type, radix) if self._before and is_same else texts

        def look(row: int, column: int) -> Look:
            if (at := row * _COLUMNS + column) >= len(texts):
                return Look()
            tip = f"Element {radix.show(self._offset // size + at)}, at {page.address + at * size:#x}"
            return Look(texts[at], tip, is_number=True, changed=old[at : at + 1] != [texts[at]])

        columns = [(f"+{radix.show(n)}", "Elements after the row's address.") for n in range(_COLUMNS)]
        titles = [hex(page.address + at * size) for at in range(0, len(texts), _COLUMNS)]
        self.read_from.setText(f"{page.space} memory")
        self.grid.show_cells(columns, len(titles), look, titles)
        self.grid.fit_columns(padding=12)
