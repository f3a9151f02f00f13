"""Turns the user's choice into a heap and a time of one trace, and words it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.memory.heaps import Heap, heaps_of
from cudaprof.analysis.memory.holdings import Holdings, holdings_at
from cudaprof.analysis.memory.overview import main_heap
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.analysis.memory.wording import categories_text, usage_text
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.memory_choice import Moment
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.views.code.targets import with_code_of
from cudaprof.gui.views.memory.kinds import MOMENT
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, show, size
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

NO_MEMORY = "No memory was allocated."


@dataclass(frozen=True, eq=False)
class MemoryFocus:
    """What is live at one moment in one *heap*, which is a process's memory on a device."""

    holdings: Holdings
    usage: Usage
    is_peak: bool
    has_times: bool
    # The words for each heap that the filter keeps, by its key.
    heap_titles: Mapping[int, str]

    @classmethod
    def of(cls, trace: Trace, moment: Moment, progress: Progress) -> Self:
        """Where the filter hides the moment's heap or its time, the default takes its place."""
        heaps = {heap.key: heap for heap in heaps_of(trace, progress)}
        if not heaps:
            raise NothingToPlot(NO_MEMORY)
        span = trace.filter.span
        time_ns = moment.time_ns
        if moment.heap_key not in heaps or (span and not span.start_ns <= (time_ns or 0) < span.end_ns):
            time_ns = None
        heap = heaps[moment.heap_key] if moment.heap_key in heaps else main_heap(trace, progress)
        holdings = holdings_at(trace, heap, time_ns, progress)
        return cls(
            holdings=holdings,
            usage=usage_at(trace, heap, holdings.time_ns, progress),
            is_peak=time_ns is None,
            has_times=Need.TIMESTAMPS in trace.offers,
            heap_titles={key: _heap_title(other, trace) for key, other in heaps.items()},
        )

    @classmethod
    def of_plot(cls, trace: Trace, options: Options, progress: Progress) -> Self:
        return cls.of(trace, options.get(MOMENT, Moment()), progress)

    @property
    def heap(self) -> Heap:
        return self.holdings.heap

    @property
    def when(self) -> str:
        """Words the moment, as in "the peak, 2.5 s"."""
        if not self.has_times:
            return "the peak" if self.is_peak else "the chosen moment"
        time = show(self.holdings.time_ns, Unit.TIMESTAMP)
        return f"the peak, {time}" if self.is_peak else time

    @property
    def summary(self) -> str:
        sentences = [f"At {self.when}: {usage_text(self.usage)}.", self.heap.pool_note, categories_text(self.holdings)]
        return " ".join(filter(None, sentences))

    def code_target(self, table: CodeTable, row: int) -> Target:
        """Returns the target of a row's line. Its stack is the one that holds most, rather than that with most time."""
        target = with_code_of(Target(EventKind.CODE, {"name": table.record(row)[c.HOLDER.key]}), table, row)
        largest = next((part for part in self.holdings.parts if part.stack_id in target.stack_ids), None)
        return replace(target, stack_ids=frozenset({largest.stack_id})) if largest else target


def _heap_title(heap: Heap, trace: Trace) -> str:
    _, peak_bytes = heap.peak(trace.filter.span)
    return f"{heap.title[0].upper()}{heap.title[1:]}, peak {size(peak_bytes)}"
