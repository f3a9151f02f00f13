"""The declaration of the timeline as a view."""

from dataclasses import replace

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption
from cudaprof.trace.needs import Need, why_lacking

_AXIS = PlotOption(
    "axis",
    "Time counts from",
    default="capture",
    explanation="A click sets the cursor: at the start of the event under it, if there is one.",
    choices={"capture": "The capture's start", "cursor": "The cursor", "viewport": "The viewport's start"},
)

# The key of an option that only the window sets. It lets the figure leave out the tracks that take long to load.
AS_DRAFT = "draft"

TIMELINE = PlotKind(
    "timeline",
    "Timeline",
    factory="cudaprof.gui.views.timeline.figure:TimelineFigure",
    options=(_AXIS, replace(LEGEND, is_off_in_window=True)),
    needs=(Need.TIMESTAMPS,),
    why_unmet=lambda trace: why_lacking(trace, Need.TIMESTAMPS),
)
