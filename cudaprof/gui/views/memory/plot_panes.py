"""The plots of memory in the window. Each follows the moment that the user has picked."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.memory_choice import Moment
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.declaration import PaneContext
from cudaprof.gui.views.memory.controls import MemoryControls
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.kinds import MEMORY_PLOT, MOMENT, OUT_OF_MEMORY

if TYPE_CHECKING:
    # That module imports pyqtgraph, which is loaded in steps when the plot is first built.
    from cudaprof.gui.views.memory.history_plot import HistoryPlot

HINT = "A click picks a moment, and a double click shows what is live then."


class MemoryPane(PlotPane):
    """Hands its figure the picked moment among the options. The figure must have a `focus`."""

    _moment = Moment()

    def _add_controls(self, context: PaneContext) -> None:
        self.controls = MemoryControls(self, context.memory, context.preferences)
        self._moment = context.memory.moment
        context.memory.changed.connect(self._on_picked)

    @property
    def options(self) -> dict[str, Any]:
        return {**super().options, MOMENT: self._moment}

    def display(self, built: Figure | str) -> None:
        super().display(built)
        self.controls.show_focus(getattr(built, "focus", None))

    def show_target(self, target: Target) -> None:
        self.controls.pick(target)

    def _on_picked(self) -> None:
        self._moment = self.controls.choice.moment
        self.reload()


class HistoryPane(MemoryPane):
    def __init__(self, context: PaneContext) -> None:
        super().__init__(MEMORY_PLOT, context.tasks, context.preferences)
        hint = theme.Line(muted=True)
        hint.setText(HINT)
        self.bar.addWidget(hint, 1)
        self._add_controls(context)
        self.chosen.connect(self._pick_chosen)

    @property
    def plot(self) -> "HistoryPlot | None":
        """The figure that is shown, if one is."""
        return cast("HistoryPlot | None", self.figure)

    def _pick_chosen(self) -> None:
        if self.target and self.target.kind is EventKind.MEMORY:
            self.controls.pick(self.target)

    def _on_picked(self) -> None:
        """Only moves the mark while the heap stays the same, since the bands take long to work out."""
        moment = self.controls.choice.moment
        plot = self.plot
        if not plot or moment.heap_key != plot.focus.heap.key:
            super()._on_picked()
            return
        self._moment = moment
        work = partial(MemoryFocus.of, plot.subject.trace, moment)
        self.tasks.start(self, "Finding what is live", work, self._show_focus, slot="moment")

    def _show_focus(self, focus: MemoryFocus) -> None:
        if self.plot and self.view:
            self.plot.focus = focus
            self.place.cursor = None  # The plot marks the moment itself.
            self.controls.show_focus(focus)
            self.view.refresh()


class OutOfMemoryPane(MemoryPane):
    def __init__(self, context: PaneContext) -> None:
        super().__init__(OUT_OF_MEMORY, context.tasks, context.preferences)
        self._add_controls(context)
        for unused in (self.controls.groupings, self.controls.to_peak, self.controls.summary):
            unused.hide()
        self.bar.addStretch()

    def say_empty(self, why: str) -> None:
        self.say(why)
