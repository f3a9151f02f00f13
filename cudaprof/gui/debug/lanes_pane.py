"""Every watched expression and local variable, across the 32 lanes of the warp in the debugger's focus."""

from collections.abc import Hashable
from dataclasses import dataclass

from PySide6.QtGui import QColor

from cudaprof.debugger import moves
from cudaprof.debugger.position import Lane, LaneState, Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.debugger.values import Value, across_lanes
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.look import theme

# By a watch's or a local's name, and then by the lane's number.
ValuesByLane = dict[str, dict[int, Value]]

_STATE_ROW_TITLE = "lane is"
_SIGNS = {LaneState.ACTIVE: "●", LaneState.DIVERGENT: "○", LaneState.INACTIVE: "–"}
_MEANINGS = {
    LaneState.ACTIVE: "active",
    LaneState.DIVERGENT: "divergent: it waits at another place in the code",
    LaneState.INACTIVE: "inactive: it has ended, or has no thread",
}
# Qt's margins and the grid line take this much of a cell, at any size of text.
_PADDING_PX = 8
_TEXT_SCALES = (1.0, 0.92, 0.84, 0.76, 0.68)
_FOCUS_ALPHA = 0.3
_STATE_ALPHA = 0.13


def describe_lane(number: int, lane: Lane, radix: Radix) -> str:
    """Returns a sentence on a lane's thread and state, for a tooltip."""
    name = f"Lane {radix.show(number)}"
    if lane.thread:
        name += f", thread {radix.show(lane.thread)},"
    return f"{name} is {_MEANINGS[lane.state]}."


@dataclass(frozen=True)
class _Reading:
    """Values, with the position and the radix in which the debugger read them."""

    values: ValuesByLane
    position: Position
    radix: Radix


class LanesPane(DebugPane):
    """A column for each lane. The first row has the lanes' states, and each other row a watch or a local."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self._shown: _Reading | None = None
        self.grid = Grid(by_rows=False)
        self.grid.clicked.connect(lambda index: self._turn_to(index.column()))
        self.grid.horizontalHeader().sectionClicked.connect(self._turn_to)
        debugging.moved.connect(self._follow_focus)
        lay_out(self, [], self.grid)

    @property
    def values(self) -> ValuesByLane:
        """The values that were last shown."""
        return self._shown.values if self._shown else {}

    def depends_on(self, position: Position) -> Hashable:
        return position.warp_key, position.level, position.frame.address, self.debugging.plan.watches

    def say(self, why_empty: str) -> None:
        self.grid.say(why_empty)

    def fetch(self, position: Position) -> None:
        watches = self.debugging.plan.watches

        def read(runner: Runner) -> _Reading:
            debugger = runner.debugger
            return _Reading(across_lanes(debugger, watches), debugger.here, debugger.radix)

        self.ask(read, self._show)

    def _turn_to(self, lane: int) -> None:
        self.debugging.turn(moves.to_lane, lane)

    def _show(self, reading: _Reading) -> None:
        earlier_values = self._values_to_compare(reading)
        self._shown = reading
        names = list(reading.values)
        lanes = reading.position.lanes
        descriptions = [describe_lane(number, lane, reading.radix) for number, lane in enumerate(lanes)]

        def look(row: int, number: int) -> Look:
            state = lanes[number].state
            tint = self._tint(number, state)
            if row == 0:
                return Look(_SIGNS[state], tip=descriptions[number], is_number=True, tint=tint)
            name = names[row - 1]
            earlier = earlier_values.get(name, {}).get(number)
            return _value_look(reading.values[name].get(number), earlier, state, tint)

        headings = [(reading.radix.show(number), tip) for number, tip in enumerate(descriptions)]
        row_titles = [_STATE_ROW_TITLE, *names]
        self.grid.show_cells(headings, len(row_titles), look, row_titles)
        self._fit()
        self._follow_focus()

    def _values_to_compare(self, reading: _Reading) -> ValuesByLane:
        """Returns the values last shown, against which changes are marked. Another warp or radix gives none."""
        last = self._shown
        if last and last.position.warp_key == reading.position.warp_key and last.radix is reading.radix:
            return last.values
        return {}

    def _tint(self, number: int, state: LaneState) -> QColor | None:
        focus = self.debugging.focus
        if focus and focus.lane == number:
            return theme.with_alpha(theme.ACCENT, _FOCUS_ALPHA)
        if state is LaneState.DIVERGENT:
            return theme.with_alpha(theme.WARNING, _STATE_ALPHA)
        if state is LaneState.INACTIVE:
            return theme.with_alpha(theme.text_colour(), _STATE_ALPHA)
        return None

    def _fit(self) -> None:
        """Fits the columns, and shrinks the text a little if that brings the whole warp into view."""
        for scale in _TEXT_SCALES:
            self._fit_at(scale)
            titles_px = self.grid.verticalHeader().sizeHint().width()
            if titles_px + self.grid.horizontalHeader().length() <= self.grid.contentsRect().width():
                return
        self._fit_at(1.0)  # No scale fits the warp, so the text keeps its full size.

    def _fit_at(self, text_scale: float) -> None:
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * text_scale)
        self.grid.setFont(font)
        self.grid.fit_columns(padding_px=_PADDING_PX)

    def _follow_focus(self) -> None:
        """Scrolls no further than it takes to show the lane in focus."""
        focus = self.debugging.focus
        if focus and self.grid.model().rowCount():
            left_px = self.grid.horizontalHeader().sectionPosition(focus.lane)
            right_px = left_px + self.grid.columnWidth(focus.lane)
            least_scroll_px = right_px - self.grid.viewport().width()
            bar = self.grid.horizontalScrollBar()
            bar.setValue(min(max(bar.value(), least_scroll_px), left_px))
        self.grid.viewport().update()


def _value_look(value: Value | None, earlier: Value | None, state: LaneState, tint: QColor | None) -> Look:
    if not value:
        return Look(tint=tint)
    if value.failed:
        return Look("?", tip=value.text, is_number=True, muted=True, tint=tint)
    return Look(
        value.text,
        is_number=True,
        muted=state is not LaneState.ACTIVE,
        changed=earlier is not None and earlier != value,
        tint=tint,
    )
