"""What the plots of single calls know about each call."""

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.catalogue import table_kind
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.devices import shape_names
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.track import Palette
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.views.timeline.tracks import colours_of_keys
from cudaprof.results.facts import row_facts
from cudaprof.system.progress import Progress

NO_CPU_TIME = "This session has no launch calls, so CPU time is not known."


class Calls:
    """A session's timed calls of GPU work. The constructor raises `NothingToPlot` if there are none."""

    def __init__(self, subject: Subject, progress: Progress) -> None:
        trace = subject.trace
        self.work = load_work(trace, progress)
        self.events = self.work.events
        if not len(self.events):
            if len(self.work):
                raise NothingToPlot("The times of all GPU work were lost.")
            raise NothingToPlot(table_kind("calls").why_empty(trace))
        self.names = shape_names(trace, subject.style, self.work.shapes, self.work.shapes["timed"].to_numpy())
        # Calls that agree in all but their times share a *shape*. `events.keys` has the number of each call's shape.
        self.colour_of_shape = colours_of_keys(self.names, Palette.KERNELS, subject)
        self._table = calls_table(trace, subject.style, progress)

    @property
    def has_cpu_time(self) -> bool:
        return bool(self.work.times["cpu_ns"].null_count < len(self.work))

    def hit(self, index: int, handle: object) -> Hit:
        """Returns the tooltip and link of the call in row `index` of the calls table. The plot finds it by `handle`."""
        name = self.names.text(int(self.work.shape_of_call[index]))
        return Hit(name, row_facts(self._table, index), Target(EventKind.WORK, {"name": name}, index), handle=handle)
