"""The roofline plot. Both axes are logarithmic, so its coordinates are decimal logarithms.

A *roof* is the highest rate that one kind of arithmetic can reach at each *intensity*, which is operations per byte
of DRAM traffic. A roof rises along the slope that the memory's bandwidth allows, and is flat from its *ridge* on.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from cudaprof.analysis.counters.roofline import MOST_INTENSITY, Roofline, roofline, why_no_roofline
from cudaprof.analysis.summary.counted_kernels import counted_rows
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart import pg
from cudaprof.gui.plots.chart.chart import Layer, Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.counters.labels import Labels
from cudaprof.results import columns
from cudaprof.results.table import Record
from cudaprof.results.units import Unit, counted, one_line, show
from cudaprof.system.progress import Progress

# The columns in a dot's tooltip.
_FACTS = (
    columns.TOTAL,
    columns.BOUND,
    columns.PIPE,
    columns.FLOPS,
    columns.INTENSITY,
    columns.DRAM,
    columns.SM,
    columns.MEMORY,
    columns.ACHIEVED,
)
_MOST_LABELLED_DOTS = 12
_LABEL_CHARACTERS = 32
_LEAST_RADIUS_PX = 3.5
_MOST_ADDED_RADIUS_PX = 7
# The pointer finds a dot from this far outside it.
_REACH_PX = 2
_RIGHT_MARGIN_PX = 24
_ROOF_PX = 1.5
_OUTLINE_PX = 1
_CHOSEN_OUTLINE_PX = 3
# The axes reach beyond the outermost dot by this factor.
_HEADROOM = 2.5
# Fully zoomed in, an axis spans this many powers of ten.
_LEAST_DECADES = 0.05
# The memory's slope is labelled at this share of the lowest roof, clear of that roof's own label.
_SLOPE_LABEL_SHARE = 1 / 8


@dataclass(frozen=True)
class Dot:
    """A row of the kernel table as it is drawn. Its area follows the kernel's time."""

    row: Record
    flops_per_byte: float
    flops_per_s: float
    radius_px: float

    def outline(self, colour: QColor, width_px: float) -> QPen:
        """Returns a pen for the dot's outline. pyqtgraph multiplies a pen's width by the dot's diameter."""
        return QPen(colour, width_px / (2 * self.radius_px))


