"""What the Edit, View and Navigate menus do to the active session's views."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cudaprof.analysis.catalogue import TableKind
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import questions
from cudaprof.gui.look.colours import colour_key
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.plots.navigation import Navigation, Stretch
from cudaprof.gui.plots.options import HEIGHT_ZOOM
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.tabs import FRAME_TABS, VIEWS
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.actions import Action
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.compare.kinds import COMPARISON
from cudaprof.gui.views.counters.kinds import MEAN
from cudaprof.gui.views.query.pane import QUERY, QueryPane
from cudaprof.gui.views.summary.kinds import can_plot
from cudaprof.gui.views.timeline.pane import TimelinePane
from cudaprof.trace.filter import Filter, Span, exactly

if TYPE_CHECKING:
    from cudaprof.gui.shell.window import Window

T = TypeVar("T")
NO_SESSION = "No session is open."
NO_TARGET = "Choose a row or a bar first."
NO_AXIS = "This view does not zoom."


def _on(
    find: Callable[[], T | None],
    why_not: str,
    key: str,
    title: str,
    run: Callable[[T], object],
    keys: str = "",
    icon: str = "",
) -> Action:
    """An action on whatever `find` gives. It is disabled while that is None."""

    def on_found() -> None:
        if (found := find()) is not None:
            run(found)

    return Action(key, title, on_found, keys, icon, lambda: why_not if find() is None else "")


class ViewCommands:
    def __init__(self, window: "Window") -> None:
        self._window = window

    def _view(self, having: Callable[[SessionView], object] = bool) -> SessionView | None:
        view = self._any_view()
        return view if view and not self._window.sources.current and having(view) else None

    def _any_view(self) -> SessionView | None:
        """Even if a source is in front of it."""
        return None if self._window.profile.recorder.running else self._window.view

    def _frame(self) -> SessionView | None:
        return view if (view := self._any_view()) and view.entry.session.is_frame else None

    def _show(self, key: str, view: SessionView) -> None:
        self._window.sources.show_session()
        view.show_tab(key)

    def _pane(self, kind: type[T], having: Callable[[T], object] = bool) -> T | None:
        pane = view.pane if (view := self._view()) and view.pane.ready else None
        return pane if isinstance(pane, kind) and having(pane) else None

    def _canvas(self, having: Callable[[Navigation], object] = bool) -> Navigation | None:
        pane = self._pane(PlotPane, lambda pane: pane.navigation and having(pane.navigation))
        return pane.navigation if pane else None

    def _target(self, *kinds: EventKind) -> Target | None:
        target = pane.target if (pane := self._pane(Pane)) else None
        return target if target and target.kind in kinds else None

    def _stretch(self) -> Stretch | None:
        """What was measured, or else the chosen event."""
        if (canvas := self._canvas()) and canvas.place.measured:
            return canvas.place.measured
        item = pane.timeline.selected if (pane := self._pane(TimelinePane)) and pane.timeline else None
        return (item.span.start_ns, item.span.end_ns) if item else None

    def actions(self) -> Iterator[Action]:
        for part in (self._editing, self._filtering, self._showing, self._zooming, self._jumping):
            yield from part()

    def _editing(self) -> Iterator[Action]:
        shown = partial(self._pane, Pane, lambda pane: pane.pages.currentWidget() is not pane.placeholder)
        yield _on(
            shown, "No table or plot is shown.", "export", "&Export…", lambda p: p.export(), "Ctrl+Shift+E", "export"
        )
        opened = partial(self._view, lambda view: view.subject)
        yield _on(opened, NO_SESSION, "export-events", "Export E&vents…", SessionView.export_events)
        querying = partial(self._view, lambda view: isinstance(view.pane, QueryPane))
        yield _on(querying, "Open the SQL view first.", "query", "Run &Query", _run_query, "Ctrl+Return")
        yield _on(partial(self._pane, TablePane), "No table is shown.", "copy", "&Copy Rows", TablePane.copy, "Ctrl+C")
        with_cell = partial(self._pane, TablePane, lambda pane: pane.column)
        yield _on(with_cell, "Choose a cell first.", "copy-cell", "Copy Ce&ll", TablePane.copy_cell)
        yield _on(self._view, NO_SESSION, "find", "&Search", _focus_search, "Ctrl+F")
        searched = partial(self._pane, TimelinePane, lambda pane: pane.timeline and pane.timeline.matches)
        on_matches = partial(_on, searched, "Search the timeline first.")
        yield on_matches("next", "&Next Match", lambda pane: pane.step(True), "F3")
        yield on_matches("previous", "&Previous Match", lambda pane: pane.step(False), "Shift+F3")

    def _filtering(self) -> Iterator[Action]:
        yield _on(self._view, NO_SESSION, "filter", "Filter by Na&me", lambda v: v.filter_bar.name.setFocus(), "Ctrl+L")
        any_target = partial(self._target, EventKind.WORK, EventKind.CALL, EventKind.RANGE)
        yield _on(any_target, NO_TARGET, "filter-target", "Filter to Th&is", self._filter_to, "Ctrl+Shift+L")

        def on_clock() -> Stretch | None:
            return self._stretch() if self._canvas(lambda canvas: canvas.place.domain.is_clock) else None

        yield _on(
            on_clock, "Drag over a time span first.", "filter-span", "Filter to &Time Span", self._filter_span, "T"
        )
        can_undo, can_redo, is_on = (
            partial(self._view, lambda view: view.filter_bar.history.past),
            partial(self._view, lambda view: view.filter_bar.history.future),
            partial(self._view, lambda view: view.filter_bar.filter),
        )
        yield _on(can_undo, "Nothing to undo.", "undo", "&Undo Filter", lambda v: v.filter_bar.step(False), "Ctrl+Z")
        yield _on(
            can_redo, "Nothing to redo.", "redo", "&Redo Filter", lambda v: v.filter_bar.step(True), "Ctrl+Shift+Z"
        )
        yield _on(
            is_on, "No filter is on.", "clear", "Cle&ar Filter", lambda v: v.filter_bar.set(Filter()), "Ctrl+Shift+X"
        )

    def _showing(self) -> Iterator[Action]:
        numbered = (key for key in VIEWS if key != QUERY.key)
        keys = {key: f"Ctrl+{number}" for number, key in zip(range(1, 10), numbered, strict=False)}
        keys |= {COMPARISON.key: "Ctrl+0", QUERY.key: "Ctrl+Shift+Q"}
        for key, kind in VIEWS.items():
            yield _on(
                self._any_view, NO_SESSION, f"view.{key}", kind.title, partial(self._show, key), keys.get(key, "")
            )
        for key, kind in FRAME_TABS.items():
            yield _on(
                self._frame, "The session is no graphics frame.", f"view.{key}", kind.title, partial(self._show, key)
            )
        compared = partial(self._view, lambda view: view.comparison.subject)
        yield _on(
            compared, "Compare two sessions first.", "report", "Write &Report…", lambda v: v.comparison.write_report()
        )
        with_options = partial(self._pane, PlotPane, lambda pane: pane.kind.options)
        yield _on(
            with_options, "This view has none.", "options", "View &Options", PlotPane.toggle_panel, "Ctrl+Shift+O"
        )
        yield _on(partial(self._target, EventKind.WORK), NO_TARGET, "colour", "Choose &Colour…", self._choose_colour)
        yield Action("reset-colours", "&Reset Colours", self._window.preferences.reset_colours)

    def _zooming(self) -> Iterator[Action]:
        on_canvas = partial(_on, self._canvas, NO_AXIS)
        yield on_canvas("zoom-in", "Zoom &In", lambda canvas: canvas.zoom(1), "W")
        yield on_canvas("zoom-out", "Zoom &Out", lambda canvas: canvas.zoom(-1), "S")
        yield on_canvas("pan-left", "Pan &Left", lambda canvas: canvas.pan(-1), "A")
        yield on_canvas("pan-right", "Pan &Right", lambda canvas: canvas.pan(1), "D")
        yield on_canvas("zoom-all", "Show &All", lambda canvas: canvas.show_all(), "0")
        yield _on(
            self._stretch,
            "Drag over a span, or choose an event.",
            "zoom-span",
            "&Zoom to Selection",
            self._zoom_to,
            "F",
        )
        back = partial(self._canvas, lambda canvas: canvas.place.history.past)
        forth = partial(self._canvas, lambda canvas: canvas.place.history.future)
        yield _on(back, "Nothing to undo.", "undo-zoom", "&Undo Zoom", lambda c: c.step_history(False), "Backspace")
        yield _on(
            forth, "Nothing to redo.", "redo-zoom", "R&edo Zoom", lambda c: c.step_history(True), "Shift+Backspace"
        )
        with_height = partial(self._pane, PlotPane, lambda pane: HEIGHT_ZOOM in pane.kind.options)
        on_height = partial(_on, with_height, "Only the height plot has this.")
        yield on_height("taller", "&Taller Bars", lambda pane: pane.zoom_height(1), "Shift+W")
        yield on_height("shorter", "&Shorter Bars", lambda pane: pane.zoom_height(-1), "Shift+S")

    def _jumping(self) -> Iterator[Action]:
        def with_target(on_timeline: bool) -> SessionView | None:
            return self._view(lambda view: isinstance(view.pane, TimelinePane) == on_timeline and view.pane.target)

        yield _on(
            partial(with_target, False), NO_TARGET, "to-timeline", "Show in Ti&meline", SessionView.jump, "Ctrl+T"
        )
        why_not = "Choose an event on the timeline first."
        yield _on(partial(with_target, True), why_not, "to-table", "Show in Ta&ble", SessionView.jump, "Ctrl+Shift+T")
        linked = partial(self._pane, TimelinePane, lambda pane: pane.timeline and pane.timeline.linked)
        why_not = "Choose GPU work or its launch call on the timeline first."
        yield _on(linked, why_not, "launch", "Follow Lau&nch Arrow", TimelinePane.follow_link, "L")
        back = partial(self._view, lambda view: view.visited.past)
        forth = partial(self._view, lambda view: view.visited.future)
        yield _on(back, "No view was shown before.", "back", "Bac&k", lambda view: view.step_view(False), "Alt+Left")
        yield _on(forth, "Go back first.", "forward", "&Forward", lambda view: view.step_view(True), "Alt+Right")
        numeric = partial(
            self._pane,
            TablePane,
            lambda pane: isinstance(pane.kind, TableKind) and pane.column and can_plot(pane.column),
        )
        yield _on(numeric, "Choose a cell with a number first.", "plot-column", "Plot This &Column", self._plot_column)
        counted = partial(
            self._view,
            lambda view: view.subject and view.subject.trace.has("counters") and self._target(EventKind.WORK),
        )
        why_not = "Choose a kernel in a session that has counters."
        yield _on(counted, why_not, "plot-counters", "Plot Its C&ounters", _plot_counters)
        for key, title in (("histogram", "Plot Its &Histogram"), ("durations", "Plot Its &Durations over Time")):
            yield _on(
                partial(self._target, EventKind.WORK), NO_TARGET, f"plot-{key}", title, partial(self._plot_kernel, key)
            )

    @property
    def _active(self) -> SessionView:
        assert self._window.view
        return self._window.view

    def _filter_to(self, target: Target) -> None:
        condition = {"nvtx_range": target.name} if target.kind is EventKind.RANGE else {"name": exactly(target.name)}
        self._active.filter_bar.narrow(**condition)

    def _filter_span(self, stretch: Stretch) -> None:
        start_ns = math.floor(stretch[0])
        self._active.filter_bar.narrow(span=Span(start_ns, max(math.ceil(stretch[1]), start_ns + 1)))

    def _zoom_to(self, stretch: Stretch) -> None:
        if canvas := self._canvas():
            margin = (stretch[1] - stretch[0]) / 20
            canvas.show_stretch(stretch[0] - margin, stretch[1] + margin)

    def _choose_colour(self, target: Target) -> None:
        assert self._active.subject
        if (colour := questions.ask_colour(self._window, self._active.subject.colours.of(target.name))) is not None:
            self._window.preferences.choose_colour(colour_key(target.name), colour)

    def _plot_column(self, pane: TablePane) -> None:
        assert pane.column
        self._active.plot("column-plot", table=pane.kind.key, column=pane.column.key)

    def _plot_kernel(self, key: str, target: Target) -> None:
        self._active.plot(f"{key}-plot", kernel=target.name)


def _focus_search(view: SessionView) -> None:
    field = view.pane.search or view.filter_bar.name
    field.setFocus()
    field.selectAll()


def _run_query(view: SessionView) -> None:
    assert isinstance(view.pane, QueryPane)
    view.pane.run()


def _plot_counters(view: SessionView) -> None:
    if view.subject and (target := view.pane.target):
        call = MEAN if target.index is None or view.subject.trace.has("counted") else str(target.index + 1)
        view.plot("counters-plot", kernel=target.name, call=call)
