"""What the host was doing in the GPU's gaps, as far as its stack was sampled there.

A *call* is a kernel, copy or memset, and its *gap* is the idle time just before it. The `Sample` holds the calls by
which a loop is judged. It has nothing to do with a *host sample*, which is the stack that a thread was seen in.
"""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.sample import Sample
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times

# In arrays, this stands for a stack or a thread that is not known.
NO_STACK = 0
_NO_THREAD = 0


@dataclass(frozen=True, eq=False)
class Sightings:
    """Stacks that were seen in gaps. For each sighting, these are the gap's index, the stack, and for how long."""

    gaps: Integers
    stack_ids: Integers
    ns: Times


def sampled_stacks(
    sample: Sample, calls: Integers, launch_stacks: Integers, stacks: Stacks, progress: Progress
) -> Sightings:
    """Returns the sightings in the gaps before these calls, which were launched from `launch_stacks`.

    A sighting's gap is an index into `calls`. Its stack is just what was sampled: the operator of the next launch says
    nothing of the gap, since a line may do much else before it calls that.
    """
    host_samples = sample.trace.whole.query(
        f"""SELECT thread, start_ns, end_ns, stack_id FROM host_samples
            WHERE process = {sample.focus.process} AND end_ns > {sample.span.start_ns}
            AND start_ns < {sample.span.end_ns} ORDER BY start_ns""",
        progress,
    ).drop_null()
    sampled_threads = host_samples["thread"].to_numpy()
    sampled_times = Intervals(host_samples["start_ns"].to_numpy(), host_samples["end_ns"].to_numpy())
    sampled_ids = host_samples["stack_id"].to_numpy()

    thread_of_gap = _waited_for(sample, calls, launch_stacks, np.unique(sampled_threads), stacks)
    # What the host does once it has launched the work no longer holds the GPU up.
    gaps = Intervals(sample.gaps.starts, np.minimum(sample.gaps.ends, sample.launches.starts))[calls]

    gap_indices = seen_ids = seen_ns = np.zeros(0, np.int64)
    for thread in np.intersect1d(thread_of_gap, sampled_threads):
        its_samples = np.flatnonzero(sampled_threads == thread)
        its_gaps = np.flatnonzero(thread_of_gap == thread)
        pairs = sampled_times[its_samples].pairs(gaps[its_gaps])
        gap_indices = np.append(gap_indices, its_gaps[pairs.other])
        seen_ids = np.append(seen_ids, sampled_ids[its_samples[pairs.own]])
        seen_ns = np.append(seen_ns, pairs.ns)
    return Sightings(gap_indices, seen_ids, seen_ns)


def _waited_for(
    sample: Sample, calls: Integers, launch_stacks: Integers, sampled_threads: Integers, stacks: Stacks
) -> Integers:
    """Returns the thread that the GPU waited for in each gap, which is normally the one that launched the call.

    Autograd's threads work for the thread that called `backward()`. That is taken to be the sampled thread which
    launches most. A launch counts as autograd's if its thread is never sampled, and its stack is of the backward pass
    or not known.
    """
    focus = sample.focus
    thread_of_shape = focus.values("thread")

    def launches_of(thread: int) -> int:
        return int(focus.values("calls")[focus.shapes & (thread_of_shape == thread)].sum())

    backward_caller = max(sampled_threads, key=launches_of, default=_NO_THREAD)

    threads = thread_of_shape[sample.shapes[calls]]
    backward_ids = [stack_id for stack_id in np.unique(launch_stacks).tolist() if stacks.site(stack_id).is_backward]
    is_autograds = np.isin(launch_stacks, [NO_STACK, *backward_ids]) & ~np.isin(threads, sampled_threads)
    return np.where(is_autograds, backward_caller, threads)
