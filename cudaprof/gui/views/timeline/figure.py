"""The timeline: the lanes of every track, the launch arrows, and hatching where data was lost."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor

from cudaprof.analysis.frames.draws import frame_start_ns
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane
from cudaprof.analysis.timeline.launches import Launches
from cudaprof.analysis.timeline.losses import Loss, find_losses
from cudaprof.analysis.timeline.search import Matches
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.gui.look import colours, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.navigation import Domain, Stretch
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.timeline.arrows import paint_arrow
from cudaprof.gui.views.timeline.lanes import LanePlot, Shelf
from cudaprof.gui.views.timeline.tracks import draw_track, legend_of
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

MOST_ARROWS = 32
# Where there is room, a row grows to the height of at most this many lines of text.
MOST_ROW_LINES = 1.3
_HATCHING_OPACITY = 0.45
# A loss may begin where the GPU work ends, so with losses the timeline opens on this share more time.
_ROOM_FOR_LOSS_SHARE = 0.1


class TimelineFigure(LanePlot):
    """The timeline. `matches` has the search's results. `linked` has the events that arrows join to the chosen one."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._losses = _losses_of(subject.opened, progress)
        self.timeline = load_timeline(subject.trace, subject.style, progress, self._losses)
        self.matches: Matches | None = None
        self.linked: list[Item] = []
        self._launches = Launches(self.timeline)
        self._counts_from = options["axis"]
        extent = self.timeline.extent
        if not extent:
            raise NothingToPlot("No GPU work, API call or NVTX range was recorded.")

        drawings = {}
        for track in self.timeline.tracks:
            for drawing in draw_track(track, subject):
                drawings[drawing.lane] = drawing
        shelves = []
        for group in self.timeline.groups:
            shelves.append(Shelf(group.key, group.title, [drawings[lane] for lane in group.lanes]))
        domain = Domain.of_time((extent.start_ns, extent.end_ns), home=self._home(subject.trace, extent))
        super().__init__(subject, "Timeline", domain, shelves, MOST_ROW_LINES)
        self.make_legend(*legend_of(self.timeline))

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
        if self.selected:
            self.linked = self._launches.linked_to(self.selected, MOST_ARROWS)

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
        for other_end in self.linked:
            assert self.selected
            self.outline(surface, other_end)
            if self.timeline.track_of[other_end.lane].kind is EventKind.CALL:
                self._paint_launch(surface, call=other_end, work=self.selected)
            else:
                self._paint_launch(surface, call=self.selected, work=other_end)

    def _hatch(self, surface: Surface, span: Span) -> None:
        rect = QRectF(self.chart.area)
        rect.setLeft(self.chart.x_of(span.start_ns))
        rect.setRight(self.chart.x_of(span.end_ns))
        colour = theme.with_alpha(QColor(colours.LOST), _HATCHING_OPACITY)
        surface.painter.fillRect(rect, QBrush(colour, Qt.BrushStyle.BDiagPattern))

    def _paint_launch(self, surface: Surface, call: Item, work: Item) -> None:
        call_rect = self.rect_of(call)
        work_rect = self.rect_of(work)
        if call_rect and work_rect:
            paint_arrow(surface, call_rect, work_rect, self.chart.area)


def _losses_of(opened: OpenRun, progress: Progress) -> list[Loss]:
    outcomes = opened.session.outcomes_of(opened.run)
    wall_ns = max((outcome.ending.wall_ns for outcome in outcomes if outcome.ending), default=None)
    return list(find_losses(opened.trace, opened.problems, wall_ns, progress))
