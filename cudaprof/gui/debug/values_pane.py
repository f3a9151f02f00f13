"""The watched expressions, local variables and registers of the thread in the debugger's focus."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

from PySide6.QtWidgets import QLineEdit

from cudaprof.debugger import values
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import require_harmless
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.debugger.values import Value, ValuePath
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.debug.value_tree import Item, ValueTree
from cudaprof.gui.look import theme

# The two groups of the tree. A value's path, the names that lead to it, begins with its group.
_WATCHES = "Watches"
_LOCALS = "Locals"


@dataclass(frozen=True)
class _Reading:
    """Values with the position and the radix that they were read in. The window's own may have changed since."""

    values: list[Value]
    position: Position
    radix: Radix

    def show_in(self, tree: ValueTree) -> None:
        tree.show_values(self.values, self.position, self.radix)


class ValuesPane(DebugPane):
    """The watches and the locals, with controls to add and remove watches."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.tree = ValueTree(columns=3)
        self.tree.opened |= {(_WATCHES,), (_LOCALS,)}
        self.tree.opening.connect(self.refresh)
        self.tree.deleting.connect(self._remove_watch)
        self.tree.itemDoubleClicked.connect(self._offer_as_watch)
        self.new_watch = QLineEdit(placeholderText="Add a watch, such as out[i]")
        self.new_watch.returnPressed.connect(self._add_watch)
        self.remove = theme.button("Remove", "Removes the chosen watch (Delete).")
        self.remove.clicked.connect(self._remove_watch)
        lay_out(self, [self.new_watch, self.remove], self.tree)

    def depends_on(self, position: Position) -> Hashable:
        return super().depends_on(position), self.debugging.plan.watches, frozenset(self.tree.opened)

    def say(self, why_empty: str) -> None:
        # The user can thus read a project's watches before they are first evaluated.
        if watches := "\n".join(self.debugging.plan.watches):
            why_empty += f"\n\nThe watches are:\n{watches}"
        self.tree.say(why_empty)

    def fetch(self, position: Position) -> None:
        watches = self.debugging.plan.watches
        opened = frozenset(self.tree.opened)
        self.ask(
            lambda runner: _read_groups(runner.debugger, watches, opened),
            lambda reading: reading.show_in(self.tree),
        )

    def _add_watch(self) -> None:
        try:
            watch = require_harmless(self.new_watch.text().strip())
        except Refused as error:
            self.debugging.tell(str(error))
            return
        if watch:
            self.debugging.keeper.edit(lambda plan: plan.with_watch(watch))
        self.new_watch.clear()

    def _offer_as_watch(self, item: Item) -> None:
        """Puts a local's name or a watch into the field, where it can be edited and added."""
        match item.path:
            case (_group, name) if not item.childCount():
                self.new_watch.setText(name)
                self.new_watch.setFocus()

    def _remove_watch(self) -> None:
        """Removes the watch that is chosen, or that holds the chosen member."""
        item = self.tree.currentItem()
        path = item.path if isinstance(item, Item) else ()
        match path:
            case (group, watch, *_) if group == _WATCHES:
                self.debugging.keeper.edit(lambda plan: plan.without_watch(watch))
            case _:
                self.debugging.tell("Choose a watch first.")


class RegistersPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.tree = ValueTree(columns=2)
        self.tree.setRootIsDecorated(False)
        lay_out(self, [], self.tree)

    def say(self, why_empty: str) -> None:
        self.tree.say(why_empty)

    def fetch(self, position: Position) -> None:
        self.ask(_read_registers, lambda reading: reading.show_in(self.tree))


def _read_registers(runner: Runner) -> _Reading:
    debugger = runner.debugger
    return _Reading(values.registers(debugger), debugger.here, debugger.radix)


def _read_groups(debugger: Debugger, watches: tuple[str, ...], opened: Collection[ValuePath]) -> _Reading:
    groups = []
    if watches:
        watched = values.watched(debugger, watches, _paths_within(_WATCHES, opened))
        groups.append(_group(_WATCHES, watched))
    local_values = values.local_values(debugger, _paths_within(_LOCALS, opened))
    why_none = "none" if debugger.here.frame.line else "no debug information"
    groups.append(_group(_LOCALS, local_values, why_none))
    return _Reading(groups, debugger.here, debugger.radix)


def _paths_within(group: str, paths: Collection[ValuePath]) -> set[ValuePath]:
    """Returns the paths that begin with `group`, with that first name removed."""
    return {path[1:] for path in paths if path[0] == group}


def _group(name: str, members: list[Value], why_none: str = "") -> Value:
    """Returns a group's heading row. `failed` is set only so that its text is muted and never marked as changed."""
    text = "" if members else why_none
    return Value(name, text, expandable=True, children=tuple(members), failed=True)
