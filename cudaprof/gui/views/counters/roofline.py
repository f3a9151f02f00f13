"""The roofline plot, on logarithmic axes."""

import math

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from cudaprof.analysis.counters.kernels import Row
from cudaprof.analysis.counters.roofline import roofline, why_no_roofline
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.axes import paint_x_axis
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import CENTRE, RIGHT, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, counted, one_line, show
from cudaprof.system.progress import Progress

# A kernel whose data stays in the caches has no end of intensity, and is drawn at this one.
MOST_INTENSITY = 1e5
_LABELLED = 12
_FACTS = (c.TOTAL, c.BOUND, c.PIPE, c.FLOPS, c.INTENSITY, c.DRAM, c.SM, c.MEMORY, c.ACHIEVED)


def _intensity(row: Row) -> float:
    return float(min(row.get(c.INTENSITY.key) or MOST_INTENSITY, MOST_INTENSITY))


def _decades(values: list[float]) -> range:
    return range(math.floor(math.log10(min(values) / 1.5)), math.ceil(math.log10(max(values) * 1.5)) + 1)


class RooflinePlot(Figure):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        super().__init__(subject, "Roofline")
        if not subject.trace.has("counters"):
            raise NothingToPlot("No hardware counter was recorded.")
        if not (found := roofline(subject.trace, subject.style, progress)):
            raise NothingToPlot(why_no_roofline(subject.trace, progress))
        if not found.points:
            raise NothingToPlot("No counted kernel has a floating-point rate.")
        self.roofline = found
        ridges = [peak / found.dram_bytes_per_s for peak in found.peaks.values()]
        self._x = _decades([*map(_intensity, found.points), *(ridge * n for ridge in ridges for n in (0.1, 10))])
        self._y = _decades(
            [*(row[c.FLOPS.key] for row in found.points), *(p * n for p in found.peaks.values() for n in (0.1, 1))]
        )
        self._dots: list[tuple[QPointF, float]] = []
        self.list_names(names=list(dict.fromkeys(row["name"] for row in found.points)))

    def _at(self, flops_per_byte: float, flops_per_s: float) -> QPointF:
        x, y = ((math.log10(v) - d[0]) / (d[-1] - d[0]) for v, d in ((flops_per_byte, self._x), (flops_per_s, self._y)))
        return QPointF(self.area.x() + x * self.area.width(), self.area.bottom() - y * self.area.height())

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        line = surface.line_height
        area = self.area = body.adjusted(surface.width_of("1.00 GFLOP/s") + 14, line / 2, -24, -2 * line)
        for power in self._y:
            y, label = round(self._at(1, 10.0**power).y()), show(10.0**power, Unit.FLOPS)
            surface.fill(area.x(), y, area.width(), 1, surface.grid)
            surface.text(QRectF(body.x(), y - line / 2, area.x() - body.x() - 8, line), label, RIGHT, surface.muted)
        marks = [(at / (len(self._x) - 1), show(10.0**power, Unit.NUMBER)) for at, power in enumerate(self._x)]
        paint_x_axis(surface, area, area.bottom() + 2, marks)
        others = len(self.roofline.without_arithmetic)
        left_out = f". Not shown: {counted(others, 'kernel')} without a floating-point rate" * bool(others)
        title = QRectF(area.x(), area.bottom() + line, area.width(), line)
        surface.text(title, f"Operations for each byte of DRAM traffic{left_out}", CENTRE, surface.muted)
        surface.painter.setClipRect(area.adjusted(0, -line / 2, 24, 0))
        surface.painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_kernels(surface, self._paint_roofs(surface))

    def _paint_roofs(self, surface: Surface) -> list[QRectF]:
        """Gives the room that their labels took."""
        dram, line, taken = self.roofline.dram_bytes_per_s, surface.line_height, []
        left, right = 10.0 ** self._x[0], 10.0 ** self._x[-1]
        by_peak: dict[str, list[str]] = {}
        for title, peak in self.roofline.peaks.items():
            by_peak.setdefault(show(peak, Unit.FLOPS), []).append(title)
            surface.painter.setPen(QPen(surface.muted, 1.5))
            ridge = self._at(peak / dram, peak)
            surface.painter.drawLines(
                [QLineF(self._at(left, left * dram), ridge), QLineF(ridge, self._at(right, peak))]
            )
        for rate, titles in by_peak.items():
            text, peak = f"{', '.join(titles)}: {rate}", self.roofline.peaks[titles[0]]
            corner = self._at(peak / dram, peak)
            taken.append(
                QRectF(corner.x() - surface.width_of(text) - 12, corner.y() - line + 4, surface.width_of(text), line)
            )
            surface.text(taken[-1], text, RIGHT, surface.muted)
        lowest = min(self.roofline.peaks.values()) / 8
        text, slope = f"DRAM: {show(dram, Unit.BANDWIDTH)}", self._at(lowest / dram, lowest)
        taken.append(
            QRectF(
                max(slope.x() - surface.width_of(text) - 8, self.area.x() + 4),
                slope.y() - line,
                surface.width_of(text),
                line,
            )
        )
        surface.text(taken[-1], text, RIGHT, surface.muted)
        return taken

    def _paint_kernels(self, surface: Surface, taken: list[QRectF]) -> None:
        """A dot's area follows the kernel's time."""
        points, painter = self.roofline.points, surface.painter
        most_ns = points[0]["total_ns"] or 1
        self._dots = [
            (self._at(_intensity(row), row[c.FLOPS.key]), 3.5 + 7 * math.sqrt((row["total_ns"] or 0) / most_ns))
            for row in points
        ]
        for at, (row, (centre, radius)) in enumerate(zip(points, self._dots, strict=True)):
            chosen = self.chosen and self.chosen.mark == at
            painter.setPen(QPen(theme.ACCENT, 3) if chosen else QPen(surface.background, 1))
            painter.setBrush(QColor(self.subject.colours.of(row["name"])))
            painter.drawEllipse(centre, radius, radius)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        taken += [QRectF(centre.x() - r, centre.y() - r, 2 * r, 2 * r) for centre, r in self._dots]
        for row, (centre, radius) in zip(points[:_LABELLED], self._dots, strict=False):
            text = one_line(self.subject.short_names.within(32)[row["name"]])
            width = surface.width_of(text)
            for x in (centre.x() + radius + 4, centre.x() - radius - 4 - width):
                label = QRectF(x, centre.y(), width, surface.line_height)
                if self.area.contains(label) and not any(label.intersects(other) for other in taken):
                    surface.text(label, text)
                    taken.append(label)
                    break

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        near = [(r, at) for at, (centre, r) in enumerate(self._dots) if QLineF(centre, point).length() <= r + 2]
        if not near:
            return None
        row = self.roofline.points[at := min(near)[1]]
        facts = [(column.title, show(row.get(column.key), column.unit)) for column in _FACTS]
        share = 100 * row[c.FLOPS.key] / self.roofline.roof(row[c.PIPE.key], _intensity(row))
        facts.append(("Of its roof", show(share, Unit.PERCENT)))
        return Hit(row["name"], facts, Target(EventKind.WORK, {"name": row["name"]}), at)
