"""The declarations of the plots of single calls."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import CPU_TIME, HEIGHT_ZOOM, LEGEND, Option

_SHARED_SCALE = Option(
    "shared-scale",
    "Scale shared between sessions",
    False,
    "The axis reaches the longest call of any session.",
)
_PLACE = Option(
    "place",
    "Place bars",
    "timestamp",
    "Where they ran, or end to end without the gaps.",
    {"timestamp": "At their timestamps", "order": "In order"},
)
_SPLIT = Option(
    "split",
    "Split",
    "none",
    "A lane for each device or stream.",
    {"none": "Not at all", "device": "By device", "stream": "By stream"},
)
_OCCUPANCY = Option(
    "occupancy",
    "Occupancy as height",
    False,
    "A full lane is 100%. Work without an occupancy is a thin line.",
)
_KERNEL = Option(
    "kernel",
    "Kernel",
    "",
    "A kernel or a copy. Unless one is named, the kernel with the most time.",
)

HEIGHT_PLOT = PlotKind(
    "height",
    "Height Plot",
    "cudaprof.gui.views.calls.height:HeightPlot",
    (HEIGHT_ZOOM, CPU_TIME, _SHARED_SCALE, LEGEND),
)
WIDTH_PLOT = PlotKind(
    "width",
    "Width Plot",
    "cudaprof.gui.views.calls.width:WidthPlot",
    (_PLACE, _SPLIT, CPU_TIME, _OCCUPANCY, LEGEND),
)
HISTOGRAM = PlotKind(
    "histogram",
    "Histogram",
    "cudaprof.gui.views.calls.durations:Histogram",
    (_KERNEL, LEGEND),
)
DURATIONS = PlotKind(
    "durations",
    "Durations over Time",
    "cudaprof.gui.views.calls.durations:OverTime",
    (_KERNEL, LEGEND),
)
