"""The findings about communication: a late rank, many small collectives, and whatever else no computation hides.

The three share out the loop's exposed communication in that order, so that no time is promised twice.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.communication.calls import Calls, all_calls
from cudaprof.analysis.communication.lateness import LateRank, find_late_rank
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.budget import Account, Cause
from cudaprof.analysis.findings.finding import Blame, Suggestion
from cudaprof.analysis.findings.host import launched_singly
from cudaprof.analysis.findings.late_line import late_cause
from cudaprof.analysis.findings.replay import Replay
from cudaprof.analysis.findings.sample import Sample
from cudaprof.results.units import counted, duration, size
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask, Times
from cudaprof.trace.collectives import ENDING_TOGETHER, CollectiveKind

# Below this size, latency takes most of a collective's time on NVLink or InfiniBand.
_SMALL_BYTES = 256 << 10
# It takes this many small collectives in a step that could each join the one before.
_LEAST_MERGEABLE = 4
# The evidence gives the waiting only if it is known for this share of the calls' time.
_LEAST_MATCHED_SHARE = 0.9
_MERGEABLE_KINDS = (*ENDING_TOGETHER, CollectiveKind.BROADCAST, CollectiveKind.REDUCE)


def from_communication(account: Account, replay: Replay, progress: Progress) -> Iterator[Suggestion]:
    sample = account.sample
    if not sample.is_communication.any():
        return
    calls = all_calls(sample.trace, progress)
    ours = _of_sample(sample, calls)
    waiting_ns = sample.per_step(np.maximum(_numbers(ours, "waiting_ns") - _numbers(ours, "hidden_ns"), 0))
    left_ns = float(account.budget[Cause.COMMUNICATION])

    late = find_late_rank(sample.trace, calls, _in_steps(sample, calls), progress)
    if late:
        yield _late_rank(sample, late, progress)
        left_ns -= waiting_ns
    if small := _small_collectives(account, replay, ours):
        yield small
        left_ns -= small.saving_ns
    if left_ns > 0:
        transfer_ns = left_ns if late else left_ns - waiting_ns
        is_known = _knows_waiting(sample, ours, sample.is_communication)
        yield _not_hidden(account, left_ns, transfer_ns, waiting_ns if is_known else None)


def _in_steps(sample: Sample, calls: Calls) -> Mask:
    starts = calls.rows["start_ns"].to_numpy()
    return sample.steps.overlap(Intervals(starts, starts + 1)) > 0


def _of_sample(sample: Sample, calls: Calls) -> pa.Table:
    """Returns a row of `calls` for each of the sample's calls. It is all null for one that is not NCCL's."""
    focus = sample.focus
    followed = [(party.process, party.device) == (focus.process, focus.device) for party in calls.parties]
    rows = calls.rows.filter(pa.array(np.array(followed, bool)[calls.rows["party"].to_numpy()]))
    starts = pa.array(sample.work.starts, mask=~sample.is_communication)
    return rows.take(pc.index_in(starts, rows["start_ns"].combine_chunks()))


def _numbers(rows: pa.Table, column: str) -> Times:
    return np.asarray(rows[column].fill_null(0).to_numpy())


def _knows_waiting(sample: Sample, ours: pa.Table, marked: Mask) -> bool:
    """Tells whether nearly all the time of the marked calls is in those that were matched on all their ranks."""
    is_known = ours["waiting_ns"].is_valid().to_numpy() & ~ours["lacks_ranks"].fill_null(True).to_numpy()
    lengths = sample.work.lengths
    return bool(lengths[marked & is_known].sum() >= _LEAST_MATCHED_SHARE * lengths[marked].sum())


def _late_rank(sample: Sample, late: LateRank, progress: Progress) -> Suggestion:
    delay_ns = min(late.delay_ns / len(sample.steps), sample.step_ns)
    evidence = f"The others wait {duration(delay_ns)} {sample.each_step} for {late.party} in their collectives."
    if late.also:
        evidence += f" {counted(len(late.also), 'other rank is', 'other ranks are')} late too."
    cause = late_cause(sample.trace, late, progress)
    remedy = "Give the ranks equal work. If it is equal, check that rank's GPU for throttling or for other users."
    if cause and cause.idles:
        remedy = "Move what only that rank's host does out of the step, or let it load its data ahead."
    return Suggestion(
        "late_rank",
        "One rank is late",
        delay_ns,
        evidence,
        remedy,
        sample.example(late.witness_calls),
        culprit=cause.culprit if cause else None,
        accusation=cause.sentence if cause else "",
    )


def _small_collectives(account: Account, replay: Replay, ours: pa.Table) -> Suggestion | None:
    """Suggests merging small collectives that follow one another.

    If a matrix kernel lies between two, the second mostly needs the first's result, as in tensor parallelism.
    """
    sample = account.sample
    sizes = _numbers(ours, "bytes")
    is_small = pc.is_in(ours["kind"], pa.array(_MERGEABLE_KINDS, pa.string())).to_numpy()
    is_small = is_small & (sizes > 0) & (sizes < _SMALL_BYTES)
    mergeable = _follows_its_like(sample, is_small, _numbers(ours, "communicator"))
    if sample.per_step(mergeable) < _LEAST_MERGEABLE:
        return None

    # Waiting for a late rank would only move to the merged collective.
    transfer_share = _numbers(ours, "transfer_ns") / np.maximum(sample.work.lengths, 1)
    loses_host_time = mergeable & launched_singly(sample) & (replay.host_ns < account.gaps.long_ns)
    saving_ns = replay.saving_ns(
        gpu_ns=replay.gpu_ns - np.where(mergeable, transfer_share * sample.own_ns, 0),
        host_ns=np.where(loses_host_time, 0, replay.host_ns),
    )
    waiting = "without their waiting" if _knows_waiting(sample, ours, mergeable) else "with any waiting"
    evidence = (
        f"{counted(round(sample.per_step(mergeable)), 'collective')} of typically {size(np.median(sizes[mergeable]))}"
        f" follow another small one {sample.each_step}, and take"
        f" {duration(sample.per_step(_numbers(ours, 'transfer_ns')[mergeable]))} {waiting}."
    )
    remedy = "Put their tensors into one buffer and send that once, or use larger buckets. Each call pays the latency."
    example = sample.example(sample.work[mergeable])
    blame = Blame.on_work(mergeable, sample.work.lengths)
    return Suggestion("small_collectives", "Many small collectives", saving_ns, evidence, remedy, example, blame)


def _follows_its_like(sample: Sample, marked: Mask, communicators: Times) -> Mask:
    """Marks the marked calls that follow another in their step and communicator, with no matrix kernel between."""
    products_so_far = np.cumsum(sample.focus.roles.matrix[sample.labels] & sample.is_kernel)
    calls = np.flatnonzero(marked)
    calls = calls[np.argsort(communicators[calls], kind="stable")]
    is_like_last = np.diff(communicators[calls]) == 0
    is_like_last &= (np.diff(products_so_far[calls]) == 0) & (np.diff(sample.step_of_call[calls]) == 0)
    return np.isin(np.arange(len(sample)), calls[1:][is_like_last])


def _not_hidden(account: Account, exposed_ns: float, transfer_ns: float, waiting_ns: float | None) -> Suggestion:
    """The other two findings leave `exposed_ns` of the exposed communication, or `transfer_ns` without waiting."""
    sample = account.sample
    communicates = sample.is_communication
    label = sample.label_with_most(np.where(communicates, sample.own_ns, 0))
    evidence = (
        f"Kernels communicate for {duration(account.budget[Cause.COMMUNICATION])} {sample.each_step} with no"
        f" computation beside them, mostly {sample.short_name(label)}."
    )
    remedy = "communicate on another stream while the next part is computed, or send fewer bytes."
    if waiting_ns is None:
        evidence += " That includes any time spent waiting for another rank."
        remedy = f"See in the ranks view whether one rank is late. If none is, {remedy}"
    else:
        evidence += f" Of that, {duration(waiting_ns)} is waiting for other ranks."
        remedy = remedy.capitalize()
    if transfer_ns < exposed_ns / 2:
        remedy = "Even out the ranks' work, or compute while they wait. In a pipeline, use more micro-batches."
    computing = sample.work[sample.is_kernel & ~communicates].merged()
    computing_ns = sample.per_step(computing.lengths - sample.work[communicates].overlap(computing))
    example = sample.example(sample.work[communicates])
    # Even with no computation to hide behind, a smaller data type can halve the transfer.
    saving_ns = max(min(exposed_ns, computing_ns), transfer_ns / 2)
    blame = Blame.on_work(communicates, sample.own_ns)
    return Suggestion("communication", "Communication is not hidden", saving_ns, evidence, remedy, example, blame)
