"""The frame debugger's view: the tree of events, the scrubber (a picture and a slider), and an event's details."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSplitter, QTabWidget

from cudaprof.analysis.frames.draws import NO_DRAWS, event_tree, frame_events, work_at
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.debugger.radix import Radix
from cudaprof.errors import CudaprofError
from cudaprof.frames.stepping import Invocation, Pixel, Vertex
from cudaprof.gui.dialogs import files
from cudaprof.gui.frames.images import write_png
from cudaprof.gui.frames.replaying import Replaying, Slot
from cudaprof.gui.frames.scrubber import Scrubber
from cudaprof.gui.frames.shader_pane import NO_SHADER, ShaderPane
from cudaprof.gui.frames.state_pane import StatePane
from cudaprof.gui.frames.vertices_pane import VerticesPane
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.project.consent import EXPLANATION, Request
from cudaprof.results.table import Record
from cudaprof.sessions.replaying import replay_request
from cudaprof.system.progress import Progress

_QUESTION = "Replay this frame?"
_WHY_ASKED = f"Replaying runs its shaders and graphics calls on this machine. {EXPLANATION}"
_LEAST_NAME_WIDTH_PX = 120
# The widths of the events, the picture and the details, of which only the ratios count.
_WIDTHS = [2700, 4300, 3800]
# No render target is wider. This only bounds a pixel's x: the replay says whether the draw reached that pixel.
_WIDEST_TARGET_PX = 65536


@dataclass(frozen=True)
class _Events:
    """A frame's events, as rows and as the tree that shows them."""

    rows: list[Record]
    tree: Content


