"""Disassembly that follows the thread in the debugger's focus, and grows as it is scrolled."""

import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QLineEdit

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.debugger import disassembly
from cudaprof.debugger.disassembly import GPU_INSTRUCTION_BYTES, Instruction
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.grid import is_copying
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.look import theme

_MOST_INSTRUCTIONS = 4000
_MOST_SOURCE_CHARACTERS = 200
# A jump leaves this many rows above its target. The listing grows upwards once fewer rows lie above the view.
_ROWS_ABOVE = 3


@dataclass(frozen=True)
class _Anchor:
    """Says how the view is scrolled: the instruction at `address` is `rows_above` rows from the top of the view."""

    address: int
    rows_above: int


@dataclass(frozen=True)
class _Destination:
    """An address to go to, with the code around it."""

    address: int
    code: list[Instruction]


class DisassemblyPane(DebugPane):
    """Shows `code`, a window of instructions that moves through the address space."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.code: list[Instruction] = []
        self._row_addresses: list[int | None] = []  # Rows such as headings have None.
        self._is_filling_view = False  # Filling the view scrolls it, which must not make the listing grow.
        self._last_edge: Instruction | None = None  # The instruction beyond which more code was last requested.

        self.view = ListingView()
        self.view.verticalScrollBar().valueChanged.connect(self._grow_if_near_end)
        self.view.installEventFilter(self)
        self.go_to = QLineEdit(placeholderText="Go to a function, a symbol or an address")
        self.go_to.returnPressed.connect(self._on_typed)
        self.back = theme.button("Back to the Focus", "Shows the instruction that runs next.")
        self.back.clicked.connect(self._back_to_focus)
        lay_out(self, [self.go_to, self.back], self.view)
        debugging.began.connect(linecache.clearcache)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if is_copying(event) and event.type() != QEvent.Type.KeyRelease:
            self.view.copy()
            event.accept()
            return True
        return False

    def say(self, why_empty: str) -> None:
        self.code = []
        self._row_addresses = []
        self.view.show_rows((), "", why_empty)

    def fetch(self, position: Position) -> None:
        address = (self.debugging.place or position.frame).address
        if address in self._row_addresses:
            self._show(self.code, self._anchor())
            self.view.reveal(self._row_addresses.index(address))
        else:
            self.ask(lambda runner: _read_around(runner, address), self._jump)

    def _back_to_focus(self) -> None:
        if self.debugging.position:
            self.fetch(self.debugging.position)

    def _on_typed(self) -> None:
        typed = self.go_to.text().strip()

        def find(runner: Runner) -> _Destination:
            return _read_around(runner, disassembly.address_of(runner.debugger, typed))

        if typed and self.debugging.state is State.STOPPED:
            # `self.ask` would show a refusal in place of the code. This way, a refusal goes to the status bar.
            self.debugging.ask(self, find, self._jump)

    def _jump(self, destination: _Destination) -> None:
        anchor = None
        for instruction in destination.code:
            if instruction.address >= destination.address:
                anchor = _Anchor(instruction.address, _ROWS_ABOVE)
                break
        self._show(destination.code, anchor)

    def _anchor(self) -> _Anchor | None:
        """Returns how the view is scrolled now, by the first instruction in it."""
        top_row = self.view.verticalScrollBar().value()
        for rows_above, address in enumerate(self._row_addresses[top_row:]):
            if address:
                return _Anchor(address, rows_above)
        return None

    def _show(self, code: list[Instruction], anchor: _Anchor | None) -> None:
        self.code = code
        self._row_addresses = []
        rows = []
        for address, row in _rows(code, self.debugging.radix):
            self._row_addresses.append(address)
            rows.append(row)
        longest_text = max((row.text for row in rows), key=len, default="")

        self._is_filling_view = True
        self.view.show_rows(rows, longest_text, "There is no code here.")
        self.view.mark(self._rows_in_focus(), shown=None)
        if anchor and anchor.address in self._row_addresses:
            self.view.verticalScrollBar().setValue(self._row_addresses.index(anchor.address) - anchor.rows_above)
        self._is_filling_view = False
        self._grow_if_near_end()

    def _rows_in_focus(self) -> list[int]:
        place = self.debugging.place
        if not place:
            return []
        return [row for row, address in enumerate(self._row_addresses) if address == place.address]

    def _grow_if_near_end(self) -> None:
        if self._is_filling_view or not self.code or self.debugging.state is not State.STOPPED:
            return
        bar = self.view.verticalScrollBar()
        if bar.maximum() - bar.value() < self.view.page_rows:
            self._grow(downwards=True)
        elif bar.value() < min(self.view.page_rows, _ROWS_ABOVE):
            self._grow(downwards=False)

    def _grow(self, downwards: bool) -> None:
        """Adds a stretch of code at one end. If the listing gets too long, code is dropped from the other end."""
        code = self.code
        edge = code[-1] if downwards else code[0]
        if edge is self._last_edge:  # The answer is still to come, or there is no more code.
            return
        self._last_edge = edge

        def read(runner: Runner) -> list[Instruction]:
            if downwards:
                return disassembly.after(runner.debugger, edge.address)
            return disassembly.before(runner.debugger, edge.address)

        def show(more: list[Instruction]) -> None:
            has_jumped_meanwhile = code is not self.code
            if not more or has_jumped_meanwhile:
                return
            if downwards:
                self._show((code + more)[-_MOST_INSTRUCTIONS:], self._anchor())
            else:
                self._show((more + code)[:_MOST_INSTRUCTIONS], self._anchor())

        self.debugging.ask("more code", read, show)


def _read_around(runner: Runner, address: int) -> _Destination:
    return _Destination(address, disassembly.around(runner.debugger, address))


def _rows(code: list[Instruction], radix: Radix) -> Iterator[tuple[int | None, Row]]:
    """Yields the rows of the listing, each with its address if it is an instruction."""
    previous = None
    for instruction in code:
        for heading in _headings_between(previous, instruction):
            yield None, heading
        offset = f"+{radix.show(instruction.offset)}" if instruction.function else ""
        text = f"    {instruction.address:#x} {offset:>8}  {instruction.text}"
        yield instruction.address, Row(text, RowKind.CODE)
        previous = instruction


def _headings_between(previous: Instruction | None, instruction: Instruction) -> Iterator[Row]:
    """Yields a row for a gap in the code, for a new function, and for a new source line."""
    # No host instruction is longer than a GPU instruction, so a larger distance is a gap in either kind of code.
    if previous and instruction.address - previous.address > GPU_INSTRUCTION_BYTES:
        yield Row(f"… no code up to {instruction.address:#x}", RowKind.OTHER)
    is_same_function = previous and previous.function == instruction.function
    if instruction.function and not is_same_function:
        yield Row(f"{instruction.function}:", RowKind.HEADING)
    is_same_line = previous and previous.file == instruction.file and previous.line == instruction.line
    if instruction.line and not is_same_line:
        yield _source_row(instruction.file, instruction.line)


def _source_row(file: str, line: int) -> Row:
    path = Path(file)
    source = linecache.getline(file, line).strip() if path.is_file() else ""
    return Row(f"  {path.name}:{line}  {source[:_MOST_SOURCE_CHARACTERS]}", RowKind.SOURCE)
