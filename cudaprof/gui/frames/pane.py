"""The frame debugger's view: the tree of events, the scrubber, and the current event's details."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSplitter, QTabWidget

from cudaprof.analysis.frames.draws import NO_DRAWS, Row, event_tree, frame_events, work_at
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.debugger.radix import Radix
from cudaprof.errors import CudaprofError
from cudaprof.frames.stepping import Invocation
from cudaprof.gui.dialogs import files
from cudaprof.gui.frames.details import StatePane, VerticesPane
from cudaprof.gui.frames.picture_view import write_png
from cudaprof.gui.frames.replaying import Replaying
from cudaprof.gui.frames.scrubber import Scrubber
from cudaprof.gui.frames.shader_pane import ShaderPane
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.placeholder import Placeholder
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.project.consent import EXPLANATION, Request
from cudaprof.sessions.replaying import replay_request
from cudaprof.system.progress import Progress

_QUESTION = "Replay this frame?"
_WHY_ASKED = f"Replaying runs its shaders and graphics calls on this machine. {EXPLANATION}"


class FramePane(Pane):
    def __init__(self, tasks: Tasks, entry: Entry) -> None:
        self._columns = QSplitter(childrenCollapsible=False)
        super().__init__(tasks, self._columns)
        self._entry = entry
        self._awaited: Request | None = None
        self.trust = QAction("Trust and Replay", self)
        self.trust.triggered.connect(self._on_trust)
        self.question = Placeholder(_QUESTION, _WHY_ASKED, [self.trust])
        self.pages.addWidget(self.question)
        self._rows: list[Row] = []
        self._stops: list[int] = []
        self.current: Row | None = None
        self.radix = Radix.DECIMAL
        self.replaying = Replaying(self, entry)
        self.events, self.scrubber, self.details = (
            TableView(least_name_width=120),
            Scrubber(self.replaying),
            QTabWidget(),
        )
        self.state, self.vertices = StatePane(self.replaying), VerticesPane(self.replaying)
        self.shader = ShaderPane(self.replaying)
        self.details.setDocumentMode(True)
        for title, detail in (("State", self.state), ("Vertices", self.vertices), ("Shader", self.shader)):
            self.details.addTab(detail, title)
        for column in (self.events, self.scrubber, self.details):
            self._columns.addWidget(column)
        self._columns.setSizes([2700, 4300, 3800])
        self.setFocusProxy(self.events)

        self.events.selectionModel().currentRowChanged.connect(self._on_row)
        self.events.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.events.customContextMenuRequested.connect(
            lambda at: self.menu_wanted.emit(self.events.viewport().mapToGlobal(at))
        )
        self.scrubber.slider.valueChanged.connect(lambda at: self._choose(self._stops[at]))
        self.scrubber.came_to_rest.connect(self._show_details)
        self.scrubber.came_to_rest.connect(self.changed)
        self.scrubber.view.picked.connect(self.changed)
        self.scrubber.view.activated.connect(self.debug_pixel)
        self.vertices.activated.connect(self.debug_vertex)
        self.vertices.grid.selectionModel().selectionChanged.connect(lambda: self.changed.emit())
        self.details.currentChanged.connect(self._show_details)
        self.shader.changed.connect(self.changed)
        self.shader.started.connect(self._follow_shader)

    @property
    def idle(self) -> bool:
        return self.replaying.idle and not self.scrubber.resting.isActive()

    @property
    def target(self) -> Target | None:
        is_timed = self.current and self.current["gpu_ns"] is not None
        return Target(EventKind.WORK, {"name": self.current["name"]}) if self.current and is_timed else None

    def builder(self, subject: Subject) -> Callable[[Progress], Any]:
        trace = subject.trace

        def build(progress: Progress) -> Request | tuple[list[Row], Content]:
            # The events of a missing or damaged capture are listed all the same, and the picture names the fault.
            with suppress(CudaprofError, OSError):
                request = replay_request(self._entry.file, self._entry.session)
                if not request.is_agreed:
                    return request
            return frame_events(trace, progress), Content.of(event_tree(trace, progress), None, "")

        return build

    def display(self, built: Request | tuple[list[Row], Content]) -> None:
        if isinstance(built, Request):
            self._awaited = built
            self.ready = False
            self.pages.setCurrentWidget(self.question)
            return
        self._rows, content = built
        self._stops = [at for at, row in enumerate(self._rows) if row["kind"] != "marker"]
        self.events.show_content(content)
        self.events.horizontalHeader().setSortIndicatorShown(False)
        with QSignalBlocker(self.scrubber.slider):
            self.scrubber.slider.setMaximum(max(len(self._stops) - 1, 0))
        if not self._stops:
            self.say_empty(NO_DRAWS)
            return
        draws = [at for at in self._stops if self._rows[at]["kind"] == "draw"] or self._stops
        kept = (at for at in self._stops if self.current and self._rows[at]["event"] == self.current["event"])
        self._choose(next(kept, draws[-1]))

    def _on_trust(self) -> None:
        assert self._awaited
        self._awaited.agree()
        self.reload()

    def release(self) -> None:
        self.events.show_content(None)

    def show_target(self, target: Target) -> None:
        if not self.ready:  # The user has yet to agree to the replay.
            self.when_ready(partial(self.show_target, target))
            return
        key = "event" if "event" in target.traits else "name"
        for at in [at for at, row in enumerate(self._rows) if row[key] == target.traits.get(key)][:1]:
            self._choose(at)

    def step(self, by: int) -> None:
        self.scrubber.slider.setValue(self.scrubber.slider.value() + by)

    def _choose(self, at: int) -> None:
        if not self.events.select(at, is_centred=False):
            self._show_row(at)

    def _on_row(self) -> None:
        if (place := self.events.currentIndex()).isValid():
            self._show_row(int(self.events.table_model.rows[place.row()]))

    def _show_row(self, at: int) -> None:
        """A marker shows its last event."""
        stop = next(n for n, own in enumerate(self._stops) if self._rows[own]["event"] == self._rows[at]["shows"])
        self.current = self._rows[self._stops[stop]]
        with QSignalBlocker(self.scrubber.slider):
            self.scrubber.slider.setValue(stop)
        self.replaying.drop("detail")
        self.scrubber.show_event(self.current["event"], self.current["kind"] == "draw")

    def _show_details(self) -> None:
        detail = self.details.currentWidget()
        if self.current and self.subject and isinstance(detail, StatePane | VerticesPane):
            detail.show_event(*work_at(self.subject.trace, self.current["event"]))

    @property
    def why_no_pixel(self) -> str:
        picture = self.scrubber.picture
        if not picture or picture.target.startswith("Texture") or not self.scrubber.view.chosen:
            return "Click a pixel of a draw's target first."
        return self._why_no_draw

    @property
    def why_no_vertex(self) -> str:
        return self._why_no_draw or "Choose a vertex first." * (not self.vertices.grid.selected_rows)

    @property
    def _why_no_draw(self) -> str:
        return "" if self.current and self.current["kind"] == "draw" else "Choose a draw first."

    def debug_pixel(self) -> None:
        self._debug(self.why_no_pixel, True, *(self.scrubber.view.chosen or (0, 0)))

    def debug_vertex(self) -> None:
        self._debug(
            self.why_no_vertex, False, next(iter(self.vertices.grid.selected_rows), 0), self.vertices.instance.value()
        )

    def _debug(self, why_not: str, is_pixel: bool, x: int, y: int) -> None:
        if why_not or not self.current:
            self.tasks.said.emit(why_not)
            return
        self.details.setCurrentWidget(self.shader)
        self.shader.start(Invocation(self.current["event"], is_pixel, x, y))

    def _follow_shader(self, invocation: Invocation) -> None:
        if self.current and self.current["event"] == invocation.event and invocation.is_pixel:
            self.scrubber.view.under_pointer = None
            self.scrubber.view.choose((invocation.x, invocation.y))

    def why_no_neighbour(self, step: int) -> str:
        if not (self.shader.run and self.subject):
            return "No shader is being debugged."
        own = self.shader.run.invocation
        count = 1 << 16 if own.is_pixel else work_at(self.subject.trace, own.event)[0]["vertices"]
        return "" if 0 <= own.x + step < count else "There is none on that side."

    def set_radix(self, radix: Radix) -> None:
        if radix is not self.radix:
            self.radix = self.scrubber.radix = radix
            self.scrubber.show_value()
            for detail in (self.state, self.vertices, self.shader):
                detail.set_radix(radix)

    def export(self) -> None:
        picture = self.scrubber.picture
        if picture and (
            path := files.ask_to_save(self, "Export Picture", Path(f"event{picture.event}.png"), files.PNG)
        ):
            self.tasks.start_job("Exporting", lambda _: write_png(picture, path), f"Exported the picture to {path}.")

    def shut_down(self) -> None:
        self.scrubber.resting.stop()
        self.replaying.end()
