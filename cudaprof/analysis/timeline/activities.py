"""The track of scheduling, OS calls, and graphics APIs with their workloads on the GPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import stack
from cudaprof.analysis.timeline.lanes import MOST_ROWS, GroupKey, Section, Strip
from cudaprof.analysis.timeline.thread_events import ThreadEvents, query_threads
from cudaprof.analysis.timeline.threads import ThreadTrack, thread_strip
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, every
from cudaprof.trace.filter import Span

# The activities as they are shown. `unit` is the number of a core or a GPU.
# The role 'running' is a thread's time on a core, and is shown twice: in the core's lane, which has no process, and
# in the thread's lane under the core's name. That name is not stored, so it gets the id -1 - core.
_SHOWN = """(
    SELECT CASE WHEN role != 'running' THEN process END AS process, api, role,
           CASE WHEN role IN ('call', 'marker') THEN thread END AS thread, unit, name_id, start_ns, end_ns
    FROM activities
    UNION ALL SELECT process, api, role, thread, NULL, -1 - unit, start_ns, end_ns
    FROM activities WHERE role = 'running'
)"""
# Stored names have hashes as ids, which may be negative too, but hardly ever lie this near to zero.
_MOST_CORES = 1 << 16
# Activities that agree in these columns share a lane.
_LANE_COLUMNS = ("process", "api", "role", "thread", "unit")
_LANE_SQL = ", ".join(_LANE_COLUMNS)
_NUMBERED_LANES = f"""
    SELECT * FROM (
        SELECT *, row_number() OVER (ORDER BY {_LANE_SQL}) - 1 AS lane FROM (SELECT DISTINCT {_LANE_SQL} FROM {_SHOWN}))
    LEFT JOIN (SELECT process, pid FROM processes) USING (process) ORDER BY lane"""
_IN_LANE = " AND ".join(f"shown.{column} IS NOT DISTINCT FROM lanes.{column}" for column in _LANE_COLUMNS)


class Activities(ThreadTrack):
    """The table `activities`. `ThreadTrack` splits events by thread, so each lane's number is passed as the thread."""

    position = 80
    category = "system"
    is_background = True
    table = "activities"

    def read(self, span: Span, progress: Progress) -> pa.Table:
        rows = f"""(
            WITH activities AS {self.rows_during(span)}
            SELECT 0 AS process, lane AS thread, name_id, start_ns, end_ns FROM {_SHOWN} shown JOIN lanes ON {_IN_LANE}
        )"""
        return query_threads(self.trace, rows, "end_ns", progress, {"lanes": self._numbered_lanes()})

    def _numbered_lanes(self) -> pa.Table:
        """Numbers the lanes of the whole trace, so that a lane keeps its number in all tiles and under any filter."""
        whole = self.trace.whole
        return whole.results.recall(_NUMBERED_LANES, lambda: whole.query(_NUMBERED_LANES))

    def texts(self, name_ids: Integers) -> pa.Array:
        names = super().texts(name_ids).to_pylist()
        for key, name_id in enumerate(name_ids.tolist()):
            if -_MOST_CORES <= name_id < 0:
                names[key] = f"Core {-1 - name_id}"
        return pa.array(names, pa.string())

    def lay_out(self, loaded: ThreadEvents) -> Iterator[Strip]:
        sources = [_LaneTraits(**row) for row in self._numbered_lanes().drop_columns("lane").to_pylist()]
        for (_, lane_number), events in loaded.by_thread.items():
            yield replace(sources[lane_number].strip(events), place=(lane_number,))


@dataclass(frozen=True)
class _LaneTraits:
    """What the activities of one lane have in common. `unit` is the number of a core or a GPU."""

    process: int | None
    api: str
    role: str
    thread: int | None
    unit: int | None
    pid: int | None

    def strip(self, events: Events) -> Strip:
        members = every(len(events))
        if self.process is None:  # Only a core's lane has no process.
            return Strip(f"Core {self.unit}", GroupKey(Section.CORES), events, stack(events, members, MOST_ROWS))
        if self.role in ("workload", "gpu marker"):
            title = self._title
            if self.unit is not None:
                title += f" on GPU {self.unit}"
            title += f", process {self.pid}"
            return Strip(title, GroupKey(Section.GRAPHICS), events, stack(events, members, MOST_ROWS))
        return thread_strip(self.process, self.thread or 0, self._title, events, members)

    @property
    def _title(self) -> str:
        if self.role == "running":
            return "on core"
        if self.role in ("marker", "gpu marker"):
            return f"{self.api} markers"
        return self.api
