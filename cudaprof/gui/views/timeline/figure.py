"""The timeline: the lanes of every device and thread, the launch arrow, and what was lost."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.extent import why_no_timeline
from cudaprof.analysis.frames.draws import frame_start_ns
from cudaprof.analysis.timeline.activities import GRAPHICS
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane, load_timeline
from cudaprof.analysis.timeline.losses import Loss, losses
from cudaprof.analysis.timeline.rows import Row
from cudaprof.analysis.timeline.search import Matches, Target
from cudaprof.gui.look import colours, theme
from cudaprof.gui.look.colours import OPAQUE
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.options import Option, Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.viewport import Domain, Stretch, Viewport
from cudaprof.gui.views.calls.hits import Calls
from cudaprof.gui.views.timeline.lanes import LaneFigure, Shelf, Track
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask

OPTIONS = (
    Option(
        "axis",
        "Time counts from",
        "capture",
        "A click sets the cursor: at the start of the event under it, if there is one.",
        {"capture": "The capture's start", "cursor": "The cursor", "viewport": "The viewport's start"},
    ),
)
MOST_ARROWS = 32
_WAITS = re.compile("Synchronize|StreamWait")


class TimelineFigure(LaneFigure):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        if not subject.trace.has_clock:
            raise NothingToPlot(why_no_timeline(subject.trace))
        self.timeline = timeline = load_timeline(subject.trace, progress)
        self._calls, self._axis = Calls(subject, progress), options["axis"]
        self.matches: Matches | None = None
        self.linked: list[Item] = []
        opened = subject.opened
        wall_ns = max((o.ending.wall_ns for o in opened.session.outcomes_of(opened.run) if o.ending), default=None)
        self._losses = list(losses(subject.trace, opened.problems, wall_ns, progress))
        spans = [*filter(None, [timeline.extent]), *(loss.span for loss in self._losses)]
        if not spans:
            raise NothingToPlot("No GPU work, API call or NVTX range was recorded.")

        waits = np.array([bool(_WAITS.search(name)) for name in timeline.calls.names.to_pylist()], bool)
        pale = np.array(colours.RANGE_COLOURS, np.uint32)
        self._colours = {
            EventKind.WORK: self._calls.colour_of_shape,
            EventKind.CALL: np.where(waits, colours.WAITING_CALL, colours.CALL).astype(np.uint32),
            EventKind.RANGE: pale[timeline.ranges.name_ids % len(pale)],
            EventKind.SYSTEM: pale[timeline.system.name_ids % len(pale)],
            EventKind.BUSY: np.array([OPAQUE | colours.BUSY], np.uint32),
            EventKind.UNTIMED: np.full(len(timeline.work.shapes), colours.LOST, np.uint32),
            EventKind.LOSS: np.full(len(self._losses), colours.LOST, np.uint32),
        }
        # None of these refers to the figure, whose memory would otherwise wait for the garbage collector.
        self._names: dict[EventKind, Callable[[int], str]] = {
            EventKind.WORK: self._calls.name_of_shape,
            EventKind.UNTIMED: self._calls.name_of_shape,
            EventKind.CALL: lambda key: timeline.calls.names[key].as_py(),
            EventKind.RANGE: lambda key: timeline.ranges.names[key].as_py(),
            EventKind.SYSTEM: lambda key: timeline.system.names[key].as_py(),
            EventKind.LOSS: [loss.message for loss in self._losses].__getitem__,
        }
        shelves = [Shelf(group.title, list(map(self._track, group.lanes))) for group in timeline.groups]
        if self._losses:
            shelves.insert(0, Shelf("Lost data", list(map(self._track, _loss_lanes(self._losses)))))
        extent = min(span.start_ns for span in spans), max(span.end_ns for span in spans)
        super().__init__(subject, "Timeline", Domain.of_time(extent, self._home(subject, extent)), shelves, 1.3)
        calls = [("API call", colours.CALL)] * bool(len(waits)) + [("Waiting call", colours.WAITING_CALL)] * bool(
            waits.any()
        )
        lost = [("Lost", colours.LOST)] * bool(self._losses or timeline.lanes(EventKind.UNTIMED))
        self.list_names(*lost, *calls)

    def _home(self, subject: Subject, extent: Stretch) -> Stretch:
        """The GPU work. Starting CUDA often takes far longer."""
        if span := subject.trace.filter.span:
            start, end = max(span.start_ns, extent[0]), min(span.end_ns, extent[1])
            return (start, end) if start < end else extent
        work = self.timeline.lanes(EventKind.WORK, EventKind.UNTIMED)
        work += [lane for group in self.timeline.groups if group.title == GRAPHICS for lane in group.lanes]
        spans = [lane.events.span(row.members[at]) for lane in work for row in lane.rows for at in (0, -1)]
        if not spans:
            return extent
        start, end = min(start for start, _ in spans), max(end for _, end in spans)
        if subject.trace.is_frame:
            return min(start, frame_start_ns(subject.trace) or start), end
        return start, min(end + (end - start) // 10, extent[1]) if self._losses else end

    def _track(self, lane: Lane) -> Track:
        name = None if lane.kind in (EventKind.BUSY, EventKind.UNTIMED) else self._names[lane.kind]
        return Track(lane, self._colours[lane.kind], name, gauge=lane.kind is EventKind.BUSY)

    def origin(self, viewport: Viewport) -> float:
        return {"capture": 0, "cursor": viewport.cursor or 0, "viewport": viewport.start}[self._axis]

    def matching(self, lane: Lane) -> Mask | None:
        if self.matches is None or lane.kind not in (EventKind.WORK, *self.timeline.of_threads):
            return None
        found = self.matches.keys.get(lane.kind)
        return np.broadcast_to(False, len(self._colours[lane.kind])) if found is None else found

    def describe(self, item: Item) -> Hit:
        kind, span = item.lane.kind, item.span
        if kind is EventKind.WORK:
            launched_ns = self.timeline.work.times["launch_start_ns"][item.index].as_py()
            waited = [] if launched_ns is None else [("Since launch", duration(span.start_ns - launched_ns))]
            hit = self._calls.hit(item.index, item)
            return Hit(hit.name, [*hit.facts[:4], *waited, *hit.facts[4:]], hit.target, item)
        if kind is EventKind.BUSY:
            return Hit("GPU busy. The height is the share of the time in which any work ran on the device.")
        name = self._names[kind](item.key)
        if kind is EventKind.LOSS:
            return Hit(name)
        start = show(span.start_ns, Unit.TIMESTAMP)
        if kind is EventKind.UNTIMED:
            return Hit(name, [("Launched", start), ("GPU time", "lost")], mark=item)
        facts = [("Start", start), ("Duration", duration(span.duration_ns)), ("Lane", item.lane.title)]
        path = self.timeline.path_of(item) if kind is EventKind.RANGE else ()
        return Hit(name, facts, None if kind is EventKind.SYSTEM else Target(kind, {"name": name}, path=path), item)

    def choose(self, hit: Hit | None) -> None:
        super().choose(hit)
        item, self.linked = self.selected, []
        if item and item.lane.kind is EventKind.WORK:
            self.linked = list(filter(None, [self.timeline.launch_of(item)]))
        elif item and item.lane.kind is EventKind.CALL:
            self.linked = self.timeline.launched_by(item, MOST_ARROWS)

    def inherit(self, earlier: Figure) -> None:
        super().inherit(earlier)
        if isinstance(earlier, TimelineFigure) and earlier.timeline is self.timeline and earlier.selected:
            self.choose(self.describe(earlier.selected))

    def unfold(self, item: Item) -> None:
        self.folded -= {shelf.title for shelf in self.shelves if any(t.lane is item.lane for t in shelf.tracks)}

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        super().paint_body(surface, body, viewport)
        area = self.area
        for loss in self._losses:
            if loss.placed:
                left, right = viewport.x_of(loss.span.start_ns, area), viewport.x_of(loss.span.end_ns, area)
                hatching = QBrush(theme.with_alpha(QColor(colours.LOST), 0.45), Qt.BrushStyle.BDiagPattern)
                surface.painter.fillRect(QRectF(left, area.y(), right - left, area.height()), hatching)
        for other in self.linked:
            assert self.selected
            call, work = (other, self.selected) if other.lane.kind is EventKind.CALL else (self.selected, other)
            self.outline(surface, other, viewport)
            if (source := self.rect_of(call, viewport)) and (target := self.rect_of(work, viewport)):
                _paint_arrow(surface, source, target, area)


def _loss_lanes(found: Sequence[Loss]) -> list[Lane]:
    lanes = []
    for key, loss in enumerate(found):
        events = Events(np.array([loss.span.start_ns]), np.array([loss.span.duration_ns]), np.array([key]))
        title = "From here on" if loss.placed else "Somewhere in here"
        lanes.append(Lane(title, EventKind.LOSS, events, [Row(events, np.zeros(1, np.int32))]))
    return lanes


def _paint_arrow(surface: Surface, source: QRectF, target: QRectF, area: QRectF) -> None:
    """Devices stand above threads, so it rises. Where an end is out of view, it runs along that end's lane."""
    start, tip = QPointF(source.x() + min(source.width() / 2, 6), source.y()), target.bottomLeft()
    tip += QPointF(min(target.width() / 2, 6), 1)
    bend = QPointF(0, max((start.y() - tip.y()) / 2, 14))
    controls = [start - bend, tip + bend]
    if source.right() < area.x():
        start = source.center()
        controls = [QPointF(tip.x(), start.y())] * 2
    elif target.x() > area.right():
        tip = target.center()
        controls = [QPointF(start.x(), tip.y())] * 2
    path = QPainterPath(start)
    path.cubicTo(controls[0], controls[1], tip)
    painter = surface.painter
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.strokePath(path, QPen(surface.background, 3.5))
    painter.strokePath(path, QPen(surface.ink, 1.5))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(surface.ink)
    painter.drawPolygon([tip, tip + QPointF(-4, 8), tip + QPointF(4, 8)])
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
