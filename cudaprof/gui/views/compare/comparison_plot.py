"""The comparison plot: a pair of bars for each total, above a pair for each kernel, family or range.

A pair has the base session's time above the new session's. A family is a class of kernels, and a range is NVTX's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.compare.comparison import Quantity
from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import AFTER_BAR_PX, bar_length_px
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.chart.rows import RowPlot, Segment
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.views.compare.changes import CHANGES
from cudaprof.reports.changes import INTERVAL, interval
from cudaprof.reports.comparison import quantities
from cudaprof.results.facts import row_facts
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress

_NAME_WIDTH_SHARE = 0.34
_GAP_PX = 10
_PADDING_PX = 3
_BAR_INSET_PX = 1
_BELOW_TOTALS_PX = 9
# Room is kept for texts as long as these.
_WIDEST_CHANGE = "+000.0 ms, +000.0%"
_WIDEST_TIME = "000.0 ms"
_MOST_FACT_CHARACTERS = 300
_AXIS_NOTE = "Scale of the rows below"
_VERDICT_ARROWS: dict[str, str] = {Verdict.FASTER: "▼", Verdict.SLOWER: "▲"}


@dataclass(frozen=True)
class Time:
    """One bar of a pair. `ns` is None where that session lacks the row."""

    ns: float | None
    colour: int

    @property
    def text(self) -> str:
        return "not run" if self.ns is None else duration(self.ns)


@dataclass(frozen=True)
class Pair:
    """A total or a row, in both sessions. The `note` stands below its name."""

    name: str
    base: Time
    new: Time
    change: str
    verdict: str
    note: str = ""

    @property
    def times(self) -> tuple[Time, Time]:
        """The bars from top to bottom."""
        return self.base, self.new

    @property
    def longer_ns(self) -> float:
        return max(self.base.ns or 0, self.new.ns or 0)


class ComparisonPlot(RowPlot):
    """A pair of bars in each row.

    The totals are painted in the header, above the axis, and do not scroll. They have a scale of their own, since they
    would dwarf most rows.
    """

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        assert subject.compared
        comparison = subject.compared.comparison
        self._kind = CHANGES[options["by"]]
        self._table = comparison.table(self._kind.grouping)
        if not len(self._table):
            raise NothingToPlot(self._kind.when_empty)
        self._table_rows = self._table.rows().tolist()
        self._quantities = quantities(comparison)
        self.totals = [_total_pair(title, quantity) for title, quantity in self._quantities.items()]
        self.pairs = [self._row_pair(subject, record) for record in self._table.records()]
        longest_ns = max(pair.longer_ns for pair in self.pairs)
        super().__init__(
            subject, f"Time {comparison.basis}", count=len(self.pairs), largest=longest_ns, unit=Unit.DURATION
        )
        self.legend = [
            (f"Above: {comparison.base.name}", colours.BASE),
            (f"Below, in colour: {comparison.new.name}", colours.NEW),
        ]

    def _row_pair(self, subject: Subject, record: Mapping[str, Any]) -> Pair:
        name = record[self._table.columns[0].key]
        colour = subject.colours.of(name) if self._kind.grouping is Grouping.KERNELS else colours.NEW
        return Pair(
            name=name,
            base=Time(record["base_ns"], colours.BASE),
            new=Time(record["new_ns"], colour),
            change=_change_text(record["change_ns"], record["change_percent"]),
            verdict=record["verdict"],
            note=record.get("why") or "",
        )

    @property
    def row_px(self) -> int:
        return 2 * self.chart.look.metrics.height() + 2 * _PADDING_PX

    @property
    def _change_px(self) -> int:
        return self.chart.look.width_of(_WIDEST_CHANGE) + _GAP_PX

    def layout(self, width_px: float) -> Layout:
        time_px = AFTER_BAR_PX + self.chart.look.width_of(_WIDEST_TIME) + _GAP_PX
        left_px = round(width_px * _NAME_WIDTH_SHARE) + _GAP_PX
        right_px = time_px + self._change_px
        has_room_for_two_ticks = width_px - left_px - right_px >= time_px
        return Layout(
            left_px=left_px,
            right_px=right_px,
            shows_x_axis=has_room_for_two_ticks,
            header_px=len(self.totals) * self.row_px + _BELOW_TOTALS_PX,
            most_height_px=self.all_rows_px,
        )

    def segments(self, row: int) -> list[Segment]:
        line_px = self.chart.look.metrics.height()
        height_px = line_px - 2 * _BAR_INSET_PX
        segments = []
        for line, time in enumerate(self.pairs[row].times):
            top_px = _PADDING_PX + line * line_px + _BAR_INSET_PX
            segments.append(Segment(start=0, end=time.ns or 0, top_px=top_px, height_px=height_px, colour=time.colour))
        return segments

    def paint_row(self, surface: Surface, row: int, rect: QRectF) -> None:
        pair = self.pairs[row]
        surface.fill(rect.x(), rect.bottom(), rect.width(), 1, surface.shade)
        self._paint_name(surface, pair, rect, bold=False)
        for time, line in zip(pair.times, self._lines(rect), strict=True):
            self.paint_after_bar(surface, line.adjusted(0, 0, -self._change_px, 0), time.ns or 0, time.text)
        self._paint_change(surface, pair, rect)

    def paint_header(self, surface: Surface) -> None:
        longest_ns = max((total.longer_ns for total in self.totals), default=0)
        for index, total in enumerate(self.totals):
            rect = self._total_rect(index)
            self._paint_name(surface, total, rect, bold=True)
            for time, line in zip(total.times, self._lines(rect), strict=True):
                self._paint_total_bar(surface, time, line, longest_ns)
            self._paint_change(surface, total, rect)
        header = self.chart.header
        surface.fill(header.x(), header.bottom() - _BELOW_TOTALS_PX // 2, header.width(), 1, surface.muted)
        if self.chart.x_axis and self.chart.x_axis.isVisible():
            before_axis = QRectF(header.bottomLeft(), self.chart.area.topLeft() - QPointF(2 * _GAP_PX, 0))
            surface.text(before_axis, _AXIS_NOTE, RIGHT, surface.muted)

    def _total_rect(self, index: int) -> QRectF:
        header = self.chart.header
        return QRectF(header.x(), header.y() + index * self.row_px, header.width(), self.row_px)

    def _lines(self, rect: QRectF) -> tuple[QRectF, QRectF]:
        """Returns the upper and the lower line of a pair's rectangle."""
        upper = QRectF(rect.x(), rect.y() + _PADDING_PX, rect.width(), self.chart.look.metrics.height())
        return upper, upper.translated(0, upper.height())

    def _paint_total_bar(self, surface: Surface, time: Time, line: QRectF, longest_ns: float) -> None:
        area = self.chart.area
        length_px = bar_length_px(time.ns, longest_ns, area.width())
        height_px = line.height() - 2 * _BAR_INSET_PX
        surface.fill(area.x(), line.y() + _BAR_INSET_PX, length_px, height_px, QColor(time.colour))
        after_bar = line.adjusted(0, 0, -self._change_px, 0)
        after_bar.setLeft(area.x() + length_px + AFTER_BAR_PX)
        surface.text(after_bar, time.text, colour=surface.muted)

    def _paint_name(self, surface: Surface, pair: Pair, rect: QRectF, bold: bool) -> None:
        room = QRectF(rect)
        room.setRight(self.chart.area.x() - _GAP_PX)
        name = self.subject.short_names.fit(pair.name, surface.metrics, room.width())
        if pair.note:
            upper, lower = self._lines(room)
            surface.text(upper, name, RIGHT, bold=bold)
            surface.text(lower, pair.note, RIGHT, surface.muted)
        else:
            surface.text(room, name, RIGHT, bold=bold)

    def _paint_change(self, surface: Surface, pair: Pair, rect: QRectF) -> None:
        room = QRectF(rect)
        room.setLeft(rect.right() - self._change_px)
        upper, lower = self._lines(room)
        surface.text(upper, pair.change, RIGHT)
        if pair.verdict in _VERDICT_ARROWS:
            colour = QColor(colours.VERDICTS[pair.verdict])
            surface.text(lower, f"{_VERDICT_ARROWS[pair.verdict]} {pair.verdict}", RIGHT, colour, bold=True)
        else:
            surface.text(lower, pair.verdict, RIGHT, surface.muted)

    def hit_at(self, point: QPointF) -> Hit | None:
        for index, total in enumerate(self.totals):
            if self._total_rect(index).contains(point):
                change = self._quantities[total.name].change
                return Hit(total.name, [("Change", total.change), (INTERVAL, interval(change.low, change.high))])
        return super().hit_at(point)

    def describe(self, row: int) -> Hit:
        table_row = self._table_rows[row]
        facts = [(title, text[:_MOST_FACT_CHARACTERS]) for title, text in row_facts(self._table, table_row) if text]
        return Hit(self.pairs[row].name, facts, self._kind.target(self._table, table_row))


def _total_pair(title: str, quantity: Quantity) -> Pair:
    return Pair(
        name=title,
        base=Time(quantity.base_ns, colours.BASE),
        new=Time(quantity.new_ns, colours.NEW),
        change=_change_text(quantity.new_ns - quantity.base_ns, quantity.change.percent),
        verdict=str(quantity.change.verdict),
    )


def _change_text(change_ns: float, change_percent: float | None) -> str:
    text = show(change_ns, Unit.DIFFERENCE)
    if change_percent is not None:
        text += f", {show(change_percent, Unit.CHANGE)}"
    return text
