"""The findings that follow from kernels' names, times and launch configurations.

A *label* numbers a kernel's name. Calls that differ only in their times share a *shape*.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.analysis.events.families import is_users, named_like
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.finding import Blame, Suggestion
from cudaprof.analysis.findings.host import TINY_KERNEL_NS
from cudaprof.analysis.findings.replay import Replay
from cudaprof.analysis.findings.sample import Sample
from cudaprof.results.units import counted, duration
from cudaprof.trace.arrays import Mask

LOW_OCCUPANCY_PERCENT = 25
ENOUGH_OCCUPANCY_PERCENT = 50
_MOST_KERNELS = 2
_CPP_SIGNATURE = r"[(<]"
# A multiprocessor needs about this many threads to stay busy. A grid with a quarter of them is too small.
_THREADS_TO_HIDE_LATENCY = 512
_FEW_THREADS = 0.25
# A grid is also too small if its blocks reach at most this share of the multiprocessors.
_FEW_MULTIPROCESSORS = 0.5
_OCCUPANCY_REMEDIES = {
    "registers": "Use fewer registers: by __launch_bounds__ or less unrolling, or in Triton by more warps for a block.",
    "barriers": "Use fewer barriers, with numbers that are known when compiling, or larger blocks.",
    "shared memory": "Use less shared memory for each block, or more threads that share it.",
}
# The names of cuBLAS's, cuDNN's and CUTLASS's kernels that multiply in FP32, without tensor cores.
_FP32_PRODUCT = r"sgemm|scudnn|f32f32_f32f32_f32.*ffma"
# Major versions of the compute capability.
_FIRST_WITH_TENSOR_CORES = 7
_FIRST_WITH_TF32 = 8
# The share of an FP32 product's time that tensor cores save. Data-centre GPUs have far quicker tensor cores.
_SAVED_IN_DATA_CENTRES = 0.85
_SAVED_ELSEWHERE = 0.5


def _share_alone(sample: Sample) -> NDArray[np.float64]:
    """Returns the share of each kernel's time in which no other ran. Concurrent kernels fill the device together."""
    kernels = sample.work[sample.is_kernel]
    busy_until = np.maximum.accumulate(np.append(sample.span.start_ns, kernels.ends))[:-1]
    shared = Intervals(kernels.starts, np.minimum(kernels.ends, busy_until))
    shared_ns = shared[shared.lengths > 0].overlap(sample.work)
    return np.where(sample.is_kernel, 1 - shared_ns / np.maximum(sample.work.lengths, 1), 0)


class _Grids:
    """How far each call's launch configuration fills the device. Arrays have an entry for each call."""

    def __init__(self, sample: Sample) -> None:
        focus = sample.focus
        self.multiprocessors = sample.device.multiprocessors
        self.blocks = focus.blocks[sample.shapes]
        self.threads = (focus.values("block_x") * focus.values("block_y") * focus.values("block_z"))[sample.shapes]
        self.occupancy = np.asarray(focus.work.shapes["occupancy_percent"].fill_null(100))[sample.shapes]

        share_of_multiprocessors = self.blocks / max(self.multiprocessors, 1)
        share_of_threads = share_of_multiprocessors * self.threads / _THREADS_TO_HIDE_LATENCY
        has_few_threads = (self.threads > 0) & (share_of_threads <= _FEW_THREADS)
        # With a low occupancy, the fault is that and not the grid.
        has_few_threads &= self.occupancy >= ENOUGH_OCCUPANCY_PERCENT
        self.used_share = np.where(
            has_few_threads, np.minimum(share_of_threads, share_of_multiprocessors), share_of_multiprocessors
        )
        is_known = (self.blocks > 0) & (self.multiprocessors > 0)
        self.is_small = is_known & ((self.used_share <= _FEW_MULTIPROCESSORS) | has_few_threads)


def _tunable(sample: Sample) -> Mask:
    """Marks the user's own kernels whose launch configuration is worth changing."""
    focus = sample.focus
    is_users_kernel = sample.is_kernel & is_users(focus.names)[sample.labels] & ~sample.is_communication
    # A matrix kernel trades occupancy for large tiles on purpose, and a tiny kernel is mostly its launch.
    is_matrix = focus.roles.matrix[sample.labels]
    return np.asarray(is_users_kernel & ~is_matrix & (sample.work.lengths >= 2 * TINY_KERNEL_NS))


