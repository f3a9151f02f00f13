"""What stands above a session's views: what ran, how much was recorded, and what went wrong."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.workspace import Entry
from cudaprof.reports.summary import device_list, totals
from cudaprof.results.units import counted, duration, one_line
from cudaprof.trace.manifest import Problem

_MOST_PROBLEMS_IN_TOOLTIP = 5


class SessionHeader(QWidget):
    """Names a run and sums it up. The `badge` stands for its warnings, and only a side view has `close_button`."""

    def __init__(self) -> None:
        super().__init__()
        self.title = theme.label(scale=1.3, bold=True, wrap=False)
        self.title.setMinimumWidth(40)
        self.totals = theme.Line()
        self.facts = theme.Line(muted=True)
        self.note = theme.Line()
        self.badge = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.badge.setIcon(theme.icon("warning", theme.WARNING))
        self.close_button = theme.button("Close", "Close the side view")

        first_line = QHBoxLayout()
        first_line.setSpacing(14)
        first_line.addWidget(self.title)
        first_line.addWidget(self.totals, 1)
        first_line.addWidget(self.badge)
        first_line.addWidget(self.close_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 0, 0, 0)
        layout.setSpacing(1)
        layout.addLayout(first_line)
        layout.addWidget(self.facts)
        layout.addWidget(self.note)
        self.close_button.hide()

    def show_entry(self, entry: Entry) -> None:
        session = entry.session
        title = session.name
        if len(session.runs) > 1:
            title += f", run {entry.run} of {len(session.runs)}"
        self.title.setText(title)
        self.facts.setText(_facts(entry))
        self.facts.setToolTip(theme.tooltip(session.origin, session.selected_part))
        self.note.setText(one_line(" ".join(session.note.split())))
        self.note.setToolTip(theme.tooltip(session.note))
        self.note.setVisible(bool(session.note))

    def show_totals(self, subject: Subject) -> None:
        text = totals(subject.trace, subject.totals)
        if subject.trace.filter:
            text += " within the filter"
        self.totals.setText(text)

    def show_problems(self, problems: Sequence[Problem]) -> None:
        if any(problem.incomplete for problem in problems):
            self.badge.setText("Incomplete")
        else:
            self.badge.setText(counted(len(problems), "warning"))
        self.badge.setToolTip(theme.tooltip(*map(str, problems[:_MOST_PROBLEMS_IN_TOOLTIP])))
        self.badge.setVisible(bool(problems))

    def show_active(self, is_active: bool) -> None:
        """Dims the title unless commands apply to this session, for when two are shown side by side."""
        role = QPalette.ColorRole.WindowText if is_active else QPalette.ColorRole.PlaceholderText
        self.title.setForegroundRole(role)


def _facts(entry: Entry) -> str:
    """Returns one line on what ran, where and when, and how it ended."""
    session = entry.session
    # `selected_part` says which part of the run was recorded.
    facts = [session.selected_part, device_list(session.device_names)]
    if session.rank_count > 1:
        facts.append(f"{session.rank_count} ranks")
    endings = [outcome.ending for outcome in session.outcomes_of(entry.run) if outcome.ending]
    if endings:
        distinct_endings = dict.fromkeys(str(ending) for ending in endings)
        longest_ns = max(ending.wall_ns for ending in endings)
        facts.append(f"{', '.join(distinct_endings)} after {duration(longest_ns)}")
    facts.append(f"{session.created:%Y-%m-%d %H:%M}")
    if session.settings:
        facts.append(session.origin)
    else:
        facts.append(f"imported from {session.origin}")
    return one_line("  ·  ".join(fact for fact in facts if fact))
