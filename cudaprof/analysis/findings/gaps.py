"""Why the GPU was idle before each *call* (a kernel, copy or memset). That idle time is the call's *gap*."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.steps.start_up import start_up_of
from cudaprof.trace.arrays import Mask, Times

TINY_COPY_BYTES = 64 << 10
# Work starts at the earliest about this long after its launch call has returned.
_LAUNCH_LATENCY_NS = 5000
# Shorter delays of queued work are normal: a GPU takes a few microseconds between two kernels even if both are queued.
_LEAST_QUEUED_NS = 20_000
# The host's time between two launches is long from this many launch calls on, clipped to these bounds.
_LONG_IN_LAUNCHES = 20
_LONG_NS = (50_000, 300_000)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Each call's gap, split by cause. The times of a call add up to its gap.

    `blocked` has the API calls in which the host waited for the GPU. A call `follows_wait` if such a wait let the GPU
    run dry before the call. A copy `is_staged` if it may go through pageable memory. Host time between two launches
    counts as long if it is at least `long_ns`. `lacks_kernels` says that many launches have no kernel in the trace.
    """

    start_up_ns: Times
    unknown_ns: Times
    queued_ns: Times
    staging_ns: Times
    allocating_ns: Times
    waiting_ns: Times
    host_ns: Times
    launching_ns: Times
    blocked: Intervals
    is_staged: Mask
    follows_wait: Mask
    long_ns: int
    lacks_kernels: bool


def explain_gaps(sample: Sample, lacks_kernels: bool, long_ns: int | None = None) -> Gaps:
    """Shares out the GPU's idle gaps among their causes.

    Each cause in turn takes its part of what is left of each gap. If the trace `lacks_kernels`, no cause is known.
    `long_ns` is the `long_host_time_ns` of this sample, unless that of another is given.
    """
    gaps = sample.gaps
    launches = sample.launches
    left_ns = gaps.lengths

    def take(wanted_ns: Times) -> Times:
        taken_ns = np.clip(wanted_ns, 0, left_ns)
        left_ns[:] -= taken_ns
        return taken_ns

    start_up_ns = take(_start_up_ns(sample))
    unknown_ns = take(np.where(~sample.has_launch | sample.follows_untimed() | lacks_kernels, left_ns, 0))

    since_queued_ns = gaps.ends - np.maximum(gaps.starts, launches.ends + _LAUNCH_LATENCY_NS)
    queued_ns = take(np.where(since_queued_ns >= _LEAST_QUEUED_NS, since_queued_ns, 0))

    # The driver moves pageable memory through a buffer of its own, before or after the transfer.
    is_staged = sample.is_copy & (sample.bytes >= TINY_COPY_BYTES) & ~sample.where("direction", "DtoD")
    is_staged &= ~sample.where("source_memory", "pinned") & ~sample.where("target_memory", "pinned")
    staging_ns = take(launches[is_staged].overlap(gaps))
    # Once the next work is queued, it does not matter what the host does.
    unqueued = Intervals(gaps.starts, np.clip(launches.ends, gaps.starts, gaps.ends))
    allocating_ns = take(sample.allocations.times.overlap(unqueued))

    # A staged copy or a download blocked the host if its launch call returned only when the copy was done.
    is_blocking = sample.is_copy & sample.has_launch & (launches.ends + _LAUNCH_LATENCY_NS >= sample.work.ends)
    is_blocking &= is_staged | sample.where("direction", "DtoH")
    blocked = sample.waits.times + launches[is_blocking]
    follows_wait = _follows_wait(sample, blocked)
    in_waits_ns = take(sample.waits.times.overlap(unqueued))

    long_ns = long_ns or long_host_time_ns(sample)
    # Launching a large graph takes long too, but that is no work of the host's own.
    in_launches_ns = launches.overlap(gaps)
    own_work_ns = left_ns - in_launches_ns
    host_ns = take(np.where(own_work_ns >= long_ns, own_work_ns, 0))
    restarting_ns = take(np.where(follows_wait & (in_launches_ns < long_ns), left_ns, 0))
    return Gaps(
        start_up_ns=start_up_ns,
        unknown_ns=unknown_ns,
        queued_ns=queued_ns,
        staging_ns=staging_ns,
        allocating_ns=allocating_ns,
        waiting_ns=in_waits_ns + restarting_ns,
        host_ns=host_ns,
        launching_ns=left_ns,
        blocked=blocked,
        is_staged=is_staged,
        follows_wait=follows_wait,
        long_ns=long_ns,
        lacks_kernels=lacks_kernels,
    )


def long_host_time_ns(sample: Sample) -> int:
    """Returns the time between two launches from which the host counts as doing work of its own."""
    lengths_ns = sample.launches.lengths
    usual_launch_ns = np.median(lengths_ns[lengths_ns > 0]) if lengths_ns.any() else 0
    return int(np.clip(_LONG_IN_LAUNCHES * usual_launch_ns, *_LONG_NS))


def _start_up_ns(sample: Sample) -> Times:
    """Returns the part of each gap that went into loading kernels.

    Steady steps have no start-up. In a run without steps, it lies before each kernel's first launch.
    """
    idle_ns = np.zeros(len(sample), np.int64)
    if not sample.loop:
        firsts = sample.focus.first_launches
        in_sample = np.isin(firsts, sample.calls)
        start_up = start_up_of(sample.trace, sample.focus)
        idle_ns[np.searchsorted(sample.calls, firsts[in_sample])] = start_up.idle_ns[in_sample]
    return idle_ns


def _follows_wait(sample: Sample, blocked: Intervals) -> Mask:
    """Marks the first call launched after each wait that ended when the GPU had nothing left to do."""
    wait_ends = np.sort(blocked.ends)
    # The next two arrays hold, for each call, a number of waits.
    ended_before_launch = np.searchsorted(wait_ends, sample.launches.starts, "right")
    ended_while_busy = np.searchsorted(wait_ends, sample.gaps.starts - _LAUNCH_LATENCY_NS)
    is_first_since_wait = np.diff(np.maximum.accumulate(ended_before_launch), prepend=0) > 0
    return np.asarray((ended_before_launch > ended_while_busy) & is_first_since_wait & (sample.gaps.lengths > 0))
