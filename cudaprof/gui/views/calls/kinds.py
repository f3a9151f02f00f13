"""The declarations of the plots of single calls."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import CPU_TIME, HEIGHT_ZOOM, LEGEND, PlotOption

_SHARED_SCALE = PlotOption(
    "shared-scale",
    "Scale shared between sessions",
    default=False,
    explanation="The axis reaches the longest call of any session.",
)
_PLACE = PlotOption(
    "place",
    "Place bars",
    default="timestamp",
    explanation="Where they ran, or end to end without the gaps.",
    choices={"timestamp": "At their timestamps", "order": "In order"},
)
_SPLIT = PlotOption(
    "split",
    "Split",
    default="none",
    explanation="A lane for each device or stream.",
    choices={"none": "Not at all", "device": "By device", "stream": "By stream"},
)
_OCCUPANCY = PlotOption(
    "occupancy",
    "Occupancy as height",
    default=False,
    explanation="A full lane is 100%. Work without an occupancy is a thin line.",
)
_KERNEL = PlotOption(
    "kernel",
    "Kernel",
    default="",
    explanation="A kernel or a copy. Unless one is named, the kernel with the most time.",
)

HEIGHT_PLOT = PlotKind(
    "height",
    "Height Plot",
    factory="cudaprof.gui.views.calls.height:HeightPlot",
    options=(HEIGHT_ZOOM, CPU_TIME, _SHARED_SCALE, LEGEND),
)
WIDTH_PLOT = PlotKind(
    "width",
    "Width Plot",
    factory="cudaprof.gui.views.calls.width:WidthPlot",
    options=(_PLACE, _SPLIT, CPU_TIME, _OCCUPANCY, LEGEND),
)
HISTOGRAM = PlotKind(
    "histogram",
    "Histogram",
    factory="cudaprof.gui.views.calls.durations:Histogram",
    options=(_KERNEL, LEGEND),
)
DURATIONS = PlotKind(
    "durations",
    "Durations over Time",
    factory="cudaprof.gui.views.calls.durations:OverTime",
    options=(_KERNEL, LEGEND),
)
