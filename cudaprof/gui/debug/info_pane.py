"""CUDA Info: what is on the GPU. Each page is a tab with one table, such as the kernels, blocks or warps."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QLineEdit, QTabBar

from cudaprof.debugger import info, moves
from cudaprof.debugger.freezing import FREEZING
from cudaprof.debugger.info import PAGES, InfoPage
from cudaprof.debugger.info_rows import BRIEF_WARP_KEYS, warp_details, warp_of_row, whole_number
from cudaprof.debugger.listing import Cell, CellKind, Column, Row, converted_filter
from cudaprof.debugger.plan import Breakpoint
from cudaprof.debugger.position import Position, SmKey, WarpKey
from cudaprof.debugger.running import Runner
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.grid import Grid, Look, focus_tint
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

# The cells that the rows of warps lack at first. They are fetched for one multiprocessor (SM) at a time.
WarpDetails = dict[SmKey, dict[WarpKey, Row]]


@dataclass(frozen=True)
class _Button:
    """What the button beside the filter does with the chosen rows of a page."""

    title: str
    tip: str
    act: Callable[[Debugging, list[Row]], None]


def _set_breakpoints(debugging: Debugging, function_rows: list[Row]) -> None:
    for row in function_rows:
        _set_breakpoint(debugging, Breakpoint(function=str(row["symbol"])))


def _set_breakpoint(debugging: Debugging, point: Breakpoint) -> None:
    debugging.keeper.edit(lambda plan: plan.with_breakpoint(point))
    debugging.tell(f"A breakpoint was set at {point}.")


def _freeze_or_thaw(debugging: Debugging, warp_rows: list[Row]) -> None:
    """Thaws the warps if all of them are frozen, and else freezes them."""
    if debugging.state is not State.STOPPED:
        return
    warps = frozenset(map(warp_of_row, warp_rows))
    if warps <= debugging.frozen:
        debugging.freeze(debugging.frozen - warps)
    else:
        debugging.freeze(debugging.frozen | warps)


_BUTTONS = {
    info.FUNCTIONS: _Button("Set Breakpoint", "At the chosen functions.", _set_breakpoints),
    info.WARPS: _Button("Freeze or Thaw", FREEZING, _freeze_or_thaw),
}


class InfoPane(DebugPane):
    """Shows the `rows` of one page. Each page has a filter of its own.

    The rows of warps lack most cells. The missing cells are fetched into `details` as the rows come into view.
    """

    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.rows: list[Row] = []
        self.details: WarpDetails = {}
        self._stop_of_details: tuple[int, int] | None = None  # (run, stop number) at which `details` were read.
        self._page_of_rows = info.WARPS  # This lags behind `page` until the debugger has answered.
        self._filters = dict.fromkeys(PAGES.values(), "")
        self._radix = debugging.radix  # Decimal or hexadecimal, as the filters are written.

        self.tabs = QTabBar(documentMode=True, drawBase=False)
        self._pages_by_tab = list(PAGES.values())
        for page in self._pages_by_tab:
            self.tabs.addTab(page.title)
        self.tabs.currentChanged.connect(self._on_page)
        self.filter = QLineEdit(placeholderText="Filter, such as sm=3", clearButtonEnabled=True)
        self.filter.textEdited.connect(self._on_filter)
        self.button = theme.button("")
        self.button.clicked.connect(self._on_button)
        self.grid = Grid()
        self.grid.activated.connect(lambda index: self.open_row(index.row()))
        self.grid.clicked.connect(self._on_click)
        self.grid.verticalScrollBar().valueChanged.connect(self._fetch_details)
        self.grid.verticalScrollBar().rangeChanged.connect(self._fetch_details)
        lay_out(self, [self.tabs, self.filter, self.button], self.grid)

        debugging.moved.connect(self.grid.viewport().update)
        self.show_page(info.WARPS.key)

    @property
    def page(self) -> InfoPage:
        return self._pages_by_tab[self.tabs.currentIndex()]

    def show_page(self, key: str) -> None:
        self.tabs.setCurrentIndex(self._pages_by_tab.index(PAGES[key]))

    def open_row(self, number: int) -> None:
        """Moves the debugger's focus to a row's kernel, block, warp or lane. A function's row sets a breakpoint."""
        row = self.rows[number]
        page = self._page_of_rows
        if page is info.FUNCTIONS:
            _set_breakpoints(self.debugging, [row])
        elif page is info.KERNELS:
            self.debugging.turn(moves.to_block, whole_number(row["kernel"]))
        elif page is info.BLOCKS:
            self.debugging.turn(moves.to_block, whole_number(row["kernel"]), row["block"])
        elif page is info.WARPS:
            self.debugging.turn(moves.to_warp, warp_of_row(row))
        elif page is info.LANES:
            self.debugging.turn(moves.to_lane, whole_number(row["lane"]))

    def refresh(self) -> None:
        if self.debugging.radix is not self._radix:
            self._convert_filters()
        super().refresh()

    def depends_on(self, position: Position) -> Hashable:
        page = self.page
        warp = position.warp_key if page is info.LANES else None
        return page.key, self._filters[page], warp, self.debugging.frozen, self.debugging.counts_allocations

    def say(self, why_empty: str) -> None:
        self.rows = []
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        page = self.page
        filter_text = self._filters[page]

        def show(rows: list[Row]) -> None:
            stop = (self.debugging.runs, position.stop_number)
            if stop != self._stop_of_details:
                self._stop_of_details = stop
                self.details = {}
            self._show(page, rows)
            self.grid.when_empty = "No row passes the filter." if filter_text.strip() else page.when_empty

        self.ask(lambda runner: info.filtered_rows(runner, page, filter_text), show)

    def _on_page(self) -> None:
        button = _BUTTONS.get(self.page)
        if button:
            self.button.setText(button.title)
            self.button.setToolTip(theme.tooltip(button.tip))
        self.button.setVisible(button is not None)
        self.filter.setText(self._filters[self.page])
        if self.debugging.state is State.STOPPED:
            self.say("Asking the debugger…")
        else:
            self.say(self.grid.when_empty)
        self.refresh()

    def _on_filter(self, text: str) -> None:
        self._filters[self.page] = text
        self.refresh()

    def _on_click(self, index: QModelIndex) -> None:
        if self._page_of_rows is info.LANES:
            self.open_row(index.row())

    def _on_button(self) -> None:
        rows = [self.rows[number] for number in self.grid.selected_rows]
        if not rows:
            self.debugging.tell("Choose some rows first.")
        elif button := _BUTTONS.get(self._page_of_rows):
            button.act(self.debugging, rows)

    def _convert_filters(self) -> None:
        """Rewrites the numbers in every page's filter, after a switch of the radix."""
        new_radix = self.debugging.radix
        for page, text in self._filters.items():
            self._filters[page] = converted_filter(text, page.columns, self._radix, new_radix)
        self._radix = new_radix
        self.filter.setText(self._filters[self.page])

    def _show(self, page: InfoPage, rows: list[Row]) -> None:
        radix = self.debugging.radix

        def look(row_number: int, column_number: int) -> Look:
            row = rows[row_number]
            column = page.columns[column_number]
            focus = self.debugging.focus
            holds_focus = focus is not None and page.holds_focus(row, focus)
            return Look(
                column.show(self._cell(page, row, column), radix),
                is_number=column.kind is not CellKind.TEXT,
                tint=focus_tint() if holds_focus else None,
            )

        self.rows = rows
        self._page_of_rows = page
        headings = [(column.title, f"{column.explanation} In a filter: {column.key}=") for column in page.columns]
        self.grid.show_cells(headings, len(rows), look)
        self.grid.fit_columns()
        self._fetch_details()

    def _cell(self, page: InfoPage, row: Row, column: Column) -> Cell | None:
        if page is info.WARPS and column.key not in row:
            warp = warp_of_row(row)
            row = self.details.get(warp.sm_key, {}).get(warp, {})
        return row.get(column.key)

    def _fetch_details(self) -> None:
        """Asks for the missing cells of the warps that are in view."""
        if self._page_of_rows is not info.WARPS or self.debugging.state is not State.STOPPED:
            return
        in_view = self.grid.shown_rows
        # A brief row lacks its details. Rows are already complete if the filter needed the details.
        brief_rows = [row for row in self.rows[in_view.start : in_view.stop] if BRIEF_WARP_KEYS.issuperset(row)]
        details = self.details
        missing_sms = {warp_of_row(row).sm_key for row in brief_rows} - details.keys()

        def read(runner: Runner) -> WarpDetails:
            return {sm: warp_details(runner.debugger, sm) for sm in missing_sms}

        def show(new_details: WarpDetails) -> None:
            is_same_stop = details is self.details
            if is_same_stop:
                details.update(new_details)
                self.grid.fit_columns(only_wider=True)
                self.grid.viewport().update()

        if missing_sms:
            self.debugging.ask("warps", read, show)
