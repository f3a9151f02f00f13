"""The findings about copies.

Each rule gets a loop's `Account` of time by cause, and a `Replay` that predicts what a change would save.
"""

from collections.abc import Iterator

import numpy as np

from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.finding import Blame, Blamed, Suggestion
from cudaprof.analysis.findings.gaps import TINY_COPY_BYTES
from cudaprof.analysis.findings.host import MANY, are_many, launched_singly
from cudaprof.analysis.findings.replay import Replay
from cudaprof.analysis.findings.sample import Device, Sample
from cudaprof.results.units import Unit, counted, duration, show, size
from cudaprof.trace.arrays import Mask

# Nearly every program copies a little, so some rules report copies only if they cost at least this share of the time.
_LEAST_COPY_SHARE = 0.1


def _pinned_bytes_per_ns(device: Device) -> int:
    """Returns what pinned memory reaches over the PCIe link that came with the device's architecture."""
    if device.major >= 9:
        return 50
    if device.major == 8:
        return 25
    return 12


def _between_device_and(sample: Sample, memory: str) -> Mask:
    """Marks the larger copies between the device and this kind of host memory."""
    has_one_side = sample.where("source_memory", memory) ^ sample.where("target_memory", memory)
    return np.asarray(has_one_side & sample.is_copy & (sample.bytes >= TINY_COPY_BYTES))


def _exposed_ns(sample: Sample, calls: Mask, hiding: Mask) -> float:
    """Returns the time in a step in which any of the `calls` runs, and none of the `hiding` ones."""
    running = sample.work[calls].merged()
    return sample.per_step(running.lengths - sample.work[hiding].overlap(running))