class RooflinePlot(Plot):
    """A dot for each kernel, under a roof for each kind of arithmetic. A hit's `handle` is the index of its dot."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self.roofline = _require_roofline(subject, progress)
        self.dots = _dots(self.roofline)
        super().__init__(subject, "Roofline", _domain(self.roofline, self.dots))
        self.make_legend(names=list(dict.fromkeys(dot.row["name"] for dot in self.dots)))

    def populate(self) -> None:
        title = "Operations for each byte of DRAM traffic"
        if left_out := len(self.roofline.without_arithmetic):
            title += f". Not shown: {counted(left_out, 'kernel')} without a floating-point rate"
        self.chart.add_x_axis(Unit.NUMBER, title, logarithmic=True)
        self.chart.add_y_axis(Unit.FLOPS, logarithmic=True)
        self.chart.paint_area_with(self._paint_roofs, z=-1)
        self._scatter = self._scatter_item()
        self.chart.add_item(self._scatter)
        self.chart.paint_band_with(self._paint_labels, Layer.OVER_BOX)

    def _paint_roofs(self, surface: Surface) -> None:
        # Painted directly, since a pyqtgraph curve needs a cosmetic pen, which many readers of SVG do not support.
        surface.painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        surface.painter.setPen(QPen(surface.muted, _ROOF_PX))
        for corners in self._roofs():
            surface.painter.drawPolyline(corners)

    def _roofs(self) -> list[list[QPointF]]:
        """Returns the corners of each roof, cut to the view, since some readers of SVG do not clip."""
        zoom = self.chart.place.history.current
        assert zoom.y
        left, right = zoom.x
        bottom, top = zoom.y
        log_bandwidth = math.log10(self.roofline.dram_bytes_per_s)
        roofs = []
        for peak_flops_per_s in set(self.roofline.peaks.values()):
            log_peak = math.log10(peak_flops_per_s)
            # On the slope, y is x + log_bandwidth.
            first_x = max(left, bottom - log_bandwidth)
            last_x = right if log_peak <= top else min(right, top - log_bandwidth)
            is_out_of_view = log_peak < bottom or first_x >= last_x
            if is_out_of_view:
                continue
            ridge_x = min(max(log_peak - log_bandwidth, first_x), last_x)
            roofs.append([self.chart.point_of(x, min(x + log_bandwidth, log_peak)) for x in (first_x, ridge_x, last_x)])
        return roofs

    def _scatter_item(self) -> pg.ScatterPlotItem:
        return pg.ScatterPlotItem(
            x=[math.log10(dot.flops_per_byte) for dot in self.dots],
            y=[math.log10(dot.flops_per_s) for dot in self.dots],
            size=[2 * dot.radius_px for dot in self.dots],
            brush=[pg.mkBrush(QColor(self.subject.colours.of(dot.row["name"]))) for dot in self.dots],
            antialias=True,
            useCache=False,  # The cache would put images into an SVG.
            hoverable=True,
            hoverPen=pg.mkPen(self.chart.look.ink, width=1.5),
            tip=None,
        )

    def layout(self, width_px: float) -> Layout:
        return Layout(right_px=_RIGHT_MARGIN_PX)

    def update_items(self) -> None:
        pens = [dot.outline(self.chart.look.background, _OUTLINE_PX) for dot in self.dots]
        if self.chosen and self.chosen.handle is not None:
            pens[self.chosen.handle] = self.dots[self.chosen.handle].outline(theme.ACCENT, _CHOSEN_OUTLINE_PX)
        self._scatter.setPen(pens)

    def centre_of(self, dot: Dot) -> QPointF:
        return self._point_of(dot.flops_per_byte, dot.flops_per_s)

    def _point_of(self, flops_per_byte: float, flops_per_s: float) -> QPointF:
        return self.chart.point_of(math.log10(flops_per_byte), math.log10(flops_per_s))

    def _paint_labels(self, surface: Surface) -> None:
        labels = Labels(surface, self.chart.area)
        for corners in self._roofs():
            labels.avoid_line(corners)
        for text, flops_per_s in self._roof_titles().items():
            labels.paint_before(text, self._point_of(flops_per_s / self.roofline.dram_bytes_per_s, flops_per_s))
        for dot in self.dots:
            labels.avoid_dot(self.centre_of(dot), dot.radius_px)
        short_names = self.subject.short_names.within(_LABEL_CHARACTERS)
        for dot in self.dots[:_MOST_LABELLED_DOTS]:
            labels.paint_beside(one_line(short_names[dot.row["name"]]), self.centre_of(dot), dot.radius_px)

    def _roof_titles(self) -> dict[str, float]:
        """Returns the titles of the roofs and of the memory's slope, each with the rate at which it is painted."""
        peaks = self.roofline.peaks
        # Kinds of arithmetic whose peaks read the same share one title.
        kinds_by_rate = defaultdict(list)
        for arithmetic, peak_flops_per_s in peaks.items():
            kinds_by_rate[show(peak_flops_per_s, Unit.FLOPS)].append(arithmetic)
        titles = {f"{', '.join(kinds)}: {rate}": peaks[kinds[0]] for rate, kinds in kinds_by_rate.items()}
        bandwidth = show(self.roofline.dram_bytes_per_s, Unit.BANDWIDTH)
        titles[f"DRAM: {bandwidth}"] = _SLOPE_LABEL_SHARE * min(peaks.values())
        return titles

    def hit_at(self, point: QPointF) -> Hit | None:
        near = [index for index, dot in enumerate(self.dots) if self._reaches(dot, point)]
        if not near or not self.chart.area.contains(point):
            return None
        # A small dot may lie wholly within a large one.
        index = min(near, key=lambda index: self.dots[index].radius_px)
        dot = self.dots[index]
        facts = [(column.title, show(dot.row.get(column.key), column.unit)) for column in _FACTS]
        roof_flops_per_s = self.roofline.roof(dot.row[columns.PIPE.key], dot.flops_per_byte)
        facts.append(("Of its roof", show(100 * dot.flops_per_s / roof_flops_per_s, Unit.PERCENT)))
        name = dot.row["name"]
        return Hit(name, facts, Target(EventKind.WORK, {"name": name}), handle=index)

    def _reaches(self, dot: Dot, point: QPointF) -> bool:
        offset = point - self.centre_of(dot)
        return math.hypot(offset.x(), offset.y()) <= dot.radius_px + _REACH_PX


def _require_roofline(subject: Subject, progress: Progress) -> Roofline:
    model = roofline(subject.trace, counted_rows(subject.trace, subject.style, progress), progress)
    if not model:
        raise NothingToPlot(why_no_roofline(subject.trace, progress))
    if not model.points:
        raise NothingToPlot("No counted kernel has a floating-point rate.")
    return model


def _dots(model: Roofline) -> list[Dot]:
    most_ns = max(row["total_ns"] or 1 for row in model.points)
    dots = []
    for row in model.points:
        flops_per_byte = min(row.get(columns.INTENSITY.key) or MOST_INTENSITY, MOST_INTENSITY)
        time_share = (row["total_ns"] or 0) / most_ns
        radius_px = _LEAST_RADIUS_PX + _MOST_ADDED_RADIUS_PX * math.sqrt(time_share)
        dots.append(Dot(row, flops_per_byte, row[columns.FLOPS.key], radius_px))
    return dots


def _domain(model: Roofline, dots: list[Dot]) -> Domain:
    """Returns a domain that holds every dot, a decade on both sides of each ridge, and a decade below each roof."""
    intensities = [dot.flops_per_byte for dot in dots]
    rates = [dot.flops_per_s for dot in dots]
    for peak_flops_per_s in model.peaks.values():
        ridge = peak_flops_per_s / model.dram_bytes_per_s
        intensities += [ridge / 10, ridge * 10]
        rates += [peak_flops_per_s / 10, peak_flops_per_s]
    return replace(_logarithmic_domain(intensities), vertical=_logarithmic_domain(rates))


def _logarithmic_domain(values: list[float]) -> Domain:
    extent = (math.log10(min(values) / _HEADROOM), math.log10(max(values) * _HEADROOM))
    return Domain(extent, least_width=_LEAST_DECADES)
