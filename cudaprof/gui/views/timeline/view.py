"""The widget of the timeline, which adds the overview and the bookmarks to its lanes."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QContextMenuEvent, QMouseEvent
from PySide6.QtWidgets import QFrame

from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.markup import Bookmark
from cudaprof.gui.plots.navigation import Place
from cudaprof.gui.views.timeline.bookmarks import NameField
from cudaprof.gui.views.timeline.figure import TimelineFigure
from cudaprof.gui.views.timeline.lane_view import Gesture, LaneView
from cudaprof.gui.views.timeline.overview import OverviewGesture

# After going to a bookmark of a stretch, that fills this share of the view.
_BOOKMARK_SHARE = 0.6


class TimelineView(LaneView):
    """In the window the lanes take all the room. Only an exported picture has a caption and margins."""

    figure: TimelineFigure

    def __init__(self, plot: TimelineFigure, look: Look, place: Place) -> None:
        super().__init__(plot, look, place)
        self.setFrameShape(QFrame.Shape.NoFrame)
        # The overview does all that this bar would.
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.moved.connect(self.repaint_header)

    def caption_rect(self) -> QRectF:
        return super().caption_rect() if self.stands_alone else QRectF()

    def body_rect(self) -> QRectF:
        return super().body_rect() if self.stands_alone else QRectF(self.viewport().rect())

    def gesture_at(self, point: QPointF) -> Gesture | None:
        if self.figure.overview.rect.contains(point):
            return OverviewGesture(self.figure.overview, point)
        return super().gesture_at(point)

    def on_hovered(self, point: QPointF | None) -> None:
        super().on_hovered(point)
        self.drawing.setCursor(self._pointer_shape(point) if point else Qt.CursorShape.ArrowCursor)

    def _pointer_shape(self, point: QPointF) -> Qt.CursorShape:
        overview = self.figure.overview
        if overview.rect.contains(point) and overview.is_on_handle(point.x()):
            return Qt.CursorShape.SizeHorCursor
        if overview.rect.contains(point) and overview.is_on_frame(point.x()):
            return Qt.CursorShape.OpenHandCursor
        if self.figure.flags.bookmark_at(point) or self.figure.signpost_at(point):
            return Qt.CursorShape.PointingHandCursor
        return Qt.CursorShape.ArrowCursor

    def click(self, point: QPointF, button: Qt.MouseButton) -> None:
        if bookmark := self.figure.flags.bookmark_at(point):
            self._mark(bookmark)
        elif item := self.figure.signpost_at(point):
            if self.figure.is_beside_view(item):
                self._centre_on(item.span.start_ns, self.place.width)
            self.figure.unfold(item.lane)
            self.choose(self.figure.describe(item))
            self.scroll_to(self.figure.scroll_showing(item))
        else:
            super().click(point, button)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.drawing and isinstance(event, QMouseEvent):
            is_double_click = event.type() == QEvent.Type.MouseButtonDblClick
            if is_double_click and (bookmark := self.figure.flags.bookmark_at(event.position())):
                self.rename_bookmark(bookmark)
                return True
        return super().eventFilter(watched, event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        point = event.pos().toPointF()
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            if bookmark := self.figure.flags.bookmark_at(point):
                self._mark(bookmark)
            elif self.chart.area.contains(point):
                self.place.cursor = self.chart.value_at(point.x())
        super().contextMenuEvent(event)

    @property
    def _marked_ns(self) -> tuple[int, int]:
        """The stretch that was dragged over, or else the chosen event, the cursor, or the middle of the view."""
        place = self.place
        if place.measured:
            return round(place.measured[0]), round(place.measured[1])
        if self.figure.selected and not self.figure.is_beside_view(self.figure.selected):
            return self.figure.selected.span.start_ns, self.figure.selected.span.end_ns
        moment_ns = (place.start + place.end) / 2
        if place.cursor is not None and place.start <= place.cursor <= place.end:
            moment_ns = place.cursor
        return round(moment_ns), round(moment_ns)

    @property
    def bookmarks(self) -> list[Bookmark]:
        """The bookmarks that can be gone to, since a filter may have cut the timeline short."""
        first_ns, last_ns = self.place.domain.extent
        return [mark for mark in self.place.markup.bookmarks if mark.start_ns <= last_ns and mark.end_ns >= first_ns]

    @property
    def current_bookmark(self) -> Bookmark | None:
        """The bookmark of what is marked, as after a click on its flag."""
        marked_ns = self._marked_ns
        return next((mark for mark in self.bookmarks if (mark.start_ns, mark.end_ns) == marked_ns), None)

    def add_bookmark(self) -> None:
        """Bookmarks what is marked, and lets the user name it."""
        bookmark = self.place.markup.add_bookmark(*self._marked_ns)
        self.refresh()
        self.rename_bookmark(bookmark)

    def rename_bookmark(self, bookmark: Bookmark) -> None:
        if bookmark not in dict(self.figure.flags.in_view()):
            self.go_to_bookmark(bookmark)
        if flag := dict(self.figure.flags.in_view()).get(bookmark):
            NameField(self, flag, bookmark.name, partial(self._on_named, bookmark))

    def _on_named(self, bookmark: Bookmark, name: str) -> None:
        self.place.markup.rename_bookmark(bookmark, name)
        self.refresh()

    def remove_bookmark(self, bookmark: Bookmark) -> None:
        self.place.markup.bookmarks.remove(bookmark)
        self.refresh()

    def step_bookmark(self, forwards: bool) -> None:
        """Goes to the next or the previous bookmark from what is marked, wrapping around."""
        marked_ns = self._marked_ns
        bookmarks = self.bookmarks
        if forwards:
            later = [mark for mark in bookmarks if (mark.start_ns, mark.end_ns) > marked_ns]
            self.go_to_bookmark((later or bookmarks)[0])
        else:
            earlier = [mark for mark in bookmarks if (mark.start_ns, mark.end_ns) < marked_ns]
            self.go_to_bookmark((earlier or bookmarks)[-1])

    def go_to_bookmark(self, bookmark: Bookmark) -> None:
        """Zooms to a bookmark's stretch, or pans to its moment."""
        width_ns = (bookmark.end_ns - bookmark.start_ns) / _BOOKMARK_SHARE or self.place.width
        self._centre_on((bookmark.start_ns + bookmark.end_ns) / 2, width_ns)
        self._mark(bookmark)

    def _centre_on(self, time_ns: float, width_ns: float) -> None:
        self.show_stretch(time_ns - width_ns / 2, time_ns + width_ns / 2)

    def _mark(self, bookmark: Bookmark) -> None:
        self.figure.clicked_spot = None
        self.place.cursor = bookmark.start_ns
        self.place.measured = None
        if bookmark.end_ns > bookmark.start_ns:
            self.place.measured = (bookmark.start_ns, bookmark.end_ns)
        self.choose(None)
        self.chart.box.moved.emit()
