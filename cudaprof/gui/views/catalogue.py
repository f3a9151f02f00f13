"""Every view of a session, for the window and for `cudaprof plot` alike.

To add a view, declare it in `VIEWS`. Tabs and menu entries stand in the order in which they are declared,
and a group's tab opens on the first of its views that the session has.
"""

import pkgutil
from typing import Any

from cudaprof.analysis.catalogue import COLLECTIVES, GAPS, table_kind
from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.errors import CudaprofError
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session import destinations
from cudaprof.gui.session.declaration import PaneContext, View, ViewGroup
from cudaprof.gui.tables.pane import AnalysisPane
from cudaprof.gui.views.calls.kinds import DURATIONS, HEIGHT_PLOT, HISTOGRAM, WIDTH_PLOT
from cudaprof.gui.views.code.kinds import FLAME_GRAPH
from cudaprof.gui.views.communication.kinds import BANDWIDTH_PLOT
from cudaprof.gui.views.compare.changes import CHANGES, ChangesPane
from cudaprof.gui.views.compare.kinds import ALIGNED, COMPARISON, TREND
from cudaprof.gui.views.compare.peak_changes import PeakChangesKind, PeakChangesPane
from cudaprof.gui.views.counters.kinds import COUNTER_PLOT, ROOFLINE
from cudaprof.gui.views.kernel.kinds import KERNEL_PAGE
from cudaprof.gui.views.memory.kinds import MEMORY_FLAMES, MEMORY_PLOT, OUT_OF_MEMORY
from cudaprof.gui.views.query.pane import QueryPane
from cudaprof.gui.views.ranks.kinds import RANKS_PLOT
from cudaprof.gui.views.summary.kinds import COLUMN_PLOT, OVERVIEW, SUMMARY_PLOT
from cudaprof.gui.views.timeline.kinds import TIMELINE
from cudaprof.gui.views.timeline.pane import TimelinePane
from cudaprof.trace.needs import Need

# The fields that the views under the tab Code share.
_UNDER_CODE: dict[str, Any] = {"manual_page": "code-view", "group": ViewGroup.CODE, "tab_needs": (Need.CUDA_RUN,)}


def table_view(key: str, group: ViewGroup = ViewGroup.KERNELS, manual_page: str = "tables", **fields: Any) -> View:
    """Declares the view of a table of `analysis.catalogue`. Any other fields of `View` may be given."""
    kind = table_kind(key)
    return View(
        key,
        kind.title,
        lambda context: AnalysisPane(kind, context.tasks, context.preferences),
        manual_page,
        group,
        **fields,
    )


def plot_view(kind: PlotKind, **fields: Any) -> View:
    """Declares the view of a plot. `fields` of `View` override the usual ones, such as the group Kernels."""
    usual_fields: dict[str, Any] = {
        "key": f"{kind.key}-plot",
        "title": kind.title,
        "make_pane": lambda context: PlotPane(kind, context.tasks, context.preferences),
        "manual_page": "plots",
        "group": ViewGroup.KERNELS,
        # A graphics frame's warnings say how its times were measured, so every plot of a frame shows them.
        "shows_warnings_for": Need.FRAME,
        "plot": kind,
        "plot_name": kind.key,
    }
    return View(**(usual_fields | fields))


def _changes_view(grouping: Grouping, tab_title: str) -> View:
    kind = CHANGES[grouping]
    return View(
        kind.key,
        kind.title,
        lambda context: ChangesPane(kind, context.tasks, context.preferences),
        manual_page="comparing",
        group=ViewGroup.COMPARISON,
        compares=True,
        tab_title=tab_title,
    )


def _code_view(key: str, **fields: Any) -> View:
    kind = table_kind(key)

    def make_pane(context: PaneContext) -> Pane:
        # The panes of code are imported only when they are opened, since they load Pygments.
        from cudaprof.gui.views.code.table_pane import CodePane

        return CodePane(kind, context.tasks, context.preferences)

    return View(key, kind.title, make_pane, **_UNDER_CODE, **fields)


def _flame_pane(context: PaneContext) -> Pane:
    from cudaprof.gui.views.code.flame_pane import FlamePane

    return FlamePane(context.tasks, context.preferences)


