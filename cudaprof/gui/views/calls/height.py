"""The height plot: a bar for each call, in order, whose height is the call's duration."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.calls.peaks import EMPTY
from cudaprof.analysis.calls.series import call_peaks, longest_call_ns
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import colours
from cudaprof.gui.look.colours import Argb
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.views.calls.hits import NO_CPU_TIME, Calls
from cudaprof.results.units import Unit, counted
from cudaprof.sessions.opening import open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask

# On the axis, calls are counted from 1, and each stands centred on its number.
_FIRST_CALL_STARTS_AT = 0.5
_FEWEST_CALLS_IN_VIEW = 8
# The y axis reaches this factor above the longest call.
_HEADROOM = 1.02
# A bar that is at least this wide leaves its last pixel blank.
_GAPS_FROM_PX = 4
# The height of the mark on a bar that the top of the plot cuts off.
_TIP_PX = 3
_TRANSPARENT = np.uint32(0)


class HeightPlot(Plot):
    """A bar for each call. Where several share a pixel, the longest is drawn, so no outlier is hidden.

    The y axis ends at `top_ns`. A hit's `handle` is the index of its call.
    """

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._calls = Calls(subject, progress)
        with_cpu = options["cpu"] and self._calls.has_cpu_time
        title = "GPU and CPU time of each call" if with_cpu else "GPU time of each call"
        room_for_calls = max(len(self._calls.events), _FEWEST_CALLS_IN_VIEW)
        extent = (_FIRST_CALL_STARTS_AT, _FIRST_CALL_STARTS_AT + room_for_calls)
        super().__init__(subject, title, Domain(extent, least_width=_FEWEST_CALLS_IN_VIEW))

        # A `Peaks` index finds the longest call in any range of calls, without visiting every call.
        self._gpu_peaks = call_peaks(subject.trace, "gpu_ns", progress)
        self._cpu_peaks = None
        fields: tuple[str, ...] = ("gpu_ns",)
        longest_ns = max(int(self._gpu_peaks.values.max()), 1)
        if with_cpu:
            self._cpu_peaks = call_peaks(subject.trace, "cpu_ns", progress)
            fields = ("cpu_ns", "gpu_ns")
            longest_ns = max(longest_ns, int(self._cpu_peaks.values.max()))
        if options["shared-scale"]:
            longest_ns = max(longest_ns, _longest_of_peers_ns(subject, fields, progress))
        self.top_ns = longest_ns * _HEADROOM / int(options["zoom"])

        if with_cpu:
            self.make_legend(("CPU time", colours.CPU_TIME))
        else:
            self.make_legend()
        if not self._calls.has_cpu_time:
            self.unavailable["cpu"] = NO_CPU_TIME

    def populate(self) -> None:
        self.chart.add_x_axis(Unit.COUNT, "Calls, in the order they began")
        self.chart.add_y_axis(Unit.DURATION, (0, self.top_ns))
        self.chart.paint_area_with(self._paint_calls)

    def _calls_between(self, edges: NDArray[np.floating]) -> tuple[Integers, Integers]:
        """Returns, for each column between two of these x coordinates, its first call and the one after its last."""
        call_at_edge = np.floor(edges - _FIRST_CALL_STARTS_AT).astype(np.int64)
        first = call_at_edge[:-1]
        # Zoomed in, a column may lie within a single call, and must still show that call.
        after = np.maximum(call_at_edge[1:], first + 1)
        count = len(self._calls.events)
        return first.clip(0, count), after.clip(0, count)

    def _paint_calls(self, surface: Surface) -> None:
        if self.chosen and self.chosen.handle is not None:
            self._highlight(surface, self.chosen.handle)
        columns = round(self.chart.area.width())
        calls_per_column = self.chart.place.width / columns
        # The columns lie on a grid that does not move with the view, or panning would make them shimmer.
        first_column = round(self.chart.place.start / calls_per_column)
        first, after = self._calls_between((first_column + np.arange(columns + 1)) * calls_per_column)
        has_bar = first < after
        if 1 / calls_per_column >= _GAPS_FROM_PX:
            is_last_column_of_call = first[1:] != first[:-1]
            has_bar[:-1] &= ~is_last_column_of_call

        # The CPU time is painted first, and so shows as a cap above the GPU time.
        if self._cpu_peaks:
            cpu_ns = self._cpu_peaks.values[self._cpu_peaks.find(first, after)]
            self._paint_bars(surface, cpu_ns, np.uint32(colours.OPAQUE | colours.CPU_TIME), has_bar & (cpu_ns > 0))
        longest = self._gpu_peaks.find(first, after)
        bar_colours = self._calls.colour_of_shape[self._calls.events.keys[longest]]
        self._paint_bars(surface, self._gpu_peaks.values[longest], bar_colours, has_bar)

    def _paint_bars(self, surface: Surface, times_ns: Integers, bar_colours: Argb | np.uint32, has_bar: Mask) -> None:
        """Paints a bar in each column where `has_bar` is true, and marks the tips of bars that are cut off."""
        area = self.chart.area
        heights = times_ns / self.top_ns
        surface.bars(area, np.where(has_bar, bar_colours, _TRANSPARENT), heights)
        is_cut_off = has_bar & (heights > 1)
        if is_cut_off.any():
            tips = QRectF(area.x(), area.y(), area.width(), _TIP_PX)
            surface.strip(tips, np.where(is_cut_off, np.uint32(surface.ink.rgb()), _TRANSPARENT))

    def _highlight(self, surface: Surface, index: int) -> None:
        rect = QRectF(self.chart.area)
        rect.setLeft(self.chart.x_of(_FIRST_CALL_STARTS_AT + index) - 1)
        rect.setRight(self.chart.x_of(_FIRST_CALL_STARTS_AT + index + 1) + 1)
        surface.highlight(rect)

    def hit_at(self, point: QPointF) -> Hit | None:
        if not self.chart.area.contains(point):
            return None
        pixel_edges = np.array([self.chart.value_at(point.x()), self.chart.value_at(point.x() + 1)])
        first, after = self._calls_between(pixel_edges)
        index = int(self._gpu_peaks.find(first, after)[0])
        if index == EMPTY:
            return None
        which_call = f"{index + 1:,}"
        calls_in_pixel = int(after[0] - first[0])
        if calls_in_pixel > 1:
            which_call += f", the longest of {calls_in_pixel:,} here"
        hit = self._calls.hit(index, handle=index)
        return replace(hit, facts=[("Call", which_call), *hit.facts])

    def measure(self, length: float) -> str:
        return counted(round(length), "call")


def _longest_of_peers_ns(subject: Subject, fields: tuple[str, ...], progress: Progress) -> int:
    """Returns the largest time in the columns `fields`, over all runs of all open sessions (the peers)."""
    remembered = subject.trace.whole.results
    longest_ns = 0
    for peer in subject.peers:
        for run in peer.session.runs:
            work_out = partial(_longest_of_run_ns, peer, run, fields, progress)
            longest_ns = max(longest_ns, remembered.recall((peer, run, fields), work_out))
    return longest_ns


def _longest_of_run_ns(peer: Entry, run: int, fields: tuple[str, ...], progress: Progress) -> int:
    try:
        trace = open_run(peer.file, peer.session, run).trace
        return max(longest_call_ns(trace, field, progress) for field in fields)
    except CudaprofError:
        # A session that cannot be opened has no plot to be compared with.
        return 0
