"""What the Navigate menu does: going from one view to another, zooming and panning.

`front.view`, `front.plot` and the like are `Operand`s: what the user has in front of them. `.action(…)` declares an
action that is called with the operand, and is disabled without one. `.where(condition, why_not)` adds a condition.
"""

from collections.abc import Iterator

from cudaprof.gui.plots.navigation import Stretch
from cudaprof.gui.plots.options import HEIGHT_ZOOM
from cudaprof.gui.session import destinations
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.menus.front import FILTERED_BY_NAME, NO_TARGET, Front
from cudaprof.gui.state.actions import Action
from cudaprof.trace.needs import Need

# Zoom to Selection leaves this share of the selection free on each side.
_MARGIN_SHARE = 0.05


def navigate_actions(front: Front) -> Iterator[Action]:
    yield from _jumping(front)
    yield from _zooming(front)
    yield from _zoom_history(front)


def _jumping(front: Front) -> Iterator[Action]:
    # A pane's target is what its chosen row, bar or event stands for.
    def has_target_off_timeline(view: SessionView) -> bool:
        return view.current.key != destinations.TIMELINE and view.pane.target is not None

    def has_target_on_timeline(view: SessionView) -> bool:
        return view.current.key == destinations.TIMELINE and view.pane.target is not None

    off_timeline = front.view.where(has_target_off_timeline, NO_TARGET)
    yield off_timeline.action("to-timeline", "Show in Ti&meline", SessionView.jump, "Ctrl+T")

    on_timeline = front.view.where(has_target_on_timeline, "Choose an event on the timeline first.")
    yield on_timeline.action("to-table", "Show in Ta&ble", SessionView.jump, "Ctrl+Shift+T")

    yield _showing_code(front)

    off_page = front.view.where(
        lambda view: view.chosen_kernel and view.current.key != destinations.KERNEL, "Choose a kernel first."
    )
    yield off_page.action("to-kernel", "Show Kernel's &Page", SessionView.show_kernel_page, "Ctrl+P")

    linked = front.timeline.where(
        lambda pane: pane.timeline and pane.timeline.linked,
        "Choose GPU work or its launch call on the timeline first. The filter must keep both.",
    )
    yield linked.action("launch", "Follow Lau&nch Arrow", lambda pane: pane.follow_link(), "L")

    with_past = front.view.where(lambda view: view.visited.past, "No view was shown before.")
    yield with_past.action("back", "Bac&k", lambda view: view.step_view(forwards=False), "Alt+Left")

    with_future = front.view.where(lambda view: view.visited.future, "Go back first.")
    yield with_future.action("forward", "&Forward", lambda view: view.step_view(forwards=True), "Alt+Right")


def _showing_code(front: Front) -> Action:
    def leads_to_code(view: SessionView) -> bool:
        target = view.pane.target
        if not target or Need.STACKS not in view.entry.session.offers or view.current.key == destinations.LINES:
            return False
        return target.has_code or target.kind in FILTERED_BY_NAME

    with_code = front.view.where(leads_to_code, "Choose a row, a bar or an event in a session that has stacks.")
    return with_code.action("to-code", "Show in &Code", SessionView.show_code, "Ctrl+E")


def _zooming(front: Front) -> Iterator[Action]:
    def zoom_to(stretch: Stretch) -> None:
        start, end = stretch
        margin = (end - start) * _MARGIN_SHARE
        if navigation := front.navigation.find():
            navigation.show_stretch(start - margin, end + margin)

    yield front.navigation.action("zoom-in", "Zoom &In", lambda navigation: navigation.zoom(1), "W")
    yield front.navigation.action("zoom-out", "Zoom &Out", lambda navigation: navigation.zoom(-1), "S")
    yield front.navigation.action("pan-left", "Pan &Left", lambda navigation: navigation.pan(-1), "A")
    yield front.navigation.action("pan-right", "Pan &Right", lambda navigation: navigation.pan(1), "D")
    yield front.navigation.action("zoom-all", "Show &All", lambda navigation: navigation.show_all(), "0")
    yield front.stretch.action("zoom-span", "&Zoom to Selection", zoom_to, "F")

    with_height = front.plot.where(lambda pane: HEIGHT_ZOOM in pane.kind.options, "Only the height plot has this.")
    yield with_height.action("taller", "&Taller Bars", lambda pane: pane.zoom_height(1), "Shift+W")
    yield with_height.action("shorter", "&Shorter Bars", lambda pane: pane.zoom_height(-1), "Shift+S")


def _zoom_history(front: Front) -> Iterator[Action]:
    with_past = front.navigation.where(lambda navigation: navigation.place.history.past, "Nothing to undo.")
    yield with_past.action(
        "undo-zoom", "&Undo Zoom", lambda navigation: navigation.step_history(forwards=False), "Backspace"
    )

    with_future = front.navigation.where(lambda navigation: navigation.place.history.future, "Nothing to redo.")
    yield with_future.action(
        "redo-zoom", "R&edo Zoom", lambda navigation: navigation.step_history(forwards=True), "Shift+Backspace"
    )