def _gaps_pane(context: PaneContext) -> Pane:
    from cudaprof.gui.views.code.gaps_pane import GapsPane

    return GapsPane(context.tasks, context.preferences)


def _under_memory(pane: str) -> dict[str, Any]:
    """Returns the fields that the views of memory share. The pane is imported when it is opened, as those of code."""
    return {
        "make_pane": lambda context: pkgutil.resolve_name(f"cudaprof.gui.views.memory.{pane}")(context),
        "manual_page": "memory-view",
        "group": ViewGroup.MEMORY,
        "needs": (Need.MEMORY,),
    }


def _kernel_pane(context: PaneContext) -> Pane:
    from cudaprof.gui.views.kernel.pane import KernelPane

    return KernelPane(context.tasks, context.preferences)


def _collectives_pane(context: PaneContext) -> Pane:
    from cudaprof.gui.views.communication.pane import CollectivesPane

    return CollectivesPane(context.tasks, context.preferences)


def _frame_pane(context: PaneContext) -> Pane:
    # Imported only now, so that `cudaprof plot` does not load the editor and the debugger.
    from cudaprof.gui.frames.pane import FramePane

    return FramePane(context.tasks, context.entry)


def _by_key(*views: View) -> dict[str, View]:
    """Returns the views by their keys. Raises if two views share a key, or a name for `--view`."""
    by_key: dict[str, View] = {}
    plot_names = set()
    for view in views:
        if view.key in by_key:
            raise ValueError(f'Two views have the key "{view.key}".')
        by_key[view.key] = view
        if view.plot:
            # A plot of one session and a plot of two may share a name.
            plot_name = (view.plot_name, view.compares)
            if plot_name in plot_names:
                raise ValueError(f'Two views are plotted by the name "{view.plot_name}".')
            plot_names.add(plot_name)
    return by_key


