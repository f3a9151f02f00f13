"""The flame graph in the window, with its search and its keys, above the source of the chosen flame."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut

from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.navigation import Place
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.views.code.flames import Flames
from cudaprof.gui.views.code.kinds import FLAME_GRAPH
from cudaprof.gui.views.code.source_panel import SourcePanel
from cudaprof.gui.views.code.targets import say_if_without_code
from cudaprof.results.units import Unit, counted, show

if TYPE_CHECKING:
    # That module imports pyqtgraph, which is loaded in steps when the plot is first built.
    from cudaprof.gui.views.code.flame_plot import FlameGraph

HINT = "A click or Enter zooms to a flame, and Esc shows all. The arrow keys go from flame to flame."

# Returns the flame that a key leads to from another.
_Move = Callable[[Flames, int], int | None]
_MOVES: dict[str, _Move] = {
    "Up": Flames.parent,
    "Down": Flames.first_child,
    "Left": partial(Flames.beside, steps=-1),
    "Right": partial(Flames.beside, steps=1),
}


class FlamePane(PlotPane):
    """A flame is given by its row in the tree. `place`, from the base class, has the zoom and the scroll position."""

    def __init__(self, tasks: Tasks, preferences: Preferences, kind: PlotKind = FLAME_GRAPH) -> None:
        super().__init__(kind, tasks, preferences)
        self.words = self.add_search("Search flames (Ctrl+F)", self._search)
        self.words.returnPressed.connect(self._search)
        self.search = self.words  # Ctrl+F focuses a pane's `search`.
        self.count = theme.Line(muted=True)
        self.bar.addWidget(self.count, 2)
        self.source_panel = SourcePanel(self, preferences)
        self.chosen.connect(self.source_panel.follow)

        for key, move in _MOVES.items():
            self._bind(key, partial(self._move, move))
        self._bind("Return", self.activate)
        self._bind("Enter", self.activate)
        self._bind("Esc", self._show_all)

    def _bind(self, key: str, command: Callable[[], None]) -> None:
        shortcut = QShortcut(QKeySequence(key), self.pages)
        shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.activated.connect(command)

    @property
    def plot(self) -> "FlameGraph | None":
        """The figure that is shown, if one is."""
        return cast("FlameGraph | None", self.figure)

    def display(self, built: Figure | str) -> None:
        # In another tree, other flames lie where the user had zoomed to.
        self.place = Place()
        self.source_panel.forget()
        self.count.clear()
        super().display(built)
        if self.plot and self.view:
            self._search()
            top_level = self.plot.flames.levels[0]
            self.view.choose(self.plot.describe(int(top_level[0])))

    def say_empty(self, why: str) -> None:
        if not say_if_without_code(self):
            super().say_empty(why)

    def activate(self) -> None:
        """Zooms so that the chosen flame fills the width."""
        if self.plot and self.navigation and self.plot.chosen_flame is not None:
            self.navigation.show_stretch(*self.plot.flames.stretch(self.plot.chosen_flame))

    def reveal(self, flame: int) -> None:
        """Chooses a flame, and zooms and scrolls only if it is not wholly in view."""
        assert self.plot
        assert self.view
        self.view.choose(self.plot.describe(flame))
        start, end = self.plot.flames.stretch(flame)
        if start < round(self.place.start) or end > round(self.place.end):
            self.activate()
        rect = self.plot.rect_of(flame)
        area = self.plot.chart.area
        above_px = max(area.top() - rect.top(), 0)
        below_px = max(rect.bottom() + 1 - area.bottom(), 0)
        self.view.scroll_to(self.place.scroll_px + below_px - above_px)

    def _move(self, move: _Move) -> None:
        if not self.plot:
            return
        flames = self.plot.flames
        chosen = self.plot.chosen_flame
        if chosen is None:
            flame = flames.at(depth=0, position=self.place.start)
        else:
            flame = move(flames, chosen)
        if flame is not None:
            self.reveal(flame)

    def _show_all(self) -> None:
        if self.navigation:
            self.navigation.show_all()

    def _search(self) -> None:
        plot = self.plot
        if not plot or not self.view:
            return
        try:
            plot.search(self.words.text().strip())
        except CudaprofError as error:
            self.count.setText(str(error))
            self.view.show_place()
            return
        if plot.matches is None:
            self.count.setText(HINT)
        else:
            share = show(100 * plot.flames.covered(plot.matches) / plot.flames.total, Unit.PERCENT)
            self.count.setText(f"{counted(int(plot.matches.sum()), 'flame')}, with {share} of the {plot.quantity}")
        self.view.show_place()
