"""The ranks plot: each rank's time as a stacked bar.

A header names the *straggler*, which is the rank that holds the others up, and lists that rank's slow kernels.
"""

from functools import partial

from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.ranks.table import Ranks, find_ranks
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar, bar_row_px, idle_colour, paint_bars
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.chart.rows import RowPlot, Segment
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import KEY_INDENT_PX, RIGHT, Surface
from cudaprof.reports import ranks as reports
from cudaprof.results.facts import row_facts
from cudaprof.results.units import Unit, duration, one_line
from cudaprof.system.progress import Progress

_MOST_KERNELS = 5
_GAP_PX = 10
_BETWEEN_LEGEND_ENTRIES_PX = 18
_BELOW_LEGEND_PX = 6
_INSET_PX = 2
_THIN_LINE_PX = 4
_MOST_TITLE_SHARE = 1 / 3
# Room for a title to be bold.
_TITLE_SPARE_PX = 20
# The parts of a bar, by their columns in the table of ranks.
_PART_TITLES = {
    "compute_ns": "Compute",
    "exposed_communication_ns": "Exposed communication (a thin line: hidden behind compute)",
    "copy_ns": "Copies",
    "idle_ns": "Idle",
}


class RanksPlot(RowPlot):
    """A row for each rank, under the header. `ranks.members` has the rank of each row of `ranks.table`."""

    def __init__(self, subject: Subject, ranks: Ranks) -> None:
        title = f"Each rank's {duration(ranks.span_ns)}"
        super().__init__(subject, title, count=len(ranks.members), largest=ranks.span_ns, unit=Unit.DURATION)
        self.ranks = ranks
        self._table_rows = _table_rows_in_order(ranks)
        self._records = ranks.table.records()
        self.titles = [_capitalised(one_line(str(ranks.members[row]))) for row in self._table_rows]
        self._kernel_bars = _slow_kernel_bars(subject, ranks)
        self._header_spots = Spots()

    def layout(self, width_px: float) -> Layout:
        look = self.chart.look
        header_px = (
            look.paragraph_height(reports.verdict(self.ranks), width_px)
            + len(self._kernel_bars) * bar_row_px(look)
            + look.paragraph_height(reports.clocks(self.ranks), width_px)
            + _GAP_PX
            + look.line_height
            + _BELOW_LEGEND_PX
        )
        title_px = min(max(map(look.width_of, self.titles)) + _TITLE_SPARE_PX, width_px * _MOST_TITLE_SHARE)
        return Layout(left_px=title_px + _GAP_PX, header_px=header_px, most_height_px=self.all_rows_px)

    def paint_header(self, surface: Surface) -> None:
        line = QRectF(self.chart.header)
        line.setHeight(surface.line_height)
        line.translate(0, surface.paragraph(line, reports.verdict(self.ranks)))
        self._header_spots = Spots()
        short_names = self.subject.short_names
        line.translate(0, paint_bars(surface, line, self._kernel_bars, short_names, self.chosen, self._header_spots))
        line.translate(0, surface.paragraph(line, reports.clocks(self.ranks), surface.muted) + _GAP_PX)
        for key, colour in self._part_colours().items():
            surface.key(line, _PART_TITLES[key], colour)
            line.setLeft(line.x() + KEY_INDENT_PX + surface.width_of(_PART_TITLES[key]) + _BETWEEN_LEGEND_ENTRIES_PX)

    def _part_colours(self) -> dict[str, int]:
        """Returns the colour of each part of a bar, from left to right."""
        return {
            "compute_ns": colours.KERNELS,
            "exposed_communication_ns": theme.WARNING.rgb(),
            "copy_ns": colours.COPIES,
            "idle_ns": idle_colour(self.chart.look),
        }

    def segments(self, row: int) -> list[Segment]:
        times = self._records[self._table_rows[row]]
        height_px = self.row_px - 2 * _INSET_PX
        segments = []
        start_ns = 0
        for key, colour in self._part_colours().items():
            end_ns = start_ns + times[key]
            segments.append(Segment(start=start_ns, end=end_ns, top_px=_INSET_PX, height_px=height_px, colour=colour))
            start_ns = end_ns

        # Communication that ran during compute is a thin line along the bottom of the compute part, at its end.
        hidden_ns = times["communication_ns"] - times["exposed_communication_ns"]
        thin_line = Segment(
            start=times["compute_ns"] - hidden_ns,
            end=times["compute_ns"],
            top_px=self.row_px - _INSET_PX - _THIN_LINE_PX,
            height_px=_THIN_LINE_PX,
            colour=theme.WARNING.rgb(),
        )
        return [*segments, thin_line]

    def paint_row(self, surface: Surface, row: int, rect: QRectF) -> None:
        straggler = self.ranks.straggler
        is_straggler = straggler is not None and straggler.member == self.ranks.members[self._table_rows[row]]
        title = QRectF(rect)
        title.setRight(self.chart.area.x() - _GAP_PX)
        surface.text(title, self.titles[row], RIGHT, bold=is_straggler)

    def describe(self, row: int) -> Hit:
        # The first fact would repeat the title.
        return Hit(self.titles[row], row_facts(self.ranks.table, self._table_rows[row])[1:])

    def hit_at(self, point: QPointF) -> Hit | None:
        return self._header_spots.hit_at(point) or super().hit_at(point)


def _table_rows_in_order(ranks: Ranks) -> list[int]:
    """Orders the table's rows. The ranks that the header names come first, since not all rows may fit in view."""
    named = list(ranks.workless)
    if ranks.straggler:
        named = [ranks.straggler.member, *ranks.straggler.also, *named]
    places = {member: place for place, member in enumerate(named)}
    return sorted(range(len(ranks.members)), key=lambda row: places.get(ranks.members[row], len(named)))


def _slow_kernel_bars(subject: Subject, ranks: Ranks) -> list[Bar]:
    if not ranks.straggler:
        return []
    bars = []
    for kernel in ranks.straggler.kernels[:_MOST_KERNELS]:
        hit = partial(Hit, kernel.name, target=Target(EventKind.WORK, {"name": kernel.name}))
        colour = subject.colours.of(kernel.name)
        bars.append(Bar(name=kernel.name, value=kernel.excess_ns, text=reports.excess(kernel), colour=colour, hit=hit))
    return bars


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def ranks_plot(subject: Subject, options: Options, progress: Progress) -> RanksPlot:
    ranks = find_ranks(subject.trace, subject.style, progress)
    if len(ranks.members) < 2:
        raise NothingToPlot(reports.NO_RANKS)
    return RanksPlot(subject, ranks)
