"""The widget of a plot with lanes, in which the mouse and the keys arrange them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from PySide6.QtCore import QEvent, QObject, QPointF, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QMouseEvent
from PySide6.QtWidgets import QApplication

from cudaprof.gui.plots.chart.view import ChartView
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Place, Zoom
from cudaprof.gui.views.timeline.lanes import LanePlot
from cudaprof.gui.views.timeline.shelves import Arrangement, Entry
from cudaprof.gui.views.timeline.titles import Title
from cudaprof.system.progress import Progress

# While the user moves about, rows with events are added this often. Empty ones go after a pause of this length.
_FIT_EVERY_MS = 200
_PRESSES = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)


class Gesture(Protocol):
    """What the left button does between its press and its release."""

    def drag(self, point: QPointF) -> None:
        """Follows the pointer, once it has moved too far for a click."""

    def drop(self) -> None:
        """Ends a drag."""

    def click(self) -> None:
        """Acts on a release without a drag."""


@dataclass(frozen=True)
class _Awaiting:
    """What the pointer did at a point whose events were not in memory. `outlook` is the zoom and the scrolling then."""

    point: QPointF
    action: Callable[[], None]
    outlook: tuple[Zoom, float]


class LaneView(ChartView):
    """Shows a `LanePlot`. The commands act on its *current* lane or heading, which a click or a key picks."""

    figure: LanePlot

    def __init__(self, plot: LanePlot, look: Look, place: Place) -> None:
        self._gesture: Gesture | None = None
        self._pressed_at = QPointF()
        self._is_dragging = False
        self._hovered_key = ""
        self._awaiting: list[_Awaiting] = []
        super().__init__(plot, look, place)
        self.has_lanes = plot.can_be_arranged
        if self.has_lanes:
            # The time axis would change its scale if the bar came and went with the rows.
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._last_zoom: Zoom = place.history.current
        self._fit_timer = QTimer(self, singleShot=True, interval=_FIT_EVERY_MS)
        self._fit_timer.timeout.connect(self._fit_while_moving)
        self.chart.box.moved.connect(self._fit_soon)

    def close_down(self) -> None:
        self._fit_timer.stop()
        self._gesture = None
        self._awaiting = []
        super().close_down()

    def once_known(self, point: QPointF, action: Callable[[], None]) -> None:
        if self._awaiting or self.figure.reading_for(point):
            self._awaiting.append(_Awaiting(point, action, self._outlook))
            self._act_on_known()
            self.detail_wanted.emit()
        else:
            action()

    @property
    def _outlook(self) -> tuple[Zoom, float]:
        return self.place.history.current, self.place.scroll_px

    def wanted_detail(self) -> Callable[[Progress], object] | None:
        if self._awaiting and (read_tile := self.figure.reading_for(self._awaiting[0].point)):
            return read_tile
        return super().wanted_detail()

    def add_detail(self, detail: object) -> None:
        super().add_detail(detail)
        self._act_on_known()

    def _act_on_known(self) -> None:
        """Calls the actions that need wait no longer. If the user has moved on, their points mean other events."""
        self._awaiting = [awaiting for awaiting in self._awaiting if awaiting.outlook == self._outlook]
        while self._awaiting and not self.figure.reading_for(self._awaiting[0].point):
            self._awaiting.pop(0).action()

    def show_all(self) -> None:
        super().show_all()
        self._fit_rows(may_shrink=True)

    def show_stretch(self, start: float, end: float) -> None:
        super().show_stretch(start, end)
        self._fit_rows(may_shrink=True)

    def _fit_soon(self) -> None:
        if self.place.history.current != self._last_zoom and not self._fit_timer.isActive():
            self._fit_timer.start()

    def _fit_while_moving(self) -> None:
        is_at_rest = self.place.history.current == self._last_zoom
        self._fit_rows(may_shrink=is_at_rest)
        if not is_at_rest:
            self._fit_timer.start()

    def _fit_rows(self, may_shrink: bool) -> None:
        self._last_zoom = self.place.history.current
        if self.figure.fit_rows(may_shrink):
            self.refresh()

    def change_lanes(self, change: Callable[[Arrangement], object]) -> None:
        """Changes the arrangement, and shows the result."""
        change(self.figure.arrangement)
        self.refresh()

    def change_current(self, change: Callable[[Arrangement, Entry], object]) -> None:
        """Changes the current lane or heading. If that takes it away, the next one becomes current."""
        current = self.figure.current
        if not current:
            return
        place = self._shown_keys().index(current.key)
        self.change_lanes(lambda arrangement: change(arrangement, current))
        keys = self._shown_keys()
        self.make_current(current.key if current.key in keys else keys[min(place, len(keys) - 1)])

    def step_current(self, steps: int) -> None:
        """Makes the lane or heading current that stands this far below the current one, or else the topmost."""
        keys = self._shown_keys()
        current = self.figure.current
        place = keys.index(current.key) + steps if current else 0
        self.make_current(keys[min(max(place, 0), len(keys) - 1)])

    def move_current(self, steps: int) -> None:
        """Moves the current lane or heading down by this many places, or up for a negative number."""

        def move(arrangement: Arrangement, entry: Entry) -> None:
            peers = self.shown_peers(entry)
            place = peers.index(entry) + steps
            if 0 <= place < len(peers):
                arrangement.move(entry, onto=peers[place])

        self.change_current(move)

    def make_current(self, key: str) -> None:
        """Makes a lane or heading that is shown current, and scrolls to it."""
        self.place.current_lane = key
        slot = self.figure.column.by_key[key]
        self.scroll_to(self.figure.scroll_showing_part(slot, self.figure.slot_rect(slot)))
        self.show_place()

    def shown_peers(self, entry: Entry) -> list[Entry]:
        return [peer for peer in self.figure.arrangement.peers(entry) if peer.key in self.figure.column.by_key]

    def _shown_keys(self) -> list[str]:
        return list(self.figure.column.by_key)

    def gesture_at(self, point: QPointF) -> Gesture | None:
        """Returns what a press of the left button begins here, or None if that is the same as in any plot."""
        title = self.figure.title_at(point) if self.has_lanes else None
        if title and (point.x() < self.chart.area.x() or title.button_at(point)):
            return _TitleGesture(self, title, point)
        return None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.drawing and isinstance(event, QMouseEvent) and self._follow_gesture(event):
            return True
        return super().eventFilter(watched, event)

    def _follow_gesture(self, event: QMouseEvent) -> bool:
        """Returns whether the event belongs to a gesture."""
        point = event.position()
        is_left = event.button() == Qt.MouseButton.LeftButton
        if is_left and event.type() in _PRESSES:
            self._gesture = self.gesture_at(point)
            self._pressed_at = point
            self._is_dragging = False
            return self._gesture is not None
        gesture = self._gesture
        if not gesture:
            return False
        if event.type() == QEvent.Type.MouseMove:
            self._is_dragging |= (point - self._pressed_at).manhattanLength() >= QApplication.startDragDistance() / 2
            if self._is_dragging:
                gesture.drag(point)
        elif is_left:
            self._gesture = None
            if self._is_dragging:
                gesture.drop()
            else:
                gesture.click()
        return True

    def on_hovered(self, point: QPointF | None) -> None:
        super().on_hovered(point)
        title = self.figure.title_at(point) if point and point.x() < self.chart.area.x() else None
        key = title.entry.key if title else ""
        if key != self._hovered_key:
            self._hovered_key = key
            titles = self.chart.band.toAlignedRect()
            titles.setRight(round(self.chart.area.x()) - 1)
            self.drawing.update(titles)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.has_lanes and event.reason() == QContextMenuEvent.Reason.Mouse:
            title = self.figure.title_at(event.pos().toPointF())
            self.place.current_lane = title.entry.key if title else ""
            self.show_place()
        super().contextMenuEvent(event)


class _TitleGesture:
    """A click on a title presses its button, folds a heading, or makes a lane current. A drag moves it."""

    def __init__(self, view: LaneView, title: Title, point: QPointF) -> None:
        self._view = view
        self._key = title.entry.key
        self._button = title.button_at(point)
        self._onto_key = self._key

    def click(self) -> None:
        view = self._view
        entry = view.figure.arrangement.by_key.get(self._key)
        view.place.current_lane = self._key
        if self._button:
            self._button.press()
        elif entry and not entry.drawing:
            view.figure.arrangement.toggle_fold(entry)
        view.refresh()

    def drag(self, point: QPointF) -> None:
        figure = self._view.figure
        self._view.place.current_lane = self._key
        if not figure.current:
            return
        peers = self._view.shown_peers(figure.current)
        slots = [figure.column.by_key[peer.key] for peer in peers]
        # The pointer is on the last peer that begins above it.
        onto = max(sum(figure.slot_rect(slot).top() <= point.y() for slot in slots) - 1, 0)
        self._onto_key = peers[onto].key
        figure.drop_y = figure.slot_rect(slots[onto]).top()
        if onto > peers.index(figure.current):
            figure.drop_y = self._bottom_of(peers[onto])
        self._view.show_scrolled()

    def _bottom_of(self, entry: Entry) -> float:
        """Returns where a lane ends, or the last lane under a heading."""
        figure = self._view.figure
        last = figure.column.by_key[entry.key]
        if not entry.drawing:
            last = [slot for slot in figure.column.slots if slot.entry.shelf is entry.shelf][-1]
        return figure.slot_rect(last).bottom()

    def drop(self) -> None:
        figure = self._view.figure
        figure.drop_y = None
        if onto := figure.arrangement.by_key.get(self._onto_key):
            self._view.change_current(lambda arrangement, entry: arrangement.move(entry, onto))
        self._view.show_scrolled()