class FramePane(Pane):
    """Steps through a frame, once the user has agreed to replay it.

    An event is a piece of work, such as a draw, or a marker, which names the events within it. `current` is
    the row of the event that is shown. That event is never a marker. The slider has a stop for each piece of work.
    """

    def __init__(self, tasks: Tasks, entry: Entry) -> None:
        columns = QSplitter(childrenCollapsible=False)
        super().__init__(tasks, columns)
        self.current: Record | None = None
        self.replaying = Replaying(self, entry)
        self._entry = entry
        self._radix = Radix.DECIMAL
        self._unanswered_request: Request | None = None
        self._rows: list[Record] = []
        self._stops: list[int] = []  # For each position of the slider, the index of its row.

        self.trust = QAction("Trust and Replay", self)
        self.trust.triggered.connect(self._on_trust)
        self.question = Placeholder(_QUESTION, _WHY_ASKED, [self.trust])
        self.pages.addWidget(self.question)

        self.events = TableView(least_name_width=_LEAST_NAME_WIDTH_PX)
        self.scrubber = Scrubber(self.replaying)
        self.state = StatePane(self.replaying)
        self.vertices = VerticesPane(self.replaying)
        self.shader = ShaderPane(self.replaying)
        self.details = QTabWidget()
        self.details.setDocumentMode(True)
        self.details.addTab(self.state, "State")
        self.details.addTab(self.vertices, "Vertices")
        self.details.addTab(self.shader, "Shader")
        for column in (self.events, self.scrubber, self.details):
            columns.addWidget(column)
        columns.setSizes(_WIDTHS)
        self.setFocusProxy(self.events)
        self._connect_parts()

    def _connect_parts(self) -> None:
        self.events.selectionModel().currentRowChanged.connect(self._on_row_chosen)
        self.events.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.events.customContextMenuRequested.connect(self._on_context_menu)
        self.scrubber.slider.valueChanged.connect(lambda stop: self._choose(self._stops[stop]))
        self.scrubber.came_to_rest.connect(self._show_details)
        self.scrubber.came_to_rest.connect(self.changed)
        self.scrubber.view.picked.connect(self.changed)
        self.scrubber.view.activated.connect(self.debug_pixel)
        self.vertices.activated.connect(self.debug_vertex)
        self.vertices.grid.selectionModel().selectionChanged.connect(lambda: self.changed.emit())
        self.details.currentChanged.connect(self._show_details)
        self.shader.changed.connect(self.changed)
        self.shader.started.connect(self._choose_debugged_pixel)

    @property
    def idle(self) -> bool:
        """True once all that was asked for is shown."""
        return self.replaying.idle and not self.scrubber.resting.isActive()

    @property
    def target(self) -> Target | None:
        if not self.current or self.current["gpu_ns"] is None:  # Only what has a time is on the timeline.
            return None
        return Target(EventKind.WORK, {"name": self.current["name"]})

    def builder(self, subject: Subject) -> Callable[[Progress], Request | _Events]:
        """Returns the task that lists the events. If the user has yet to consent, it gives the request instead."""
        trace = subject.trace

        def build(progress: Progress) -> Request | _Events:
            # The events of a missing or damaged capture are listed all the same, and the picture names the fault.
            with suppress(CudaprofError, OSError):
                request = replay_request(self._entry.file, self._entry.session)
                if not request.is_agreed:
                    return request
            return _Events(
                frame_events(trace, progress), Content.of(event_tree(trace, progress), order=None, containing="")
            )

        return build

    def display(self, built: Request | _Events) -> None:
        if isinstance(built, Request):
            self._unanswered_request = built
            self.ready = False
            self.pages.setCurrentWidget(self.question)
            return
        self._rows = built.rows
        self._stops = [index for index, row in enumerate(self._rows) if row["kind"] != "marker"]
        self.events.show_content(built.tree)
        self.events.horizontalHeader().setSortIndicatorShown(False)
        with QSignalBlocker(self.scrubber.slider):
            self.scrubber.slider.setMaximum(max(len(self._stops) - 1, 0))
        if self._stops:
            self._choose(self._first_choice())
        else:
            self.say_empty(NO_DRAWS)

    def release(self) -> None:
        self.events.show_content(None)

    def show_target(self, target: Target) -> None:
        if not self.ready:  # The user has yet to agree to the replay.
            self.when_ready(partial(self.show_target, target))
            return
        # A target from the frame's own tables has the event's number. One from another view has only its name.
        key = "event" if "event" in target.traits else "name"
        for index, row in enumerate(self._rows):
            if row[key] == target.traits.get(key):
                self._choose(index)
                return

    def export(self) -> None:
        picture = self.scrubber.picture
        if not picture:
            return
        if path := files.ask_to_save(self, "Export Picture", Path(f"event{picture.event}.png"), files.PNG):
            self.tasks.start_job("Exporting", lambda _: write_png(picture, path), f"Exported the picture to {path}.")

    def shut_down(self) -> None:
        self.scrubber.resting.stop()
        self.replaying.end()

    def step(self, by: int) -> None:
        """Goes forward by this many events, or back if `by` is negative. Markers do not count."""
        self.scrubber.slider.setValue(self.scrubber.slider.value() + by)

    def set_radix(self, radix: Radix) -> None:
        if radix is not self._radix:
            self._radix = radix
            for part in (self.scrubber, self.state, self.vertices, self.shader):
                part.set_radix(radix)

    def why_no_pixel(self) -> str:
        """Returns why no pixel can be debugged now, or "" if one can."""
        picture = self.scrubber.picture
        # An input is a texture that the shader reads, and not a render target.
        if not picture or picture.is_input or not self.scrubber.view.chosen:
            return "Click a pixel of a draw's target first."
        return self._why_no_draw()

    def why_no_vertex(self) -> str:
        """Returns why no vertex can be debugged now, or "" if one can."""
        if reason := self._why_no_draw():
            return reason
        return "" if self.vertices.grid.selected_rows else "Choose a vertex first."

    def why_no_neighbour(self, offset: int) -> str:
        """Returns why the shader cannot turn to a neighbouring pixel or vertex, or "" if it can."""
        if not self.shader.run or not self.subject:
            return NO_SHADER
        neighbour = self.shader.run.invocation.neighbour(offset)
        if isinstance(neighbour, Pixel):
            exists = 0 <= neighbour.x < _WIDEST_TARGET_PX
        else:
            draw, _previous = work_at(self.subject.trace, neighbour.event)
            exists = 0 <= neighbour.row < draw["vertices"]
        return "" if exists else "There is none on that side."

    def debug_pixel(self) -> None:
        if reason := self.why_no_pixel():
            self.tasks.said.emit(reason)
        elif self.current and self.scrubber.view.chosen:
            self._debug(Pixel(self.current["event"], *self.scrubber.view.chosen))

    def debug_vertex(self) -> None:
        if reason := self.why_no_vertex():
            self.tasks.said.emit(reason)
        elif self.current:
            row = self.vertices.grid.selected_rows[0]
            self._debug(Vertex(self.current["event"], row, self.vertices.instance.value()))

    def _why_no_draw(self) -> str:
        return "" if self.current and self.current["kind"] == "draw" else "Choose a draw first."

    def _debug(self, invocation: Invocation) -> None:
        self.details.setCurrentWidget(self.shader)
        self.shader.start(invocation)

    def _choose_debugged_pixel(self, invocation: Invocation) -> None:
        if isinstance(invocation, Pixel) and self.current and self.current["event"] == invocation.event:
            self.scrubber.view.under_pointer = None
            self.scrubber.view.choose((invocation.x, invocation.y))

    def _on_trust(self) -> None:
        assert self._unanswered_request
        self._unanswered_request.agree()
        self.reload()

    def _on_context_menu(self, position: QPoint) -> None:
        self.menu_wanted.emit(self.events.viewport().mapToGlobal(position))

    def _first_choice(self) -> int:
        """Returns the row to show in a new list: the event shown before, else the last draw, else the last stop."""
        for index in self._stops:
            if self.current and self._rows[index]["event"] == self.current["event"]:
                return index
        draws = [index for index in self._stops if self._rows[index]["kind"] == "draw"]
        return draws[-1] if draws else self._stops[-1]

    def _choose(self, row_index: int) -> None:
        # Selecting a row calls `_show_row` through a signal, but a row within a folded marker cannot be selected.
        if not self.events.select(row_index, is_centred=False):
            self._show_row(row_index)

    def _on_row_chosen(self) -> None:
        index = self.events.currentIndex()
        if index.isValid():
            self._show_row(int(self.events.table_model.rows[index.row()]))

    def _show_row(self, row_index: int) -> None:
        """Shows a row's event, or for a marker the last event within it."""
        event = self._rows[row_index]["shows"]
        stop = next(stop for stop, index in enumerate(self._stops) if self._rows[index]["event"] == event)
        self.current = self._rows[self._stops[stop]]
        with QSignalBlocker(self.scrubber.slider):
            self.scrubber.slider.setValue(stop)
        self.replaying.drop(Slot.DETAILS)
        self.scrubber.show_event(event, is_draw=self.current["kind"] == "draw")

    def _show_details(self) -> None:
        """Fills the State or the Vertices tab, but only the one in view, since each costs a replay."""
        if not self.current or not self.subject:
            return
        row, previous = work_at(self.subject.trace, self.current["event"])
        if self.details.currentWidget() is self.state:
            self.state.show_event(row, previous)
        elif self.details.currentWidget() is self.vertices:
            self.vertices.show_event(row)
