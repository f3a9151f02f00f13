"""The watches and locals of the thread in focus, and its registers."""

from collections.abc import Hashable
from dataclasses import replace

from PySide6.QtWidgets import QLineEdit

from cudaprof.debugger import values
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import require_harmless
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Runner
from cudaprof.debugger.values import Value
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.pane import DebugPane, lay_out
from cudaprof.gui.debug.value_tree import Item, ValueTree
from cudaprof.gui.look import theme

WATCHES, LOCALS = "Watches", "Locals"


class ValuesPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.tree, self.new_watch = ValueTree(3), QLineEdit(placeholderText="Add a watch, such as out[i]")
        self.remove = theme.button("Remove", "Removes the chosen watch (Delete).")
        self.tree.opened |= {(WATCHES,), (LOCALS,)}
        self.tree.opening.connect(self.refresh)
        self.tree.deleting.connect(self._remove)
        self.tree.itemDoubleClicked.connect(self._offer)
        self.remove.clicked.connect(self._remove)
        self.new_watch.returnPressed.connect(self._add)
        lay_out(self, [self.new_watch, self.remove], self.tree)

    def depends_on(self, position: Position) -> Hashable:
        return super().depends_on(position), self.debugging.plan.watches, frozenset(self.tree.opened)

    def say(self, why_empty: str) -> None:
        """A project's watches can be read before they are first evaluated."""
        watches = "\n".join(self.debugging.plan.watches)
        self.tree.say(why_empty + f"\n\nThe watches are:\n{watches}" * bool(watches))

    def fetch(self, position: Position) -> None:
        watches, opened = self.debugging.plan.watches, frozenset(self.tree.opened)

        def read(runner: Runner) -> tuple[list[Value], Position, Radix]:
            debugger, within = runner.debugger, {g: {p[1:] for p in opened if p[0] == g} for g in (WATCHES, LOCALS)}
            groups = {WATCHES: values.watched(debugger, watches, within[WATCHES])} if watches else {}
            groups[LOCALS] = values.local_values(debugger, within[LOCALS])
            why_none = "none" if debugger.here.frame.line else "no debug information"
            found = [Value(name, "" if own else why_none, "", True, tuple(own), True) for name, own in groups.items()]
            return found, debugger.here, debugger.radix

        self.ask(read, lambda found: self.tree.show_values(*found))

    def _add(self) -> None:
        try:
            watch = require_harmless(self.new_watch.text().strip())
        except Refused as error:
            self.debugging.tell(str(error))
            return
        if watch:
            self.debugging.keeper.edit(lambda plan: replace(plan, watches=tuple(dict.fromkeys([*plan.watches, watch]))))
        self.new_watch.clear()

    def _offer(self, item: Item) -> None:
        """To be watched, or changed into another watch."""
        if len(item.path) == 2 and not item.childCount():
            self.new_watch.setText(item.path[1])
            self.new_watch.setFocus()

    def _remove(self) -> None:
        path: values.Path = getattr(self.tree.currentItem(), "path", ())
        if path[:1] == (WATCHES,) and len(path) > 1:
            self.debugging.keeper.edit(
                lambda plan: replace(plan, watches=tuple(w for w in plan.watches if w != path[1]))
            )
        else:
            self.debugging.tell("Choose a watch first.")


class RegistersPane(DebugPane):
    def __init__(self, debugging: Debugging) -> None:
        super().__init__(debugging)
        self.tree = ValueTree(2)
        self.tree.setRootIsDecorated(False)
        lay_out(self, [], self.tree)

    def say(self, why_empty: str) -> None:
        self.tree.say(why_empty)

    def fetch(self, position: Position) -> None:
        self.ask(
            lambda runner: (values.registers(runner.debugger), runner.debugger.here, runner.debugger.radix),
            lambda found: self.tree.show_values(*found),
        )
