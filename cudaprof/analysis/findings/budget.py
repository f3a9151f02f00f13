"""Splits the elapsed time of a steady step by cause, so that the parts add up to the whole."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.findings.gaps import Gaps, explain_gaps
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.steps.focus import find_focus
from cudaprof.analysis.steps.phases import find_phases, find_steps
from cudaprof.analysis.steps.stalls import stalls_ns
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace


class Cause(StrEnum):
    COMPUTE = "compute"
    COMMUNICATION = "communication"
    COPIES = "copies"
    LAUNCH = "launch"
    WAITS = "waits"
    HOST_GAPS = "host_gaps"
    QUEUED = "queued"
    PERIODIC = "periodic"
    UNKNOWN = "unknown"

    @property
    def heading(self) -> str:
        heading, _ = _WORDS[self]
        return heading

    @property
    def explanation(self) -> str:
        _, explanation = _WORDS[self]
        return explanation


_WORDS = {
    Cause.COMPUTE: ("Compute", "A kernel ran that does not communicate."),
    Cause.COMMUNICATION: ("Exposed communication", "Only kernels that communicate ran."),
    Cause.COPIES: ("Copies", "A copy or a memset ran, or was staged by the driver, and no kernel."),
    Cause.LAUNCH: ("Launch cost", "The GPU was idle briefly, while the next work was launched."),
    Cause.WAITS: ("Waits", "The GPU ran dry because the host waited for it, or allocated memory."),
    Cause.HOST_GAPS: ("Long host gaps", "The GPU was idle for long, while the host did work of its own."),
    Cause.QUEUED: ("Idle with work queued", "The next work had been launched, and did not start."),
    Cause.PERIODIC: ("Periodic stalls", "Some of the steps idled for far longer than the others."),
    Cause.UNKNOWN: ("Unknown", "Nothing that was recorded ran, and the trace does not tell why."),
}
Budget = dict[Cause, int]


def idle_by_cause(gaps: Gaps) -> dict[Cause, Times]:
    """Returns each cause's part of each gap. The time in which kernels were loaded belongs to none."""
    return {
        Cause.COPIES: gaps.staging_ns,
        Cause.LAUNCH: gaps.launching_ns,
        Cause.WAITS: gaps.waiting_ns + gaps.allocating_ns,
        Cause.HOST_GAPS: gaps.host_ns,
        Cause.QUEUED: gaps.queued_ns,
        Cause.UNKNOWN: gaps.unknown_ns,
    }


class Account:
    """What is known about the time of one loop, or of a run without steps.

    A call's *gap* is the GPU's idle time just before it. `usual_share` has the share of each gap that is not a periodic
    stall. `repeats` is the number of steps.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.gaps = explain_gaps(sample, sample.lacks_kernels())
        loop = sample.loop
        self.repeats = len(loop) if loop else 1
        self.stalls_ns: Times = np.zeros(self.repeats, np.int64)
        self.usual_share: NDArray[np.float64] = np.ones(len(sample))
        if loop and not self.gaps.lacks_kernels:
            self.stalls_ns = stalls_ns(loop)
            stalled_share = self.stalls_ns / np.maximum(loop.idle_ns, 1)
            self.usual_share -= stalled_share[sample.step_numbers][sample.step_of_call]
        self.budget = self._budget()
        self.elapsed_ns = sum(self.budget.values())

    def _budget(self) -> Budget:
        """Splits a step's time by cause.

        The loop gives the exact times in kernels, in copies and idle. The sampled calls tell how those times split.
        """
        sample = self.sample
        kernel_ns = sample.per_step(sample.work[sample.is_kernel].merged().lengths)
        compute_ns = sample.per_step(sample.work[sample.is_kernel & ~sample.is_communication].merged().lengths)
        compute_share = compute_ns / kernel_ns if kernel_ns else 1
        loop = sample.loop
        if loop:
            elapsed_ns = loop.elapsed_ns
            kernel_ns = loop.mean(loop.kernel_ns)
            copy_ns = loop.mean(loop.copy_ns)
            periodic_ns = loop.mean(self.stalls_ns)
        else:
            elapsed_ns = sample.span.duration_ns - int(self.gaps.start_up_ns.sum())
            copy_ns = sample.per_step(sample.own_ns) - kernel_ns
            periodic_ns = 0

        times = dict.fromkeys(Cause, 0.0)
        times[Cause.COMPUTE] = compute_share * kernel_ns
        times[Cause.COMMUNICATION] = kernel_ns - times[Cause.COMPUTE]
        times[Cause.COPIES] = copy_ns
        times[Cause.PERIODIC] = periodic_ns
        usual_idle_ns = max(elapsed_ns - kernel_ns - copy_ns - periodic_ns, 0)
        for cause, share in self._shares_of_idle_time().items():
            times[cause] += share * usual_idle_ns

        budget = {cause: round(ns) for cause, ns in times.items()}
        budget[max(budget, key=budget.__getitem__)] += elapsed_ns - sum(budget.values())  # What rounding lost.
        return budget

    def _shares_of_idle_time(self) -> dict[Cause, float]:
        sample = self.sample
        times = {cause: sample.per_step(ns * self.usual_share) for cause, ns in idle_by_cause(self.gaps).items()}
        times[self._cause_of_trailing_idle()] += self.trailing_idle_ns
        total_ns = sum(times.values())
        if not total_ns:
            return {Cause.UNKNOWN: 1}
        return {cause: ns / total_ns for cause, ns in times.items()}

    @property
    def trailing_idle_ns(self) -> float:
        """The idle time in a step that no call follows, as when a range stays open after its last work."""
        sample = self.sample
        return max(sample.step_ns - sample.per_step(sample.own_ns + sample.gaps.lengths), 0)

    def _cause_of_trailing_idle(self) -> Cause:
        if self.gaps.lacks_kernels or not self.sample.has_launch.any():
            return Cause.UNKNOWN
        # The time is judged per stretch of back-to-back steps, since only a stretch's end has no call after it.
        per_stretch_ns = self.trailing_idle_ns * len(self.sample.steps) / max(self.sample.begins_stretch.sum(), 1)
        return Cause.HOST_GAPS if per_stretch_ns >= self.gaps.long_ns else Cause.WAITS


def accounts(trace: Trace, range_name: str | None, progress: Progress) -> list[Account]:
    """Returns an account for each loop in their order or, if there is no loop, one for the run.

    The accounts are not cached, since each can take 100 MB.
    """
    focus = find_focus(trace, progress)
    phases = find_phases(trace, range_name, progress)
    if not focus or not phases:
        return []
    progress.report("Accounting for the time")
    samples = [Sample(trace, focus, loop, progress) for loop in phases.loops]
    if not samples:
        samples = [Sample(trace, focus, None, progress)]
    return [Account(sample) for sample in samples if len(sample)]


def main_account(trace: Trace, range_name: str | None, progress: Progress) -> Account | None:
    """Returns the account of the main loop, or None if there is no loop, or no work in it."""
    focus = find_focus(trace, progress)
    steps = find_steps(trace, range_name, progress)
    if not focus or not steps:
        return None
    progress.report("Accounting for the time")
    sample = Sample(trace, focus, steps, progress)
    return Account(sample) if len(sample) else None


@remembered
def main_budget(trace: Trace, range_name: str | None, progress: Progress) -> Budget:
    """Returns the budget of the main loop's mean steady step. It is empty if there is no loop, or no work in it."""
    account = main_account(trace, range_name, progress)
    return account.budget if account else {}
