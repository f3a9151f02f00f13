"""The actions that arrange the timeline's lanes, and those of its bookmarks. `navigate.py` explains operands."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from cudaprof.gui.shell.menus.front import Front, Operand
from cudaprof.gui.state.actions import Action
from cudaprof.gui.views.timeline.shelves import Arrangement

if TYPE_CHECKING:
    # These import pyqtgraph, which the first screen does without.
    from cudaprof.gui.views.timeline.lane_view import LaneView
    from cudaprof.gui.views.timeline.view import TimelineView

_NO_LANE = "Click a lane's title first, or pick one with Ctrl+Down."


def lane_actions(front: Front) -> Iterator[Action]:
    yield from _arranging(front)
    yield from _bookmarking(front)


def _arranging(front: Front) -> Iterator[Action]:
    def find_view() -> "LaneView | None":
        pane = front.plot.find()
        if pane and pane.view and pane.view.has_lanes:
            return cast("LaneView", pane.view)
        return None

    lanes = Operand(find_view, front.timeline.why_absent)
    yield lanes.action("lane-above", "Pick Lane &Above", lambda view: view.step_current(-1), "Ctrl+Up")
    yield lanes.action("lane-below", "Pick Lane &Below", lambda view: view.step_current(1), "Ctrl+Down")

    current = lanes.where(lambda view: view.figure.current, _NO_LANE)
    yield current.action("lane-up", "Move Lane &Up", lambda view: view.move_current(-1), "Alt+Shift+Up")
    yield current.action("lane-down", "Move Lane &Down", lambda view: view.move_current(1), "Alt+Shift+Down")
    yield current.action("fold-lane", "&Fold or Unfold", lambda view: view.change_current(Arrangement.toggle_fold), "X")
    yield current.action("hide-lane", "&Hide Lane", lambda view: view.change_current(Arrangement.hide), "H")

    lane = lanes.where(lambda view: view.figure.current and view.figure.current.drawing, _NO_LANE)
    yield lane.action("pin-lane", "&Pin or Unpin Lane", lambda view: view.change_current(Arrangement.toggle_pin), "P")

    with_hidden = lanes.where(lambda view: view.place.markup.hidden, "No lane is hidden.")
    yield with_hidden.action(
        "show-lanes", "&Show Hidden Lanes", lambda view: view.change_lanes(Arrangement.show_all_hidden), "Shift+H"
    )
    yield lanes.action("reset-lanes", "&Reset Lanes", lambda view: view.change_lanes(Arrangement.reset))


def _bookmarking(front: Front) -> Iterator[Action]:
    def find_view() -> "TimelineView | None":
        pane = front.timeline.find()
        return cast("TimelineView | None", pane.view) if pane else None

    def rename(view: "TimelineView") -> None:
        assert view.current_bookmark
        view.rename_bookmark(view.current_bookmark)

    def remove(view: "TimelineView") -> None:
        assert view.current_bookmark
        view.remove_bookmark(view.current_bookmark)

    timeline = Operand(find_view, front.timeline.why_absent)
    yield timeline.action("add-bookmark", "&Add Bookmark", lambda view: view.add_bookmark(), "B")

    current = timeline.where(lambda view: view.current_bookmark, "Click a bookmark's flag first, or go to one.")
    yield current.action("rename-bookmark", "&Rename Bookmark", rename)
    yield current.action("remove-bookmark", "Re&move Bookmark", remove, "Shift+B")

    with_any = timeline.where(lambda view: view.bookmarks, "Add a bookmark to the timeline first.")
    yield with_any.action("next-bookmark", "&Next Bookmark", lambda view: view.step_bookmark(forwards=True), "J")
    yield with_any.action(
        "previous-bookmark", "&Previous Bookmark", lambda view: view.step_bookmark(forwards=False), "Shift+J"
    )