def tiny_copies(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Suggests merging many small copies.

    A small download that the host waits for is left to `host.synchronization`.
    """
    sample = account.sample
    gaps = account.gaps
    is_awaited = sample.where("direction", "DtoH") & np.append(gaps.follows_wait[1:], True)
    tiny = sample.is_copy & (sample.bytes < TINY_COPY_BYTES) & launched_singly(sample) & ~is_awaited
    if not are_many(sample, tiny):
        return
    loses_host_time = tiny & (replay.host_ns < gaps.long_ns)
    saving_ns = replay.saving_ns(
        gpu_ns=np.where(tiny, 0, replay.gpu_ns),
        between_ns=np.where(tiny, 0, replay.between_ns),
        host_ns=np.where(loses_host_time, 0, replay.host_ns),
        restart_ns=np.where(loses_host_time, 0, replay.restart_ns),
    )
    evidence = (
        f"{counted(round(sample.per_step(tiny)), 'copy', 'copies')} {sample.each_step} move under"
        f" {size(TINY_COPY_BYTES)} each, {size(sample.per_step(sample.bytes[tiny]))} in all."
    )
    remedy = "Gather the data in one buffer and copy that once, or keep it on the device."
    example = sample.example(sample.work[tiny])
    blame = Blame(Blamed.WORK, tiny)
    yield Suggestion("tiny_copies", "Many tiny copies", saving_ns, evidence, remedy, example, blame)


def pageable_copies(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    pageable = _between_device_and(sample, "pageable")
    # A single upload or download is quicker than pinning its memory would be.
    if not pageable.any() or not (sample.loop or pageable.sum() >= MANY):
        return
    speed = _pinned_bytes_per_ns(sample.device)
    staging_ns = account.gaps.staging_ns
    saving_ns = replay.saving_ns(
        gpu_ns=np.where(pageable, np.minimum(replay.gpu_ns, sample.bytes / speed), replay.gpu_ns),
        restart_ns=replay.restart_ns - staging_ns,
    )
    moved = sample.per_step(sample.bytes[pageable])
    taken_ns = max(sample.per_step(sample.work.lengths[pageable]) + sample.per_step(staging_ns), 1)
    evidence = (
        f"{size(moved)} {sample.each_step} go through pageable host memory, in {duration(taken_ns)} at"
        f" {show(1e9 * moved / taken_ns, Unit.BANDWIDTH)}. Such a copy also blocks the CPU."
    )
    remedy = (
        "Keep the data on the device, or pin the host buffer with cudaMallocHost. In PyTorch, use pin_memory=True and "
        "non_blocking=True."
    )
    example = sample.example(sample.work[pageable])
    blame = Blame.on_work(pageable, sample.bytes)
    yield Suggestion("pageable_copies", "Copies from pageable memory", saving_ns, evidence, remedy, example, blame)


def no_overlap(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Suggests running pinned copies beside kernels.

    Uploads, kernels and downloads each have their own engine, so at best only the longest of the three counts.
    """
    sample = account.sample
    pinned = _between_device_and(sample, "pinned")
    exposed_ns = _exposed_ns(sample, pinned, sample.is_kernel)
    already_overlap = 2 * exposed_ns < sample.per_step(sample.work.lengths[pinned])
    if already_overlap or pinned.sum() <= 2:
        return
    uploads = pinned & sample.where("direction", "HtoD")
    downloads = pinned & ~uploads
    alone_ns = _exposed_ns(sample, sample.is_kernel, pinned)
    longest_ns = max(alone_ns, *(_exposed_ns(sample, copies, sample.is_kernel) for copies in (uploads, downloads)))
    saving_ns = exposed_ns + alone_ns - longest_ns
    # Within a step, the first chunk's upload and the last one's download have nothing to hide behind.
    chunks = min(sample.per_step(uploads), sample.per_step(downloads))
    if chunks >= 2:
        saving_ns *= 1 - 1 / chunks
    if saving_ns < _LEAST_COPY_SHARE * account.elapsed_ns:
        return
    evidence = (
        f"Pinned copies run for {duration(exposed_ns)} {sample.each_step} with no kernel beside them, and kernels for"
        f" {duration(alone_ns)} with no copy."
    )
    remedy = "Copy the next batch on a second stream while this one is computed."
    example = sample.example(sample.work[pinned])
    blame = Blame.on_work(pinned, sample.work.lengths)
    yield Suggestion("no_overlap", "Copies and kernels take turns", saving_ns, evidence, remedy, example, blame)


def migrations(account: Account, replay: Replay) -> Iterator[Suggestion]:
    """Reports the time in which managed memory moves.

    A kernel waits for the pages that it touches, so this time counts even while a kernel runs.
    """
    sample = account.sample
    migrating = sample.where("direction", "UM_HtoD") | sample.where("direction", "UM_DtoH")
    moving_ns = sample.per_step(sample.work[migrating].merged().lengths)
    if moving_ns < _LEAST_COPY_SHARE * account.elapsed_ns:
        return
    evidence = (
        f"{size(sample.per_step(sample.bytes[migrating]))} of managed memory {sample.each_step} move between the host"
        f" and the device, in {duration(moving_ns)}."
    )
    remedy = "Keep the host from touching it in the loop, or move it ahead of time with cudaMemPrefetchAsync."
    example = sample.example(sample.work[migrating].merged())
    # A migration has no launch. The kernels that it holds up are those that touch the memory.
    blame = Blame.on_work(sample.is_kernel, sample.work[migrating].overlap(sample.work))
    yield Suggestion("migration", "Managed memory migrates", moving_ns, evidence, remedy, example, blame)


def device_copies(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    within = (sample.where("direction", "DtoD") | sample.where("kind", "memset")) & (sample.bytes >= TINY_COPY_BYTES)
    saving_ns = replay.saving_if_quicker(within.astype(float))
    if saving_ns < _LEAST_COPY_SHARE * account.elapsed_ns:
        return
    evidence = (
        f"{size(sample.per_step(sample.bytes[within]))} {sample.each_step} are copied or set within the device, in"
        f" {duration(sample.per_step(sample.work.lengths[within]))}."
    )
    remedy = "Swap the buffers instead of copying one into the other, or let a kernel write where the data is needed."
    example = sample.example(sample.work[within])
    blame = Blame.on_work(within, sample.work.lengths)
    yield Suggestion("device_copies", "Copies within the device", saving_ns, evidence, remedy, example, blame)


RULES = (tiny_copies, pageable_copies, no_overlap, migrations, device_copies)
