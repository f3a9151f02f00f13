"""The vertices of the current draw, before and after the vertex shader."""

from functools import lru_cache, partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.frames.replay import Replay
from cudaprof.frames.vertices import Vertices
from cudaprof.gui.debug.grid import Grid, Look
from cudaprof.gui.debug.pane import lay_out
from cudaprof.gui.frames.replaying import Replaying, Slot
from cudaprof.gui.look import theme
from cudaprof.reports.frames import vertex_cells, vertex_columns
from cudaprof.results.table import Record

_LARGEST_IN_SPIN_BOX = 2**31 - 1
_KEPT_ROWS = 256


class VerticesPane(QWidget):
    """Shows the `vertices` of one instance. `activated` is emitted when the user wants to debug a vertex."""

    activated = Signal()

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self.vertices: Vertices | None = None
        self._replaying = replaying
        self._radix = Radix.DECIMAL
        self._event: Record | None = None

        self.grid = Grid()
        self.grid.activated.connect(self.activated)
        self.instance = QSpinBox(prefix="Instance ")
        self.instance.setKeyboardTracking(False)
        self.instance.valueChanged.connect(self._fetch)
        hint = theme.label("Double-click a vertex to debug it.", muted=True)
        lay_out(self, [self.instance, hint], self.grid)

    def show_event(self, row: Record) -> None:
        self._event = row
        instance_count = row["instances"] or 1
        self.instance.setMaximum(min(instance_count - 1, _LARGEST_IN_SPIN_BOX))
        self.instance.setVisible(instance_count > 1)
        self._fetch()

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self.instance.setDisplayIntegerBase(radix)
        if self.vertices:
            self._fill_grid(self.vertices)

    def _fetch(self) -> None:
        row = self._event
        if not row:
            return
        if row["kind"] != "draw":
            self._replaying.drop(Slot.DETAILS)
            self._say(f"A {row['kind']} has no vertices.")
            return
        read = partial(Replay.vertices, event=row["event"], count=row["vertices"], instance=self.instance.value())
        self._replaying.ask(Slot.DETAILS, read, self._show, self._say)

    def _say(self, why_empty: str) -> None:
        self.vertices = None
        self.grid.say(why_empty)

    def _show(self, vertices: Vertices) -> None:
        self.vertices = vertices
        self.grid.when_empty = "This draw has no vertices."
        self._fill_grid(vertices)

    def _fill_grid(self, vertices: Vertices) -> None:
        columns = vertex_columns(vertices)
        cells_of_row = lru_cache(_KEPT_ROWS)(partial(vertex_cells, vertices, radix=self._radix))

        def cell_look(row: int, column: int) -> Look:
            return Look(cells_of_row(row)[column], is_number=columns[column].is_number)

        headings = [(column.title, column.explanation) for column in columns]
        self.grid.show_cells(headings, len(vertices.indices), cell_look)
        self.grid.fit_columns()
