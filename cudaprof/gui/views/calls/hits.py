"""What the plots of single calls know about each."""

import numpy as np

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.events.extent import ONLY_TOTALS
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.results.table import Table
from cudaprof.results.units import show
from cudaprof.system.progress import Progress

# A file may bring hundreds of counters.
MOST_FACTS = 24
NO_CPU_TIME = "This session has no launch calls, so CPU time is not known."


def row_facts(table: Table, row: int) -> list[tuple[str, str]]:
    cells = zip(table.columns, table.cells(np.array([row])), strict=True)
    facts = [(c.title, show(value, c.unit)) for c, (value,) in cells if value is not None and c.key != "name"]
    return facts[:MOST_FACTS]


class Calls:
    def __init__(self, subject: Subject, progress: Progress) -> None:
        self.work = load_work(subject.trace, progress)
        self.events, self._has_totals = self.work.events, subject.trace.has("totals")
        named = labels(subject.trace, subject.style)
        self._texts, self._label_of_shape = named.texts.to_pylist(), self.work.labels_of_shapes(named)
        self.colour_of_shape = subject.colours.table(self._texts)[self._label_of_shape]
        self._table = calls_table(subject.trace, subject.style, progress)

    @property
    def has_cpu_time(self) -> bool:
        return bool(self.work.times["cpu_ns"].null_count < len(self.work))

    def require_some(self) -> None:
        if not len(self.events) and self._has_totals:
            raise NothingToPlot(ONLY_TOTALS)
        if not len(self.events):
            raise NothingToPlot("The times of all GPU work were lost." if len(self.work) else NO_WORK)

    def name_of_shape(self, shape: int) -> str:
        return str(self._texts[self._label_of_shape[shape]])

    def hit(self, index: int, mark: object = None, *first: tuple[str, str]) -> Hit:
        name = self.name_of_shape(int(self.work.shape_of_call[index]))
        target = Target(EventKind.WORK, {"name": name}, index)
        return Hit(name, [*first, *row_facts(self._table, index)], target, mark)
