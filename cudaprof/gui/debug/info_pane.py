"""CUDA Info: what is on the GPU, page by page."""

from collections.abc import Hashable
from typing import Any

from PySide6.QtWidgets import QLineEdit, QTabBar

from cudaprof.debugger import moves
from cudaprof.debugger.freezing import FREEZING
from cudaprof.debugger.info import PAGES, WARP_KEYS, InfoPage, warp_details
from cudaprof.debugger.listing import CellKind, Row, RowFilter, converted
from cudaprof.debugger.plan import Breakpoint
from cudaprof.debugger.position import Position, WarpKey
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

_BUTTONS = {"functions": ("Set Breakpoint", "At the chosen functions."), "warps": ("Freeze or Thaw", FREEZING)}
_IN_FOCUS = {"kernels": ("kernel",), "blocks": ("kernel", "block"), "warps": WARP_KEYS, "lanes": ("lane",)}
_Sm = tuple[int, int]


def _warp(row: Any) -> WarpKey:
    return row["device"], row["sm"], row["warp"]


def _rows(runner: Runner, page: InfoPage, text: str) -> list[Row]:
    """The warps' details are left to be fetched as they are shown, unless the filter needs them all."""
    debugger = runner.debugger
    wanted, rows = RowFilter(text, page.columns, debugger.radix), list(page.rows(runner))
    if page.key == "warps":
        frozen = runner.freezer.frozen
        rows = [{**row, "frozen": "yes" if _warp(row) in frozen else "no"} for row in rows]
        if wanted.keys - {*WARP_KEYS, "frozen"}:
            details = {sm: warp_details(debugger, *sm) for sm in dict.fromkeys(_warp(row)[:2] for row in rows)}
            rows = [{**row, **details[_warp(row)[:2]].get(_warp(row)[2], {})} for row in rows]
    return list(filter(wanted, rows))


class InfoPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.grid, self.tabs, self.button = Grid(), QTabBar(documentMode=True, drawBase=False), theme.button("")
        self.filter = QLineEdit(placeholderText="Filter, such as sm=3", clearButtonEnabled=True)
        self.rows: list[Row] = []
        self._listed = PAGES["warps"]
        self._filters, self._radix = dict.fromkeys(PAGES, ""), debugging.radix
        self.details: dict[_Sm, dict[int, Row]] = {}
        self._details_of: object = None
        for key in PAGES:
            self.tabs.addTab(key.title())
        self.tabs.currentChanged.connect(self._on_page)
        self.filter.textEdited.connect(self._on_filter)
        self.button.clicked.connect(self._on_button)
        self.grid.activated.connect(lambda index: self.open_row(index.row()))
        self.grid.clicked.connect(lambda index: self.open_row(index.row()) if self._listed.key == "lanes" else None)
        self.grid.verticalScrollBar().valueChanged.connect(self._fetch_details)
        self.grid.verticalScrollBar().rangeChanged.connect(self._fetch_details)
        debugging.moved.connect(self.grid.viewport().update)
        lay_out(self, [self.tabs, self.filter, self.button], self.grid)
        self.show_page("warps")

    @property
    def page(self) -> InfoPage:
        return list(PAGES.values())[self.tabs.currentIndex()]

    def show_page(self, key: str) -> None:
        self.tabs.setCurrentIndex(list(PAGES).index(key))

    def _on_page(self) -> None:
        title, tip = _BUTTONS.get(self.page.key, ("", ""))
        self.button.setText(title)
        self.button.setToolTip(theme.tooltip(tip))
        self.button.setVisible(bool(title))
        self.filter.setText(self._filters[self.page.key])
        self.say("Asking the debugger…" if self.debugging.state is State.STOPPED else self.grid.when_empty)
        self.refresh()

    def _on_filter(self, text: str) -> None:
        self._filters[self.page.key] = text
        self.refresh()

    def refresh(self) -> None:
        if (radix := self.debugging.radix) is not self._radix:
            self._filters = {
                k: converted(text, PAGES[k].columns, self._radix, radix) for k, text in self._filters.items()
            }
            self._radix = radix
            self.filter.setText(self._filters[self.page.key])
        super().refresh()

    def depends_on(self, position: Position) -> Hashable:
        key, debugging = self.page.key, self.debugging
        warp = key == "lanes" and position.focus and position.focus.warp_key
        return key, self._filters[key], warp, debugging.frozen, debugging.counts_allocations

    def say(self, why_empty: str) -> None:
        self.rows = []
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        page, text = self.page, self._filters[self.page.key]

        def show(rows: list[Row]) -> None:
            if self._details_of != (stop := (self.debugging.runs, position.stop)):
                self._details_of, self.details = stop, {}
            self._show(page, rows, self.debugging.radix)
            self.grid.when_empty = "No row passes the filter." if text.strip() else page.when_empty

        self.ask(lambda runner: _rows(runner, page, text), show)

    def _show(self, page: InfoPage, rows: list[Row], radix: Radix) -> None:
        def look(at: int, number: int) -> Look:
            row, column, position = rows[at], page.columns[number], self.debugging.position
            keys, focus = _IN_FOCUS.get(page.key), position and position.focus
            tint = (
                theme.with_alpha(theme.ACCENT, 0.25)
                if keys and focus and all(row[k] == getattr(focus, k) for k in keys)
                else None
            )
            if page.key == "warps" and column.key not in row:
                row = self.details.get(_warp(row)[:2], {}).get(_warp(row)[2], {})
            return Look(column.show(row.get(column.key), radix), is_number=column.kind is not CellKind.TEXT, tint=tint)

        self.rows, self._listed = rows, page
        headings = [(column.title, f"{column.explanation} In a filter: {column.key}=") for column in page.columns]
        self.grid.show_cells(headings, len(rows), look)
        self.grid.fit_columns()
        self._fetch_details()

    def _fetch_details(self) -> None:
        def show(found: dict[_Sm, dict[int, Row]]) -> None:
            if details is self.details:
                details.update(found)
                self.grid.fit_columns(only_wider=True)
                self.grid.viewport().update()

        details, shown = self.details, self.grid.shown_rows
        rows = self.rows[shown.start : shown.stop] if self._listed.key == "warps" else []
        missing = {_warp(row)[:2] for row in rows if "pc" not in row} - details.keys()
        if missing and self.debugging.state is State.STOPPED:
            self.debugging.ask("warps", lambda runner: {sm: warp_details(runner.debugger, *sm) for sm in missing}, show)

    def open_row(self, at: int) -> None:
        row: Any = self.rows[at]
        key, turn = self._listed.key, self.debugging.turn
        if key == "functions":
            self._set_breakpoint(row)
        elif key in ("kernels", "blocks"):
            turn(moves.to_block, row["kernel"], row.get("block"))
        elif key == "warps":
            turn(moves.to_warp, _warp(row))
        elif key == "lanes":
            turn(moves.to_lane, row["lane"])

    def _set_breakpoint(self, row: Row) -> None:
        new = Breakpoint(function=str(row["symbol"]))
        self.debugging.keeper.edit(lambda plan: plan.with_breakpoint(new))
        self.debugging.tell(f"A breakpoint was set at {new}.")

    def _on_button(self) -> None:
        rows, frozen = [self.rows[at] for at in self.grid.selected_rows], self.debugging.frozen
        if not rows:
            self.debugging.tell("Choose some rows first.")
        elif self._listed.key == "functions":
            for row in rows:
                self._set_breakpoint(row)
        elif self.debugging.state is State.STOPPED:
            warps = frozenset(map(_warp, rows))
            self.debugging.freeze(frozen - warps if warps <= frozen else frozen | warps)
