"""The track that shows where data was lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.timeline.lanes import EventKind, GroupKey, Item, Section, Strip, lanes_in_memory
from cudaprof.analysis.timeline.track import Details, EventNames, Palette, Track
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import every
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Problem
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace

# After these problems, a process recorded nothing more.
_FINAL_PROBLEMS = ("cut_short", "disk_full", "write_failed", "other_profiler")
# The end of a run that was cut short may not be known. So its loss is shown for at least this share of the trace.
_LEAST_TAIL_SHARE = 0.03


@dataclass(frozen=True)
class Loss:
    """Missing data. If `placed`, the loss began at the span's start. Otherwise it lies somewhere within the span."""

    span: Span
    placed: bool
    message: str


class LostData(Track):
    """A lane for each loss. Losses are known from a run's problems, and not from its trace."""

    kind = EventKind.LOSS
    position = 0
    palette = Palette.LOST
    is_searched = False
    can_be_chosen = False

    def __init__(self, trace: Trace, style: NameStyle, losses: Sequence[Loss]) -> None:
        super().__init__(trace, style)
        self._losses = losses

    def load(self, progress: Progress) -> None:
        self.names = EventNames.listed([loss.message for loss in self._losses])
        self.lanes = lanes_in_memory(_strip(loss, key) for key, loss in enumerate(self._losses))

    def describe(self, item: Item) -> Details:
        return Details(self.names.text(item.key))


def _strip(loss: Loss, key: int) -> Strip:
    events = Events(np.array([loss.span.start_ns]), np.array([loss.span.duration_ns]), np.array([key]))
    title = "From here on" if loss.placed else "Somewhere in here"
    return Strip(title, GroupKey(Section.LOST_DATA), events, [Row(events, every(1))])


def find_losses(trace: Trace, problems: Sequence[Problem], wall_ns: int | None, progress: Progress) -> Iterator[Loss]:
    """Yields a loss for each problem that made the run incomplete. `wall_ns` is how long the run took.

    Work whose times were lost gets no loss, since the timeline marks each such call where it was launched.
    """
    for problem in problems:
        if not problem.incomplete or problem.code == "untimed":
            continue
        recorded = extent(trace.whole, EVENT_TABLES, progress) or Span(0, wall_ns or 1)
        if problem.code in _FINAL_PROBLEMS:
            start_ns = _end_of_work_ns(trace.whole, problem.pid, progress) or recorded.start_ns
            least_tail_ns = round(recorded.duration_ns * _LEAST_TAIL_SHARE) + 1
            end_ns = max(wall_ns or 0, recorded.end_ns, start_ns + least_tail_ns)
            yield Loss(Span(start_ns, end_ns), placed=True, message=problem.message)
        else:
            yield Loss(recorded, placed=False, message=problem.message)


def _end_of_work_ns(trace: Trace, pid: int | None, progress: Progress) -> int | None:
    """Returns when the last GPU work of the process `pid` ended. If `pid` is None, all processes count."""
    sql = "SELECT max(end_ns) FROM work"
    if pid is not None:
        sql += f" WHERE process IN (SELECT process FROM processes WHERE pid = {pid:d})"
    end_ns: int | None = trace.query(sql, progress)[0][0].as_py()
    return end_ns
