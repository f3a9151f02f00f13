"""The figures of a running recording: a row of gauges, above its top kernels."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QEvent, QRectF
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from cudaprof.analysis.live.leaders import RECENT_S
from cudaprof.analysis.live.picture import Gauge, Leader
from cudaprof.gui.look import design
from cudaprof.gui.look.colours import Colours
from cudaprof.gui.plots.bars import Bar, bar_row_px, paint_bars
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.plots.view import tooltip
from cudaprof.gui.views.live.follower import Sight
from cudaprof.gui.views.live.gauges import bins_to_show, paint_gauge
from cudaprof.results.units import Unit, counted, duration, show

_BETWEEN_GAUGES_PX = 32
# The gauges take this share of the height, within these bounds.
_GAUGES_SHARE = 0.47
_GAUGES_PX = (150, 300)


class Board(QWidget):
    """Paints the last sight that it was given. It lists as many kernels as it has room for."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Live figures")
        self.sight: Sight | None = None
        self._colours = Colours()
        self._spots = Spots()

    def show_sight(self, sight: Sight | None, colours: Colours) -> None:
        self.sight = sight
        self._colours = colours
        gauges = sight.picture.gauges if sight else ()
        self.setAccessibleDescription(" ".join(f"{gauge.title}: {gauge.reading} {gauge.note}" for gauge in gauges))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        self._spots = Spots()
        if not self.sight or not self.sight.picture.gauges:
            return
        picture = self.sight.picture
        with QPainter(self) as painter:
            surface = Surface(painter, self.palette(), self.font(), self.devicePixelRatioF())
            area = QRectF(self.rect()).adjusted(design.GAP_PX, design.GAP_PX, -design.GAP_PX, 0)
            least_px, most_px = _GAUGES_PX
            gauges_px = round(min(max(_GAUGES_SHARE * area.height(), least_px), most_px))
            self._paint_gauges(surface, QRectF(area.x(), area.y(), area.width(), gauges_px), picture.gauges)
            area.setTop(area.top() + gauges_px + design.WIDE_PX)
            if picture.leaders is None:
                surface.paragraph(area, picture.remark, surface.muted)
            else:
                self._paint_leaders(surface, area, picture.leaders)

    def _paint_gauges(self, surface: Surface, row: QRectF, gauges: Sequence[Gauge]) -> None:
        bins = bins_to_show(gauges)
        step_px = (row.width() + _BETWEEN_GAUGES_PX) // len(gauges)
        for place, gauge in enumerate(gauges):
            area = QRectF(row.x() + place * step_px, row.y(), step_px - _BETWEEN_GAUGES_PX, row.height())
            paint_gauge(surface, area, gauge, bins, self._spots)

    def _paint_leaders(self, surface: Surface, area: QRectF, leaders: Sequence[Leader]) -> None:
        assert self.sight
        line = QRectF(area.x(), area.y(), area.width(), surface.line_height)
        surface.text(line, "Top kernels", bold=True)
        surface.text(line, f"In the last {RECENT_S} s", RIGHT, surface.muted)
        line.translate(0, line.height() + design.TIGHT_PX)
        if not leaders:
            surface.text(line, "None has ended in that time.", colour=surface.muted)
        fitting = max(int((area.bottom() - line.top()) // bar_row_px(surface)), 1)
        bars = [self._bar(leader) for leader in leaders[:fitting]]
        paint_bars(surface, line, bars, self.sight.short_names, None, self._spots)

    def _bar(self, leader: Leader) -> Bar:
        share = show(leader.share_percent, Unit.PERCENT)
        text = "   ".join([duration(leader.total_ns), share, counted(leader.calls, "call")])
        hit = partial(Hit, leader.name, [("Mean", duration(leader.total_ns / leader.calls))])
        return Bar(name=leader.name, value=leader.total_ns, text=text, colour=self._colours.of(leader.name), hit=hit)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            hit = self._spots.hit_at(event.pos().toPointF())
            QToolTip.showText(event.globalPos(), tooltip(hit) if hit else "", self)
            return True
        return super().event(event)
