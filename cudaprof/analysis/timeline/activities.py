"""What else a trace holds for the timeline: scheduling, OS calls, and graphics APIs with their GPU workloads."""

from dataclasses import dataclass, replace

import pyarrow as pa

from cudaprof.analysis.events.threads import ThreadEvents, load_threads
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

CORES = "CPU cores"
GRAPHICS = "Graphics and OpenCL on the GPU"
# A thread's time on a core is shown twice: in the core's lane, and in the thread's under the core's name.
_PLACED = """(
    SELECT CASE WHEN role != 'running' THEN process END AS process, api, role,
           CASE WHEN role IN ('call', 'marker') THEN thread END AS thread, unit, name_id, start_ns, end_ns
    FROM activities
    UNION ALL SELECT process, api, role, thread, NULL, -1 - unit, start_ns, end_ns
    FROM activities WHERE role = 'running'
)"""
_KEYS = ("process", "api", "role", "thread", "unit")
_MOST_CORES = 1 << 16


@dataclass(frozen=True)
class Place:
    """A lane stands under a `thread` of a `process`, or else in the `group` of this title."""

    title: str
    group: str | None
    process: int
    thread: int


def load_system(trace: Trace, progress: Progress) -> tuple[ThreadEvents, list[Place]]:
    """The events are keyed by 0 and their place's position in the list."""
    listed = ", ".join(_KEYS)
    places = f"""(SELECT *, row_number() OVER (ORDER BY {listed}) - 1 AS lane
                  FROM (SELECT DISTINCT {listed} FROM {_PLACED}))"""
    same = " AND ".join(f"placed.{key} IS NOT DISTINCT FROM places.{key}" for key in _KEYS)
    numbered = f"""(SELECT 0 AS process, lane AS thread, name_id, start_ns, end_ns
                    FROM {_PLACED} placed JOIN {places} places ON {same})"""
    events = load_threads(trace, numbered, "end_ns", progress)
    named = zip(events.name_ids.tolist(), events.names.to_pylist(), strict=True)
    names = pa.array([f"Core {-1 - key}" if -_MOST_CORES <= key < 0 else name for key, name in named], pa.string())
    rows = trace.query(
        f"SELECT {listed}, pid FROM {places} LEFT JOIN processes USING (process) ORDER BY lane", progress
    )
    return replace(events, names=names), [_place(**row) for row in rows.to_pylist()]


def _place(process: int | None, api: str, role: str, thread: int | None, unit: int | None, pid: int | None) -> Place:
    if process is None:
        return Place(f"Core {unit}", CORES, 0, 0)
    if role in ("workload", "gpu marker"):
        gpu = "" if unit is None else f" on GPU {unit}"
        return Place(f"{api}{' markers' * (role != 'workload')}{gpu}, process {pid}", GRAPHICS, process, 0)
    what = {"running": "on core", "marker": f"{api} markers"}.get(role, api)
    return Place(f"Thread {thread or 0} {what}", None, process, thread or 0)
