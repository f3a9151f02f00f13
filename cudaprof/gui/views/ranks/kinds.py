"""The declaration of the ranks plot."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.reports.ranks import NO_RANKS
from cudaprof.trace.needs import Need

RANKS_PLOT = PlotKind(
    "ranks",
    "Ranks",
    factory="cudaprof.gui.views.ranks.ranks_plot:ranks_plot",
    needs=(Need.TIMESTAMPS,),
    why_unmet=lambda trace: NO_RANKS,
)
