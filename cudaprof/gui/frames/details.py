"""The pipeline's state at the current event, and its vertices. Each is asked for only while it is in view."""

from collections.abc import Sequence
from functools import lru_cache, partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from cudaprof.analysis.frames.draws import Row
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Value
from cudaprof.frames.nodes import Node, changed, flat
from cudaprof.frames.replay import Replay
from cudaprof.frames.vertices import Vertices
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.debug.value_tree import ValueTree
from cudaprof.gui.frames.replaying import Replaying
from cudaprof.gui.look import theme
from cudaprof.reports.frames import vertex_cells, vertex_titles

_HEADINGS = {
    "Stage": "In the order in which a draw passes through them. A red one holds a value that differs.",
    "Value": "It is bold and red if it differs from the last event of the same kind.",
}
_TIPS = {"Row": "Its place in the draw.", "Index": "Which vertex of the buffers that is."}
_SIDES = {"in": "An attribute, before the vertex shader.", "out": "An output of the vertex shader."}


def values_of(nodes: Sequence[Node], radix: Radix) -> list[Value]:
    return [Value(n.name, n.text(radix), n.type, bool(n.members), tuple(values_of(n.members, radix))) for n in nodes]


class StatePane(QWidget):
    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self._replaying, self._radix, self.shown_event = replaying, Radix.DECIMAL, 0
        self._states: tuple[Sequence[Node], Sequence[Node]] = (), ()
        self._seen: set[tuple[str, ...]] = set()
        self._state_at = lru_cache(64)(replaying.replay.state)
        self.tree, self.note = ValueTree(2, _HEADINGS), theme.Line(muted=True)
        self.tree.setColumnWidth(0, 170)
        lay_out(self, [self.note], self.tree)

    def show_event(self, row: Row, before: Row | None) -> None:
        def show(states: tuple[Sequence[Node], Sequence[Node]]) -> None:
            self._states, self.shown_event = states, row["event"]
            self.note.setText(f"Event {row['event']}" + (f"; red differs from {before['event']}" if before else ""))
            self.set_radix(self._radix)

        events = (before or row)["event"], row["event"]
        self._replaying.ask(
            "detail", lambda _: (self._state_at(events[0]), self._state_at(events[1])), show, self.tree.say
        )

    def set_radix(self, radix: Radix) -> None:
        """Stages and constants start out open, and then stay as the user leaves them."""
        self._radix, now = radix, self._states[1]
        new = {
            path for path, _ in flat(now) if len(path) == 1 or path[1].startswith(("Constants", "Colour"))
        } - self._seen
        self._seen |= new
        self.tree.opened |= {path for path in new if len(path) <= 2}
        self.tree.show_values(values_of(now, radix), self.shown_event, radix, changed(*self._states))


class VerticesPane(QWidget):
    activated = Signal()

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self._replaying, self._radix = replaying, Radix.DECIMAL
        self._row: Row | None = None
        self.vertices: Vertices | None = None
        self.grid, self.instance = Grid(), QSpinBox(prefix="Instance ")
        self.instance.setKeyboardTracking(False)
        self.grid.activated.connect(self.activated)
        self.instance.valueChanged.connect(lambda: self._row and self.show_event(self._row, None))
        lay_out(self, [self.instance, theme.label("Double-click a vertex to debug it.", muted=True)], self.grid)

    def show_event(self, row: Row, before: Row | None) -> None:
        self._row = row
        self.instance.setMaximum(min((row["instances"] or 1) - 1, (1 << 31) - 1))
        self.instance.setVisible(bool(self.instance.maximum()))
        if row["kind"] != "draw":
            self._replaying.drop("detail")
            self._say(f"A {row['kind']} has no vertices.")
            return
        read = partial(Replay.vertices, event=row["event"], count=row["vertices"], instance=self.instance.value())
        self._replaying.ask("detail", read, self._show, self._say)

    def _say(self, why_empty: str) -> None:
        self.vertices = None
        self.grid.say(why_empty)

    def _show(self, vertices: Vertices) -> None:
        self.vertices, self.grid.when_empty = vertices, "This draw has no vertices."
        self.set_radix(self._radix)

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self.instance.setDisplayIntegerBase(radix)
        if vertices := self.vertices:
            cells = lru_cache(256)(partial(vertex_cells, vertices, radix=radix))
            headings = [(t, _TIPS.get(t) or _SIDES[t.partition(" ")[0]]) for t in vertex_titles(vertices)]
            self.grid.show_cells(
                headings, len(vertices.indices), lambda row, at: Look(cells(row)[at], is_number=at < 2)
            )
            self.grid.fit_columns()
