"""The width plot: a bar for each call, whose width is the call's duration."""

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.timeline.lanes import Item, span_of
from cudaprof.analysis.timeline.width import width_lanes
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.views.calls.hits import NO_CPU_TIME, Calls
from cudaprof.gui.views.timeline.drawings import BarDrawing
from cudaprof.gui.views.timeline.lanes import LanePlot
from cudaprof.gui.views.timeline.shelves import Shelf
from cudaprof.gui.views.timeline.tracks import labels_of_keys
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need

# Where there is room, a row grows to at most the height of this many lines of text.
_MOST_ROW_LINES = 6
_CPU_ROW_SCALE = 0.5
# Work without an occupancy is drawn as if it had this occupancy.
_THIN_LINE_PERCENT = 2
_NO_OCCUPANCY = "No kernel here ran on a device whose architecture cudaprof knows."


class WidthPlot(LanePlot):
    """Lanes of GPU time, and optionally thin lanes of CPU time, all in one `Shelf` (a group of lanes)."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        calls = Calls(subject, progress)
        self._calls = calls
        # Each bar then begins where the one before it ends, and not when its call began.
        is_end_to_end = options["place"] == "order" or Need.TIMESTAMPS not in subject.trace.offers
        with_cpu = options["cpu"] and calls.has_cpu_time
        title = "Calls end to end" if is_end_to_end else "Calls over time"

        occupancies = _occupancy_of_shapes(calls)
        # Each bar's height as a share of its row's. With None, all bars fill their rows.
        heights = None
        if options["occupancy"] and occupancies is not None:
            heights = occupancies
            title += ", as high as their occupancy"

        drawings = []
        label = labels_of_keys(calls.names, subject)
        for lanes in width_lanes(subject.trace, is_end_to_end, options["split"], with_cpu, progress):
            drawings.append(BarDrawing(lanes.gpu, calls.colour_of_shape, label=label, heights=heights))
            if lanes.cpu:
                drawings.append(BarDrawing(lanes.cpu, calls.colour_of_shape, scale=_CPU_ROW_SCALE))
        span = span_of(drawing.lane for drawing in drawings)
        assert span, "`Calls` has raised unless some call has times."
        domain = Domain.of_time((span.start_ns, span.end_ns), is_clock=not is_end_to_end)
        only_shelf = Shelf(key="", title="", drawings=drawings)
        super().__init__(subject, title, domain, [only_shelf])

        self.make_legend()
        if not calls.has_cpu_time:
            self.unavailable["cpu"] = NO_CPU_TIME
        if occupancies is None:
            self.unavailable["occupancy"] = _NO_OCCUPANCY

    def row_px(self) -> float:
        return min(max(self.filling_row_px(), super().row_px()), _MOST_ROW_LINES * self.chart.look.line_height)

    def describe(self, item: Item) -> Hit:
        return self._calls.hit(item.index, handle=item)


def _occupancy_of_shapes(calls: Calls) -> NDArray[np.floating] | None:
    """Returns an occupancy from 0 to 1 for each *shape*, or None if none is known.

    Calls that agree in all but their times share a shape. So a bar's colour and height are kept once for each shape.
    """
    percents = calls.work.shapes["occupancy_percent"]
    if percents.null_count == len(percents):
        return None
    shares: NDArray[np.floating] = np.asarray(percents.fill_null(_THIN_LINE_PERCENT)) / 100
    return shares
