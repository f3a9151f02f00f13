"""What the View menu does: turning to a view, plotting what is chosen, and setting how things look.

`front.view`, `front.plot` and the like are `Operand`s: what the user has in front of them. `.action(…)` declares an
action that is called with the operand, and is disabled without one. `.where(condition, why_not)` adds a condition.
"""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QDockWidget

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.look import theme
from cudaprof.gui.look.colours import colour_key
from cudaprof.gui.look.theme import Scheme
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.declaration import View
from cudaprof.gui.shell.menus.front import NO_SESSION, Front
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.tables.pane import AnalysisPane, TablePane
from cudaprof.gui.views.calls.kinds import DURATIONS, HISTOGRAM
from cudaprof.gui.views.counters.kinds import COUNTER_PLOT, MEAN
from cudaprof.gui.views.live.commands import LiveCommands
from cudaprof.gui.views.summary.kinds import COLUMN_PLOT, can_plot
from cudaprof.results.name_styles import NameStyle

_SCHEME_TITLES = {
    Scheme.SYSTEM: "Follow the &System",
    Scheme.LIGHT: "&Light",
    Scheme.DARK: "&Dark",
}
_NAME_STYLE_TITLES = {
    NameStyle.FULL: "&Full Names",
    NameStyle.BASE: "&Base Names",
    NameStyle.SUFFIX: "Base Names with Suffi&x",
}


def turning_to(view: View, sessions: SessionViews, sources: SourcePages, live: LiveCommands) -> Action:
    """Declares the action that shows a view of the active session, even while a source file hides the session."""

    def why_not() -> str:
        if live.is_live or not sessions.active:
            return NO_SESSION
        return view.why_absent(sessions.active.entry.session)

    def turn() -> None:
        if sessions.active:
            sources.show_session()
            sessions.active.show_tab(view.key)

    return Action(view.action_id, view.title, turn, view.shortcut, why_not=why_not)


def view_actions(front: Front, preferences: Preferences, docks: Docks) -> Iterator[Action]:
    with_comparison = front.view.where(lambda view: view.comparison.subject, "Compare two sessions first.")
    yield with_comparison.action("report", "Write &Report…", lambda view: view.comparison.write_report())

    with_options = front.plot.where(lambda pane: pane.kind.panel_options, "This view has none.")
    yield with_options.action("options", "View &Options", PlotPane.toggle_panel, "Ctrl+Shift+O")

    yield from _plotting_the_choice(front)
    yield front.gpu_work.action("colour", "Choose &Colour…", partial(_choose_colour, front, preferences))
    yield Action("reset-colours", "&Reset Colours", preferences.reset_colours)
    for scheme in Scheme:
        yield _scheme_switch(scheme, preferences)
    for style in NameStyle:
        yield _name_style_switch(style, preferences)
    yield _dock_switch("sessions", docks.sessions, "Ctrl+B")
    yield _dock_switch("output", docks.output, "Ctrl+`")


def _plotting_the_choice(front: Front) -> Iterator[Action]:
    def is_on_number(pane: TablePane) -> bool:
        return isinstance(pane, AnalysisPane) and pane.column is not None and can_plot(pane.column)

    def plot_column(pane: TablePane) -> None:
        assert pane.column
        front.active.plot(COLUMN_PLOT, table=pane.kind.key, column=pane.column.key)

    def session_has(table: str) -> bool:
        subject = front.active.subject
        return subject is not None and subject.trace.has(table)

    def plot_counters(target: Target) -> None:
        # The table "counted" lists the launches of the counter pass, a separate run of the program.
        # Counters that were read there belong to no single call of this run.
        has_counter_pass = session_has("counted")
        if target.index is None or has_counter_pass:
            call = MEAN  # The mean of all the kernel's calls.
        else:
            call = str(target.index + 1)  # The plot counts calls from 1.
        front.active.plot(COUNTER_PLOT, kernel=target.name, call=call)

    def plot_histogram(target: Target) -> None:
        front.active.plot(HISTOGRAM, kernel=target.name)

    def plot_durations(target: Target) -> None:
        front.active.plot(DURATIONS, kernel=target.name)

    on_number = front.table.where(is_on_number, "Choose a cell with a number first.")
    yield on_number.action("plot-column", "Plot This &Column", plot_column)
    no_counters = "Choose a kernel in a session that has counters."
    with_counters = front.gpu_work.where(lambda _: session_has("counters"), no_counters)
    yield with_counters.action("plot-counters", "Plot Its C&ounters", plot_counters)
    yield front.gpu_work.action("plot-histogram", "Plot Its &Histogram", plot_histogram)
    yield front.gpu_work.action("plot-durations", "Plot Its &Durations over Time", plot_durations)


def _choose_colour(front: Front, preferences: Preferences, target: Target) -> None:
    view = front.active
    assert view.subject
    colour = questions.ask_colour(view.window(), view.subject.colours.of(target.name))
    if colour is not None:
        preferences.choose_colour(colour_key(target.name), colour)


def _scheme_switch(scheme: Scheme, preferences: Preferences) -> Action:
    def choose() -> None:
        preferences.set_scheme(scheme)
        theme.apply(scheme)

    return Action(
        f"scheme.{scheme}",
        _SCHEME_TITLES[scheme],
        choose,
        checked=lambda: preferences.scheme is scheme,
        group="scheme",
    )


def _name_style_switch(style: NameStyle, preferences: Preferences) -> Action:
    return Action(
        f"names.{style}",
        _NAME_STYLE_TITLES[style],
        partial(preferences.set_name_style, style),
        checked=lambda: preferences.name_style is style,
        group="names",
    )


def _dock_switch(action_id: str, dock: QDockWidget, shortcut: str) -> Action:
    return Action(
        action_id, dock.windowTitle(), dock.toggleViewAction().trigger, shortcut, checked=lambda: not dock.isHidden()
    )
