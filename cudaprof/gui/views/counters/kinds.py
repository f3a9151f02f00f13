"""The declarations of the counter plot and the roofline."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption

# This value of the option "call" plots the mean of all of a kernel's calls.
MEAN = "mean"

_KERNEL = PlotOption(
    "kernel",
    "Kernel",
    default="",
    explanation="Unless one is named, the kernel with the most time that has counters.",
)
_CALL = PlotOption(
    "call",
    "Call",
    default=MEAN,
    explanation="The mean of the kernel's calls, or one call by its row in the profiler output.",
)
_UNIT = PlotOption(
    "unit",
    "Unit",
    default="",
    explanation="Only counters of one unit can share an axis. Unless one is named, the commonest.",
)

COUNTER_PLOT = PlotKind(
    "counters",
    "Counter Plot",
    factory="cudaprof.gui.views.counters.counter_plot:counter_plot",
    options=(_KERNEL, _CALL, _UNIT, LEGEND),
    needs_counters=True,
)
ROOFLINE = PlotKind(
    "roofline",
    "Roofline",
    factory="cudaprof.gui.views.counters.roofline:RooflinePlot",
    options=(LEGEND,),
    needs_counters=True,
)
