"""Each rank's time as a stacked bar, under the straggler and the kernels that make it so."""

from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.ranks.stragglers import Ranks, find_ranks
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.old_bars import Bar, BarList
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import RIGHT, SWATCH, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.gui.views.summary.insights import colours_of
from cudaprof.reports import ranks as reports
from cudaprof.results.units import duration, one_line
from cudaprof.system.progress import Progress

_GAP_PX = 8
_MOST_KERNELS = 5
_HIDDEN_PX = 4


class RanksPlot(Figure):
    def __init__(self, subject: Subject, ranks: Ranks) -> None:
        super().__init__(subject, f"Each rank's {duration(ranks.span_ns)}")
        self.ranks, self._records, slow = ranks, ranks.table.records(), ranks.straggler
        # Those that the verdict names come first, since there may be more ranks than fit.
        named = {m: n for n, m in enumerate([*([slow.member, *slow.also] if slow else ()), *ranks.workless])}
        self._order = sorted(range(len(ranks.members)), key=lambda at: named.get(ranks.members[at], len(named)))
        bars = [
            Bar(
                *(kernel.name, "", kernel.excess_ns, reports.excess(kernel), subject.colours.of(kernel.name)),
                partial(Hit, kernel.name, target=Target(EventKind.WORK, {"name": kernel.name})),
            )
            for kernel in (slow.kernels[:_MOST_KERNELS] if slow else ())
        ]
        self._kernels = BarList(subject, "", len(bars), bars.__getitem__, bars[0].value or 1, None) if bars else None
        self._rows, self._row_px = QRectF(), 1

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        at = QRectF(body.x(), body.y(), body.width(), surface.line_height)
        at.translate(0, surface.paragraph(at, reports.verdict(self.ranks)))
        if kernels := self._kernels:
            kernels.chosen, height = self.chosen, kernels.count * BarList.row_height(surface)
            surface.painter.save()
            kernels.paint_body(surface, QRectF(at.x(), at.y(), at.width(), height), Viewport())
            surface.painter.restore()
            at.translate(0, height)
        at.translate(0, surface.paragraph(at, reports.clocks(self.ranks), surface.muted) + _GAP_PX)
        computing, copies, idle = colours_of(surface)
        colours = {
            "compute_ns": computing,
            "exposed_communication_ns": theme.WARNING.rgb(),
            "copy_ns": copies,
            "idle_ns": idle,
        }
        key = QRectF(at)
        titles = ("Compute", "Exposed communication (a thin line: hidden behind compute)", "Copies", "Idle")
        for title, colour in zip(titles, colours.values(), strict=True):
            surface.swatch(key.x(), key.center().y(), colour)
            surface.text(key.adjusted(SWATCH + 5, 0, 0, 0), title)
            key.setLeft(key.x() + SWATCH + surface.width_of(title) + 23)
        self._rows = QRectF(at.x(), at.bottom() + 2, at.width(), max(body.bottom() - at.bottom() - 2, 0))
        self._paint_rows(surface, colours, viewport)

    def _paint_rows(self, surface: Surface, colours: dict[str, int], viewport: Viewport) -> None:
        rows, height = self._rows, BarList.row_height(surface)
        self._row_px, self.overflow_px = height, max(round(len(self._order) * height - rows.height()), 0)
        name_px = min(max(surface.width_of(self._title(at)) for at in self._order) + 20, rows.width() / 3)
        self.area = rows.adjusted(name_px + 10, 0, 0, 0)
        scale, slow = self.area.width() / max(self.ranks.span_ns, 1), self.ranks.straggler
        surface.painter.setClipRect(rows)
        first = viewport.scroll_px // height
        for row, at in list(enumerate(self._order))[first : first + int(rows.height()) // height + 2]:
            record, x, y = self._records[at], self.area.x(), rows.y() + row * height - viewport.scroll_px
            surface.text(QRectF(rows.x(), y, name_px, height), self._title(at), RIGHT, bold=bool(slow and not row))
            for key, colour in colours.items():
                surface.painter.fillRect(QRectF(x, y + 2, record[key] * scale, height - 4), QColor(colour))
                x += record[key] * scale
            hidden_px = (record["communication_ns"] - record["exposed_communication_ns"]) * scale
            left = self.area.x() + record["compute_ns"] * scale - hidden_px
            surface.painter.fillRect(QRectF(left, y + height - 2 - _HIDDEN_PX, hidden_px, _HIDDEN_PX), theme.WARNING)

    def _title(self, at: int) -> str:
        text = one_line(str(self.ranks.members[at]))
        return text[0].upper() + text[1:]

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        if not self._rows.contains(point):
            return self._kernels.hit_body(point, Viewport()) if self._kernels else None
        row = int((point.y() - self._rows.y() + viewport.scroll_px) // self._row_px)
        return (
            Hit(self._title(at := self._order[row]), row_facts(self.ranks.table, at)[1:])
            if row < len(self._order)
            else None
        )


def ranks_plot(subject: Subject, options: Options, progress: Progress) -> Figure:
    if not subject.trace.has_clock or len((ranks := find_ranks(subject.trace, subject.style, progress)).members) < 2:
        raise NothingToPlot(reports.NO_RANKS)
    return RanksPlot(subject, ranks)
