"""One run of a session: its filter, and the views that all obey it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from cudaprof.analysis.frames.draws import draw_target
from cudaprof.analysis.query.filtering import filter_choices
from cudaprof.analysis.summary.totals import totals_table
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session import destinations
from cudaprof.gui.session.comparison_bar import ComparisonBar
from cudaprof.gui.session.declaration import PaneContext, View, ViewGroup
from cudaprof.gui.session.filter_bar import FilterBar
from cudaprof.gui.session.header import SessionHeader
from cudaprof.gui.session.pane_stack import PaneStack
from cudaprof.gui.session.tabs import SessionTabs
from cudaprof.gui.state.head_start import open_entry
from cudaprof.gui.state.history import History
from cudaprof.gui.state.places import RunPlace
from cudaprof.gui.state.tasks import CANCELLED, Priority
from cudaprof.gui.state.workspace import Entry
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, exactly
from cudaprof.trace.manifest import Problem

_LEAST_WIDTH_PX = 400


class SessionView(QWidget):
    """Shows a run, with a tab for each `View`. A view's widget is its pane.

    The panes are made from `subject`, the filtered run. It is None until `wake` has opened the run in a task.

    `source_wanted` carries a kernel's shown name, and what to call if its source is not found.
    """

    changed = Signal()
    # Another view is shown.
    turned = Signal()
    # A plot may have been zoomed or panned.
    moved = Signal()
    menu_wanted = Signal(QPoint)
    source_wanted = Signal(str, object)
    # As a pane's signal of this name.
    line_wanted = Signal(str, object, object)

    def __init__(self, views: Mapping[str, View], context: PaneContext, place: RunPlace) -> None:
        super().__init__()
        self.entry = context.entry
        self.subject: Subject | None = None
        self.visited = History(destinations.first_view(views, self.entry.session, place.view))  # Views' keys.
        self._views = views
        self._peers: Sequence[Entry] = ()
        self._tasks = context.tasks
        self._subject_without_totals: Subject | None = None
        self._tasks.changed.connect(self._sum_up_once_shown)
        self._preferences = context.preferences
        self._has_failed = False
        self._has_listed_filter_choices = False
        # The buttons that open the plots' options, by the keys of their views.
        self._option_buttons: dict[str, QWidget] = {}

        self.filter_bar = FilterBar(History(place.filter), place.steady_span)
        self.tabs = SessionTabs(views.values(), self.entry.session, self)
        self.header = SessionHeader(self.filter_bar, self.tabs.main_row)
        self.warnings = Banners()
        self.comparison = ComparisonBar(self._tasks, replace(place.comparison))
        self.placeholder = Placeholder()
        self._stack = PaneStack(views, context, self.comparison, place.panes)
        self._stack.addWidget(self.placeholder)
        # This holds what only a session's first screen shows: what ran, and the warnings.
        self._introduction = QWidget()
        self._lay_out()
        self._connect()

        self._add_warnings(self._stored_problems)
        self._show_current()

    def _lay_out(self) -> None:
        # The bars drop parts once they are narrow. Qt would instead take the room for all from the list of sessions.
        self.setMinimumWidth(_LEAST_WIDTH_PX)
        holder_layout = QVBoxLayout(self._introduction)
        holder_layout.setContentsMargins(0, 0, 0, 0)
        holder_layout.addWidget(self.header.about)
        holder_layout.addWidget(self.warnings)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for part in (self.header, self.tabs.second_row, self._introduction, self.comparison):
            layout.addWidget(part)
        layout.addWidget(self._stack, 1)

    def _connect(self) -> None:
        self.header.badge.clicked.connect(lambda: self.show_tab(destinations.OVERVIEW))
        self.tabs.view_wanted.connect(self._on_tab_chosen)
        self.comparison.changed.connect(self.changed)
        self.filter_bar.changed.connect(self._make_subject)
        self.filter_bar.failed.connect(self._tasks.failed)
        self.filter_bar.steady.clicked.connect(self.toggle_steady)
        self._stack.added.connect(self._connect_pane)

    @property
    def current(self) -> View:
        """The declaration of the view that is shown."""
        return self._views[self.visited.current]

    @property
    def pane(self) -> Pane:
        """The pane of the view that is shown."""
        return self._stack.pane_of(self.visited.current)

    @property
    def panes(self) -> Mapping[str, Pane]:
        """The panes of the views that have been opened so far, by key."""
        return self._stack.panes

    @property
    def chosen_kernel(self) -> str | None:
        """The shown name of the CUDA kernel that the chosen row or bar stands for, if it stands for one."""
        if not self.subject or not self.pane.ready:
            return None
        target = self.pane.target
        if not target or target.kind is not EventKind.WORK:
            return None
        name = target.traits.get("name")
        return name if name and self.subject.has_kernel(name) else None

    @property
    def place(self) -> RunPlace:
        """What the run is to have again when its project is next opened."""
        return RunPlace(
            view=self.current.key,
            filter=self.filter_bar.filter,
            steady_span=self.filter_bar.steady_span,
            comparison=replace(self.comparison.choice),
            panes=self._stack.saved_states,
        )

    def update_entry(self, entry: Entry, peers: Sequence[Entry]) -> None:
        """Shows the same events under another name or note, or among other sessions."""
        if entry != self.entry or peers != self._peers:
            self.entry = entry
            self._peers = peers
            self._show_header()
            self._make_subject()

    def show_tab(self, key: str) -> None:
        self.turn_to(key)
        self.focus_pane()

    def turn_to(self, key: str) -> None:
        """Shows a view, and leaves the keyboard's focus where it is."""
        self.visited.go(key)
        self._show_current()
        self.turned.emit()

    def focus_pane(self) -> None:
        self.pane.setFocus()

    def step_view(self, forwards: bool) -> None:
        """Goes back or forward through the views that were shown."""
        self.visited.step(forwards)
        self.show_tab(self.visited.current)

    def plot(self, kind: PlotKind, **options: str) -> None:
        """Turns to a plot's view, with these options set."""
        key = next(view.key for view in self._views.values() if view.plot is kind)
        pane = self._stack.pane_of(key)
        assert isinstance(pane, PlotPane)
        for option, value in options.items():
            pane.set_option(option, value)
        self.show_tab(key)

    def compare_with(self, base: Entry) -> None:
        self.comparison.choose_base(base)
        if not self.current.compares:
            self.show_tab(destinations.COMPARISON)

    def jump(self) -> None:
        """Shows the chosen row or bar in the timeline or, if the timeline is shown, the chosen event in its table."""
        target = self.pane.target
        if not target:
            return
        # A row of a frame's tables names its draw by the number of its event.
        if "event" in target.traits and self.subject:
            target = draw_target(self.subject.trace, target.traits["event"])
        if self.current.key == destinations.TIMELINE:
            self._show_target(destinations.table_listing(target), target)
        else:
            self._show_target(destinations.TIMELINE, target)

    def show_code(self) -> None:
        """Shows the line behind what is chosen. For events that are only named, a filter leaves all their lines."""
        target = self.pane.target
        if not target:
            return
        if target.has_code or target.index is not None:
            self._show_target(destinations.LINES, target)
        else:
            self.filter_to(target)
            self.show_tab(destinations.LINES)
            self._tasks.said.emit("The filter now keeps only this. Ctrl+Z undoes that.")

    def show_kernel_page(self) -> None:
        """Shows the page of the chosen kernel. From a comparison, the page has the same base."""
        if self.chosen_kernel:
            self._lead_to_kernel(self.pane.target)
        self.show_tab(destinations.KERNEL)

    def _lead_to_kernel(self, target: Target | None) -> None:
        """Tells the page what to show before it is turned to, so that it builds no other kernel first."""
        assert target
        page = self._stack.pane_of(destinations.KERNEL)
        if self.pane.subject and self.pane.subject.compared:
            page.show_base(self.pane.subject.compared.base)
        page.show_target(target)

    def filter_to(self, target: Target) -> None:
        """Adds the name of the target's events, or of its range, to the filter."""
        if target.kind is EventKind.RANGE:
            self.filter_bar.narrow(nvtx_range=target.name)
        else:
            self.filter_bar.narrow(name=exactly(target.name))

    def toggle_steady(self) -> None:
        """Limits the filter's time span to the steady steps, or lifts that limit."""
        self.filter_bar.toggle_steady(self.subject.trace if self.subject else None, self._tasks)

    def shut_down(self) -> None:
        """Ends what the panes keep running, such as a frame's replay."""
        self._subject_without_totals = None
        for pane in self.panes.values():
            pane.shut_down()

    def put_to_rest(self) -> None:
        """Hides the widget and frees its trace. The panes stay, with their zoom, order and search, until `wake`."""
        self.hide()
        self._tasks.abandon(self)
        self._preferences.names_changed.disconnect(self._make_subject)
        self._has_listed_filter_choices = False
        self._stack.put_to_rest()
        self._set_subject(None)

    def wake(self, entry: Entry, peers: Sequence[Entry]) -> None:
        """Opens the run, at first or after `put_to_rest`. `peers` are all the open sessions.

        `entry` has the same events as before, but perhaps another name.
        """
        self.entry = entry
        self._peers = peers
        self._preferences.names_changed.connect(self._make_subject)
        self._show_header()
        self._show_current()
        self._make_subject()

    def _on_tab_chosen(self, key: str) -> None:
        if key == destinations.KERNEL and self.current.group is ViewGroup.KERNELS and self.chosen_kernel:
            self._lead_to_kernel(self.pane.target)
        if self.tabs.has_focus:  # The user is going through the tabs with the arrow keys.
            self.turn_to(key)
        else:
            self.show_tab(key)

    def _connect_pane(self, view: View, pane: Pane) -> None:
        pane.changed.connect(self._on_pane_changed)
        pane.jump_wanted.connect(self._on_double_click)
        pane.menu_wanted.connect(self.menu_wanted)
        pane.view_wanted.connect(self._show_target)
        pane.line_wanted.connect(self.line_wanted)
        if isinstance(pane, PlotPane):
            pane.moved.connect(self.moved)
        # A plot whose button is not hidden has put it into a bar of its own.
        if isinstance(pane, PlotPane) and pane.panel_button.isHidden() and pane.kind.panel_options:
            self._option_buttons[view.key] = pane.panel_button
            self.tabs.add_button(pane.panel_button)

    def _on_double_click(self) -> None:
        """Goes from a draw to its frame, from a kernel or a line to its source, or to the timeline."""
        target = self.pane.target
        if not target:
            return
        has_frame_view = self._views[destinations.FRAME].has_tab_in(self.entry.session)
        is_gpu_work = "event" in target.traits or target.kind is EventKind.WORK
        is_single_call = target.index is not None
        kernel = self.chosen_kernel
        if is_gpu_work and has_frame_view:
            self._show_target(destinations.FRAME, target)
        elif target.kind is EventKind.MEMORY:
            self._show_target(destinations.LIVE_MEMORY, target)
        elif target.kind is EventKind.CODE and self.current.group is not ViewGroup.CODE:
            self.show_code()
        elif kernel and not is_single_call and self.current.key != destinations.TIMELINE:
            self.source_wanted.emit(kernel, self.jump)
        else:
            self.jump()

    def _on_pane_changed(self) -> None:
        # The filter's choices are listed only once the first pane is built, so as not to delay that pane.
        if self.subject and self.pane.ready and not self._has_listed_filter_choices:
            self._has_listed_filter_choices = True
            work = partial(filter_choices, self.subject.trace)
            self._tasks.start(
                self, "Listing the streams and ranges", work, self.filter_bar.offer, priority=Priority.CAN_WAIT
            )
        self.changed.emit()

    def _show_target(self, key: str, target: Target) -> None:
        if key == destinations.KERNEL:
            self._lead_to_kernel(target)
            self.show_tab(key)
        else:
            self.show_tab(key)
            self.pane.when_ready(partial(self.pane.show_target, target))

    def _show_current(self) -> None:
        view = self.current
        pane = self.pane
        self.tabs.show_view(view, has_button=view.key in self._option_buttons)
        self._introduction.setVisible(view.shows_warnings_in(self.entry.session))
        self.comparison.setVisible(view.compares and not self._has_failed)
        self._stack.setCurrentWidget(self.placeholder if self._has_failed else pane)
        self.setFocusProxy(pane)
        for key, button in self._option_buttons.items():
            button.setVisible(key == view.key)
        self.changed.emit()

    @property
    def _stored_problems(self) -> Sequence[Problem]:
        return self.entry.session.problems(self.entry.run)

    def _show_header(self) -> None:
        self.header.show_entry(self.entry)
        self.header.show_problems(self._stored_problems)

    def _add_warnings(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.warnings.add(str(problem), Severity.WARNING)

    def _make_subject(self) -> None:
        """Starts to make the subject for the present filter, name style and colours."""
        entry = self.entry
        peers = self._peers
        wanted = self.filter_bar.filter
        is_steady = self.filter_bar.is_steady
        style = self._preferences.name_style
        colours = self._preferences.colours
        already_open = self.subject.opened if self.subject else None

        def work(progress: Progress) -> Subject:
            if already_open:
                opened = replace(already_open, session=entry.session)
                if opened.trace.filter != wanted:
                    opened = opened.filtered(wanted, progress)
            else:
                opened = open_entry(entry).filtered(wanted, progress)
            return replace(Subject.of(opened, style, colours, peers, progress), is_steady=is_steady)

        doing = "Filtering" if already_open else "Opening the session"
        self._tasks.start(
            self,
            doing,
            work,
            self._on_subject_made,
            self._on_failure,
            on_cancel=partial(self._show_failure, CANCELLED),
            slot="subject",
            priority=Priority.VIEW,
        )
        self.changed.emit()

    def _on_subject_made(self, subject: Subject) -> None:
        self._has_failed = False
        self._preferences.remember_colours(subject.colours.by_key)
        self.header.show_problems(subject.opened.problems)
        # Some warnings are known only once the events are read. Only those are added, and only for the first subject,
        # so that a dismissed banner does not come back.
        if not self.subject:
            stored = self._stored_problems
            self._add_warnings([problem for problem in subject.opened.problems if problem not in stored])
        self._set_subject(subject)
        self._show_current()
        if subject.trace.filter:
            self.header.totals.clear()
            self._subject_without_totals = subject
            self._sum_up_once_shown()
        else:
            self.header.show_totals(subject)

    def _sum_up_once_shown(self) -> None:
        """A filter's totals take one more pass over all work, which must not hold up the view in front."""
        subject = self._subject_without_totals
        if not subject or (not self.pane.ready and any(task.owner is self.pane for task in self._tasks.running)):
            return
        self._subject_without_totals = None

        def show(_: object) -> None:
            if self.subject is subject and not self._has_failed:
                self.header.show_totals(subject)

        work = partial(totals_table, subject.trace, subject.style)
        self._tasks.start(self, "Summing up", work, show, slot="totals", priority=Priority.VIEW)

    def _on_failure(self, message: str) -> None:
        # A filter from an earlier visit must not keep the session from opening.
        if not self.subject and self.filter_bar.filter:
            self._tasks.said.emit("The session did not open with its last filter, which is now cleared.")
            self.filter_bar.set(Filter())
        else:
            self._show_failure(message)

    def _show_failure(self, message: str) -> None:
        self._has_failed = True
        self.header.totals.clear()
        if self.subject:
            self.placeholder.say("The filter was not applied.", message)
        else:
            self.placeholder.say("This session cannot be opened.", message)
        self._show_current()

    def _set_subject(self, subject: Subject | None) -> None:
        self.subject = subject
        self._subject_without_totals = None
        self._stack.set_subject(subject)
        self.comparison.set_new(subject)
