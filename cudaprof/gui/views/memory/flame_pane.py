"""The flame graph of memory in the window. It stands apart from the other plots, since it loads Pygments."""

from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.session.declaration import PaneContext
from cudaprof.gui.views.code.flame_pane import FlamePane
from cudaprof.gui.views.memory.kinds import MEMORY_FLAMES
from cudaprof.gui.views.memory.margin import MemoryMargins
from cudaprof.gui.views.memory.plot_panes import MemoryPane


class MemoryFlamePane(MemoryPane, FlamePane):
    def __init__(self, context: PaneContext) -> None:
        FlamePane.__init__(self, context.tasks, context.preferences, MEMORY_FLAMES)
        self._add_controls(context)
        self.controls.groupings.hide()

    def display(self, built: Figure | str) -> None:
        if focus := getattr(built, "focus", None):
            self.source_panel.annotate = MemoryMargins(focus.holdings).annotate
        super().display(built)

    def say_empty(self, why: str) -> None:
        self.say(why)
