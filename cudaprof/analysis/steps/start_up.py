"""The GPU's idle time that went into compiling or loading kernels, and is therefore not the program's fault."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.steps.focus import Focus
from cudaprof.trace.arrays import Mask, Times
from cudaprof.trace.trace import Trace

# To *build* a kernel is to compile it, or load its library, before its launch call. That takes more than this.
_QUICKEST_BUILD_NS = 10**6


@dataclass(frozen=True, eq=False)
class StartUp:
    """The first launch of each kernel: its start, the idle time that went into it, and whether it was built first."""

    starts: Times
    idle_ns: Times
    is_built: Mask

    def between(self, edges: Times) -> tuple[Times, Mask]:
        """Returns the start-up time between each two of the rising edges, and whether anything was built there."""
        intervals = np.searchsorted(edges, self.starts, "right")
        # `[1:-1]` drops what lies before the first edge and after the last.
        idle_ns = np.bincount(intervals, self.idle_ns, len(edges) + 1)[1:-1].astype(np.int64)
        return idle_ns, np.bincount(intervals[self.is_built], minlength=len(edges) + 1)[1:-1] > 0


def start_up_of(trace: Trace, focus: Focus) -> StartUp:
    """Finds the idle time that goes into loading and building kernels.

    CUDA loads every kernel within its first launch call, so the idle time before a new kernel counts up to that
    call's length. All of it counts if the kernel was built first. Such kernels show by their names, or by being
    launched through the driver API, as Triton's and Numba's are.
    """
    events = focus.events
    first_calls = focus.first_launches
    previous = focus.members[np.maximum(np.searchsorted(focus.members, first_calls) - 1, 0)]
    idle_ns = np.maximum(events.starts[first_calls] - events.starts[previous] - events.durations[previous], 0)
    in_call_ns = np.minimum(idle_ns, focus.work.timed("call_ns")[first_calls])

    is_built = focus.roles.built_on_demand[focus.label_of_shape[events.keys[first_calls]]]
    launches = focus.launches[first_calls]
    # Where the launch call does not explain the idle time, see whether the kernel was launched through the driver.
    doubtful = launches[~is_built & (idle_ns - in_call_ns > _QUICKEST_BUILD_NS)]
    if len(doubtful):
        sql = f"""SELECT start_ns FROM api_calls WHERE start_ns BETWEEN {doubtful.min()} AND {doubtful.max()}
                  AND start_ns IN (FROM doubtful)
                  AND name_id IN (SELECT name_id FROM names WHERE name LIKE 'cuLaunch%')"""
        by_driver = trace.query(sql, given={"doubtful": pa.table({"start_ns": doubtful})})["start_ns"].to_numpy()
        is_built |= np.isin(launches, by_driver)
    return StartUp(events.starts[first_calls], np.where(is_built, idle_ns, in_call_ns), is_built)
