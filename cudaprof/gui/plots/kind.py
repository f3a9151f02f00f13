"""The declaration of a plot: what the window and the command line know of it before it is opened."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, NothingToPlot
from cudaprof.gui.plots.options import LEGEND, Options, PlotOption
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, first_unmet
from cudaprof.trace.schema import COUNTERS
from cudaprof.trace.trace import Trace

NO_COUNTERS = "No hardware counter was recorded."
FigureFactory = Callable[[Subject, Options, Progress], Figure]


@dataclass(frozen=True)
class PlotKind:
    """A kind of plot.

    `factory` names a `FigureFactory` as "module:name". That module is imported when the plot is first
    built, so that pyqtgraph stays out of start-up. For a trace that lacks one of the `needs`, the plot
    is empty, and shows what `why_unmet` returns or else the need's own message.
    """

    key: str
    title: str
    factory: str
    options: tuple[PlotOption, ...] = ()
    needs: tuple[Need, ...] = ()
    why_unmet: Callable[[Trace], str] | None = None
    needs_counters: bool = False
    # False for a figure that is a `Page`.
    uses_pyqtgraph: bool = True
    # False if its pane has controls of its own for the options.
    has_panel: bool = True

    @property
    def panel_options(self) -> tuple[PlotOption, ...]:
        return self.options if self.has_panel else ()

    @property
    def defaults(self) -> dict[str, bool | str]:
        return {option.key: option.default for option in self.options}

    def option(self, key: str) -> PlotOption:
        return {option.key: option for option in self.options}[key]

    def import_factory(self) -> FigureFactory:
        """Returns the factory. In the window, the first call must come from the UI thread, as loading.py explains."""
        factory: FigureFactory = pkgutil.resolve_name(self.factory)
        return factory

    def build(self, subject: Subject, options: Options, progress: Progress) -> Figure:
        """Works out the figure, or raises `NothingToPlot`. Call it off the UI thread."""
        if why_lacking := self.why_lacking(subject.trace):
            raise NothingToPlot(why_lacking)
        try:
            make_figure = self.import_factory()
            figure = make_figure(subject, options, progress)
        except NothingToPlot:
            if subject.trace.filter:
                raise NothingToPlot(f"Nothing has {subject.trace.filter}.") from None
            raise
        if not options.get(LEGEND.key):  # The option is off, or this kind of plot does not have it.
            figure.legend = ()
        return figure

    def why_lacking(self, trace: Trace) -> str:
        """Says what the session lacks for this plot under any filter, or returns ""."""
        unmet = first_unmet(trace, self.needs)
        if unmet:
            return self.why_unmet(trace) if self.why_unmet else unmet.value
        if self.needs_counters and not trace.has(COUNTERS.name):
            return NO_COUNTERS
        return ""
