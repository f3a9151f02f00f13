"""The panes of one session, of which one is shown. Each is made when its view is first opened."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.session.comparison_bar import ComparisonBar
from cudaprof.gui.session.declaration import PaneContext, View


class PaneStack(QStackedWidget):
    """Keeps each pane supplied with its subject, the filtered run that it shows, or with the reason why it has none.

    `added` is emitted with the view and its pane, before the pane is supplied.
    """

    added = Signal(object, object)

    def __init__(self, views: Mapping[str, View], context: PaneContext, comparison: ComparisonBar) -> None:
        super().__init__()
        self.panes: dict[str, Pane] = {}
        self._views = views
        self._context = context
        self._comparison = comparison
        self._subject: Subject | None = None
        comparison.changed.connect(self._supply_comparison)

    def pane_of(self, key: str) -> Pane:
        """Returns the pane of a view, which is made now if it is asked for the first time."""
        if key not in self.panes:
            view = self._views[key]
            pane = view.make_pane(self._context)
            self.panes[key] = pane
            self.addWidget(pane)
            self.added.emit(view, pane)
            self._supply(key)
        return self.panes[key]

    def set_subject(self, subject: Subject | None) -> None:
        """Supplies every pane except those of a comparison, which get their subject from the `ComparisonBar`."""
        self._subject = subject
        for key in list(self.panes):
            if not self._views[key].compares:
                self._supply(key)

    def _supply_comparison(self) -> None:
        for key in list(self.panes):
            if self._views[key].compares:
                self._supply(key)

    def _supply(self, key: str) -> None:
        view = self._views[key]
        pane = self.panes[key]
        # Some needs, such as timestamps, are known to be unmet only once the trace is open.
        source = self._subject.trace if self._subject else self._context.entry.session
        if why_absent := view.why_absent(source):
            pane.set_subject(None)
            pane.say(why_absent)
        elif not view.compares:
            pane.set_subject(self._subject)
        else:
            pane.set_subject(self._comparison.subject)
            if not self._comparison.subject:
                pane.say(self._comparison.absence.title, self._comparison.absence.detail)
