"""What the user has in front of them and has chosen there. The Edit, View and Navigate menus work on that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.plots.navigation import Navigation, Stretch
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.actions import Action
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.timeline.pane import TimelinePane

T = TypeVar("T")
PaneT = TypeVar("PaneT", bound=Pane)

NO_SESSION = "No session is open."
NO_TARGET = "Choose a row or a bar first."
# The filter can keep the events of these kinds by their names.
FILTERED_BY_NAME = {EventKind.WORK, EventKind.CALL, EventKind.RANGE}


@dataclass(frozen=True)
class Operand(Generic[T]):
    """Something that actions work on. While `find` returns None, they are disabled and say `why_absent`."""

    find: Callable[[], T | None]
    why_absent: str

    def where(self, condition: Callable[[T], object], why_absent: str) -> "Operand[T]":
        """Returns the same operand with a further condition. While that fails, the operand counts as absent."""

        def find() -> T | None:
            operand = self.find()
            return operand if operand is not None and condition(operand) else None

        return Operand(find, why_absent)

    def action(self, id: str, title: str, run: Callable[[T], object], shortcut: str = "", icon: str = "") -> Action:
        """Declares an action that calls `run` with the operand."""

        def run_on_operand() -> None:
            operand = self.find()
            if operand is not None:
                run(operand)

        def why_not() -> str:
            return self.why_absent if self.find() is None else ""

        return Action(id, title, run_on_operand, shortcut, icon=icon, why_not=why_not)


class Front:
    """The operands in the active session. All are absent while a source file or a recording hides the session.

    `navigation` zooms and pans a plot, `stretch` is a selected part of its axis, and `target` is what the
    chosen row or bar stands for.
    """

    def __init__(self, views: SessionViews) -> None:
        self._views = views
        self.view = Operand(lambda: views.in_front, NO_SESSION)
        self.pane = Operand(lambda: self._ready_pane(Pane), "No table or plot is shown.")
        self.table = Operand(lambda: self._ready_pane(TablePane), "No table is shown.")
        self.plot = Operand(lambda: self._ready_pane(PlotPane), "No plot is shown.")
        self.timeline = Operand(lambda: self._ready_pane(TimelinePane), "The timeline is not shown.")
        self.navigation = Operand(self._navigation, "This view does not zoom.")
        self.stretch = Operand(self._stretch, "Drag over a span, or choose an event.")
        self.target = Operand(self._target, NO_TARGET)
        self.gpu_work = self.target.where(lambda target: target.kind is EventKind.WORK, NO_TARGET)

    @property
    def active(self) -> SessionView:
        """The view that holds the operands. Ask for it only while one of them is present."""
        assert self._views.active
        return self._views.active

    def _ready_pane(self, pane_type: type[PaneT]) -> PaneT | None:
        view = self._views.in_front
        if view and view.pane.ready and isinstance(view.pane, pane_type):
            return view.pane
        return None

    def _navigation(self) -> Navigation | None:
        pane = self.plot.find()
        return pane.navigation if pane else None

    def _target(self) -> Target | None:
        pane = self.pane.find()
        return pane.target if pane else None

    def _stretch(self) -> Stretch | None:
        """Returns the stretch that was dragged over, or else that of the chosen event."""
        navigation = self._navigation()
        if navigation and navigation.place.measured:
            return navigation.place.measured
        pane = self.timeline.find()
        if pane and pane.timeline and pane.timeline.selected:
            span = pane.timeline.selected.span
            return span.start_ns, span.end_ns
        return None
