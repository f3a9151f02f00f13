"""The repeating step of a program: its warm-up, and how the steady step splits into kernels, copies and idle time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.extent import NO_CLOCK
from cudaprof.analysis.focus import Focus, focus
from cudaprof.analysis.step_marks import Marks, find_marks, named_marks
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.arrays import Integers, Times, gather, pieces
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.memory import remembered
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace

NOT_IN_FRAMES = "Steps and findings are for CUDA programs. Draws and States show where a frame's time goes."
NO_STEPS = "No repeating step was found. Mark each with an NVTX range, or run more of them."
PARTS = ("step_ns", "kernel_ns", "copy_ns", "idle_ns")
# Time between the ranges that is more than this share of a step, such as a data loader's, is counted in.
_NEGLIGIBLE_GAP = 0.02
_SLOW = 1.25


@dataclass(frozen=True, eq=False)
class Steps:
    """Each array has an entry for each step. It lasts from `starts` until its last GPU work is done, at `ends`.

    The split counts work that overlaps once, and as a kernel if one ran. `steady` leaves out warm-up and a cut-off end.
    """

    marks: Marks
    with_gaps: bool
    pid: int | None
    device: int | None
    is_all: bool
    starts: Times
    ends: Times
    kernels: Integers
    kernel_ns: Times
    copy_ns: Times
    steady: slice

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def range(self) -> str | None:
        return self.marks.range

    @property
    def steady_count(self) -> int:
        return int(self.steady.stop - self.steady.start)

    @property
    def is_cut_off(self) -> bool:
        return bool(self.steady.stop < len(self))

    @property
    def step_ns(self) -> Times:
        return self.ends - self.starts

    @property
    def idle_ns(self) -> Times:
        return self.step_ns - self.kernel_ns - self.copy_ns

    @property
    def medians(self) -> dict[str, int]:
        return {key: round(float(np.median(getattr(self, key)[self.steady]))) for key in PARTS}

    @property
    def typical(self) -> int:
        """The steady step that is closest to the median."""
        return int(self.steady.start + np.abs(self.step_ns[self.steady] - self.medians["step_ns"]).argmin())

    @property
    def launch_cuts(self) -> Times:
        """Between two of these lies all that was launched for one steady step, or since the step before."""
        first = self.steady.start
        return np.append(self.marks.closes[first - 1] if first else self.marks.opens[0], self.marks.closes[self.steady])

    def span(self, step: int) -> Span:
        return Span(int(self.starts[step]), int(self.ends[step]))

    def __str__(self) -> str:
        origin = f'the range "{self.range}"' if self.range is not None else "the repeating kernels"
        between = " with the time between" * (self.with_gaps and self.range is not None)
        process = "" if self.pid is None else f" in process {self.pid}"
        where = "" if self.is_all else f",{process} on device {self.device}"
        warm_up = f"; {self.steady.start:,} set apart as warm-up" if self.steady.start else ""
        return f"{len(self):,} step{'s' * (len(self) != 1)} by {origin}{between}{where}{warm_up}"

    def table(self) -> Table:
        numbers = np.arange(len(self))
        phases = pa.array(["warm-up", "steady", "cut off"]).take(
            (numbers >= self.steady.start) * 1 + (numbers >= self.steady.stop)
        )
        data = {"step": numbers + 1, "phase": phases, "start_ns": self.starts, "kernels": self.kernels}
        columns = (
            c.STEP,
            c.PHASE,
            c.STEP_START,
            c.STEP_TIME,
            c.STEP_KERNELS,
            c.STEP_COPIES,
            c.STEP_IDLE,
            c.KERNEL_COUNT,
        )
        return Table.of(columns, pa.table(data | {key: getattr(self, key) for key in PARTS}), Order(c.STEP.key))


def why_no_steps(trace: Trace) -> str:
    if trace.is_frame:
        return NOT_IN_FRAMES
    return NO_STEPS if trace.has_clock else f"{NO_CLOCK} Steps need those."


@remembered
def find_steps(trace: Trace, range_name: str | None, progress: Progress) -> Steps | None:
    if (trace.is_frame and range_name is None) or not (own := focus(trace, progress)):
        return None
    progress.report("Finding the steps")
    marks = find_marks(trace, own, progress) if range_name is None else named_marks(trace, own, range_name, progress)
    if not marks:
        return None
    finished, kernels = _launched_between(own, np.column_stack([marks.opens, marks.closes]).ravel())
    starts = np.maximum(marks.opens, finished[:-1:2])
    ends = np.maximum(marks.closes, finished[1::2])
    gaps = starts[1:] - ends[:-1]
    with_gaps = range_name is None and bool(np.median(gaps) > _NEGLIGIBLE_GAP * np.median(ends - starts))
    counts = kernels[1::2]
    if with_gaps:
        starts[1:] = ends[:-1]
        counts[1:] += kernels[2:-1:2]
    edges = np.column_stack([starts, ends]).ravel()
    kernel_ns, busy_ns = (
        np.diff(own.busy(shapes).busy_until(edges))[::2] for shapes in (own.shapes_of("kernel"), None)
    )
    steady = _steady(ends - starts, counts)
    return Steps(
        marks, with_gaps, own.pid, own.device, own.is_all, starts, ends, counts, kernel_ns, busy_ns - kernel_ns, steady
    )


def _launched_between(own: Focus, cuts: Times) -> tuple[Times, Integers]:
    """For each cut and the end: when all work launched before it is done, and the kernels launched since the last."""
    events, is_kernel = own.events, own.shapes_of("kernel")
    finished, kernels = np.full(len(cuts) + 1, -LATEST_NS), np.zeros(len(cuts) + 1, np.int64)
    for part in (own.members[part] for part in pieces(len(own.members))):
        slots = np.searchsorted(cuts, gather(own.launches, part), "right")
        np.maximum.at(finished, slots, events.starts[part] + events.durations[part])
        kernels += np.bincount(slots[is_kernel[events.keys[part]]], minlength=len(kernels))
    return np.maximum.accumulate(finished), kernels


def _steady(step_ns: Times, kernels: Integers) -> slice:
    """The first step is warm-up, and so are those after it that are slow or launch other than the rest do."""
    count = len(step_ns)
    if count < 2:
        return slice(0, count)
    later = slice(count // 2, None)
    median = np.median(step_ns[later])
    limit = max(_SLOW * median, median + 6 * np.median(np.abs(step_ns[later] - median)))
    usual = np.median(kernels[later])
    regular = np.mean(kernels[later] == usual) > 0.5
    odd = (step_ns > limit) | (regular & (kernels != usual))
    first = 1 + int(np.argmin(np.append(odd[1 : count // 2], False)))
    cut_off = regular and kernels[-1] < usual and count - first > 1
    return slice(first, count - int(cut_off))
