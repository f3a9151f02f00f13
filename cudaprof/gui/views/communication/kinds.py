"""The declaration of the bandwidth plot."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption
from cudaprof.trace.needs import Need

BUS = PlotOption(
    "bus",
    "Bus bandwidth",
    default=True,
    explanation="What each rank's link carried. Without it, the algorithm bandwidth: the buffer over the time.",
)
BANDWIDTH_PLOT = PlotKind(
    "bandwidth",
    "Bandwidth",
    factory="cudaprof.gui.views.communication.bandwidth_plot:BandwidthPlot",
    options=(BUS, LEGEND),
    needs=(Need.TIMESTAMPS,),
)
