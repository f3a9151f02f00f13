"""What stands above a session's views: its name, its filter and tabs, how much was recorded, and what went wrong."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.workspace import Entry
from cudaprof.reports.summary import device_list, totals
from cudaprof.results.units import counted, duration, one_line
from cudaprof.trace.manifest import Problem

_MOST_PROBLEMS_IN_TOOLTIP = 5
# Enough for the note of a hang, which has a line for each of eight ranks.
_MOST_NOTE_LINES = 10
_MOST_NOTE_CHARACTERS = 1500
# From this width on, the header has two rows. Below it, the filter and the tabs each need a row of their own.
_WIDE_PX = 900
_MOST_TITLE_WIDTH_PX = 260
_GAP_PX = 12


class SessionHeader(QWidget):
    """Names a run and sums it up, around the filter bar and the tabs that it is given.

    The `badge` stands for the run's warnings, and only a side view has `link_button` and `close_button`.
    `about` says what ran, and has the user's note. It takes room, so its owner shows it only with some views.
    """

    def __init__(self, filter_bar: QWidget, tabs: QWidget) -> None:
        super().__init__()
        self.title = theme.Line(bold=True)
        self.title.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.title.setMinimumWidth(40)
        self.title.setMaximumWidth(_MOST_TITLE_WIDTH_PX)
        self.totals = theme.Line(muted=True)
        self.badge = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.badge.setIcon(theme.icon("warning", theme.WARNING))
        self.close_button = theme.button("Close", "Close the side view")
        self.link_button = theme.button("Link", "Both sides follow each other's tab, filter and zoom")
        self.link_button.setCheckable(True)
        self.facts = theme.Line(muted=True)
        self.note = theme.label()
        self.note.setMinimumWidth(1)  # Or a long word would widen the window.
        self.about = _packed(QVBoxLayout(), self.facts, self.note)
        self._figures = _packed(QHBoxLayout(), self.totals, self.badge, self.link_button, self.close_button)
        # With or without its buttons, so that the views of two sides stand level.
        self._figures.setFixedHeight(self.close_button.sizeHint().height())
        self._filter_bar = filter_bar

        self._first_row = QHBoxLayout()
        self._first_row.setSpacing(_GAP_PX)
        self._first_row.addWidget(self.title)
        self._tabs_row = QHBoxLayout()
        self._tabs_row.setSpacing(_GAP_PX)
        self._tabs_row.addWidget(tabs)
        self._rows = QVBoxLayout(self)
        self._rows.setSpacing(1)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.addLayout(self._first_row)
        self._rows.addLayout(self._tabs_row)
        self._is_wide = True
        self._arrange()
        self.show_side_buttons(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_wide = self.width() >= _WIDE_PX
        if is_wide != self._is_wide:
            self._is_wide = is_wide
            self._arrange()

    def _arrange(self) -> None:
        for layout in (self._rows, self._first_row, self._tabs_row):
            layout.removeWidget(self._filter_bar)
            layout.removeWidget(self._figures)
        if self._is_wide:
            self._first_row.addWidget(self._filter_bar, 1)
            self._tabs_row.addWidget(self._figures, 1)
        else:
            self._first_row.addWidget(self._figures, 1)
            self._rows.insertWidget(1, self._filter_bar)

    def show_entry(self, entry: Entry) -> None:
        session = entry.session
        title = session.name
        if len(session.runs) > 1:
            title += f", run {entry.run} of {len(session.runs)}"
        self.title.setText(title)
        self.title.setToolTip(theme.tooltip(title, _facts(entry), session.note))
        self.facts.setText(_facts(entry))
        self.facts.setToolTip(theme.tooltip(session.origin, session.selected_part))
        self.note.setText(_beginning(session.note))
        self.note.setToolTip(theme.tooltip(session.note))
        self.note.setVisible(bool(session.note))

    def show_totals(self, subject: Subject) -> None:
        text = totals(subject.trace, subject.totals)
        if subject.trace.filter:
            text += " within the filter"
        self.totals.setText(text)
        self.totals.setToolTip(theme.tooltip(text))

    def show_problems(self, problems: Sequence[Problem]) -> None:
        if any(problem.incomplete for problem in problems):
            self.badge.setText("Incomplete")
        else:
            self.badge.setText(counted(len(problems), "warning"))
        self.badge.setToolTip(theme.tooltip(*map(str, problems[:_MOST_PROBLEMS_IN_TOOLTIP])))
        self.badge.setVisible(bool(problems))

    def show_side_buttons(self, is_beside: bool) -> None:
        self.link_button.setVisible(is_beside)
        self.close_button.setVisible(is_beside)

    def show_active(self, is_active: bool) -> None:
        """Dims the title unless commands apply to this session, for when two are shown side by side."""
        role = QPalette.ColorRole.WindowText if is_active else QPalette.ColorRole.PlaceholderText
        self.title.setForegroundRole(role)


def _packed(layout: QBoxLayout, *parts: QWidget) -> QWidget:
    """Returns a widget that holds the parts in this layout, without margins."""
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2)
    for part in parts:
        layout.addWidget(part)
    return holder


def _beginning(note: str) -> str:
    """Returns a note's lines without the empty ones, cut short if they would crowd out the view."""
    lines = [one_line(" ".join(line.split())) for line in note.splitlines() if line.strip()]
    shown = "\n".join(lines[:_MOST_NOTE_LINES])[:_MOST_NOTE_CHARACTERS]
    if shown == "\n".join(lines):
        return shown
    return f"{shown} … (Session Properties has the rest.)"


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
