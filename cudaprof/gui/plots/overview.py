"""The first screen: each device's time in kernels, copies and idle, the steps, the findings, and the top kernels."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.overview import DeviceTimes, DeviceUse, device_times
from cudaprof.gui.plots.bars import Bar, BarList
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.insights import Insights, colours_of
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.summary import name_hit
from cudaprof.gui.plots.surface import RIGHT, SWATCH, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.subject import Subject
from cudaprof.progress import Progress
from cudaprof.trace.units import Unit, counted, duration, one_line, show

MOST_KERNELS = 10
MOST_TRANSFERS = 4
# With more calls than this, the window shows the rest of the overview before it has the steps and findings.
MOST_CALLS_AT_ONCE = 200_000
_FINDINGS_SHARE = 0.42
_TWO_COLUMNS_PX = 900
_BAR_PX = 22
_GAP_PX = 12
_AWAITED = Insights(notes=["Steps and findings follow once the GPU work is read."])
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
        for device in self._times.devices:
            if device.used:
                at.translate(0, self._paint_device(surface, at, device) + _GAP_PX)
        if unused := [
            str(device.device) for device in self._times.devices if not device.used and len(self._times.devices) > 1
        ]:
            surface.text(at, f"Devices without work: {', '.join(unused)}", colour=surface.muted)
            at.translate(0, line + _GAP_PX)
        if chart := self.insights.chart:
            at.translate(0, chart.paint(surface, at) + _GAP_PX)
        for note in self.insights.notes:
            at.translate(0, surface.paragraph(at, note, surface.muted) + _GAP_PX / 2)
        bottom = at.y()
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
        self.overflow_px = max(round(max(bars.bottom(), bottom) + viewport.scroll_px - body.bottom()), 0)

    def _paint_device(self, surface: Surface, at: QRectF, device: DeviceUse) -> float:
        line = surface.line_height
        name = one_line(f"Device {device.device}" + f": {device.name}" * bool(device.name))
        basis = "in the filter's time span" if self.subject.trace.filter.span else "from the first GPU work to the last"
        idle_ns = device.idle_ns
        is_frame = self.subject.trace.is_frame
        if idle_ns is None or is_frame:
            idle_ns, basis = None, "of GPU work; idle time is not known"
        whole_ns = device.kernel_ns + device.copy_ns + device.hidden_ns + (idle_ns or 0)
        surface.text(at, name)
        rest = at.adjusted(surface.width_of(name) + 20, 0, 0, 0)
        surface.text(rest, f"{duration(whole_ns)} {basis}", RIGHT, surface.muted)
        x, key = at.x(), QRectF(at.x(), at.bottom() + _BAR_PX + 5, 0, line)
        kernels, copies, idle = colours_of(surface)
        hidden = [("Other work", device.hidden_ns, surface.mixed(0.3).rgb())] * bool(device.hidden_ns)
        busy = (self._work, device.kernel_ns, kernels), *[("Copies", device.copy_ns, copies)] * (not is_frame)
        for title, ns, colour in (*busy, *hidden, *([] if idle_ns is None else [("Idle", idle_ns, idle)])):
            share = ns / max(whole_ns, 1)
            part = QRectF(x, at.bottom() + 2, max(share * at.width(), bool(ns)), _BAR_PX)
            surface.painter.fillRect(part, QColor(colour))
            text = f"{title} {duration(ns)} ({show(100 * share, Unit.PERCENT)})"
            key.setWidth(SWATCH + 5 + surface.width_of(text))
            surface.swatch(key.x(), key.center().y(), colour)
            surface.text(key.adjusted(SWATCH + 5, 0, 0, 0), text)
            self._parts += [(QRectF(rect), Hit(f"{text}. {_EXPLANATIONS[title]}")) for rect in (part, key)]
            x = part.right()
            key.translate(key.width() + 18, 0)
        return key.bottom() - at.y()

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
