"""The comparison summary plot: a pair of bars for the totals, and for each kernel, family or range."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.compare.comparison import Quantity
from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.options import Option, Options
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.gui.views.compare.changes import CHANGES
from cudaprof.reports.comparison import INTERVAL, interval, quantities
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress

OPTIONS = (
    Option(
        "by",
        "A pair for each",
        Grouping.KERNELS.value,
        "They are ordered by how much time they gained or lost.",
        {"kernels": "Kernel", "families": "Family", "ranges": "NVTX range"},
    ),
)
_NAME_SHARE = 0.34
_SIGNS = {"faster": "▼ ", "slower": "▲ "}


@dataclass(frozen=True)
class Pair:
    """A time is None where that session lacks the row. `row` is that of the table, or None for a total."""

    name: str
    base_ns: float | None
    new_ns: float | None
    change: str
    verdict: str
    colour: int
    note: str = ""
    row: int | None = None


class ComparisonPlot(Figure):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        assert subject.compared
        comparison, self._kind = subject.compared.comparison, CHANGES[options["by"]]
        self._table = comparison.table(self._kind.grouping)
        if not len(self._table):
            raise NothingToPlot(self._kind.when_empty)
        super().__init__(subject, f"Time {comparison.basis}")
        self._quantities = quantities(comparison)
        self.totals = [_total(title, quantity) for title, quantity in self._quantities.items()]
        rows = zip(self._table.rows().tolist(), self._table.records(), strict=True)
        self.pairs = [self._pair(row, record) for row, record in rows]
        self.legend = [
            (f"Above: {comparison.base.name}", colours.BASE),
            (f"Below, in colour: {comparison.new.name}", colours.NEW),
        ]
        self._longest_ns = [
            max(max(p.base_ns or 0, p.new_ns or 0, 1) for p in own) for own in (self.totals, self.pairs)
        ]
        self._painted: list[tuple[QRectF, Pair]] = []

    def _pair(self, row: int, record: Mapping[str, Any]) -> Pair:
        name, change = record[self._table.columns[0].key], _change(record["change_ns"], record["change_percent"])
        colour = self.subject.colours.of(name) if self._kind.grouping is Grouping.KERNELS else colours.NEW
        times = record["base_ns"], record["new_ns"]
        return Pair(name, *times, change, record["verdict"], colour, record.get("why") or "", row)

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        surface.painter.setClipRect(body)
        height, self._painted = 2 * surface.metrics.height() + 6, []
        change_px = surface.width_of("+000.0 ms, +000.0%") + 10
        time_px = surface.width_of("000.0 ms") + 16
        self.area = body.adjusted(round(body.width() * _NAME_SHARE) + 10, 0, -change_px - time_px, 0)
        self.area.setWidth(max(self.area.width(), 1))
        y = body.y() - viewport.scroll_px
        for pairs, longest_ns in zip((self.totals, self.pairs), self._longest_ns, strict=True):
            first = max(int((body.y() - y) // height), 0)
            for at, pair in enumerate(pairs[first : first + int(body.height()) // height + 2], first):
                rect = QRectF(body.x(), y + at * height, body.width(), height)
                self._paint_pair(surface, rect, pair, longest_ns, change_px)
                self._painted.append((rect.intersected(body), pair))
            y += len(pairs) * height + 9
            if pairs is self.totals:
                surface.fill(body.x(), y - 5, body.width(), 1, surface.muted)
        self.overflow_px = max(round(y + viewport.scroll_px - body.bottom()), 0)

    def _paint_pair(self, surface: Surface, rect: QRectF, pair: Pair, longest_ns: float, change_px: int) -> None:
        area, half = self.area, (rect.height() - 6) / 2
        if self.chosen and self.chosen.mark is pair:
            surface.highlight(rect)
        elif pair.row is not None:
            surface.fill(rect.x(), rect.bottom(), rect.width(), 1, surface.shade)
        label = QRectF(rect.x(), rect.y() + 3, area.x() - rect.x() - 10, half * (1 if pair.note else 2))
        name = self.subject.short_names.fit(pair.name, surface.metrics, label.width())
        surface.text(label, name, RIGHT, bold=pair.row is None)
        surface.text(label.translated(0, half), pair.note, RIGHT, surface.muted)
        for line, (ns, colour) in enumerate(((pair.base_ns, colours.BASE), (pair.new_ns, pair.colour))):
            y, length = rect.y() + 3 + line * half, max(round(area.width() * ns / longest_ns), 1) if ns else 0
            surface.fill(area.x(), y + 1, length, half - 2, QColor(colour))
            end = QRectF(area.x() + length + 6, y, rect.right() - change_px - area.x() - length - 6, half)
            surface.text(end, "not run" if ns is None else duration(ns), colour=surface.muted)
        change = QRectF(rect.right() - change_px, rect.y() + 3, change_px, half)
        surface.text(change, pair.change, RIGHT)
        mood = QColor(colours.VERDICTS[pair.verdict]) if pair.verdict in _SIGNS else surface.muted
        verdict = _SIGNS.get(pair.verdict, "") + pair.verdict
        surface.text(change.translated(0, half), verdict, RIGHT, mood, bold=pair.verdict in _SIGNS)

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        if not (pair := next((pair for rect, pair in self._painted if rect.contains(point)), None)):
            return None
        if pair.row is None:
            change = self._quantities[pair.name].change
            return Hit(pair.name, [("Change", pair.change), (INTERVAL, interval(change.low, change.high))])
        facts = [(title, text[:300]) for title, text in row_facts(self._table, pair.row) if text]
        return Hit(pair.name, facts, self._kind.target(self._table, pair.row), pair)


def _total(title: str, quantity: Quantity) -> Pair:
    change = _change(quantity.new_ns - quantity.base_ns, quantity.change.percent)
    return Pair(title, quantity.base_ns, quantity.new_ns, change, str(quantity.change.verdict), colours.NEW)


def _change(ns: float, percent: float | None) -> str:
    return show(ns, Unit.DIFFERENCE) + f", {show(percent, Unit.CHANGE)}" * (percent is not None)
