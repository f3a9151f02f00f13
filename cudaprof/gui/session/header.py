"""What stands above a session's views: what it was, how much it holds, and what went wrong."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.state.workspace import Entry
from cudaprof.reports.summary import device_list
from cudaprof.results.units import counted, duration, one_line
from cudaprof.trace.manifest import Problem


class SessionHeader(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = theme.label(scale=1.3, bold=True, wrap=False)
        self.totals, self.note, self.facts = theme.Line(), theme.Line(), theme.Line(muted=True)
        self.badge = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.badge.setIcon(theme.icon("warning", theme.WARNING))
        self.close_button = theme.button("Close", "Close the side view")
        self.title.setMinimumWidth(40)
        first = QHBoxLayout()
        first.setSpacing(14)
        for widget in (self.title, self.totals, self.badge, self.close_button):
            first.addWidget(widget, int(widget is self.totals))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 0, 0, 0)
        layout.setSpacing(1)
        layout.addLayout(first)
        layout.addWidget(self.facts)
        layout.addWidget(self.note)
        self.close_button.hide()

    def show_entry(self, entry: Entry) -> None:
        session = entry.session
        self.title.setText(session.name + f", run {entry.run} of {len(session.runs)}" * (len(session.runs) > 1))
        self.facts.setText(_facts(entry))
        self.facts.setToolTip(theme.tooltip(session.origin, session.selected_part))
        self.note.setText(one_line(" ".join(session.note.split())))
        self.note.setToolTip(theme.tooltip(session.note))
        self.note.setVisible(bool(session.note))

    def show_problems(self, problems: Sequence[Problem]) -> None:
        incomplete = any(problem.incomplete for problem in problems)
        self.badge.setText("Incomplete" if incomplete else counted(len(problems), "warning"))
        self.badge.setToolTip(theme.tooltip(*map(str, problems[:5])))
        self.badge.setVisible(bool(problems))

    def show_active(self, active: bool) -> None:
        self.title.setForegroundRole(QPalette.ColorRole.WindowText if active else QPalette.ColorRole.PlaceholderText)


def _facts(entry: Entry) -> str:
    session = entry.session
    endings = [outcome.ending for outcome in session.outcomes_of(entry.run) if outcome.ending]
    ranks = session.rank_count
    facts = [session.selected_part, device_list(session.device_names), f"{ranks} ranks" * (ranks > 1)]
    if endings:
        facts.append(f"{', '.join(dict.fromkeys(map(str, endings)))} after {duration(max(e.wall_ns for e in endings))}")
    facts += [
        f"{session.created:%Y-%m-%d %H:%M}",
        session.origin if session.settings else f"imported from {session.origin}",
    ]
    return one_line("  ·  ".join(filter(None, facts)))
