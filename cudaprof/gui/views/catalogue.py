"""The plots that a session offers, for the window and the command line alike."""

from cudaprof.errors import CudaprofError
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND
from cudaprof.gui.views.calls import durations, height, width
from cudaprof.gui.views.compare.kinds import ALIGNED, COMPARISON, TREND
from cudaprof.gui.views.counters.kinds import COUNTER_PLOT, ROOFLINE
from cudaprof.gui.views.ranks.kinds import RANKS_PLOT
from cudaprof.gui.views.summary.kinds import COLUMN_PLOT, OVERVIEW, SUMMARY_PLOT
from cudaprof.gui.views.timeline import figure as timeline

TIMELINE = PlotKind("timeline", "Timeline", f"{timeline.__name__}:TimelineFigure", (*timeline.OPTIONS, LEGEND))
HEIGHT_PLOT = PlotKind("height", "Height Plot", f"{height.__name__}:HeightPlot", (*height.OPTIONS, LEGEND))
WIDTH_PLOT = PlotKind("width", "Width Plot", f"{width.__name__}:WidthPlot", (*width.OPTIONS, LEGEND))
HISTOGRAM = PlotKind("histogram", "Histogram", f"{durations.__name__}:Histogram", (*durations.OPTIONS, LEGEND))
DURATIONS = PlotKind("durations", "Durations over Time", f"{durations.__name__}:OverTime", (*durations.OPTIONS, LEGEND))
PLOTS = (
    SUMMARY_PLOT,
    HEIGHT_PLOT,
    WIDTH_PLOT,
    COLUMN_PLOT,
    COUNTER_PLOT,
    ROOFLINE,
    HISTOGRAM,
    DURATIONS,
    RANKS_PLOT,
    TREND,
)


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
