"""The declaration of the timeline as a view."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, Option
from cudaprof.trace.needs import Need, why_lacking

_AXIS = Option(
    "axis",
    "Time counts from",
    "capture",
    "A click sets the cursor: at the start of the event under it, if there is one.",
    {"capture": "The capture's start", "cursor": "The cursor", "viewport": "The viewport's start"},
)

TIMELINE = PlotKind(
    "timeline",
    "Timeline",
    "cudaprof.gui.views.timeline.figure:TimelineFigure",
    (_AXIS, LEGEND),
    needs=(Need.TIMESTAMPS,),
    why_unmet=lambda trace: why_lacking(trace, Need.TIMESTAMPS),
)
