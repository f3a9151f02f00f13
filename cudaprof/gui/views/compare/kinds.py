"""The declarations of the plots that show more than one session."""

from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption

# This value of the option "step" picks, in each session, the steady step whose time is closest to the median.
TYPICAL = "typical"

_KERNEL = PlotOption(
    "kernel",
    "Kernel",
    default="",
    explanation="A call of a kernel or a copy. Unless one is named, the steady step.",
)
_GROUPING = PlotOption(
    "by",
    "A pair for each",
    default=Grouping.KERNELS.value,
    explanation="They are ordered by how much time they gained or lost.",
    choices={"kernels": "Kernel", "families": "Family", "ranges": "NVTX range"},
)
_STEP = PlotOption(
    "step",
    "Step",
    default=TYPICAL,
    explanation="A step's number, or each session's steady step closest to its median.",
)

TREND = PlotKind(
    "trend",
    "Across Sessions",
    factory="cudaprof.gui.views.compare.trend:trend_plot",
    options=(_KERNEL, LEGEND),
)
COMPARISON = PlotKind(
    "comparison",
    "Comparison Plot",
    factory="cudaprof.gui.views.compare.comparison_plot:ComparisonPlot",
    options=(_GROUPING, LEGEND),
)
ALIGNED = PlotKind(
    "aligned",
    "Aligned Timelines",
    factory="cudaprof.gui.views.compare.aligned:AlignedTimelines",
    options=(_STEP, LEGEND),
)
