"""The calls of a loop's steady steps, with the idle gaps between them and what the host did meanwhile."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.counters.diagnoses import headroom
from cudaprof.analysis.events.families import COLLECTIVE, is_in
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.events.waiting import WAITING_CALLS
from cudaprof.analysis.steps.focus import BEFORE_RECORDING_NS, Focus
from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.summary.counted_kernels import metrics_by_name
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import in_sentence
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Mask, Times, distinct
from cudaprof.trace.database import quoted
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

# A long run is judged by about this many calls from the middle of its steady steps.
MOST_CALLS = 500_000
_ALLOCATING_CALLS = (
    r"^(cuda(Malloc|Free|Host(Alloc|Register|Unregister))|cuMem(Alloc|Free|Host(Alloc|Register)|Create|Map|Unmap))"
)
_KERNEL_LAUNCHES = r"^(cuda|cu|hip)Launch(Cooperative)?Kernel"
_BY_LAUNCHING_THREAD = "(thread IS NULL OR thread IN (FROM launching))"
# With more than this share of the launches left without a kernel, the GPU only seems to idle.
_LOST_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class HostCalls:
    """Calls of the CUDA API. `commonest` is the function in which they spent most time."""

    times: Intervals
    commonest: str | None


@dataclass(frozen=True)
class Device:
    """What the rules ask about the GPU. A figure that is not known is 0."""

    multiprocessors: int
    major: int
    minor: int


class Sample:
    """The calls by which a loop is judged. Arrays have an entry for each call, in the order of their starts.

    A *call* is a kernel, copy or memset, and its *gap* is the idle time just before it. Its *label* numbers its name,
    and its *shape* numbers all about it but its times. `focus` is the process and device that are followed.
    Without a `loop`, the whole run counts as one step, or else each of the `stretches` does.
    """

    def __init__(
        self, trace: Trace, focus: Focus, loop: Steps | None, progress: Progress, stretches: Intervals | None = None
    ) -> None:
        self.trace = trace
        self.focus = focus
        self.loop = loop
        self._progress = progress
        if loop:
            self.step_numbers = _chosen_steps(loop)
            self.steps = Intervals(loop.starts, loop.ends)[self.step_numbers]
        else:
            self.steps = stretches or _middle_of_run(focus)
            self.step_numbers = np.arange(len(self.steps))
        self.span = Span(int(self.steps.starts[0]), int(self.steps.ends[-1]))

        self.calls, self.step_of_call = self._calls_in_steps()
        events = focus.events
        starts = events.starts[self.calls]
        self.work = Intervals(starts, starts + events.durations[self.calls])
        self.shapes = events.keys[self.calls]
        self.labels = focus.label_of_shape[self.shapes]
        self.bytes = focus.values("bytes")[self.shapes]
        self.is_kernel = focus.shapes_of("kernel")[self.shapes]
        self.is_copy = focus.shapes_of("memcopy")[self.shapes]
        self.is_communication = is_in(focus.families, [COLLECTIVE])[self.labels] & self.is_kernel

        stretch_starts = self._stretch_starts()
        # Whether a call is the first of its stretch.
        self.begins_stretch = np.diff(stretch_starts, prepend=self.span.start_ns - 1) != 0
        # For each call, when all earlier calls have ended.
        busy_until = np.maximum.accumulate(np.append(self.span.start_ns, self.work.ends))[:-1]
        # A gap may reach back into the step before, but not beyond the start of its stretch.
        idle_since = np.maximum(busy_until, stretch_starts)
        self.gaps = Intervals(np.minimum(idle_since, starts), starts)
        # Of work that overlaps, the time goes to the call that began first.
        self.own_ns = np.maximum(self.work.ends - np.maximum(busy_until, starts), 0)

        self.has_launch = np.asarray(focus.work.times["launch_start_ns"].take(self.calls).is_valid(), bool)
        self.launches = self._launch_calls()
        self.waits = self._host_calls(WAITING_CALLS)
        self.allocations = self._host_calls(_ALLOCATING_CALLS)

    def __len__(self) -> int:
        return len(self.calls)

    @property
    def step_ns(self) -> float:
        return float(self.steps.lengths.mean())

    @property
    def each_step(self) -> str:
        return "in each step" if self.loop else "in the run"

    def per_step(self, amounts: NDArray[np.generic]) -> float:
        return float(amounts.sum(dtype=float)) / len(self.steps)

    def where(self, key: str, value: str) -> Mask:
        """Marks the calls that have this value. `focus.CHOICES` lists the keys and their values."""
        return np.asarray(self.focus.shapes_where(key, value)[self.shapes])

    def short_name(self, label: int) -> str:
        return in_sentence(self.focus.names[label].as_py())

    def label_with_most(self, amounts: NDArray[np.generic]) -> int:
        return int(np.bincount(self.labels, amounts.astype(float)).argmax())

    def example(self, intervals: Intervals) -> Span | None:
        """Picks an interval to show the user: the longest in a step of the usual length."""
        if not len(intervals):
            return None
        step = np.abs(self.steps.lengths - np.median(self.steps.lengths)).argmin()
        in_step = (intervals.ends > self.steps.starts[step]) & (intervals.ends <= self.steps.ends[step])
        candidates = intervals[in_step] if in_step.any() else intervals
        longest = candidates.lengths.argmax()
        return Span(int(candidates.starts[longest]), int(candidates.ends[longest]))

    @cached_property
    def headroom(self) -> NDArray[np.float64]:
        """The most of each call's time that more resident warps can save, by the counters. It is 1 without them."""
        counted = metrics_by_name(self.trace, NameStyle.FULL, self._progress)
        if not counted:
            return np.ones(len(self))
        metrics = [counted.get(name, {}) for name in self.focus.names.to_pylist()]
        by_label = [headroom(max(row.get(c.SM.key, 0), row.get(c.MEMORY.key, 0))) for row in metrics]
        return np.array(by_label, float)[self.labels]

    @cached_property
    def device(self) -> Device:
        sql = f"""SELECT coalesce(multiprocessors, 0), coalesce(major, 0), coalesce(minor, 0) FROM devices
                  WHERE device = {self.focus.device or 0:d}"""
        known = self.trace.query(sql)
        if not len(known):
            return Device(0, 0, 0)
        return Device(*(column[0].as_py() for column in known.columns))

    def lacks_kernels(self) -> bool:
        """Tells whether many launch calls in the steps have no work with a time, as when a profiler dropped it."""
        calls = self.trace.query(
            f"""SELECT start_ns, end_ns FROM api_calls WHERE {self._within_span_sql} AND coalesce(result, 0) = 0
                AND name_id IN (SELECT name_id FROM names WHERE regexp_matches(name, {quoted(_KERNEL_LAUNCHES)}))
                AND end_ns IS NOT NULL""",
            self._progress,
        )
        # A runtime call and the driver call within it are one launch.
        starts = calls["start_ns"].to_numpy()
        launches = Intervals(starts, np.maximum(calls["end_ns"].to_numpy() - 1, starts)).merged()
        launches = launches[self.steps.overlap(Intervals(launches.starts, launches.starts + 1)) > 0]
        with_work = self._launches_of_process()
        has_work = np.searchsorted(with_work, launches.ends, "right") > np.searchsorted(with_work, launches.starts)
        return bool(np.sum(~has_work) > max(_LOST_SHARE * len(launches), self._excused_launches()))

    @cached_property
    def api_call_starts(self) -> Times:
        """When the launching threads made any recorded CUDA call in the span, in rising order."""
        sql = f"SELECT start_ns FROM api_calls WHERE {self._within_span_sql} AND {_BY_LAUNCHING_THREAD}"
        calls = self.trace.whole.query(sql, self._progress, self._launching_threads())
        return np.sort(calls["start_ns"].to_numpy())

    def _launching_threads(self) -> dict[str, pa.Table]:
        threads = self.focus.work.shapes["thread"].filter(pa.array(self.focus.shapes)).unique()
        return {"launching": pa.table({"thread": threads})}

    def _launches_of_process(self) -> Times:
        """Returns when the process launched timed work in the span, on any device and whatever the filter hides."""
        if not self.trace.filter:
            launches = self.focus.launches
            return np.sort(launches[(launches >= self.span.start_ns) & (launches <= self.span.end_ns)])
        sql = f"""SELECT launch_start_ns FROM work WHERE process = {self.focus.process} AND end_ns IS NOT NULL
                  AND launch_start_ns BETWEEN {self.span.start_ns} AND {self.span.end_ns} ORDER BY 1"""
        return np.asarray(self.trace.whole.query(sql, self._progress)["launch_start_ns"].to_numpy())

    def follows_untimed(self) -> Mask:
        """Marks each call that follows a call whose times were lost. The lost call may have filled the gap."""
        work = self.focus.work
        untimed = slice(len(work.events), None)
        is_in_focus = self.focus.shapes[work.shape_of_call[untimed]]
        launches = work.times["launch_start_ns"][untimed].filter(pa.array(is_in_focus))
        following = np.searchsorted(np.maximum.accumulate(self.launches.starts), launches.drop_null().to_numpy())
        return np.isin(np.arange(len(self)), following[following > 0])

    def _excused_launches(self) -> float:
        """Returns how many launch calls in a step may lack their work.

        Launches that are captured into a graph run nothing, and a recording may end before its last launch runs.
        """
        kernels_of_graphs = len(self) - len(distinct(self.launches.starts))
        return 1 + kernels_of_graphs / (len(self.steps) if self.loop else 1)

    @property
    def _within_span_sql(self) -> str:
        return f"process = {self.focus.process} AND start_ns BETWEEN {self.span.start_ns} AND {self.span.end_ns}"

    def _stretch_starts(self) -> Times:
        """Returns for each call when its *stretch* starts, which is some steps that follow one another at once."""
        begins_stretch = np.append(True, self.steps.starts[1:] > self.steps.ends[:-1])
        stretch_of_step = np.cumsum(begins_stretch) - 1
        return np.asarray(self.steps.starts[begins_stretch][stretch_of_step[self.step_of_call]])

    def _launch_calls(self) -> Intervals:
        """Returns when the host launched each call. A launch from before the recording is put at the call's start."""
        starts = self.focus.launches[self.calls]
        starts = np.where(starts == BEFORE_RECORDING_NS, self.work.starts, starts)
        return Intervals(starts, starts + self.focus.work.timed("call_ns")[self.calls])

    def _calls_in_steps(self) -> tuple[Indices, Times]:
        """Returns the calls that start within a step, as indices into the focus's events, and the step of each."""
        focus = self.focus
        bounds = np.searchsorted(focus.events.starts, [self.span.start_ns, self.span.end_ns]).astype(np.int32)
        first, after_last = np.searchsorted(focus.members, bounds)
        calls = focus.members[first:after_last]
        starts = focus.events.starts[calls]
        steps = np.searchsorted(self.steps.starts, starts, "right") - 1
        inside = starts < self.steps.ends[steps]
        return calls[inside], steps[inside]

    def _host_calls(self, pattern: str) -> HostCalls:
        """Finds the API calls whose names match. Only the threads that launch work can hold the GPU up."""
        # A filter by device keeps only the calls that launch work.
        calls = self.trace.whole.query(
            f"""SELECT start_ns, end_ns, name_id FROM api_calls
                WHERE name_id IN (SELECT name_id FROM names WHERE regexp_matches(name, {quoted(pattern)}))
                AND {self._within_span_sql} AND end_ns IS NOT NULL AND {_BY_LAUNCHING_THREAD} ORDER BY 1""",
            self._progress,
            self._launching_threads(),
        )
        times = Intervals(calls["start_ns"].to_numpy(), calls["end_ns"].to_numpy())
        if not len(times):
            return HostCalls(times, None)
        sql = """SELECT name FROM calls JOIN names USING (name_id)
                 GROUP BY name ORDER BY sum(end_ns - start_ns) DESC LIMIT 1"""
        commonest = self.trace.query(sql, given={"calls": calls})["name"].to_pylist()
        return HostCalls(times, next(iter(commonest), None))


def _middle(entries: Integers, most: int) -> Integers:
    first = max(len(entries) - most, 0) // 2
    return entries[first : first + most]


def _chosen_steps(loop: Steps) -> Integers:
    steady = np.flatnonzero(loop.steady)
    most_steps = max(int(MOST_CALLS / max(loop.mean(loop.kernels), 1)), 1)
    return _middle(steady, most_steps)


def _middle_of_run(focus: Focus) -> Intervals:
    calls = _middle(focus.members, MOST_CALLS)
    ends = focus.events.starts[calls] + focus.events.durations[calls]
    return Intervals(focus.events.starts[calls[:1]], ends.max(keepdims=True))
