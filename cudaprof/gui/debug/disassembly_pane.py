"""Disassembly that follows the focus, and grows as it is scrolled."""

import linecache
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QLineEdit

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.debugger import disassembly
from cudaprof.debugger.disassembly import Instruction
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.grid import is_copying
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.look import theme

MOST_INSTRUCTIONS = 4000
_LONGEST_INSTRUCTION = 16


def _rows(code: list[Instruction], radix: Radix) -> Iterator[tuple[int | None, Row]]:
    """Each with its address, if it is an instruction."""
    for last, each in zip([None, *code], code, strict=False):
        if last and each.address - last.address > _LONGEST_INSTRUCTION:
            yield None, Row(f"… no code up to {each.address:#x}", RowKind.OTHER)
        if each.function and (not last or last.function != each.function):
            yield None, Row(f"{each.function}:", RowKind.HEADING)
        if each.line and (not last or (last.file, last.line) != (each.file, each.line)):
            source = linecache.getline(each.file, each.line).strip() if Path(each.file).is_file() else ""
            yield None, Row(f"  {Path(each.file).name}:{each.line}  {source[:200]}", RowKind.SOURCE)
        offset = f"+{radix.show(each.offset)}" * bool(each.function)
        yield each.address, Row(f"    {each.address:#x} {offset:>8}  {each.text}", RowKind.CODE)


class DisassemblyPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.view, self.go_to = ListingView(), QLineEdit(placeholderText="Go to a function, a symbol or an address")
        self.back = theme.button("Back to the Focus", "Shows the instruction that runs next.")
        self.code: list[Instruction] = []
        self._addresses: list[int | None] = []
        self._is_showing = False
        self._growing: object = None
        self.go_to.returnPressed.connect(self._on_typed)
        self.back.clicked.connect(lambda: self.fetch(debugging.position) if debugging.position else None)
        self.view.verticalScrollBar().valueChanged.connect(self._grow)
        self.view.installEventFilter(self)
        debugging.began.connect(linecache.clearcache)
        lay_out(self, [self.go_to, self.back], self.view)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if is_copying(event) and event.type() != QEvent.Type.KeyRelease:
            self.view.copy()
            event.accept()
            return True
        return False

    def say(self, why_empty: str) -> None:
        self.code, self._addresses = [], []
        self.view.show_rows((), "", why_empty)

    def fetch(self, position: Position) -> None:
        address = (self.debugging.place or position.frame).address
        if address in self._addresses:
            self._show(self.code, self._top)
            self.view.reveal(self._addresses.index(address))
        else:
            self.ask(
                lambda runner: disassembly.around(runner.debugger, address), lambda code: self._jump(code, address)
            )

    def _on_typed(self) -> None:
        def find(runner: Runner) -> tuple[list[Instruction], int]:
            address = disassembly.address_of(runner.debugger, typed)
            return disassembly.around(runner.debugger, address), address

        if (typed := self.go_to.text().strip()) and self.debugging.state is State.STOPPED:
            self.debugging.ask(self, find, lambda found: self._jump(*found))

    def _jump(self, code: list[Instruction], address: int) -> None:
        self._show(code, (next((each.address for each in code if each.address >= address), 0), 3))

    @property
    def _top(self) -> tuple[int, int]:
        """The first instruction in view, and how many rows stand above it there."""
        shown = self._addresses[self.view.verticalScrollBar().value() :]
        return next(((address, above) for above, address in enumerate(shown) if address), (0, 0))

    def _show(self, code: list[Instruction], top: tuple[int, int]) -> None:
        listed, place = list(_rows(code, self.debugging.radix)), self.debugging.place
        self.code, self._addresses, rows = code, [address for address, _ in listed], [row for _, row in listed]
        self._is_showing = True
        self.view.show_rows(rows, max((row.text for row in rows), key=len, default=""), "There is no code here.")
        self.view.mark([at for at, address in enumerate(self._addresses) if place and address == place.address], None)
        if top[0] in self._addresses:
            self.view.verticalScrollBar().setValue(self._addresses.index(top[0]) - top[1])
        self._is_showing = False
        self._grow()

    def _grow(self) -> None:
        """By a stretch at whichever end is near. What lies far the other way is dropped."""
        bar, code, margin = self.view.verticalScrollBar(), self.code, self.view.page_rows
        if self._is_showing or not code or self.debugging.state is not State.STOPPED:
            return
        downwards = bar.maximum() - bar.value() < margin
        edge = code[-1 if downwards else 0].address
        if not (downwards or bar.value() < min(margin, 3)) or self._growing == (id(code), edge):
            return

        def grown(more: list[Instruction]) -> None:
            if more and code is self.code:
                self._show(
                    (code + more)[-MOST_INSTRUCTIONS:] if downwards else (more + code)[:MOST_INSTRUCTIONS], self._top
                )

        self._growing, read = (id(code), edge), disassembly.after if downwards else disassembly.before
        self.debugging.ask("more code", lambda runner: read(runner.debugger, edge), grown)
