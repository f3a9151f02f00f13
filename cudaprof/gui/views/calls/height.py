"""The height plot: a bar for each call, in order, as tall as it took long."""

from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.calls.series import call_peaks, longest_call
from cudaprof.analysis.timeline.rows import NOTHING
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.axes import X_TICK_PX, paint_frame, paint_x_axis, ticks
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.options import CPU_TIME, Option, Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.viewport import Domain, Viewport
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.views.calls.hits import NO_CPU_TIME, Calls
from cudaprof.results.units import Unit, counted
from cudaprof.sessions.opening import open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers

HEIGHT_ZOOM = Option(
    "zoom",
    "Height zoom",
    "1",
    "Stretches the bars. Those that are cut off have their tips marked.",
    {str(n): f"{n:,}×" for power in range(5) for n in (10**power, 2 * 10**power, 5 * 10**power)},
    remembered=False,
)
OPTIONS = (
    HEIGHT_ZOOM,
    CPU_TIME,
    Option("shared-scale", "Scale shared between sessions", False, "The axis reaches the longest call of any session."),
)
_LEAST_CALLS = 8
_GAP_FROM_PX = 4
_TIP_PX = 3


class HeightPlot(Figure):
    """Where several calls share a pixel, the longest is drawn, so no outlier is hidden."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._calls = calls = Calls(subject, progress)
        calls.require_some()
        extent = (0.5, max(len(calls.events), _LEAST_CALLS) + 0.5)
        with_cpu = options["cpu"] and calls.has_cpu_time
        title = f"{'GPU and CPU' if with_cpu else 'GPU'} time of each call"
        super().__init__(subject, title, Domain(extent, extent, _LEAST_CALLS))
        keys = ("cpu_ns", "gpu_ns") if with_cpu else ("gpu_ns",)
        self._peaks = {key: call_peaks(subject.trace, key, progress) for key in keys}
        longest = [int(peaks.values.max()) for peaks in self._peaks.values()]
        if options["shared-scale"]:
            longest += _longest_of_peers(subject, keys, progress)
        self.top_ns = max(*longest, 1) * 1.02 / int(options["zoom"])
        self.list_names(*[("CPU time", colours.CPU_TIME)] * with_cpu)
        if not calls.has_cpu_time:
            self.unavailable["cpu"] = NO_CPU_TIME

    def _calls_between(self, edges: Integers | np.ndarray) -> tuple[Integers, Integers]:
        """Call n, counted from 1, stands from n - 0.5 to n + 0.5."""
        at = np.floor(edges - 0.5).astype(np.int64)
        count = len(self._calls.events)
        return at[:-1].clip(0, count), np.maximum(at[1:], at[:-1] + 1).clip(0, count)

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        area = self.area = paint_frame(surface, body, self.top_ns, Unit.DURATION, "Calls, in the order they began")
        marks = ticks(viewport.start, viewport.end, area.width() / X_TICK_PX, Unit.COUNT)
        paint_x_axis(surface, area, area.bottom() + 2, marks)
        columns = max(round(area.width()), 1)
        step = viewport.width / columns
        first, after = self._calls_between((round(viewport.start / step) + np.arange(columns + 1)) * step)
        if self.chosen and self.chosen.mark is not None:
            left, right = (viewport.x_of(self.chosen.mark + side, area) for side in (0.5, 1.5))
            surface.highlight(QRectF(left - 1, area.y(), right - left + 2, area.height()).intersected(area))
        gap = np.append(first[1:] != first[:-1], False) & (1 / step >= _GAP_FROM_PX)
        for key, peaks in self._peaks.items():
            found = peaks.find(first, after)
            shown = (found != NOTHING) & ~gap
            tops = peaks.values[found] / self.top_ns
            if key == "gpu_ns":
                colour = self._calls.colour_of_shape[self._calls.events.keys[found]]
            else:
                colour, shown = np.asarray(colours.OPAQUE | colours.CPU_TIME, np.uint32), shown & (tops > 0)
            surface.bars(area, colour * shown, tops)
            if (cut := shown & (tops > 1)).any():
                surface.strip(QRectF(area.x(), area.y(), area.width(), _TIP_PX), np.uint32(surface.ink.rgb()) * cut)

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        if not self.area.contains(point):
            return None
        first, after = self._calls_between(np.array([viewport.value_at(point.x() + n, self.area) for n in (0, 1)]))
        (index,), (count,) = self._peaks["gpu_ns"].find(first, after).tolist(), (after - first).tolist()
        place = f"{index + 1:,}" + f", the longest of {count:,} here" * (count > 1)
        return None if index == NOTHING else self._calls.hit(index, index, ("Call", place))

    def measure(self, length: float) -> str:
        return counted(round(length), "call")


def _longest_of_peers(subject: Subject, keys: tuple[str, ...], progress: Progress) -> list[int]:
    def longest_of(peer: Entry, run: int) -> list[int]:
        with suppress(CudaprofError):  # A session that cannot be opened has no plot to be compared with.
            trace = open_run(peer.file, peer.session, run).trace
            return [longest_call(trace, key, progress) for key in keys]
        return []

    runs = ((peer, run) for peer in subject.peers for run in peer.session.runs)
    recall = subject.trace.whole.results.recall
    return [ns for peer, run in runs for ns in recall((peer, run, keys), partial(longest_of, peer, run))]
