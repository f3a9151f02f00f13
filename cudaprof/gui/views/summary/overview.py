"""The first screen: the steady step by cause, the steps, the findings, the top kernels, and each device's whole run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.summary.overview import DeviceTimes, DeviceUse, device_times
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot, name_hit
from cudaprof.gui.plots.old_bars import Bar, BarList
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.views.summary.insights import Insights, colours_of
from cudaprof.gui.views.summary.split_bar import Part, paint_split_bar
from cudaprof.results.units import Unit, counted, duration, one_line, show
from cudaprof.system.progress import Progress

MOST_KERNELS = 10
MOST_TRANSFERS = 4
# With more calls than this, the window shows the rest of the overview before it has the steps and findings.
MOST_CALLS_AT_ONCE = 200_000
_FINDINGS_SHARE = 0.42
_TWO_COLUMNS_PX = 900
_BAR_PX = 22
_GAP_PX = 12
_AWAITED = Insights(notes=["That is the whole run, with set-up and warm-up. Its steady state and the findings follow."])
_EXPLANATIONS = {
    "Kernels": "At least one kernel ran.",
    "Draws": "The replayed draws, dispatches and copies, end to end.",
    "Copies": "A copy or a memset ran, and no kernel.",
    "Other work": "Only what the filter hides ran.",
    "Idle": "Nothing ran.",
}


class Overview(Figure):
    def __init__(self, subject: Subject, times: DeviceTimes) -> None:
        super().__init__(subject, "Where the GPU time went")
        self._times = times
        self.insights = Insights()
        self._parts: list[tuple[QRectF, Hit]] = []
        self._body = QRectF()
        totals = subject.totals
        order = totals.rows()
        rows = [row | {"row": n} for n, row in zip(order.tolist(), totals.take(order).to_pylist(), strict=True)]
        whole_ns = sum(row["total_ns"] or 0 for row in rows) or 1
        kernels, transfers = (
            [row for row in rows if (row["kind"] in ("kernel", "graph")) == is_] for is_ in (True, False)
        )
        listed = kernels[:MOST_KERNELS] + transfers[:MOST_TRANSFERS]
        bars = [
            Bar(
                row["name"],
                "",
                row["total_ns"],
                f"{show(row['total_ns'], Unit.DURATION)}   "
                f"{show(row['total_ns'] and 100 * row['total_ns'] / whole_ns, Unit.PERCENT)}   "
                f"{counted(row['calls'], 'call')}",
                subject.colours.of(row["name"]),
                partial(name_hit, subject, row["name"], row["row"]),
            )
            for row in sorted(listed, key=rows.index)
        ]
        self._top = BarList(subject, "", len(bars), bars.__getitem__, bars[0].value or 1, None)
        self._work = "Draws" if subject.trace.is_frame else "Kernels"
        self._heading = f"Top {self._work.lower()} and copies" if kernels else "Copies. No kernel ran"
        table = "Draws" if subject.trace.is_frame else "The Summary"
        self._rest = f"{table} has {len(rows) - len(bars):,} more." if len(rows) > len(bars) else ""

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        surface.painter.setClipRect(body)
        line, self._parts, self._body = surface.line_height, [], body
        at = QRectF(body.x(), body.y() - viewport.scroll_px, body.width(), line)
        # Set-up and warm-up make up most of many a run, so the whole of it leads only where there are no steps.
        steady_state = self.insights.steady_state
        if steady_state:
            at.translate(0, steady_state.paint(surface, at, self._parts) + _GAP_PX)
        else:
            self._paint_devices(surface, at)
        if chart := self.insights.chart:
            at.translate(0, chart.paint(surface, at) + _GAP_PX)
        for note in self.insights.notes:
            at.translate(0, surface.paragraph(at, note, surface.muted) + _GAP_PX / 2)
        bottom = at.y()
        whole_width = QRectF(at)
        if self.insights.findings:
            beside = at.width() >= _TWO_COLUMNS_PX
            column = QRectF(at.x(), at.y(), round(at.width() * _FINDINGS_SHARE) if beside else at.width(), line)
            bottom += self.insights.paint_findings(surface, column, self._parts)
            if beside:
                at.setLeft(column.right() + 2 * _GAP_PX)
            else:
                at.moveTop(bottom)
        surface.text(at, self._heading, bold=True)
        surface.text(at, self._rest, RIGHT, surface.muted)
        bars = QRectF(at.x(), at.bottom() + 2, at.width(), self._top.count * BarList.row_height(surface))
        self._top.chosen = self.chosen
        self._top.paint_body(surface, bars, Viewport())
        bottom = max(bars.bottom(), bottom)
        if steady_state:
            whole_width.moveTop(bottom + _GAP_PX)
            surface.text(whole_width, "The whole run, with set-up and warm-up", bold=True)
            whole_width.translate(0, line + 2)
            self._paint_devices(surface, whole_width)
            bottom = whole_width.y() - _GAP_PX
        self.overflow_px = max(round(bottom + viewport.scroll_px - body.bottom()), 0)

    def _paint_devices(self, surface: Surface, at: QRectF) -> None:
        """Moves the line `at` below them."""
        devices = self._times.devices
        for device in devices:
            # Work whose times are all unknown has no bar, since it did not take no time.
            if device.used and (device.kernel_ns or device.copy_ns or device.hidden_ns):
                at.moveTop(self._paint_device(surface, at, device) + _GAP_PX)
        unused = [str(device.device) for device in devices if not device.used]
        if unused and len(devices) > 1:
            surface.text(at, f"Devices without work: {', '.join(unused)}", colour=surface.muted)
            at.translate(0, surface.line_height + _GAP_PX)

    def _paint_device(self, surface: Surface, at: QRectF, device: DeviceUse) -> float:
        """Gives where it ends below."""
        trace = self.subject.trace
        kernels, copies, idle = colours_of(surface)
        times = [(self._work, device.kernel_ns, kernels)]
        if not trace.is_frame:
            times.append(("Copies", device.copy_ns, copies))
        if device.hidden_ns:
            times.append(("Other work", device.hidden_ns, surface.mixed(0.3).rgb()))
        basis = "of GPU work; idle time is not known"
        if device.idle_ns is not None and not trace.is_frame:
            times.append(("Idle", device.idle_ns, idle))
            basis = "in the filter's time span" if trace.filter.span else "from the first GPU work to the last"
        parts = [Part(title, ns, colour, _EXPLANATIONS[title]) for title, ns, colour in times]

        name = one_line(f"Device {device.device}: {device.name}" if device.name else f"Device {device.device}")
        surface.text(at, name)
        rest = at.adjusted(surface.width_of(name) + 20, 0, 0, 0)
        surface.text(rest, f"{duration(sum(part.ns for part in parts))} {basis}", RIGHT, surface.muted)
        return paint_split_bar(surface, QRectF(at.x(), at.bottom() + 2, at.width(), _BAR_PX), parts, self._parts)

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        if not self._body.contains(point):
            return None
        found = next((hit for rect, hit in self._parts if rect.contains(point)), None)
        return (
            found or (self.insights.chart and self.insights.chart.hit(point)) or self._top.hit_body(point, Viewport())
        )

    def remainder(self) -> Callable[[Progress], Insights] | None:
        return partial(Insights.of, self.subject.trace, self.subject.style) if self.insights is _AWAITED else None

    def complete(self, remainder: Insights) -> None:
        self.insights = remainder


def overview(subject: Subject, options: Options, progress: Progress) -> Figure:
    if not len(subject.totals):
        raise NothingToPlot(NO_WORK)
    figure = Overview(subject, device_times(subject.trace, progress))
    is_small = sum(subject.totals.data["calls"].to_pylist()) <= MOST_CALLS_AT_ONCE
    figure.complete(Insights.of(subject.trace, subject.style, progress) if is_small else _AWAITED)
    return figure
