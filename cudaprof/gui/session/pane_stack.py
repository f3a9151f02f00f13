"""The panes of one session, of which one is shown. Each is made when its view is first opened."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from cudaprof.analysis.events.work import BULKY_CALLS
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.session.comparison_bar import ComparisonBar
from cudaprof.gui.session.declaration import PaneContext, View


class PaneStack(QStackedWidget):
    """Keeps each pane supplied with its subject, the filtered run that it shows, or with the reason why it has none.

    `added` is emitted with the view and its pane, before the pane is supplied.
    """

    added = Signal(object, object)

    def __init__(
        self,
        views: Mapping[str, View],
        context: PaneContext,
        comparison: ComparisonBar,
        saved_states: Mapping[str, dict[str, Any]],
    ) -> None:
        super().__init__()
        self.panes: dict[str, Pane] = {}
        self._views = views
        self._context = context
        self._comparison = comparison
        self._subject: Subject | None = None
        self._saved_states = saved_states
        comparison.changed.connect(self._supply_comparison)
        self.currentChanged.connect(self._release_bulky_panes)

    @property
    def saved_states(self) -> dict[str, dict[str, Any]]:
        """What each view is to have again next time. A view that was not opened keeps what it had before."""
        states = {**self._saved_states, **{key: pane.saved_state() for key, pane in self.panes.items()}}
        return {key: state for key, state in states.items() if state}

    def pane_of(self, key: str) -> Pane:
        """Returns the pane of a view, which is made now if it is asked for the first time."""
        if key not in self.panes:
            view = self._views[key]
            pane = view.make_pane(self._context)
            if key in self._saved_states:
                with suppress(ValueError, msgspec.ValidationError):  # The view then starts afresh.
                    pane.restore_state(self._saved_states[key])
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

    def put_to_rest(self) -> None:
        """Has each pane choose again, once it is next built, what it has chosen now. Processes are ended."""
        for key, pane in list(self.panes.items()):
            if self._views[key].runs_process:
                pane.shut_down()
                self.removeWidget(self.panes.pop(key))
                pane.deleteLater()
            elif pane.subject and (choose := pane.chooser()):
                basis = _basis(pane.subject)
                pane.set_subject(None)
                pane.when_ready(partial(_choose_again, pane, basis, choose))

    def _release_bulky_panes(self) -> None:
        """Drops what hidden panes hold of millions of calls. They build it again, with their choice, when shown."""
        for pane in list(self.panes.values()):
            if pane.is_bulky and pane.ready and pane.subject and pane is not self.currentWidget():
                choose = pane.chooser()
                pane.reload()
                if choose:
                    pane.when_ready(partial(_choose_again, pane, _basis(pane.subject), choose))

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
            pane.is_bulky = view.holds_every_call and self._subject is not None and _is_bulky(self._subject)
            pane.set_subject(self._subject)
        else:
            pane.set_subject(self._comparison.subject)
            if not self._comparison.subject:
                pane.say(self._comparison.absence.title, self._comparison.absence.detail)


def _is_bulky(subject: Subject) -> bool:
    return sum(subject.whole_totals.data["calls"].to_pylist()) >= BULKY_CALLS


def _basis(subject: Subject) -> object:
    """Returns what decides a run's rows and bars, in a form that does not keep its events in memory."""
    base = subject.compared.base if subject.compared else None
    return subject.trace.filter, subject.style, base


def _choose_again(pane: Pane, basis: object, choose: Callable[[], object]) -> None:
    if pane.subject and _basis(pane.subject) == basis:
        choose()
