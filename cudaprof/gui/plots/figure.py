"""What all plots have: a title, a legend, and something to say about each point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.facts import row_facts
from cudaprof.gui.plots.surface import CENTRE, SWATCH, Surface
from cudaprof.gui.plots.viewport import Domain, Viewport
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

MARGIN = 10
LEGEND_LINES = 2
MOST_IN_LEGEND = 24
LEGEND_NAME_PX = 250


class NothingToPlot(CudaprofError):
    pass


@dataclass(frozen=True)
class Hit:
    """What lies under the pointer. `mark` is the figure's own note of it. A single click follows a `link`."""

    name: str
    facts: Sequence[tuple[str, str]] = ()
    target: Target | None = None
    mark: Any = field(default=None, compare=False)
    link: bool = False


def name_hit(subject: Subject, name: str, row: int) -> Hit:
    """Returns the hit for a name of GPU work, with the facts of its row in the subject's totals."""
    return Hit(name, row_facts(subject.totals, row), Target(EventKind.WORK, {"name": name}))


def stretch_target(name: str, span: Span) -> Target:
    return Target(EventKind.BUSY, {"name": name}, span=span)


class Figure:
    """Made off the UI thread. `area` and `overflow_px` are as it was last painted.

    `choices` holds the choices of options that depend on the session, `used` what was taken for them, and
    `unavailable` the reasons why options have no effect here.
    """

    def __init__(self, subject: Subject, title: str, domain: Domain | None = None) -> None:
        self.subject, self.title, self.domain = subject, title, domain
        self.legend: Sequence[tuple[str, int]] = ()
        self.unlisted = 0
        self.choices: dict[str, Mapping[str, str]] = {}
        self.used: dict[str, str] = {}
        self.unavailable: dict[str, str] = {}
        self.area = QRectF()
        self.overflow_px = 0
        self.chosen: Hit | None = None
        self._legend_hits: list[tuple[QRectF, str]] = []

    @property
    def caption(self) -> str:
        wanted, compared = self.subject.trace.filter, self.subject.compared
        sessions = self.subject.opened.session.name + (f" against {compared.base.session.name}" if compared else "")
        return f"{self.title} – {sessions}" + f", only {wanted}" * bool(wanted)

    def list_names(self, *first: tuple[str, int], names: Sequence[str] | None = None) -> None:
        """Makes the legend of these entries, and then the session's names by their time."""
        totals = self.subject.totals
        names = totals.take(totals.rows())["name"].to_pylist() if names is None else names
        self.legend = [*first, *((name, self.subject.colours.of(name)) for name in names[:MOST_IN_LEGEND])]
        self.unlisted = max(len(names) - MOST_IN_LEGEND, 0)

    def paint(self, surface: Surface, rect: QRectF, viewport: Viewport) -> None:
        surface.painter.fillRect(rect, surface.background)
        body, line = rect.adjusted(MARGIN, 6, -MARGIN, -6), surface.line_height
        surface.text(QRectF(body.x(), body.y(), body.width(), line), one_line(self.caption), bold=True)
        body.adjust(0, line + 4, 0, -self._paint_legend(surface, body))
        surface.painter.save()
        self.paint_body(surface, body, viewport)
        if self.domain:
            self._paint_marks(surface, viewport)
        surface.painter.restore()

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        raise NotImplementedError

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        raise NotImplementedError

    def measure(self, length: float) -> str:
        raise NotImplementedError

    def hit(self, point: QPointF, viewport: Viewport) -> Hit | None:
        for rect, name in self._legend_hits:
            if rect.contains(point):
                is_work = name in self.subject.short_names.within(40)
                return Hit(name, target=Target(EventKind.WORK, {"name": name}) if is_work else None)
        return self.hit_body(point, viewport)

    def choose(self, hit: Hit | None) -> None:
        self.chosen = hit

    def remainder(self) -> Callable[[Progress], Any] | None:
        """Works out a slow part, which the figure is first shown without. `complete` takes the result."""
        return None

    def complete(self, remainder: Any) -> None:
        raise NotImplementedError

    def inherit(self, earlier: "Figure") -> None:
        """Takes over what the user did to the figure that this one replaces."""

    def _paint_legend(self, surface: Surface, body: QRectF) -> float:
        """Gives the height that it took."""
        placed, x, line = [], 0.0, 0
        room = body.width() - surface.width_of("and 0,000 more")
        for name, colour in self.legend:
            text = self.subject.short_names.fit(name, surface.metrics, LEGEND_NAME_PX)
            width = SWATCH + 5 + min(surface.width_of(text), LEGEND_NAME_PX)
            if x + width > (room if line == LEGEND_LINES - 1 else body.width()):
                if line == LEGEND_LINES - 1:
                    break
                x, line = 0, line + 1
            placed.append((QRectF(x, line * surface.line_height, width, surface.line_height), name, text, colour))
            x += width + 16
        height = (line + 1) * surface.line_height if placed else 0
        self._legend_hits = []
        for rect, name, text, colour in placed:
            rect.translate(body.x(), body.bottom() - height)
            surface.swatch(rect.x(), rect.center().y(), colour)
            surface.text(rect.adjusted(SWATCH + 5, 0, 0, 0), text)
            self._legend_hits.append((rect, name))
        if placed and (more := len(self.legend) - len(placed) + self.unlisted):
            rest = QRectF(body.x() + x, body.bottom() - surface.line_height, body.width() - x + 16, surface.line_height)
            surface.text(rest, f"and {more:,} more", colour=surface.muted)
        return height + 6 * bool(placed)

    def _paint_marks(self, surface: Surface, viewport: Viewport) -> None:
        area = self.area
        surface.painter.setClipRect(area)
        if viewport.cursor is not None and self.domain and self.domain.is_clock:
            surface.fill(round(viewport.x_of(viewport.cursor, area)), area.y(), 1, area.height(), surface.muted)
        if measured := viewport.measured:
            left, right = (round(viewport.x_of(value, area)) for value in measured)
            surface.highlight(QRectF(left, area.y(), right - left, area.height()))
            for x in (left, right):
                surface.fill(x, area.y(), 1, area.height(), theme.ACCENT)
            if left < area.right() and right > area.x():
                text = self.measure(measured[1] - measured[0])
                label = QRectF(0, area.y() + 1, surface.width_of(text) + 12, surface.line_height)
                label.moveLeft(min(max((left + right - label.width()) / 2, area.x()), area.right() - label.width()))
                surface.painter.fillRect(label, theme.ACCENT)
                surface.text(label, text, CENTRE, theme.ON_ACCENT)
