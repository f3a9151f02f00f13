"""The declarations of the plots that show more than one session."""

from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, Option

# The choice of the option "step" that stands for each session's steady step closest to its median.
TYPICAL = "typical"

_KERNEL = Option(
    "kernel",
    "Kernel",
    "",
    "A call of a kernel or a copy. Unless one is named, the steady step.",
)
_GROUPING = Option(
    "by",
    "A pair for each",
    Grouping.KERNELS.value,
    "They are ordered by how much time they gained or lost.",
    {"kernels": "Kernel", "families": "Family", "ranges": "NVTX range"},
)
_STEP = Option(
    "step",
    "Step",
    TYPICAL,
    "A step's number, or each session's steady step closest to its median.",
)

TREND = PlotKind(
    "trend",
    "Across Sessions",
    "cudaprof.gui.views.compare.trend:trend_plot",
    (_KERNEL, LEGEND),
)
COMPARISON = PlotKind(
    "comparison",
    "Comparison Plot",
    "cudaprof.gui.views.compare.comparison_plot:ComparisonPlot",
    (_GROUPING, LEGEND),
)
ALIGNED = PlotKind(
    "aligned",
    "Aligned Timelines",
    "cudaprof.gui.views.compare.aligned:AlignedTimelines",
    (_STEP, LEGEND),
)
