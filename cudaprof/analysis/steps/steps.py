"""The steps of one loop, and how each splits into kernels, copies and idle time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.steps import warm_up
from cudaprof.analysis.steps.focus import BEFORE_RECORDING_NS, Focus
from cudaprof.analysis.steps.marks import Evidence, Marks
from cudaprof.analysis.steps.start_up import StartUp
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.results.units import counted
from cudaprof.trace.arrays import Integers, Mask, Times, gather, pieces
from cudaprof.trace.filter import LATEST_NS, Span

PARTS = ("step_ns", "kernel_ns", "copy_ns", "idle_ns")
_COLUMNS = (c.STEP, c.PHASE, c.STEP_START, c.STEP_TIME, c.STEP_KERNELS, c.STEP_COPIES, c.STEP_IDLE, c.KERNEL_COUNT)
_ORIGINS = {
    Evidence.OPTIMIZER: "the optimiser's updates",
    Evidence.TOKEN: "the tokens or classes chosen",
    Evidence.KERNELS: "the repeating kernels",
}


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps of one loop, with an entry for each step in every array.

    A step lasts from `starts` until its last GPU work is done, at `ends`.
    Work that overlaps counts once, and as a kernel if one ran. The `steady` steps are all but warm-up and a last
    one that the recording cut off. `where` names the process and device, unless the trace has no other.
    `kernels` counts a step's kernels, and `prefill` marks the steps in which a language model reads its prompt.
    `first_number` is the number that users know the first step by. It is above 1 if a time span hides earlier steps.
    """

    marks: Marks
    where: str
    starts: Times
    ends: Times
    kernels: Integers
    kernel_ns: Times
    copy_ns: Times
    warm_up: Mask
    prefill: Mask
    is_cut_off: bool
    first_number: int = 1

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def range(self) -> str | None:
        return self.marks.range

    @cached_property
    def steady(self) -> Mask:
        steady = ~self.warm_up
        if self.is_cut_off:
            steady[-1] = False
        return steady

    @property
    def steady_count(self) -> int:
        return int(self.steady.sum())

    @property
    def step_ns(self) -> Times:
        return self.ends - self.starts

    @property
    def idle_ns(self) -> Times:
        return self.step_ns - self.kernel_ns - self.copy_ns

    @cached_property
    def medians(self) -> dict[str, int]:
        return {key: round(float(np.median(getattr(self, key)[self.steady]))) for key in PARTS}

    def mean(self, of_each_step: Integers) -> float:
        return float(np.mean(of_each_step[self.steady]))

    @cached_property
    def elapsed_ns(self) -> int:
        """The mean time of a steady step. Unlike the median, it includes work that happens only now and then."""
        return round(self.mean(self.step_ns))

    @property
    def prefill_ns(self) -> int | None:
        """The mean of the steady steps that read a prompt, if there are any."""
        steady_prefills = self.step_ns[self.prefill & self.steady]
        return round(float(steady_prefills.mean())) if len(steady_prefills) else None

    @property
    def typical(self) -> int:
        """The index of the steady step whose time is closest to the median."""
        distances = np.abs(self.step_ns - self.medians["step_ns"])
        return int(np.where(self.steady, distances, LATEST_NS).argmin())

    def span(self, step: int) -> Span:
        return Span(int(self.starts[step]), int(self.ends[step]))

    def within(self, span: Span) -> Self:
        """Returns the steps that lie wholly within a time span."""
        first = int(np.searchsorted(self.starts, span.start_ns))
        stop = max(int(np.searchsorted(self.ends, span.end_ns, "right")), first)
        kept = slice(first, stop)
        return replace(
            self,
            marks=replace(self.marks, opens=self.marks.opens[kept], closes=self.marks.closes[kept]),
            starts=self.starts[kept],
            ends=self.ends[kept],
            kernels=self.kernels[kept],
            kernel_ns=self.kernel_ns[kept],
            copy_ns=self.copy_ns[kept],
            warm_up=self.warm_up[kept],
            prefill=self.prefill[kept],
            is_cut_off=self.is_cut_off and first < stop == len(self),
            first_number=self.first_number + first,
        )

    @property
    def origin(self) -> str:
        """What showed the steps, as in "the optimiser's updates"."""
        return _ORIGINS.get(self.marks.evidence, f'the range "{self.range}"')

    def __str__(self) -> str:
        text = f"{counted(len(self), 'step')} by {self.origin}{self.where}"
        if self.warm_up.any():
            text += f"; {self.warm_up.sum():,} set apart as warm-up"
        return text

    def table(self) -> Table:
        phases = np.select([self.warm_up, ~self.steady, self.prefill], ["warm-up", "cut off", "prefill"], "steady")
        data = {
            "step": np.arange(len(self)) + self.first_number,
            "phase": pa.array(phases),
            "start_ns": self.starts,
            "kernels": self.kernels,
            **{key: getattr(self, key) for key in PARTS},
        }
        return Table.of(_COLUMNS, pa.table(data), Order(c.STEP.key))


