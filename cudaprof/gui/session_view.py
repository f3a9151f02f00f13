"""One run of a session: what it was, what went wrong, and its tables."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabWidget, QVBoxLayout, QWidget

from cudaprof.analysis.catalogue import TABLES
from cudaprof.gui import theme
from cudaprof.gui.banners import Banners, Severity
from cudaprof.gui.placeholder import Placeholder
from cudaprof.gui.preferences import Preferences
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.tasks import Tasks
from cudaprof.gui.workspace import Entry
from cudaprof.project.source import OpenRun, open_run
from cudaprof.reports.summary import device_list, totals
from cudaprof.trace.units import duration, one_line


class SessionView(QWidget):
    changed = Signal()

    def __init__(self, entry: Entry, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__()
        self.entry = entry
        self._preferences = preferences
        self._opened: OpenRun | None = None
        session = entry.session

        run = f", run {entry.run} of {len(session.runs)}" if len(session.runs) > 1 else ""
        title = theme.label(session.name + run, scale=1.3, bold=True, wrap=False)
        self.facts = theme.label(_facts(entry), muted=True, wrap=False)
        self.facts.setToolTip(theme.tooltip(session.origin))
        self.totals = theme.label(" ", wrap=False)
        self.warnings = Banners()
        for problem in session.problems(entry.run):
            self.warnings.add(str(problem), Severity.WARNING)

        self.panes = {kind.key: TablePane(kind.key, kind.when_empty, tasks) for kind in TABLES}
        self.tabs = QTabWidget(documentMode=True)
        for kind in TABLES:
            self.tabs.addTab(self.panes[kind.key], kind.title)
            self.panes[kind.key].loaded.connect(self.changed)
        self.tabs.currentChanged.connect(self.changed)
        self.panes["summary"].loaded.connect(self._show_totals)
        self.placeholder = Placeholder()
        self._pages = QStackedWidget()
        self._pages.addWidget(self.tabs)
        self._pages.addWidget(self.placeholder)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for line in (title, self.facts, self.totals):
            line.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            layout.addWidget(line, alignment=Qt.AlignmentFlag.AlignTop)
        layout.addWidget(self.warnings)
        layout.addWidget(self._pages, 1)

        preferences.name_style_changed.connect(self._fill)
        tasks.start(
            self,
            "Opening the session",
            lambda _: open_run(entry.file, session, entry.run),
            self._on_opened,
            self._on_failure,
        )

    @property
    def pane(self) -> TablePane | None:
        """The one in front, once it has a table."""
        pane = self.tabs.currentWidget()
        return pane if isinstance(pane, TablePane) and pane.table is not None else None

    def show_tab(self, key: str) -> None:
        self.tabs.setCurrentWidget(self.panes[key])

    def _on_opened(self, opened: OpenRun) -> None:
        self._opened = opened
        self._fill()

    def _on_failure(self, message: str) -> None:
        self.placeholder.say("This session cannot be opened.", message)
        self._pages.setCurrentWidget(self.placeholder)

    def _fill(self) -> None:
        if self._opened:
            for kind in TABLES:
                self.panes[kind.key].set_source(partial(kind.build, self._opened.trace, self._preferences.name_style))

    def _show_totals(self) -> None:
        if (summary := self.panes["summary"].table) is not None:
            self.totals.setText(totals(summary))


def _facts(entry: Entry) -> str:
    session = entry.session
    endings = [outcome.ending for outcome in session.outcomes_of(entry.run) if outcome.ending]
    facts = [device_list(session.device_names), f"{session.ranks} ranks" * (session.ranks > 1)]
    if endings:
        facts.append(f"{', '.join(dict.fromkeys(map(str, endings)))} after {duration(max(e.wall_ns for e in endings))}")
    facts += [
        f"{session.created:%Y-%m-%d %H:%M}",
        session.origin if session.settings else f"imported from {session.origin}",
    ]
    return one_line("  ·  ".join(filter(None, facts)))
