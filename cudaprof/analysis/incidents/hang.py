"""Says where each process of a job was when its GPU stopped making progress."""

from collections import defaultdict
from typing import Any

from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.incidents.incident import Incident
from cudaprof.analysis.query.sql import first_rows
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name
from cudaprof.trace.trace import Trace

# The collector takes a GPU for stalled after this long, and then hands over the work that has not finished.
LEAST_STALL_NS = 2_000_000_000
_MOST_NUMBERS_LISTED = 8
# The kernels of a graph share their launch, and those that have not run lack a start.
_SQL = """
    WITH ordered AS (SELECT *, (coalesce(launch_start_ns, start_ns, 9e18), correlation, start_ns) AS turn FROM kernels),
    launched AS (
        SELECT process, max(end_ns) AS finished_ns,
               arg_max_null(name, turn) AS last_name, arg_max_null(stack_id, turn) AS last_stack_id,
               arg_min_null(name, turn) FILTER (end_ns IS NULL) AS awaited_name,
               arg_min_null(stack_id, turn) FILTER (end_ns IS NULL) AS awaited_stack_id
        FROM ordered GROUP BY process),
    sampled AS (SELECT process, max(end_ns) AS sampled_ns, arg_max(stack_id, end_ns) AS host_stack_id
                FROM host_samples GROUP BY process)
    FROM processes JOIN launched USING (process) LEFT JOIN sampled USING (process) ORDER BY rank, pid"""


def hang(trace: Trace, now_ns: int, progress: Progress, least_ns: int = LEAST_STALL_NS) -> Incident | None:
    """Describes every process, if the job has stood still for `least_ns` before `now_ns`."""
    processes = first_rows(trace, _SQL, None, progress)[0].to_pylist()
    stall_ns = _stall_ns(processes, now_ns)
    if stall_ns < least_ns:
        return None
    stacks = stacks_of(trace, progress)
    alike: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for process in processes:
        alike[_whereabouts(process, stacks)].append(process)
    lines = []
    for whereabouts, members in alike.items():
        lines.append(f"{_title(members) if len(processes) > 1 else 'The program'} {whereabouts}")
    heading = f"The GPU finished no kernel for {duration(stall_ns)}."
    return Incident("\n".join([heading, *lines]), cause=" ".join(sorted(alike)))


def _stall_ns(processes: list[dict[str, Any]], now_ns: int) -> int:
    """Returns for how long no process has finished a kernel, or one has waited for a kernel, whichever is longer.

    A process that merely launches nothing while others work, such as a server's front end, does not hang.
    """
    started = [process for process in processes if process["finished_ns"] is not None]
    idle_ns = min((now_ns - process["finished_ns"] for process in started), default=0)
    waits_ns = [now_ns - process["finished_ns"] for process in started if process["awaited_name"]]
    return max([idle_ns, *waits_ns])


def _whereabouts(process: dict[str, Any], stacks: Stacks) -> str:
    last = _kernel(process["last_name"], process["last_stack_id"], stacks)
    awaited = process["awaited_name"] and _kernel(process["awaited_name"], process["awaited_stack_id"], stacks)
    if not awaited:
        text = f"last launched {last}, which finished."
    elif awaited == last:
        text = f"last launched {last}, which has not finished."
    else:
        text = f"last launched {last}, and waits for {awaited}."
    # A host that is within a CUDA call is not sampled, so its last sample may be from before the hang.
    is_sample_current = (process["sampled_ns"] or 0) > (process["finished_ns"] or 0) + LEAST_STALL_NS / 2
    host_place = stacks.site_text(stacks.site(process["host_stack_id"]))
    if is_sample_current and host_place:
        text += f" The host is at {host_place}."
    return text


def _kernel(name: str, stack_id: int | None, stacks: Stacks) -> str:
    place = stacks.site_text(stacks.site(stack_id))
    return f"{base_name(name)} from {place}" if place else base_name(name)


def _title(processes: list[dict[str, Any]]) -> str:
    """Returns "Rank 3", "Ranks 0, 1, 2" or the same by process id."""
    if all(process["rank"] is not None for process in processes):
        key, one, several = "rank", "Rank", "Each of the ranks"
    else:
        key, one, several = "pid", "Process", "Each of the processes"
    numbers = [str(process[key]) for process in processes]
    text = ", ".join(numbers[:_MOST_NUMBERS_LISTED])
    if len(numbers) > _MOST_NUMBERS_LISTED:
        text += f" and {len(numbers) - _MOST_NUMBERS_LISTED} more"
    return f"{one if len(numbers) == 1 else several} {text}"
