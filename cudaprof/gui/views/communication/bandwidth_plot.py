"""The plot of NCCL's bandwidth against the size of its messages.

Both axes are logarithmic, so its coordinates are decimal logarithms.
"""

import math
from dataclasses import dataclass, replace

import pyarrow.compute as pc
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPen

from cudaprof.analysis.communication.table import NO_COLLECTIVES, CollectivesTable, collectives_table
from cudaprof.gui.look import colours, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart import pg
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.views.communication.kinds import BUS
from cudaprof.gui.views.communication.targets import row_target, row_title
from cudaprof.results import columns as c
from cudaprof.results.facts import row_facts
from cudaprof.results.table import Rows
from cudaprof.results.units import Unit, counted
from cudaprof.system.progress import Progress
from cudaprof.trace.collectives import CollectiveKind

NO_SIZES = (
    "This session does not tell the sizes of NCCL's messages. `cudaprof record` keeps them, as do recent versions of"
    " torch.profiler and .nsys-rep files."
)
MOST_DOTS = 2000
# The commonest kinds come first, since the palette's first colours are the most distinct.
_COMMON_KINDS = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "send/receive", "send", "receive")
_KINDS = list(dict.fromkeys([*map(CollectiveKind, _COMMON_KINDS), *CollectiveKind]))
_COLOURS = dict(zip(_KINDS, colours.KERNEL_COLOURS, strict=False))
_FACTS = (
    *(c.COMMUNICATOR_RANKS, c.COLLECTIVE_CALLS, c.TOTAL, c.WAITING, c.WAITED_FOR, c.TRANSFER),
    *(c.ALGORITHM_BANDWIDTH, c.BUS_BANDWIDTH, c.COLLECTIVE_SITE),
)
_LEAST_RADIUS_PX = 4
_MOST_ADDED_RADIUS_PX = 8
# The pointer finds a dot from this far outside it.
_REACH_PX = 2
_RIGHT_MARGIN_PX = 24
_OUTLINE_PX = 1
_CHOSEN_OUTLINE_PX = 3
# The axes reach beyond the outermost dot by this factor.
_HEADROOM = 2.5
# Fully zoomed in, an axis spans this many powers of ten.
_LEAST_DECADES = 0.05


@dataclass(frozen=True)
class Dot:
    """A row of the table of collectives as it is drawn. Its area follows the time of its calls, waiting aside."""

    row: int
    kind: CollectiveKind
    log_bytes: float
    log_bytes_per_s: float
    radius_px: float


class BandwidthPlot(Plot):
    """A hit's `handle` is the index of its dot. Large dots come first, so that small ones are drawn over them."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._table = collectives_table(subject.trace, subject.style, progress)
        if not len(self._table):
            raise NothingToPlot(NO_COLLECTIVES)
        column = c.BUS_BANDWIDTH if options.get(BUS.key) else c.ALGORITHM_BANDWIDTH
        rows = self._table.rows()
        has_bandwidth = pc.greater(self._table.data[column.key], 0).fill_null(False).to_numpy(zero_copy_only=False)
        rows = rows[has_bandwidth[rows]][:MOST_DOTS]
        if not len(rows):
            raise NothingToPlot(NO_SIZES)
        self.dots = _dots(self._table, rows, column)
        domain = replace(
            _domain([dot.log_bytes for dot in self.dots]), vertical=_domain([dot.log_bytes_per_s for dot in self.dots])
        )
        super().__init__(subject, f"{column.title} bandwidth by size", domain)
        kinds = sorted({dot.kind for dot in self.dots}, key=_KINDS.index)
        self.make_legend(*((str(kind), _COLOURS[kind]) for kind in kinds), names=[])

    def populate(self) -> None:
        title = "Size of a message. A dot's area follows the time that its calls took to transfer"
        if left_out := len(self._table) - len(self.dots):
            title += f". Not shown: {counted(left_out, 'row')} of the table"
        self.chart.add_x_axis(Unit.BYTES, title, logarithmic=True)
        self.chart.add_y_axis(Unit.BANDWIDTH, logarithmic=True)
        self._scatter = pg.ScatterPlotItem(
            x=[dot.log_bytes for dot in self.dots],
            y=[dot.log_bytes_per_s for dot in self.dots],
            size=[2 * dot.radius_px for dot in self.dots],
            brush=[pg.mkBrush(QColor(_COLOURS[dot.kind])) for dot in self.dots],
            antialias=True,
            useCache=False,  # The cache would put images into an SVG.
            hoverable=True,
            hoverPen=pg.mkPen(self.chart.look.ink, width=1.5),
            tip=None,
        )
        self.chart.add_item(self._scatter)

    def layout(self, width_px: float) -> Layout:
        return Layout(right_px=_RIGHT_MARGIN_PX)

    def update_items(self) -> None:
        pens = [_outline(dot, self.chart.look.background, _OUTLINE_PX) for dot in self.dots]
        if self.chosen and self.chosen.handle is not None:
            pens[self.chosen.handle] = _outline(self.dots[self.chosen.handle], theme.ACCENT, _CHOSEN_OUTLINE_PX)
        self._scatter.setPen(pens)

    def centre_of(self, dot: Dot) -> QPointF:
        return self.chart.point_of(dot.log_bytes, dot.log_bytes_per_s)

    def hit_at(self, point: QPointF) -> Hit | None:
        near = [index for index, dot in enumerate(self.dots) if self._reaches(dot, point)]
        if not near or not self.chart.area.contains(point):
            return None
        row = self.dots[near[-1]].row
        facts = row_facts(self._table.only(_FACTS), row)
        return Hit(row_title(self._table.record(row)), facts, row_target(self._table, row), handle=near[-1])

    def _reaches(self, dot: Dot, point: QPointF) -> bool:
        offset = point - self.centre_of(dot)
        return math.hypot(offset.x(), offset.y()) <= dot.radius_px + _REACH_PX


def _dots(table: CollectivesTable, rows: Rows, bandwidth: c.Column) -> list[Dot]:
    records = table.take(rows).to_pylist()
    times_ns = [record[c.TOTAL.key] - (record[c.WAITING.key] or 0) for record in records]
    most_ns = max(*times_ns, 1)
    dots = [
        Dot(
            row=int(row),
            kind=CollectiveKind(record[c.COLLECTIVE_KIND.key] or CollectiveKind.MIXED),
            log_bytes=math.log10(record[c.MESSAGE_BYTES.key]),
            log_bytes_per_s=math.log10(record[bandwidth.key]),
            radius_px=_LEAST_RADIUS_PX + _MOST_ADDED_RADIUS_PX * math.sqrt(time_ns / most_ns),
        )
        for row, record, time_ns in zip(rows, records, times_ns, strict=True)
    ]
    return sorted(dots, key=lambda dot: -dot.radius_px)


def _outline(dot: Dot, colour: QColor, width_px: float) -> QPen:
    """pyqtgraph multiplies a pen's width by the dot's diameter."""
    return QPen(colour, width_px / (2 * dot.radius_px))


def _domain(logarithms: list[float]) -> Domain:
    headroom = math.log10(_HEADROOM)
    return Domain((min(logarithms) - headroom, max(logarithms) + headroom), least_width=_LEAST_DECADES)
