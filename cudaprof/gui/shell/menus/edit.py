"""What the Edit menu does: copying, searching and filtering.

`front.table`, `front.view` and the like are `Operand`s: what the user has in front of them. `.action(…)` declares an
action that is called with the operand, and is disabled without one. `.where(condition, why_not)` adds a condition.
"""

import math
from collections.abc import Iterator

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.plots.navigation import Stretch
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.menus.front import FILTERED_BY_NAME, NO_TARGET, Front
from cudaprof.gui.state.actions import Action
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.query.pane import QueryPane
from cudaprof.trace.filter import Filter, Span


def edit_actions(front: Front) -> Iterator[Action]:
    yield from _copying(front)
    yield from _searching(front)
    yield from _filtering(front)
    yield from _filter_history(front)


def _copying(front: Front) -> Iterator[Action]:
    yield front.table.action("copy", "&Copy Rows", TablePane.copy, "Ctrl+C")
    with_cell = front.table.where(lambda pane: pane.column, "Choose a cell first.")
    yield with_cell.action("copy-cell", "Copy Ce&ll", TablePane.copy_cell)
    yield with_cell.action("sort", "S&ort by This Column", TablePane.sort_by_cursor, "F4")
    yield front.table.action("columns", "C&hoose Columns…", TablePane.choose_columns, "Shift+F4")


def _searching(front: Front) -> Iterator[Action]:
    yield front.view.action("find", "&Search", _focus_search, "Ctrl+F")

    with_matches = front.timeline.where(
        lambda pane: pane.timeline and pane.timeline.matches, "Search the timeline first."
    )
    yield with_matches.action("next", "&Next Match", lambda pane: pane.step(forwards=True), "F3")
    yield with_matches.action("previous", "&Previous Match", lambda pane: pane.step(forwards=False), "Shift+F3")

    querying = front.view.where(lambda view: isinstance(view.pane, QueryPane), "Open the SQL view first.")
    yield querying.action("query", "Run &Query", _run_query, "Ctrl+Return")


def _filtering(front: Front) -> Iterator[Action]:
    def filter_to_target(target: Target) -> None:
        front.active.filter_to(target)

    def is_on_clock(_: Stretch) -> bool:
        navigation = front.navigation.find()
        return navigation is not None and navigation.place.domain.is_clock

    def filter_to_span(stretch: Stretch) -> None:
        start, end = stretch
        start_ns = math.floor(start)
        end_ns = max(math.ceil(end), start_ns + 1)
        front.active.filter_bar.narrow(span=Span(start_ns, end_ns))

    # A target is what the chosen row or bar stands for, and a stretch is the selected part of a plot's x axis.
    yield front.view.action("filter", "Filter by Na&me", lambda view: view.filter_bar.name.setFocus(), "Ctrl+L")
    named = front.target.where(lambda target: target.kind in FILTERED_BY_NAME, NO_TARGET)
    yield named.action("filter-target", "Filter to Th&is", filter_to_target, "Ctrl+Shift+L")
    time_span = front.stretch.where(is_on_clock, "Drag over a time span first.")
    yield time_span.action("filter-span", "Filter to &Time Span", filter_to_span, "T")
    yield front.view.action("steady", "Only the Stead&y Steps", SessionView.toggle_steady, "Ctrl+Shift+Y")


def _filter_history(front: Front) -> Iterator[Action]:
    with_past = front.view.where(lambda view: view.filter_bar.history.past, "Nothing to undo.")
    yield with_past.action("undo", "&Undo Filter", lambda view: view.filter_bar.step(forwards=False), "Ctrl+Z")

    with_future = front.view.where(lambda view: view.filter_bar.history.future, "Nothing to redo.")
    yield with_future.action("redo", "&Redo Filter", lambda view: view.filter_bar.step(forwards=True), "Ctrl+Shift+Z")

    filtered = front.view.where(lambda view: view.filter_bar.filter, "No filter is on.")
    yield filtered.action("clear", "Cle&ar Filter", lambda view: view.filter_bar.set(Filter()), "Ctrl+Shift+X")


def _focus_search(view: SessionView) -> None:
    field = view.pane.search or view.filter_bar.name
    field.setFocus()
    field.selectAll()


def _run_query(view: SessionView) -> None:
    assert isinstance(view.pane, QueryPane)
    view.pane.run()
