"""Makes two sessions that stand side by side follow each other's tab, filter and zoom."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker

from cudaprof.gui.plots.navigation import Place, Zoom
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.view import SessionView


class Link(QObject):
    """Joins two views until `end` is called. At first the second view takes over the place of the first.

    Two runs start their GPU work at different times, so each timeline counts from its own `Domain.origin`.
    With `keeps_offset`, two timelines that are in view stay as the user has lined them up.
    """

    def __init__(self, first: SessionView, second: SessionView, keeps_offset: bool = False) -> None:
        super().__init__(first)
        # How far each view's timeline stands from where the origins would put it.
        self._offsets_ns = {first: 0.0, second: _offset_ns(first, second) if keeps_offset else 0.0}
        # The place and the zoom that each view last had. They tell the user's moves from a mere repainting.
        self._seen: dict[SessionView, tuple[Place, Zoom]] = {}
        self._is_setting_filter = False
        # The view that is to keep only its steady steps, as soon as its run is open.
        self._lacks_steady: SessionView | None = None
        self._connections = []
        for leader, follower in ((first, second), (second, first)):
            self._connections += [
                leader.turned.connect(partial(_follow_tab, leader, follower)),
                leader.filter_bar.changed.connect(partial(self._follow_filter, leader, follower)),
                leader.moved.connect(partial(self._on_moved, leader, follower)),
                leader.changed.connect(partial(self._on_moved, leader, follower)),
                leader.changed.connect(self._find_steady_steps),
            ]
        self._note_zoom(first)
        self._note_zoom(second)
        self._follow_filter(first, second)
        _follow_tab(first, second)
        self._follow_zoom(first, second)

    def end(self) -> None:
        for connection in self._connections:
            QObject.disconnect(connection)
        self.deleteLater()

    def _follow_filter(self, leader: SessionView, follower: SessionView) -> None:
        """Gives the follower the leader's filter, but for what differs between runs: process ids and steady steps."""
        if self._is_setting_filter:
            return
        bar = follower.filter_bar
        wanted = replace(leader.filter_bar.filter, pid=bar.filter.pid)
        self._lacks_steady = None
        if leader.filter_bar.is_steady:
            wanted = replace(wanted, span=bar.steady_span)
        self._is_setting_filter = True
        bar.set(wanted)
        self._is_setting_filter = False
        if leader.filter_bar.is_steady and not bar.is_steady:
            self._lacks_steady = follower
            self._find_steady_steps()

    def _find_steady_steps(self) -> None:
        view = self._lacks_steady
        if view and view.subject:
            self._lacks_steady = None
            view.toggle_steady()

    def _on_moved(self, view: SessionView, other: SessionView) -> None:
        place_before, zoom_before = self._seen.get(view, (None, None))
        place = self._note_zoom(view)
        if not place:
            return
        if place is place_before:
            if place.history.current != zoom_before:
                self._follow_zoom(view, other)
        # Otherwise the plot has only just appeared. It joins the other one, if the user has zoomed there.
        elif _has_zoomed(other):
            self._follow_zoom(other, view)
        elif _has_zoomed(view):
            self._follow_zoom(view, other)

    def _note_zoom(self, view: SessionView) -> Place | None:
        """Notes the zoom of the view's plot, and returns its place. Returns None unless a plot that zooms is shown."""
        pane = _zooming_pane(view)
        if not pane:
            self._seen.pop(view, None)
            return None
        self._seen[view] = pane.place, pane.place.history.current
        return pane.place

    def _follow_zoom(self, leader: SessionView, follower: SessionView) -> None:
        leading = _zooming_pane(leader)
        following = _zooming_pane(follower)
        if not leading or not following or leader.current is not follower.current:
            return
        shift = following.place.domain.origin - leading.place.domain.origin
        if leading.place.domain.is_clock:
            shift += self._offsets_ns[follower] - self._offsets_ns[leader]
        zoom = Zoom((leading.place.start + shift, leading.place.end + shift), leading.place.history.current.y)
        assert following.navigation
        # The follower may be too short to go there, and must not then pull the leader back.
        with QSignalBlocker(follower):
            following.navigation.show_zoom(zoom)
        self._note_zoom(follower)


def _follow_tab(leader: SessionView, follower: SessionView) -> None:
    """Turns the follower to the leader's view. A comparison shows two sessions already, so it is not followed."""
    view = leader.current
    if view is not follower.current and not view.compares and not view.why_absent(follower.entry.session):
        follower.turn_to(view.key)


def _zooming_pane(view: SessionView) -> PlotPane | None:
    pane = view.pane
    if isinstance(pane, PlotPane) and pane.ready and pane.navigation:
        return pane
    return None


def _has_zoomed(view: SessionView) -> bool:
    pane = _zooming_pane(view)
    return pane is not None and bool(pane.place.history.past)


def _offset_ns(first: SessionView, second: SessionView) -> float:
    """Returns how much further from its origin the second timeline's view starts. Without two timelines, that is 0."""
    starts_ns = []
    for view in (first, second):
        pane = _zooming_pane(view)
        if not pane or not pane.place.domain.is_clock:
            return 0
        starts_ns.append(pane.place.start - pane.place.domain.origin)
    first_start_ns, second_start_ns = starts_ns
    return second_start_ns - first_start_ns
