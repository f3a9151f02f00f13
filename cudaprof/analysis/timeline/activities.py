"""The track of scheduling, OS calls, and graphics APIs with their workloads on the GPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import stack
from cudaprof.analysis.timeline.lanes import MOST_ROWS, GroupKey, Lane, Section
from cudaprof.analysis.timeline.thread_events import ThreadEvents, load_threads
from cudaprof.analysis.timeline.threads import ThreadTrack, thread_lane
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import every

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
_NUMBERED_LANES = f"""(
    SELECT *, row_number() OVER (ORDER BY {_LANE_SQL}) - 1 AS lane FROM (SELECT DISTINCT {_LANE_SQL} FROM {_SHOWN})
)"""
_IN_LANE = " AND ".join(f"shown.{column} IS NOT DISTINCT FROM lanes.{column}" for column in _LANE_COLUMNS)


class Activities(ThreadTrack):
    """The table `activities`. `ThreadTrack` splits events by thread, so each lane's number is passed as the thread."""

    position = 80
    category = "system"
    is_background = True
    table = f"""(
        SELECT 0 AS process, lane AS thread, name_id, start_ns, end_ns
        FROM {_SHOWN} shown JOIN {_NUMBERED_LANES} lanes ON {_IN_LANE}
    )"""

    def read(self, progress: Progress) -> ThreadEvents:
        loaded = load_threads(self.trace, self.table, "end_ns", progress)
        names = loaded.names.to_pylist()
        for key, name_id in enumerate(loaded.name_ids.tolist()):
            if -_MOST_CORES <= name_id < 0:
                names[key] = f"Core {-1 - name_id}"
        return replace(loaded, names=pa.array(names, pa.string()))

    def lay_out(self, loaded: ThreadEvents) -> Iterator[Lane]:
        sql = f"SELECT {_LANE_SQL}, pid FROM {_NUMBERED_LANES} LEFT JOIN processes USING (process) ORDER BY lane"
        sources = [_LaneTraits(**row) for row in self.trace.query(sql).to_pylist()]
        for (_, lane_number), events in loaded.by_thread.items():
            yield sources[lane_number].lane(events)


@dataclass(frozen=True)
class _LaneTraits:
    """What the activities of one lane have in common. `unit` is the number of a core or a GPU."""

    process: int | None
    api: str
    role: str
    thread: int | None
    unit: int | None
    pid: int | None

    def lane(self, events: Events) -> Lane:
        members = every(len(events))
        if self.process is None:  # Only a core's lane has no process.
            return Lane(f"Core {self.unit}", GroupKey(Section.CORES), events, stack(events, members, MOST_ROWS))
        if self.role in ("workload", "gpu marker"):
            title = self._title
            if self.unit is not None:
                title += f" on GPU {self.unit}"
            title += f", process {self.pid}"
            return Lane(title, GroupKey(Section.GRAPHICS), events, stack(events, members, MOST_ROWS))
        return thread_lane(self.process, self.thread or 0, self._title, events, members)

    @property
    def _title(self) -> str:
        if self.role == "running":
            return "on core"
        if self.role in ("marker", "gpu marker"):
            return f"{self.api} markers"
        return self.api
