"""The declaration of the flame graph."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption

LIBRARIES = PlotOption(
    "libraries",
    "Library frames",
    default=False,
    explanation="Also shows the functions of Python, PyTorch and other installed packages.",
)

FLAME_GRAPH = PlotKind(
    "flame",
    "Flame Graph",
    factory="cudaprof.gui.views.code.flame_plot:FlamePlot",
    options=(LIBRARIES, LEGEND),
)
