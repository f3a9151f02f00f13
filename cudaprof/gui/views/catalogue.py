"""The plots that a session offers, for the window and the command line alike."""

from collections.abc import Callable
from dataclasses import dataclass

from cudaprof.errors import CudaprofError
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, NothingToPlot
from cudaprof.gui.plots.options import LEGEND, Option, Options
from cudaprof.gui.views.calls import durations, height, width
from cudaprof.gui.views.compare import aligned, trend
from cudaprof.gui.views.compare import comparison_plot as comparison
from cudaprof.gui.views.counters import counter_plot as counters
from cudaprof.gui.views.counters import roofline
from cudaprof.gui.views.ranks import ranks_plot as ranks
from cudaprof.gui.views.summary import column_plot as column
from cudaprof.gui.views.summary import overview
from cudaprof.gui.views.summary import summary_plot as summary
from cudaprof.gui.views.timeline import figure as timeline
from cudaprof.system.progress import Progress


@dataclass(frozen=True)
class PlotKind:
    key: str
    title: str
    make: Callable[[Subject, Options, Progress], Figure]
    options: tuple[Option, ...]

    @property
    def defaults(self) -> dict[str, bool | str]:
        return {option.key: option.default for option in self.options}

    def build(self, subject: Subject, options: Options, progress: Progress) -> Figure:
        try:
            figure = self.make(subject, options, progress)
        except NothingToPlot as error:
            raise NothingToPlot(f"Nothing has {wanted}." if (wanted := subject.trace.filter) else str(error)) from None
        if not options.get(LEGEND.key):
            figure.legend = ()
        return figure


OVERVIEW = PlotKind("overview", "Overview", overview.overview, ())
TIMELINE = PlotKind("timeline", "Timeline", timeline.TimelineFigure, (*timeline.OPTIONS, LEGEND))
PLOTS = (
    PlotKind("summary", "Summary Plot", summary.summary_plot, (*summary.OPTIONS, LEGEND)),
    PlotKind("height", "Height Plot", height.HeightPlot, (*height.OPTIONS, LEGEND)),
    PlotKind("width", "Width Plot", width.WidthPlot, (*width.OPTIONS, LEGEND)),
    PlotKind("column", "Column Plot", column.column_plot, (*column.OPTIONS, LEGEND)),
    PlotKind("counters", "Counter Plot", counters.counter_plot, (*counters.OPTIONS, LEGEND)),
    PlotKind("roofline", "Roofline", roofline.RooflinePlot, (LEGEND,)),
    PlotKind("histogram", "Histogram", durations.Histogram, (*durations.OPTIONS, LEGEND)),
    PlotKind("durations", "Durations over Time", durations.OverTime, (*durations.OPTIONS, LEGEND)),
    PlotKind("ranks", "Ranks", ranks.ranks_plot, ()),
    PlotKind("trend", "Across Sessions", trend.trend_plot, (*trend.OPTIONS, LEGEND)),
)
COMPARISON = PlotKind("comparison", "Comparison Plot", comparison.ComparisonPlot, (*comparison.OPTIONS, LEGEND))
ALIGNED = PlotKind("aligned", "Aligned Timelines", aligned.AlignedTimelines, (*aligned.OPTIONS, LEGEND))


def plot_kind(key: str, of_two: bool = False) -> PlotKind:
    one = {kind.key: kind for kind in (OVERVIEW, TIMELINE, *PLOTS)}
    two = {COMPARISON.key: COMPARISON, "summary": COMPARISON, TIMELINE.key: ALIGNED}
    if kind := (two if of_two else one).get(key):
        return kind
    if key in one:
        raise CudaprofError(f"The {key} view shows one session. Two have the views comparison and timeline.")
    if key in two:
        raise CudaprofError(f"The {key} view needs two sessions: cudaprof plot BASE NEW.")
    raise CudaprofError(f'There is no view "{key}". There are: {", ".join(one | two)}.')
