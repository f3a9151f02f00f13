"""The findings about time in which the GPU is idle.

A *call* is a kernel, copy or memset. Its *gap* is the idle time just before it, and its *label* numbers its name.
Each rule gets a loop's `Account` of time by cause, and a `Replay` that predicts what a change would save.
"""

from collections.abc import Iterator

import numpy as np

from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.budget import Account, Cause
from cudaprof.analysis.findings.finding import Blame, Blamed, Suggestion
from cudaprof.analysis.findings.recording_cost import recording_cost
from cudaprof.analysis.findings.replay import Replay
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.steps.stalls import due_steps, long_stalls, period_of
from cudaprof.analysis.steps.steps import Steps
from cudaprof.results.units import counted, duration
from cudaprof.trace.arrays import Integers, Mask, Times
from cudaprof.trace.filter import Span

ALLOCATION = "allocation"
TINY_KERNEL_NS = 10_000
# Fewer calls in a step than this are not worth a finding about their number.
MANY = 20
# Tiny steps have no room for that many. There, this many calls in all sampled steps are enough.
_MANY_IN_TINY_STEPS = 200
# Even a program that is bound by its GPU loses a few percent between its launches.
_LEAST_LAUNCH_SHARE = 0.1
_LEAST_UNEXPLAINED_SHARE = 0.2
_GAP_IN_A_GRAPH_NS = 1000
# What happens at least this many times per step is worded as happening in each step.
_NEARLY_EVERY_STEP = 0.7
# A value that is read back is made by at most this many calls.
_CALLS_FOR_A_VALUE = 5
# A library that plans for a new shape takes at least this long.
_PLANNING_NS = 5_000_000


