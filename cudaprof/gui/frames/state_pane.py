"""The graphics pipeline's state at the current event of a frame, as a tree of its stages."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from PySide6.QtWidgets import QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.frames.helper.protocol import Role
from cudaprof.frames.nodes import Node, NodePath, changed
from cudaprof.frames.replay import Replay
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.debug.value_tree import ValueTree
from cudaprof.gui.frames.node_values import values_of
from cudaprof.gui.frames.replaying import Replaying, Slot
from cudaprof.gui.look import theme
from cudaprof.results.table import Record

_HEADINGS = {
    "Stage": "In the order in which a draw passes through them. A red one holds a value that differs.",
    "Value": "It is bold and red if it differs from the last event of the same kind.",
}
_NAME_WIDTH_PX = 170
_KEPT_STATES = 64
_ROLES_OPEN_AT_FIRST = (Role.CONSTANTS, Role.COLOUR_TARGET)


class StatePane(QWidget):
    """Shows the state at `shown_event`, and marks what differs from an earlier event's."""

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self.shown_event = 0
        self._replaying = replaying
        self._state_at = lru_cache(_KEPT_STATES)(replaying.replay.state)
        self._radix = Radix.DECIMAL
        self._stages: Sequence[Node] = ()
        self._changed: frozenset[NodePath] = frozenset()
        self._opened_once: set[NodePath] = set()

        self.tree = ValueTree(columns=2, headings=_HEADINGS)
        self.tree.setColumnWidth(0, _NAME_WIDTH_PX)
        self.note = theme.Line(muted=True)
        lay_out(self, [self.note], self.tree)

    def show_event(self, row: Record, previous: Record | None) -> None:
        """Asks for an event's state, to compare it with that of the `previous` event of its kind."""
        event = row["event"]
        earlier_event = event  # Without a previous event, it is compared with itself, and nothing differs.
        note = f"Event {event}"
        if previous:
            earlier_event = previous["event"]
            note += f"; red differs from {earlier_event}"

        def read(_: Replay) -> tuple[Sequence[Node], Sequence[Node]]:
            # `_state_at` asks the same replay, through a cache.
            return self._state_at(earlier_event), self._state_at(event)

        def show(states: tuple[Sequence[Node], Sequence[Node]]) -> None:
            earlier_stages, self._stages = states
            self._changed = changed(earlier_stages, self._stages)
            self.shown_event = event
            self.note.setText(note)
            self._open_new_nodes()
            self._fill_tree()

        self._replaying.ask(Slot.DETAILS, read, show, self.tree.say)

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self._fill_tree()

    def _open_new_nodes(self) -> None:
        """Opens the main nodes when they first appear. After that they stay as the user leaves them."""
        new_paths = set(_paths_open_at_first(self._stages)) - self._opened_once
        self._opened_once |= new_paths
        self.tree.opened |= new_paths

    def _fill_tree(self) -> None:
        self.tree.show_values(values_of(self._stages, self._radix), self.shown_event, self._radix, self._changed)


def _paths_open_at_first(stages: Sequence[Node]) -> Iterator[NodePath]:
    for stage in stages:
        yield (stage.name,)
        for member in stage.members:
            if member.role in _ROLES_OPEN_AT_FIRST:
                yield (stage.name, member.name)