def small_grids(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    grids = _Grids(sample)
    is_small = _tunable(sample) & grids.is_small
    if not is_small.any():
        return
    unused = _share_alone(sample) * (1 - grids.used_share)
    for calls, worst in _worst_kernels(sample, np.where(is_small, unused, 0)):
        evidence = (
            f"{_runs_for(sample, calls)} with {counted(int(grids.blocks[worst]), 'block')} of"
            f" {counted(int(grids.threads[worst]), 'thread')}, on {grids.multiprocessors} multiprocessors."
        )
        remedy = "Split its work into more blocks, or run other kernels beside it on other streams."
        saving_ns = replay.saving_if_quicker(np.where(calls, unused, 0))
        example = sample.example(sample.work[calls])
        blame = Blame.on_work(calls, sample.work.lengths)
        yield Suggestion("small_grid", "A grid too small for the device", saving_ns, evidence, remedy, example, blame)


def _holds_tiles(sample: Sample) -> Mask:
    """Marks the kernels that are not C++ and are limited by registers.

    A Triton kernel keeps whole tiles in registers, so that each warp has many loads under way and few warps suffice.
    """
    limiters = sample.focus.work.shapes["limiter"]
    is_limited_by_registers = np.asarray(pc.equal(limiters, "registers").fill_null(False))[sample.shapes]
    return np.asarray(is_limited_by_registers & ~named_like(sample.focus.names, _CPP_SIGNATURE)[sample.labels])


def low_occupancy(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    grids = _Grids(sample)
    is_low = _tunable(sample) & ~grids.is_small & (grids.occupancy <= LOW_OCCUPANCY_PERCENT)
    has_counters = sample.headroom < 1
    is_low &= has_counters | ~_holds_tiles(sample)
    if not is_low.any():
        return
    shortfall = _share_alone(sample) * np.minimum(1 - grids.occupancy / ENOUGH_OCCUPANCY_PERCENT, sample.headroom)
    for calls, worst in _worst_kernels(sample, np.where(is_low, shortfall, 0)):
        limiter = sample.focus.work.shapes["limiter"][int(sample.shapes[worst])].as_py()
        percent = grids.occupancy[worst]
        evidence = f"{_runs_for(sample, calls)} at a theoretical occupancy of {percent:.3g}%, limited by {limiter}."
        remedy = _OCCUPANCY_REMEDIES.get(limiter, "Choose a block size of 128 to 512 threads.")
        remedy += " This helps only if the kernel waits for memory or for its own results."
        saving_ns = replay.saving_if_quicker(np.where(calls, shortfall, 0))
        example = sample.example(sample.work[calls])
        blame = Blame.on_work(calls, sample.work.lengths)
        yield Suggestion("low_occupancy", "Low occupancy", saving_ns, evidence, remedy, example, blame)


def _worst_kernels(sample: Sample, lost_share: NDArray[np.float64]) -> Iterator[tuple[Mask, int]]:
    """Yields for each of the kernels that lose most time: a mask of its calls that lose any, and its worst call."""
    lost_ns = lost_share * sample.work.lengths
    by_label = np.bincount(sample.labels, lost_ns)
    for label in np.argsort(-by_label)[:_MOST_KERNELS]:
        if by_label[label] > 0:
            calls = (sample.labels == label) & (lost_ns > 0)
            yield calls, int(np.where(calls, lost_ns, 0).argmax())


def _runs_for(sample: Sample, calls: Mask) -> str:
    name = sample.short_name(int(sample.labels[calls.argmax()]))
    return f"{name} runs for {duration(sample.per_step(sample.work.lengths[calls]))} {sample.each_step}"


def fp32_products(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    names = sample.focus.names
    device = sample.device
    products = (named_like(names, _FP32_PRODUCT) & ~is_users(names))[sample.labels] & sample.is_kernel
    if device.major < _FIRST_WITH_TENSOR_CORES or not products.any():
        return
    is_for_data_centres = device.minor == 0 and device.major < 12  # V100, A100, H100 and B200, but not RTX 50.
    saved = _SAVED_IN_DATA_CENTRES if is_for_data_centres else _SAVED_ELSEWHERE
    # However quick the arithmetic, a kernel takes at least as long as a tiny kernel.
    beyond_launch = np.maximum(1 - TINY_KERNEL_NS / np.maximum(sample.work.lengths, 1), 0)
    saving_ns = replay.saving_if_quicker(np.where(products, saved * beyond_launch, 0))
    evidence = (
        f"Matrix products run in FP32 for {duration(sample.per_step(sample.work.lengths[products]))}"
        f" {sample.each_step}, and leave the GPU's tensor cores unused."
    )
    remedy = "If less precision will do, use FP16. In PyTorch, that is torch.autocast."
    if device.major >= _FIRST_WITH_TF32:
        remedy = (
            "If less precision will do, use TF32 or BF16. In PyTorch, that is "
            'torch.set_float32_matmul_precision("high") or torch.autocast; in cuBLAS, CUBLAS_TF32_TENSOR_OP_MATH.'
        )
    example = sample.example(sample.work[products])
    blame = Blame.on_work(products, sample.work.lengths)
    yield Suggestion("fp32_matmul", "Matrix products without tensor cores", saving_ns, evidence, remedy, example, blame)


RULES = (small_grids, low_occupancy, fp32_products)
