"""Every watch and local across the 32 lanes of the warp in focus."""

from collections.abc import Hashable

from cudaprof.debugger import moves
from cudaprof.debugger.position import LANES, Lane, LaneState, Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Value, across_lanes
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

STATE_ROW = "lane is"
SIGNS = {LaneState.ACTIVE: "●", LaneState.DIVERGENT: "○", LaneState.INACTIVE: "–"}
# Qt's margins and the grid line take this much of a cell, at any size of text.
_PADDING = 8
_MEANINGS = {
    LaneState.ACTIVE: "active",
    LaneState.DIVERGENT: "divergent: it waits at another place in the code",
    LaneState.INACTIVE: "inactive: it has ended, or has no thread",
}


def describe(number: int, lane: Lane, radix: Radix) -> str:
    thread = f", thread {radix.show(lane.thread)}," if lane.thread else ""
    return f"Lane {radix.show(number)}{thread} is {_MEANINGS[lane.state]}."


class LanesPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.grid = Grid(by_rows=False)
        self.values: dict[str, dict[int, Value]] = {}
        self._shown: Position | None = None
        self._radix = debugging.radix
        self.grid.clicked.connect(lambda index: debugging.turn(moves.to_lane, index.column()))
        self.grid.horizontalHeader().sectionClicked.connect(lambda lane: debugging.turn(moves.to_lane, lane))
        debugging.moved.connect(self._follow_focus)
        lay_out(self, [], self.grid)

    def depends_on(self, position: Position) -> Hashable:
        warp = position.focus and position.focus.warp_key
        return warp, position.level, position.frame.address, self.debugging.plan.watches

    def say(self, why_empty: str) -> None:
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        watches = self.debugging.plan.watches
        self.ask(
            lambda runner: (across_lanes(runner.debugger, watches), runner.debugger.here), lambda r: self._show(*r)
        )

    def _show(self, values: dict[str, dict[int, Value]], position: Position) -> None:
        """A value is marked if a step of this warp has changed it."""
        radix, names, last = self.debugging.radix, list(values), self._shown
        is_step = last and last.focus and position.focus and last.focus.warp_key == position.focus.warp_key
        before = self.values if is_step and radix is self._radix else {}
        self.values, self._shown, self._radix = values, position, radix

        def look(row: int, number: int) -> Look:
            state, now = position.lanes[number].state, self.debugging.position
            is_focus = now and now.focus and now.focus.lane == number
            shade = theme.with_alpha(theme.WARNING if state is LaneState.DIVERGENT else theme.text_colour(), 0.13)
            tint = theme.with_alpha(theme.ACCENT, 0.3) if is_focus else None if state is LaneState.ACTIVE else shade
            if not row:
                return Look(SIGNS[state], describe(number, position.lanes[number], radix), True, tint=tint)
            if not (value := values[names[row - 1]].get(number)):
                return Look(tint=tint)
            changed = before.get(value.name, {}).get(number, value) != value and not value.failed
            text = "?" if value.failed else value.text
            return Look(text, value.text, True, state is not LaneState.ACTIVE or value.failed, changed, tint)

        columns = [(radix.show(n), describe(n, position.lanes[n], radix)) for n in range(LANES)]
        self.grid.show_cells(columns, len(names) + 1, look, [STATE_ROW, *names])
        self._fit()
        self._follow_focus()

    def _fit(self) -> None:
        """The text shrinks a little, if that shows the whole warp."""
        font = self.font()
        for scale in (1, 0.9, 0.8, 0.7, 1):
            font.setPointSizeF(self.font().pointSizeF() * scale)
            self.grid.setFont(font)
            self.grid.fit_columns(padding=_PADDING)
            titles_px = self.grid.verticalHeader().sizeHint().width()
            if titles_px + self.grid.horizontalHeader().length() <= self.grid.contentsRect().width():
                return

    def _follow_focus(self) -> None:
        position, bar = self.debugging.position, self.grid.horizontalScrollBar()
        if position and position.focus and self.grid.model().rowCount():
            left, width = (
                self.grid.horizontalHeader().sectionPosition(position.focus.lane),
                self.grid.columnWidth(position.focus.lane),
            )
            bar.setValue(min(max(bar.value(), left + width - self.grid.viewport().width()), left))
        self.grid.viewport().update()
