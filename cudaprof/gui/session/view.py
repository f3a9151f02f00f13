"""One run of a session: its filter, and the views that all obey it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from cudaprof.analysis.catalogue import DRAWS
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.analysis.frames.draws import draw_target
from cudaprof.analysis.query.filtering import filter_choices
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import files
from cudaprof.gui.frames.pane import FRAME, FrameKind, FramePane
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.comparison_bar import Choice, ComparisonBar
from cudaprof.gui.session.filter_bar import FilterBar
from cudaprof.gui.session.header import SessionHeader
from cudaprof.gui.session.tabs import COMPARISON_TABS, FRAME_TABS, PLOT_TABS, TABS, VIEWS, SessionTabs
from cudaprof.gui.state.history import History
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.catalogue import TIMELINE
from cudaprof.gui.views.query.pane import QUERY, QueryPane
from cudaprof.gui.views.summary.kinds import OVERVIEW
from cudaprof.gui.views.timeline.pane import TimelinePane
from cudaprof.reports.export import export
from cudaprof.reports.summary import totals
from cudaprof.sessions.opening import open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.manifest import Problem


class SessionView(QWidget):
    changed = Signal()
    menu_wanted = Signal(QPoint)
    source_wanted = Signal(str, object)

    def __init__(
        self,
        entry: Entry,
        peers: Sequence[Entry],
        tasks: Tasks,
        preferences: Preferences,
        filters: History[Filter] | None = None,
        visited: History[str] | None = None,
        choice: Choice | None = None,
    ) -> None:
        super().__init__()
        self.entry, self._peers = entry, peers
        self._tasks, self._preferences = tasks, preferences
        self.subject: Subject | None = None
        self.panes: dict[str, Pane] = {}
        self._first_key = DRAWS.key if entry.session.is_frame else OVERVIEW.key
        self.visited = visited or History(self._first_key)
        self._offered = False

        self.header, self.filter_bar, self.tabs = (
            SessionHeader(),
            FilterBar(filters or History(Filter())),
            SessionTabs(entry.session.is_frame),
        )
        self.warnings, self.placeholder, self._pages = Banners(), Placeholder(), QStackedWidget()
        self._pages.addWidget(self.placeholder)
        self.comparison = ComparisonBar(tasks, choice or Choice())
        self._overview_only = QWidget()
        holder = QVBoxLayout(self._overview_only)
        holder.setContentsMargins(0, 0, 0, 0)
        holder.addWidget(self.warnings)
        self._add_warnings(entry.session.problems(entry.run))
        self.header.show_problems(entry.session.problems(entry.run))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for part in (self.header, self.filter_bar, self.tabs, self._overview_only, self.comparison):
            layout.addWidget(part)
        layout.addWidget(self._pages, 1)
        self.header.show_entry(entry)

        self.header.badge.clicked.connect(lambda: self.show_tab(OVERVIEW.key))
        self.tabs.view_wanted.connect(self.show_tab)
        self.comparison.changed.connect(self._on_compared)
        self.filter_bar.changed.connect(self._prepare)
        self.filter_bar.failed.connect(tasks.failed)
        preferences.names_changed.connect(self._prepare)
        self._show_current()
        self._prepare()

    @property
    def pane(self) -> Pane:
        return self.pane_of(self.visited.current)

    def pane_of(self, key: str) -> Pane:
        if key not in self.panes:
            pane = self.panes[key] = self._new_pane(key)
            self._pages.addWidget(pane)
            pane.changed.connect(self._on_pane_changed)
            pane.jump_wanted.connect(self._on_activated)
            pane.menu_wanted.connect(self.menu_wanted)
            if key in COMPARISON_TABS:
                pane.manual_page = "comparing"
            elif key in FRAME_TABS:
                pane.manual_page = "frames"
            self._supply(key)
        return self.panes[key]

    def _supply(self, key: str) -> None:
        subject = self.comparison.subject if key in COMPARISON_TABS else self.subject
        self.panes[key].set_subject(subject)
        if key in COMPARISON_TABS and not subject:
            self.panes[key].say(*self.comparison.absence)

    def _new_pane(self, key: str) -> Pane:
        kind = (VIEWS | FRAME_TABS)[key]
        if isinstance(kind, FrameKind):
            return FramePane(self._tasks, self.entry)
        if kind is QUERY:
            return QueryPane(self._tasks)
        if not isinstance(kind, PlotKind):
            return TablePane(kind, self._tasks)
        if kind is TIMELINE:
            return TimelinePane(self._tasks, self._preferences)
        pane = PlotPane(kind, self._tasks, self._preferences)
        self.tabs.second_row.addWidget(pane.panel_button)
        if kind is OVERVIEW:
            pane.manual_page = "window"
        return pane

    def update_entry(self, entry: Entry, peers: Sequence[Entry]) -> None:
        """For the same events under another name or note, or among other sessions."""
        if (entry, peers) != (self.entry, self._peers):
            self.entry, self._peers = entry, peers
            self.header.show_entry(entry)
            self.header.show_problems(entry.session.problems(entry.run))
            self._prepare()

    def show_tab(self, key: str) -> None:
        self.visited.go(key)
        self._show_current()
        self.pane.setFocus()

    def step_view(self, forwards: bool) -> None:
        self.visited.step(forwards)
        self.show_tab(self.visited.current)

    @property
    def chosen_kernel(self) -> str | None:
        target = self.pane.target if self.subject and self.pane.ready else None
        if not self.subject or not target or target.kind is not EventKind.WORK or self.subject.trace.is_frame:
            return None
        name = target.traits.get("name")
        return name if name not in TRANSFER_NAMES and name in self.subject.short_names.within(40) else None

    def _on_activated(self) -> None:
        """A kernel leads to its source, if that can be found. A single call leads to its time, a draw to its frame."""
        target, kernel = self.pane.target, self.chosen_kernel
        if target and self.entry.session.is_frame and ("event" in target.traits or target.kind is EventKind.WORK):
            self.show_tab(FRAME.key)
            assert isinstance(self.pane, FramePane)
            self.pane.when_ready(partial(self.pane.show_target, target))
        elif target and kernel and target.index is None and not isinstance(self.pane, TimelinePane):
            self.source_wanted.emit(kernel, self.jump)
        else:
            self.jump()

    def jump(self) -> None:
        """From a row or a bar to the timeline, and from there to the table that lists the event."""
        if target := self.pane.target:
            if "event" in target.traits and self.subject:
                target = draw_target(self.subject.trace, target.traits["event"])
            self.show_tab(_table_of(target) if isinstance(self.pane, TimelinePane) else TIMELINE.key)
            assert isinstance(self.pane, TablePane | TimelinePane)
            self.pane.when_ready(partial(self.pane.show_target, target))

    def export_events(self) -> None:
        """Those that the filter keeps."""
        assert self.subject
        kinds = files.EVENTS if self.subject.trace.has_clock else files.EVENTS.partition(";;")[2]
        suggested = Path("events.json" if self.subject.trace.has_clock else "events.csv")
        if path := files.ask_to_save(self, "Export Events", suggested, kinds):
            access = self.entry.file.session_access(self.entry.session.id)
            work = partial(export, self.subject.trace, path, None, None, (), access=access)
            self._tasks.start_job("Exporting", work, f"Exported the events to {path}.")

    def plot(self, key: str, **options: str) -> None:
        pane = self.pane_of(key)
        assert isinstance(pane, PlotPane)
        for option, value in options.items():
            pane.set_option(option, value)
        self.show_tab(key)

    def compare_with(self, base: Entry) -> None:
        self.comparison.choose_base(base)
        if self.visited.current not in COMPARISON_TABS:
            self.show_tab(next(iter(COMPARISON_TABS)))

    def end_replay(self) -> None:
        if isinstance(pane := self.panes.get(FRAME.key), FramePane):
            pane.shut_down()

    def close_down(self) -> None:
        """Frees the memory now. Qt's references would keep it until the garbage collector came."""
        self._tasks.abandon(self)
        self._preferences.names_changed.disconnect(self._prepare)
        self.end_replay()
        self._set_subject(None)
        self.hide()
        self.deleteLater()

    def _show_current(self) -> None:
        key, pane = self.visited.current, self.pane
        self.tabs.show_view(key)
        plots = (TIMELINE.key, *PLOT_TABS) if self.entry.session.is_frame else ()
        self._overview_only.setVisible(key in (OVERVIEW.key, self._first_key, *plots) and bool(self.warnings.texts))
        self.comparison.setVisible(key in COMPARISON_TABS and not self.placeholder.title.text())
        self._pages.setCurrentWidget(self.placeholder if self.placeholder.title.text() else pane)
        for each in (each for other, each in self.panes.items() if other not in TABS and isinstance(each, PlotPane)):
            each.panel_button.setVisible(each is pane)
        self.changed.emit()

    def _prepare(self) -> None:
        entry, peers, wanted = self.entry, self._peers, self.filter_bar.filter
        style, colours = self._preferences.name_style, self._preferences.colours
        known = self.subject.opened if self.subject else None

        def work(progress: Progress) -> Subject:
            opened = replace(known, session=entry.session) if known else open_run(entry.file, entry.session, entry.run)
            if not known or known.trace.filter != wanted:
                opened = opened.filtered(wanted, progress)
            return Subject.of(opened, style, colours, peers, progress)

        doing = "Filtering" if known else "Opening the session"
        self._tasks.start(self, doing, work, self._on_prepared, self._on_failure, slot="subject")
        self.changed.emit()

    def _on_prepared(self, subject: Subject) -> None:
        self._preferences.remember_colours(subject.colours.by_key)
        self.header.totals.setText(
            totals(subject.trace, subject.totals) + " within the filter" * bool(subject.trace.filter)
        )
        self.placeholder.say("")
        # Some warnings are known only once the events are read. A banner that was dismissed stays away.
        self.header.show_problems(subject.opened.problems)
        if not self.subject:
            stored = self.entry.session.problems(self.entry.run)
            self._add_warnings([problem for problem in subject.opened.problems if problem not in stored])
        self._set_subject(subject)
        self._show_current()

    def _add_warnings(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.warnings.add(str(problem), Severity.WARNING)

    def _on_failure(self, message: str) -> None:
        self.header.totals.clear()
        self.placeholder.say(
            "The filter was not applied." if self.subject else "This session cannot be opened.", message
        )
        self._show_current()

    def _set_subject(self, subject: Subject | None) -> None:
        self.subject = subject
        for key in self.panes.keys() - COMPARISON_TABS.keys():
            self._supply(key)
        self.comparison.set_new(subject)

    def _on_compared(self) -> None:
        for key in self.panes.keys() & COMPARISON_TABS.keys():
            self._supply(key)
        self.changed.emit()

    def _on_pane_changed(self) -> None:
        if self.subject and self.pane.ready and not self._offered:  # Only now, so as not to delay the first screen.
            self._offered = True
            work = partial(filter_choices, self.subject.trace)
            self._tasks.start(self, "Listing the streams and ranges", work, self.filter_bar.offer)
        self.changed.emit()


def _table_of(target: Target) -> str:
    work = "summary" if target.index is None else "calls"
    return {EventKind.CALL: "api", EventKind.RANGE: "ranges"}.get(target.kind, work)