# `destinations` has the keys of the views that other code turns to. Braces in a tab's title name a field of `Terms`,
# so "{work}" reads "kernel" for a program and "draw" for a frame. `View` explains the other fields.
VIEWS = _by_key(
    View(
        destinations.FRAME,
        "Frame",
        _frame_pane,
        manual_page="frames",
        group=ViewGroup.FRAME,
        needs=(Need.FRAME,),
        runs_process=True,
    ),
    plot_view(
        OVERVIEW,
        key=destinations.OVERVIEW,
        manual_page="window",
        group=ViewGroup.OVERVIEW,
        shortcut="Ctrl+1",
        shows_warnings=True,
    ),
    plot_view(
        TIMELINE,
        key=destinations.TIMELINE,
        make_pane=lambda context: TimelinePane(context.tasks, context.preferences),
        manual_page="timeline",
        group=ViewGroup.TIMELINE,
        shortcut="Ctrl+2",
    ),
    _code_view(destinations.LINES, shortcut="Ctrl+Shift+C"),
    _code_view("functions"),
    _code_view("modules"),
    _code_view("operators"),
    _code_view("shapes"),
    plot_view(FLAME_GRAPH, make_pane=_flame_pane, **_UNDER_CODE),
    View(GAPS.key, GAPS.title, _gaps_pane, **_UNDER_CODE),
    table_view(destinations.DRAWS, manual_page="frames", needs=(Need.FRAME,), shows_warnings=True),
    table_view("states", manual_page="frames", needs=(Need.FRAME,)),
    table_view("summary", shortcut="Ctrl+3", tab_needs=(Need.CUDA_RUN,)),
    table_view("kernels", shortcut="Ctrl+4", tab_needs=(Need.CUDA_RUN,)),
    plot_view(
        KERNEL_PAGE,
        key=destinations.KERNEL,
        make_pane=_kernel_pane,
        manual_page="kernel-page",
        tab_needs=(Need.CUDA_RUN,),
    ),
    table_view("calls", shortcut="Ctrl+8", tab_needs=(Need.CUDA_RUN,), holds_every_call=True),
    plot_view(SUMMARY_PLOT, shortcut="Ctrl+9"),
    plot_view(HEIGHT_PLOT, tab_title="Height", holds_every_call=True),
    plot_view(WIDTH_PLOT, tab_title="Width", holds_every_call=True),
    plot_view(COLUMN_PLOT, tab_title="Column"),
    plot_view(COUNTER_PLOT, tab_title="Counter"),
    table_view("stalls", manual_page="stalls", needs=(Need.STALLS,)),
    plot_view(ROOFLINE),
    plot_view(HISTOGRAM, holds_every_call=True),
    plot_view(DURATIONS, tab_title="Durations", holds_every_call=True),
    plot_view(
        MEMORY_PLOT,
        key=destinations.MEMORY,
        tab_title="Over Time",
        shortcut="Ctrl+Shift+M",
        **_under_memory("plot_panes:HistoryPane"),
    ),
    View(destinations.LIVE_MEMORY, "Live Memory", tab_title="Live", **_under_memory("live_pane:LivePane")),
    plot_view(MEMORY_FLAMES, tab_title="Flame Graph", **_under_memory("flame_pane:MemoryFlamePane")),
    plot_view(
        OUT_OF_MEMORY,
        key=destinations.OUT_OF_MEMORY,
        wants_tab=lambda session: session.has_allocation_failures,
        **_under_memory("plot_panes:OutOfMemoryPane"),
    ),
    table_view("memcopies", ViewGroup.MEMORY, shortcut="Ctrl+5", tab_needs=(Need.CUDA_RUN,)),
    table_view("api", ViewGroup.HOST, shortcut="Ctrl+6"),
    table_view("ranges", ViewGroup.HOST, shortcut="Ctrl+7", tab_title="{ranges_lane}"),
    plot_view(RANKS_PLOT, group=ViewGroup.RANKS, wants_tab=lambda session: session.rank_count > 1),
    View(
        COLLECTIVES.key,
        COLLECTIVES.title,
        _collectives_pane,
        manual_page="communication",
        group=ViewGroup.RANKS,
        wants_tab=lambda session: session.rank_count > 1 or session.has_collectives,
    ),
    plot_view(
        BANDWIDTH_PLOT,
        manual_page="communication",
        group=ViewGroup.RANKS,
        wants_tab=lambda session: session.has_collectives,
    ),
    plot_view(
        COMPARISON,
        key=destinations.COMPARISON,
        manual_page="comparing",
        group=ViewGroup.COMPARISON,
        compares=True,
        shows_warnings_for=None,
        tab_title="Comparison",
        shortcut="Ctrl+0",
    ),
    _changes_view(Grouping.KERNELS, "By {work}"),
    _changes_view(Grouping.FAMILIES, "By {family}"),
    _changes_view(Grouping.RANGES, "By {range}"),
    _changes_view(Grouping.LINES, "By Line"),
    View(
        PeakChangesKind.key,
        "Peak Memory",
        PeakChangesPane,
        manual_page="memory-view",
        group=ViewGroup.COMPARISON,
        compares=True,
        needs=(Need.MEMORY,),
    ),
    plot_view(
        ALIGNED,
        key="aligned",
        manual_page="comparing",
        group=ViewGroup.COMPARISON,
        compares=True,
        shows_warnings_for=None,
        plot_name="timeline",
    ),
    plot_view(TREND, group=ViewGroup.COMPARISON),
    View("sql", "SQL", lambda context: QueryPane(context.tasks), "sql", ViewGroup.SQL, shortcut="Ctrl+Shift+Q"),
)


def plotted_views(of_two_sessions: bool) -> dict[str, View]:
    """Returns the views that `cudaprof plot` can draw, by the names that `--view` takes."""
    return {view.plot_name: view for view in VIEWS.values() if view.plot and view.compares == of_two_sessions}


def view_to_plot(name: str, of_two_sessions: bool) -> View:
    """Returns the view that `cudaprof plot --view NAME` draws."""
    # The summary is the default of `--view`, and the summary of two sessions is their comparison.
    if of_two_sessions and name == SUMMARY_PLOT.key:
        return VIEWS[destinations.COMPARISON]

    of_one = plotted_views(of_two_sessions=False)
    of_two = plotted_views(of_two_sessions=True)
    offered = of_two if of_two_sessions else of_one
    if name in offered:
        return offered[name]
    if name in of_one:
        raise CudaprofError(f"The {name} view shows one session. Two have the views {' and '.join(of_two)}.")
    if name in of_two:
        raise CudaprofError(f"The {name} view needs two sessions: cudaprof plot BASE NEW.")
    raise CudaprofError(f'There is no view "{name}". There are: {", ".join(of_one | of_two)}.')