def joined(marks: Marks) -> Marks:
    """Opens each step where the one before closed, so that a data loader or a checkpoint between ranges counts."""
    return Marks(marks.evidence, np.append(marks.opens[0], marks.closes[:-1]), marks.closes, marks.range)


class Timer:
    """Measures when the work that was launched between given times ran.

    `begins_mid_run` tells that a filter's time span hides the run's start. No opening warm-up is then looked for,
    and only the first step is set apart in its place.
    """

    def __init__(self, focus: Focus, start_up: StartUp, begins_mid_run: bool) -> None:
        self._start_up = start_up
        self._begins_mid_run = begins_mid_run
        self._focus = focus

    # These two take much memory, so they are not made before the loops have been found.
    @cached_property
    def _in_kernels(self) -> Row:
        return self._focus.busy(self._focus.shapes_of("kernel"))

    @cached_property
    def _in_any_work(self) -> Row:
        return self._focus.busy()

    @cached_property
    def last_end_ns(self) -> int:
        events = self._focus.events
        members = self._focus.members
        last_ends = []
        for part in pieces(len(members)):
            calls = members[part]
            last_ends.append(int(np.max(events.starts[calls] + events.durations[calls])))
        return max(last_ends)

    def busy_between(self, edges: Times) -> tuple[Times, Times]:
        """Returns the time in kernels, and that in copies alone, between each of the rising edges and the next."""
        kernel_ns = np.diff(self._in_kernels.busy_until(edges))
        return kernel_ns, np.diff(self._in_any_work.busy_until(edges)) - kernel_ns

    def steps(self, marks: Marks) -> Steps:
        """Times the marked steps. A step starts once it has opened and all earlier work is done."""
        # Opens and closes alternate. So `finished` has an open at each even index and a close at each odd one,
        # and `launched` has the steps' kernels at the odd indices.
        finished, launched = self._launched_between(np.column_stack([marks.opens, marks.closes]).ravel())
        starts = np.maximum(marks.opens, finished[:-1:2])
        if starts[0] == BEFORE_RECORDING_NS:  # The first work was already queued when the recording began.
            starts[0] = self._focus.events.starts[self._focus.members[0]]
        ends = np.maximum(marks.closes, finished[1::2])
        kernels = launched[1::2]
        # Between these edges, the even intervals are the steps and the odd ones the gaps.
        edges = np.column_stack([starts, ends]).ravel()
        kernel_ns, copy_ns = (times[::2].copy() for times in self.busy_between(edges))
        step_ns = ends - starts

        is_warm_up = np.zeros(len(marks), bool)
        if len(marks) > 1:
            start_up_ns, builds = self._start_up.between(edges)
            idle_ns = step_ns - kernel_ns - copy_ns
            is_warm_up = warm_up.compiling_steps(step_ns, idle_ns, kernels, start_up_ns[::2], builds[::2])
            first_steady = 1 if self._begins_mid_run else warm_up.first_steady_step(step_ns, kernels)
            is_warm_up[:first_steady] = True
            if is_warm_up.all():  # At least one step must be steady.
                is_warm_up[-1] = False
        is_prefill = np.zeros(len(marks), bool)
        if marks.evidence is Evidence.TOKEN:
            is_prefill = warm_up.prefill_steps(kernel_ns, kernels)
        return Steps(
            marks=marks,
            where=self._focus.where,
            starts=starts,
            ends=ends,
            kernels=kernels,
            kernel_ns=kernel_ns,
            copy_ns=copy_ns,
            warm_up=is_warm_up,
            prefill=is_prefill,
            is_cut_off=warm_up.is_last_cut_off(kernels) and not is_warm_up[:-1].all(),
        )

    def _launched_between(self, cuts: Times) -> tuple[Times, Integers]:
        """Returns two arrays, with an entry for each of the rising times `cuts` and one for the run's end.

        The first tells when all work launched earlier had finished. The second counts the kernels launched since the
        previous cut.
        """
        focus = self._focus
        events = focus.events
        is_kernel = focus.shapes_of("kernel")
        finished = np.full(len(cuts) + 1, -LATEST_NS)
        kernels = np.zeros(len(cuts) + 1, np.int64)
        for part in pieces(len(focus.members)):
            calls = focus.members[part]
            next_cuts = np.searchsorted(cuts, gather(focus.launches, calls), "right")
            np.maximum.at(finished, next_cuts, events.starts[calls] + events.durations[calls])
            kernels += np.bincount(next_cuts[is_kernel[events.keys[calls]]], minlength=len(kernels))
        return np.maximum.accumulate(finished), kernels
