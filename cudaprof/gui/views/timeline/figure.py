"""The timeline: the lanes of every track, the launch arrows, and hatching where data was lost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor

from cudaprof.analysis.frames.draws import frame_start_ns
from cudaprof.analysis.timeline.devices import GpuBusy, GpuWork
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane
from cudaprof.analysis.timeline.launches import Launches
from cudaprof.analysis.timeline.losses import Loss, find_losses
from cudaprof.analysis.timeline.memory import MemoryInUse
from cudaprof.analysis.timeline.projection.tracks import Projection, project
from cudaprof.analysis.timeline.search import Matches
from cudaprof.analysis.timeline.timeline import Timeline, load_timeline
from cudaprof.analysis.timeline.track import Track
from cudaprof.gui.look import colours, design, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.navigation import Domain, Stretch
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.views.timeline.arrows import Arrow, Whereabouts, launch_arrows, paint_arrows, signposts, whereabouts
from cudaprof.gui.views.timeline.bookmarks import Flags
from cudaprof.gui.views.timeline.drawings import Drawing
from cudaprof.gui.views.timeline.kinds import AS_DRAFT
from cudaprof.gui.views.timeline.lanes import LanePlot
from cudaprof.gui.views.timeline.overview import OVERVIEW_PX, Overview
from cudaprof.gui.views.timeline.shelves import Shelf
from cudaprof.gui.views.timeline.tracks import draw_track, legend_of, shelves_of
from cudaprof.results.units import duration
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

MOST_ARROWS = 32
_HATCHING_OPACITY = 0.45
# A loss may begin where the GPU work ends, so with losses the timeline opens on this share more time.
_ROOM_FOR_LOSS_SHARE = 0.1


@dataclass(frozen=True)
class _Projected:
    """The timeline with the projection of one stretch."""

    projection: Projection
    timeline: Timeline
    shelves: Sequence[Shelf]


@dataclass(frozen=True)
class _Links:
    """An event, and those that arrows join to it."""

    item: Item
    linked: list[Item]


class TimelineFigure(LanePlot):
    """The timeline. `matches` has the search's results. `linked` has the events that arrows join to the chosen one."""

    view_type = "cudaprof.gui.views.timeline.view:TimelineView"

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._losses = _losses_of(subject.opened, progress)
        self.timeline = load_timeline(subject.trace, subject.style, progress, self._losses, AS_DRAFT in options)
        self.matches: Matches | None = None
        self.linked: list[Item] = []
        self._lacks_links = False
        self._launches = Launches(self.timeline)
        self._counts_from = options["axis"]
        extent = self.timeline.extent
        if not extent:
            raise NothingToPlot("No GPU work, API call or NVTX range was recorded.")

        self._duration_ns = extent.duration_ns
        domain = Domain.of_time((extent.start_ns, extent.end_ns), home=self._home(subject.trace, extent))
        # What is drawn of the tracks that hold the whole run, to which each projection is joined.
        self._unprojected = self.timeline
        self._drawings = _drawings_of(self.timeline.tracks, subject)
        super().__init__(subject, "Timeline", domain, shelves=())
        self.make_legend(*legend_of(self.timeline), names=self._names_of_work())
        self._take(self._projected(_span_of(domain.home_zoom.x), progress))

    def _names_of_work(self) -> list[str]:
        """Returns the names that the lanes hold, by their time in the whole run. That within a filter takes long."""
        names = self.timeline.track(GpuWork).names
        shown = set(names.texts.take(names.text_of_key).to_pylist())
        totals = self.subject.whole_totals
        return [name for name in totals.take(totals.rows())["name"].to_pylist() if name in shown]

    def _home(self, trace: Trace, extent: Span) -> Stretch | None:
        """Returns the stretch on which the timeline opens, or None for all of it.

        The stretch is the filter's span, or else that of the GPU work, since starting CUDA often takes far longer.
        """
        filtered = trace.filter.span
        if filtered:
            start_ns = max(filtered.start_ns, extent.start_ns)
            end_ns = min(filtered.end_ns, extent.end_ns)
            if start_ns >= end_ns:
                return None
            return start_ns, end_ns
        work = self.timeline.gpu_extent
        if not work:
            return None
        if Need.FRAME in trace.offers:
            # A frame's draws stand after its API calls, which belong in the picture.
            return min(work.start_ns, frame_start_ns(trace) or work.start_ns), work.end_ns
        if self._losses:
            room_ns = int(work.duration_ns * _ROOM_FOR_LOSS_SHARE)
            return work.start_ns, min(work.end_ns + room_ns, extent.end_ns)
        return work.start_ns, work.end_ns

    def _projected(self, view: Span, progress: Progress) -> _Projected:
        devices = [lane.group for lane in self._unprojected.track(GpuBusy).lanes]
        projection = project(self.subject.trace, self.subject.style, view, devices, progress)
        tracks = [*projection.tracks, self.timeline.track(MemoryInUse).refined_for(view, progress)]
        timeline = self._unprojected.joined(tracks)
        drawings = self._drawings | _drawings_of(tracks, self.subject)
        return _Projected(projection, timeline, shelves_of(timeline, drawings))

    def _take(self, projected: _Projected) -> None:
        self._projection = projected.projection
        self.timeline = projected.timeline
        self.shelves = projected.shelves

    def wanted_detail(self) -> Callable[[Progress], Any] | None:
        """Returns the work for the chosen event's links, for a tile, or else for the projection, the slowest."""
        if self._lacks_links and self.selected:
            return partial(self._links_of, self.selected)
        if read_tile := super().wanted_detail():
            return read_tile
        view = _span_of(self.chart.place.history.current.x)
        if self._projection.serves(view) and self.timeline.track(MemoryInUse).serves(view):
            return None
        return partial(self._projected, view)

    def add_detail(self, detail: Any) -> None:
        if isinstance(detail, _Links):
            if detail.item == self.selected:
                self.linked = detail.linked
                self._lacks_links = False
            return
        if not isinstance(detail, _Projected):
            super().add_detail(detail)
            return
        self._take(detail)
        self.show_shelves(self.shelves)
        find = self.chosen_finder()
        if find and self.selected and self.selected.lane not in self.timeline.track_of:
            self.choose(find(self))

    def populate(self) -> None:
        super().populate()
        assert self.chart.x_axis
        self.chart.x_axis.overhang_before_px = 0  # The corner has a text of its own.
        self.overview = Overview(self.chart, self.timeline.track(GpuBusy).lanes)
        self.flags = Flags(self.chart)

    def layout(self, width_px: float) -> Layout:
        return replace(super().layout(width_px), header_px=OVERVIEW_PX + self.flags.height_px)

    def paint_header(self, surface: Surface) -> None:
        """Paints the overview and the flags, and beside them how long the whole timeline and the view are."""
        self.overview.paint(surface)
        self.flags.paint(surface)
        place = self.chart.place
        header = self.chart.header
        corner = QRectF(header.x(), header.y(), self.chart.area.x() - header.x() - design.GAP_PX, OVERVIEW_PX)
        surface.text(corner, f"{duration(self._duration_ns)} in all", RIGHT, surface.muted)
        corner.setTop(header.bottom())
        corner.setBottom(self.chart.area.top())
        surface.text(corner, f"{duration(min(place.width, self._duration_ns))} in view", RIGHT, surface.muted)

    @property
    def origin_ns(self) -> float:
        """The time from which the axis counts."""
        place = self.chart.place
        origins_ns = {"capture": 0, "cursor": place.cursor or 0, "viewport": place.start}
        return origins_ns[self._counts_from]

    def update_items(self) -> None:
        assert self.chart.x_axis
        self.chart.x_axis.count_from(self.origin_ns)

    def matching_keys(self, lane: Lane) -> Mask | None:
        if not self.matches:
            return None
        return self.matches.keys.get(lane)

    def describe(self, item: Item) -> Hit:
        details = self.timeline.describe(item)
        handle = item if self.timeline.track_of[item.lane].can_be_chosen else None
        return Hit(details.name, details.facts, details.target, handle=handle)

    def choose(self, hit: Hit | None) -> None:
        super().choose(hit)
        self.linked = []
        self._lacks_links = False
        if self.selected and self.selected.lane in self._unprojected.track_of:
            if self.timeline.is_in_memory:
                self.linked = self._launches.linked_to(self.selected, MOST_ARROWS)
            else:
                self._lacks_links = True  # Finding them takes queries, which are left to `wanted_detail`.

    def _links_of(self, item: Item, progress: Progress) -> _Links:
        return _Links(item, self._launches.linked_to(item, MOST_ARROWS))

    def inherit(self, earlier: Figure) -> None:
        """Keeps the event that was selected in the figure that this one replaces."""
        if not isinstance(earlier, TimelineFigure) or not earlier.selected:
            return
        # Both figures share their lane objects, unless the trace or its filter has changed.
        if earlier.selected.lane in self.timeline.track_of:
            self.choose(self.describe(earlier.selected))

    def paint_events(self, surface: Surface) -> None:
        super().paint_events(surface)
        for loss in self._losses:
            if loss.placed:  # It is known when the loss began.
                self._hatch(surface, loss.span)
        self.flags.paint_lines(surface)
        for other_end in self.linked:
            self.outline(surface, other_end)
        paint_arrows(surface, self.arrows())

    def arrows(self) -> list[Arrow]:
        """Returns the arrows between the chosen event and those that are linked to it."""
        if not self.selected or not self.linked:
            return []
        if self.timeline.track_of[self.selected.lane].kind is EventKind.CALL:
            return launch_arrows(self, self.selected, self.linked)
        return launch_arrows(self, self.linked[0], [self.selected])

    def signpost_at(self, point: QPointF) -> Item | None:
        """Returns the event to which a signpost at this point leads."""
        return next((end.item for end in signposts(self.arrows()) if end.rect.contains(point)), None)

    def is_beside_view(self, item: Item) -> bool:
        return whereabouts(self, item) in (Whereabouts.EARLIER, Whereabouts.LATER)

    def hit_at(self, point: QPointF) -> Hit | None:
        if item := self.signpost_at(point):
            return self.describe(item)
        return self.flags.hit_at(point) or super().hit_at(point)

    def _hatch(self, surface: Surface, span: Span) -> None:
        rect = QRectF(self.chart.area)
        rect.setLeft(self.chart.x_of(span.start_ns))
        rect.setRight(self.chart.x_of(span.end_ns))
        colour = theme.with_alpha(QColor(colours.LOST), _HATCHING_OPACITY)
        surface.painter.fillRect(rect, QBrush(colour, Qt.BrushStyle.BDiagPattern))


def _drawings_of(tracks: Sequence[Track], subject: Subject) -> dict[Lane, Drawing]:
    return {drawing.lane: drawing for track in tracks for drawing in draw_track(track, subject)}


def _span_of(stretch: Stretch) -> Span:
    return Span(math.floor(stretch[0]), math.ceil(stretch[1]))


def _losses_of(opened: OpenRun, progress: Progress) -> list[Loss]:
    outcomes = opened.session.outcomes_of(opened.run)
    wall_ns = max((outcome.ending.wall_ns for outcome in outcomes if outcome.ending), default=None)
    return list(find_losses(opened.trace, opened.problems, wall_ns, progress))