def long_host_gaps(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports the host's own work that the GPU waits for. Periodic stalls are left to their own rule."""
    sample = account.sample
    gaps = account.gaps
    usual_ns = gaps.host_ns * account.usual_share
    idle_ns = account.budget[Cause.HOST_GAPS]
    if not idle_ns:
        return
    # The host's work may begin while the GPU is still busy, and then only the work's end shows as a gap.
    saving_ns = replay.saving_ns(
        host_ns=np.maximum(replay.host_ns - usual_ns, 0), restart_ns=np.maximum(replay.restart_ns - usual_ns, 0)
    )
    saving_ns = min(saving_ns + account.trailing_idle_ns, idle_ns)
    evidence = f"The GPU has nothing to do for {duration(idle_ns)} {sample.each_step}, while the CPU does other work."
    remedy = "Do that work while the GPU runs, by launching first and waiting later, or make it quicker."
    example = sample.span
    if sample.per_step(usual_ns) > account.trailing_idle_ns:
        # Name the call before which most of that time lies, and describe those of its gaps that are not short.
        label = sample.label_with_most(usual_ns)
        has_gap_before_label = (sample.labels == label) & (usual_ns > 0)
        longest = has_gap_before_label & (usual_ns >= usual_ns[has_gap_before_label].mean() / 2)
        gap_ns = float(usual_ns[longest].mean())
        how_often = _how_often(sample, longest, "gap")
        evidence += (
            f" {duration(sample.per_step(usual_ns[longest]))} of that is {how_often} of"
            f" {duration(gap_ns)} before {sample.short_name(label)}."
        )
        remedy = _remedy_for_gaps_before(sample, label, gap_ns) or remedy
        if gaps.follows_wait[longest].mean() > 0.5:
            remedy += " The CPU waits for the GPU just before, as in .item(). Without that, the two could work at once."
        example = sample.example(sample.gaps[longest]) or example
    # Steps that stall are left out, or a checkpoint's line would be blamed for the usual gaps too.
    blame = Blame(Blamed.HOST_TIME, np.where(account.usual_share < 1, 0, usual_ns))
    yield Suggestion("idle", "The GPU waits for the CPU", saving_ns, evidence, remedy, example, blame)


def _how_often(sample: Sample, calls: Mask, noun: str) -> str:
    in_a_step = sample.per_step(calls)
    if in_a_step >= _NEARLY_EVERY_STEP:
        return counted(round(in_a_step), noun)
    return f"a share of {counted(int(calls.sum()), noun)}"


def _remedy_for_gaps_before(sample: Sample, label: int, gap_ns: float) -> str:
    roles = sample.focus.roles
    if roles.upload[label]:
        return (
            "An upload follows, so the CPU may be preparing data. Do that ahead: in PyTorch, with DataLoader workers."
        )
    # Matrix products follow many ordinary gaps too, so only a long gap points at their library.
    if roles.matrix[label] and roles.built_on_demand[label] and gap_ns >= _PLANNING_NS:
        return (
            "If the program itself is not busy there, the library may be planning for each new shape. Pad to a few "
            "sizes, or choose another backend."
        )
    return ""


def periodic_stalls(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports the steps in which the GPU idles for far longer than in the others."""
    loop = account.sample.loop
    if not loop or not account.stalls_ns.any():
        return
    evidence = _stalls_in_words(loop, account.stalls_ns)
    remedy = "Look for checkpoints, logging, evaluation or a new epoch. Do them less often, or in another thread."
    example = _longest_gap_in(account.sample, loop.span(int(account.stalls_ns.argmax())))
    saving_ns = account.budget[Cause.PERIODIC]
    yield Suggestion("periodic_stall", "Some steps stall", saving_ns, evidence, remedy, example, _excess_idle(account))


def _stalls_in_words(loop: Steps, stalls_ns: Times) -> str:
    """Words the periodic or else the long stalls, and then the others. One mean of all would be true of neither."""
    stalled: Integers = np.flatnonzero(stalls_ns)
    if period := period_of(loop, stalls_ns):
        main = stalled[due_steps(loop, stalls_ns, period)[stalled]]
        when = f"Once in {period:,} steps"
    else:
        main = long_stalls(stalls_ns)
        when = f"In {len(main):,} of {loop.steady_count:,} steps"
    words = f"{when}, the GPU is idle for {duration(float(stalls_ns[main].mean()))} longer than usual."
    others = np.setdiff1d(stalled, main)
    if len(others):
        per_step = duration(loop.mean(stalls_ns))
        words += f" With stalls in {counted(len(others), 'other step')}, that comes to {per_step} a step."
    return words


def _excess_idle(account: Account) -> Blame:
    """Blames each line for its mean idle time in the steps that stall, less that in the other steps."""
    sample = account.sample
    stalls = account.stalls_ns[sample.step_numbers] > 0
    stalled_steps = int(stalls.sum())
    other_steps = len(stalls) - stalled_steps
    weights = np.where(stalls, 1 / max(stalled_steps, 1), -1 / max(other_steps, 1))
    return Blame(Blamed.IDLE_TIME, sample.gaps.lengths * weights[sample.step_of_call])


def _longest_gap_in(sample: Sample, step: Span) -> Span:
    inside = (sample.gaps.ends > step.start_ns) & (sample.gaps.ends <= step.end_ns)
    return sample.example(sample.gaps[inside]) or step


def allocation(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports the idle time during which the host allocates or frees memory."""
    sample = account.sample
    calls = sample.allocations
    idle_ns = sample.per_step(account.gaps.allocating_ns * account.usual_share)
    # A run without steps allocates once what it needs.
    if not idle_ns or not (sample.loop or len(calls.times) >= MANY):
        return
    in_steps = calls.times[sample.steps.overlap(calls.times) > 0]
    evidence = (
        f"{counted(max(round(len(in_steps) / len(sample.steps)), 1), 'call')} {sample.each_step} allocate or free"
        f" memory, mostly {calls.commonest}. The GPU is idle for {duration(idle_ns)} during them."
    )
    remedy = "Allocate once, before the loop, or from a pool with cudaMallocAsync."
    example = sample.example(in_steps)
    blame = Blame(Blamed.ALLOCATIONS, account.gaps.allocating_ns * account.usual_share)
    yield Suggestion(ALLOCATION, "Memory is allocated in the loop", idle_ns, evidence, remedy, example, blame)


def synchronization(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Suggests dropping the host's needless waits for the GPU.

    One wait in a step is taken to be needed: the one after which the GPU idles longest.
    """
    sample = account.sample
    # A wait is known by the index of the call that follows it.
    waits = np.flatnonzero(account.gaps.follows_wait)
    count = len(waits) / len(sample.steps)
    if count < (2 if sample.loop else MANY):
        return
    needless = _all_but_longest_of_each_step(sample, replay, waits)
    # A stretch of steps begins on an idle GPU, with or without a wait.
    still_waits = replay.follows_wait.copy()
    still_waits[needless] = sample.begins_stretch[needless]

    # A wait reads a value back if the call before it is a download.
    reads_back = sample.where("direction", "DtoH")[np.maximum(needless - 1, 0)]
    if reads_back.mean() > 0.5:
        kind = "They mostly read a result back, as .item() and .cpu() do."
        remedy = (
            "Keep results on the GPU and read them together, once in a step or less. In PyTorch, avoid .item(), "
            ".cpu(), printing tensors and branching on them."
        )
    else:
        kind = f"They are mostly in {sample.waits.commonest or 'copies that block'}."
        remedy = (
            "Wait once, at the step's end: a stream keeps its order by itself. In PyTorch, upload from pinned memory "
            "with non_blocking=True."
        )
    evidence = (
        f"{round(count):,} waits {sample.each_step} let the GPU run dry, for"
        f" {duration(float(np.median(replay.restart_ns[needless])))} each. {kind}"
    )
    batched = _calls_for_reads(sample, waits, needless[reads_back]) & (replay.host_ns < account.gaps.long_ns)
    saving_ns = replay.saving_ns(follows_wait=still_waits, host_ns=np.where(batched, 0, replay.host_ns))
    example = sample.example(sample.gaps[needless])
    blame = Blame(Blamed.WAITS, np.bincount(needless, minlength=len(sample)))
    yield Suggestion("synchronization", "Needless synchronization", saving_ns, evidence, remedy, example, blame)


def _all_but_longest_of_each_step(sample: Sample, replay: Replay, waits: Integers) -> Integers:
    """Returns these waits, except for the one in each step after which the GPU idles longest."""
    by_step_and_gap = waits[np.lexsort((replay.restart_ns[waits], sample.step_of_call[waits]))]
    is_last_of_step = np.append(np.diff(sample.step_of_call[by_step_and_gap]) > 0, True)
    return np.asarray(by_step_and_gap[~is_last_of_step])


def _calls_for_reads(sample: Sample, waits: Integers, after_reads: Integers) -> Mask:
    """Marks the calls that would disappear if values were read back together.

    These are the downloads and, where a step reads many values, the few calls between two waits that make each value.
    `waits` has the calls that follow a wait, and `after_reads` those that follow a needless download.
    """
    disappears = np.zeros(len(sample), bool)
    disappears[after_reads - 1] = True
    if len(after_reads) >= MANY * len(sample.steps):
        previous_waits = waits[np.maximum(np.searchsorted(waits, after_reads) - 1, 0)]
        calls_since_wait = after_reads - previous_waits
        # The download, at a distance of 1, is marked already.
        for distance in range(2, _CALLS_FOR_A_VALUE + 1):
            is_between = (distance <= calls_since_wait) & (calls_since_wait <= _CALLS_FOR_A_VALUE)
            disappears[after_reads[is_between] - distance] = True
    return disappears


def launch_cost(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Suggests a CUDA graph or fewer kernels where launching holds the GPU up.

    A graph takes away the host's short times between launches, and most of the GPU's pauses.
    """
    sample = account.sample
    idle_ns = account.budget[Cause.LAUNCH]
    single = launched_singly(sample) & sample.is_kernel
    if idle_ns < _LEAST_LAUNCH_SHARE * account.elapsed_ns or not single.any():
        return
    is_short = single & (replay.host_ns < account.gaps.long_ns)
    saving_ns = replay.saving_ns(
        host_ns=np.where(is_short, 0, replay.host_ns),
        between_ns=np.where(single, _GAP_IN_A_GRAPH_NS, replay.between_ns),
    )
    saving_ns = min(saving_ns, idle_ns)
    example = sample.example(sample.gaps[single & (account.gaps.launching_ns > 0)])
    cost = recording_cost(account, replay)
    recording = f" {cost}" if cost else ""

    tiny = single & (sample.work.lengths < TINY_KERNEL_NS)
    if are_many(sample, tiny) and 2 * tiny.sum() > sample.is_kernel.sum():
        evidence = (
            f"{counted(round(sample.per_step(tiny)), 'kernel')} {sample.each_step} take under"
            f" {duration(TINY_KERNEL_NS)}, {duration(sample.per_step(sample.work.lengths[tiny]))} in all."
            f" The GPU idles for {duration(idle_ns)} between launches.{recording}"
        )
        remedy = "Replay them as a CUDA graph, or fuse them into fewer kernels, as torch.compile does."
        blame = Blame(Blamed.WORK, tiny)
        yield Suggestion("tiny_kernels", "Many tiny kernels", saving_ns, evidence, remedy, example, blame)
    else:
        evidence = (
            f"The GPU idles for {duration(idle_ns)} {sample.each_step} between"
            f" {counted(round(sample.per_step(single)), 'launch', 'launches')}, since it finishes each before the next"
            f" arrives.{recording or ' Recording slows launches a little.'}"
        )
        remedy = "Launch less often: use CUDA graphs, torch.compile or a larger batch."
        if 2 * single.sum() < sample.is_kernel.sum():
            remedy = "Most kernels are in graphs already. Capture the others too, or use a larger batch."
        blame = Blame.on_work(single, account.gaps.launching_ns)
        yield Suggestion("idle", "The GPU waits for launches", saving_ns, evidence, remedy, example, blame)


def launched_singly(sample: Sample) -> Mask:
    """Marks the calls that have a launch of their own, unlike those of a graph."""
    _, launch_of_call, calls_of_launch = np.unique(sample.launches.starts, return_inverse=True, return_counts=True)
    return np.asarray((calls_of_launch[launch_of_call] == 1) & sample.has_launch)


def are_many(sample: Sample, calls: Mask) -> bool:
    """Tells whether the marked calls are many enough for a finding.

    If the step itself is tiny, the calls are counted over all sampled steps, and not only per step.
    """
    is_step_tiny = sample.step_ns < MANY * TINY_KERNEL_NS
    return bool(sample.per_step(calls) >= MANY or (is_step_tiny and calls.sum() >= _MANY_IN_TINY_STEPS))


def queued_idle(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports the time in which the GPU idles although its next work has been launched."""
    sample = account.sample
    queued_ns = account.gaps.queued_ns
    idle_ns = account.budget[Cause.QUEUED]
    if not idle_ns:
        return
    label = sample.label_with_most(queued_ns)
    evidence = (
        f"The GPU runs nothing of this process for {duration(idle_ns)} {sample.each_step}, although its next work is"
        f" launched. Mostly that is {sample.short_name(label)}."
    )
    remedy = (
        "See what the stream waits for there: an event on another device, a host function, or another process that "
        "shares the GPU, which nvidia-smi lists."
    )
    delays = Intervals(sample.gaps.ends - queued_ns, sample.gaps.ends)[(sample.labels == label) & (queued_ns > 0)]
    blame = Blame(Blamed.WORK, queued_ns)
    example = sample.example(delays)
    yield Suggestion("queued_idle", "Launched work does not start", idle_ns, evidence, remedy, example, blame)


def unexplained_idle(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports idle time whose cause is not known.

    Even without launch calls to tell why, a GPU that mostly idles is the first thing to know.
    """
    sample = account.sample
    idle_ns = account.budget[Cause.UNKNOWN]
    if sample.has_launch.any() or idle_ns < _LEAST_UNEXPLAINED_SHARE * account.elapsed_ns:
        return
    evidence = (
        f"The GPU runs nothing for {duration(idle_ns)} {sample.each_step}. The trace has no launch calls that would"
        " tell why, so that is the most there is to save."
    )
    remedy = "Record it with cudaprof record, or with the CUDA API traced, to see what the GPU waits for."
    yield Suggestion(
        "idle", "The GPU is idle", idle_ns, evidence, remedy, sample.example(sample.gaps), is_upper_bound=True
    )


RULES = (unexplained_idle, long_host_gaps, periodic_stalls, allocation, synchronization, launch_cost, queued_idle)
