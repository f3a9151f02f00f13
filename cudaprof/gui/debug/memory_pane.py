"""Shows one KiB (a page) of the debugged program's memory, from any memory space."""

from collections.abc import Hashable

from PySide6.QtWidgets import QComboBox, QLineEdit

from cudaprof.debugger.memory import NUMBER_TYPES, PAGE_BYTES, NumberType, Page, Space, read_memory
from cudaprof.debugger.position import Position
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

_ELEMENTS_IN_ROW = 16
_PADDING_PX = 12


class MemoryPane(DebugPane):
    """Shows memory as numbers of a chosen type, and marks those that changed since the debugger's last position."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self._expression = ""
        self._offset_bytes = 0
        self._position: Position | None = None  # The stop and the thread at which `_page` was read.
        self._page: Page | None = None
        self._page_at_last_position: Page | None = None

        self.address = QLineEdit(placeholderText="A pointer, an array or an address")
        self.address.returnPressed.connect(self._on_typed)
        self.space = QComboBox()
        self.space.setToolTip(theme.tooltip("With any space, the expression's type decides."))
        self.space.addItem("any space")
        for space in Space:
            self.space.addItem(space.value, space.value)
        self.space.currentIndexChanged.connect(self.refresh)
        self.type = QComboBox()
        for name in NUMBER_TYPES:
            self.type.addItem(name, name)
        self.type.currentIndexChanged.connect(self.refresh)
        self.earlier = theme.button("Previous KiB", "The previous page.")
        self.earlier.clicked.connect(lambda: self._move_by(-PAGE_BYTES))
        self.later = theme.button("Next KiB", "The next page.")
        self.later.clicked.connect(lambda: self._move_by(PAGE_BYTES))
        self.read_from = theme.label(muted=True, wrap=False)
        self.grid = Grid(by_rows=False)
        lay_out(self, [self.address, self.space, self.type, self.earlier, self.later, self.read_from], self.grid)

    @property
    def _chosen_space(self) -> Space | None:
        name = self.space.currentData()
        return Space(name) if name else None

    @property
    def _chosen_type(self) -> NumberType:
        return NUMBER_TYPES[self.type.currentData()]

    def depends_on(self, position: Position) -> Hashable:
        choices = (self._expression, self._offset_bytes, self._chosen_space, self._chosen_type)
        return super().depends_on(position), choices

    def say(self, why_empty: str) -> None:
        self.read_from.clear()
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        if not self._expression:
            self.say("Type where to look, such as out, tile or &point, and Enter.")
            return
        # The choices are copied now, since `read_memory` runs later and on another thread.
        expression = self._expression
        space = self._chosen_space
        offset_bytes = self._offset_bytes
        self.ask(
            lambda runner: read_memory(runner.debugger, expression, space, offset_bytes),
            lambda page: self._on_page(page, position),
        )

    def _on_typed(self) -> None:
        self._expression = self.address.text().strip()
        self._offset_bytes = 0
        self.refresh()

    def _move_by(self, step_bytes: int) -> None:
        self._offset_bytes += step_bytes
        self.refresh()

    def _on_page(self, page: Page, position: Position) -> None:
        if position != self._position:
            self._page_at_last_position = self._page
        self._page = page
        self._position = position
        self._show(page)

    def _show(self, page: Page) -> None:
        radix = self.debugging.radix
        size_bytes = self._chosen_type.size_bytes
        texts = page.texts(self._chosen_type, radix)
        earlier_texts = texts  # Nothing is marked unless the same memory was shown before.
        earlier = self._page_at_last_position
        if earlier and earlier.space is page.space and earlier.address == page.address:
            earlier_texts = earlier.texts(self._chosen_type, radix)

        def address_of(index: int) -> str:
            return hex(page.address + index * size_bytes)

        def look(row: int, column: int) -> Look:
            index = row * _ELEMENTS_IN_ROW + column
            if index >= len(texts):
                return Look()
            element = self._offset_bytes // size_bytes + index
            return Look(
                texts[index],
                tip=f"Element {radix.show(element)}, at {address_of(index)}",
                is_number=True,
                changed=index >= len(earlier_texts) or earlier_texts[index] != texts[index],
            )

        tip = "Elements after the row's address."
        headings = [(f"+{radix.show(column)}", tip) for column in range(_ELEMENTS_IN_ROW)]
        row_titles = [address_of(index) for index in range(0, len(texts), _ELEMENTS_IN_ROW)]
        self.read_from.setText(f"{page.space} memory")
        self.grid.show_cells(headings, len(row_titles), look, row_titles)
        self.grid.fit_columns(padding_px=_PADDING_PX)
