"""The findings about kernels that their names, times and launch configurations give."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.events.families import is_users, named_like
from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.finding import Suggestion
from cudaprof.analysis.findings.host import TINY_KERNEL_NS
from cudaprof.analysis.findings.intervals import Intervals
from cudaprof.analysis.findings.replay import Replay
from cudaprof.analysis.findings.sample import Sample
from cudaprof.results.units import counted, duration
from cudaprof.trace.arrays import Mask

LOW_OCCUPANCY_PERCENT = 25
ENOUGH_OCCUPANCY_PERCENT = 50
_MOST_KERNELS = 2
# A multiprocessor needs about this many threads to stay busy. A grid with a quarter of them is too small.
_THREADS_TO_HIDE_LATENCY = 512
_FEW_THREADS = 0.25
_OCCUPANCY_REMEDIES = {
    "registers": "Use fewer registers, with __launch_bounds__ or less unrolling.",
    "barriers": "Use fewer barriers, with numbers that are known when compiling, or larger blocks.",
    "shared memory": "Use less shared memory for each block, or more threads that share it.",
}
# The names of cuBLAS's, cuDNN's and CUTLASS's kernels that multiply in FP32, without tensor cores.
_FP32_PRODUCT = r"sgemm|scudnn|f32f32_f32f32_f32.*ffma"
_FIRST_WITH_TENSOR_CORES = 7
_FIRST_WITH_TF32 = 8
# The share of such a product's time that tensor cores save. Those of data-centre GPUs are by far the quicker.
_SAVED_IN_DATA_CENTRES = 0.85
_SAVED_ELSEWHERE = 0.5


def _share_alone(sample: Sample) -> NDArray[np.float64]:
    """Gives the part of each kernel's time in which no other ran. Kernels side by side fill the device together."""
    kernels = sample.work[sample.is_kernel]
    busy_until = np.maximum.accumulate(np.append(sample.span.start_ns, kernels.ends))[:-1]
    shared = Intervals(kernels.starts, np.minimum(kernels.ends, busy_until))
    shared_ns = shared[shared.lengths > 0].overlap(sample.work)
    return np.where(sample.is_kernel, 1 - shared_ns / np.maximum(sample.work.lengths, 1), 0)


def launch_configurations(account: Account, replay: Replay) -> Iterator[Suggestion]:
    sample = account.sample
    focus = sample.focus
    multiprocessors = sample.device.multiprocessors
    # A matrix kernel trades occupancy for large tiles on purpose, and a tiny kernel is mostly its launch.
    tunable = is_users(focus.names)[sample.labels] & ~sample.is_communication & ~focus.roles.matrix[sample.labels]
    tunable &= sample.is_kernel & (sample.work.lengths >= 2 * TINY_KERNEL_NS)
    blocks = focus.blocks[sample.shapes]
    occupancy = np.asarray(focus.work.shapes["occupancy_percent"].fill_null(100))[sample.shapes]
    threads = (focus.values("block_x") * focus.values("block_y") * focus.values("block_z"))[sample.shapes]
    share_of_multiprocessors = blocks / max(multiprocessors, 1)
    share_of_threads = share_of_multiprocessors * threads / _THREADS_TO_HIDE_LATENCY
    has_few_threads = (threads > 0) & (share_of_threads <= _FEW_THREADS) & (occupancy >= ENOUGH_OCCUPANCY_PERCENT)
    used = np.where(has_few_threads, np.minimum(share_of_threads, share_of_multiprocessors), share_of_multiprocessors)
    is_small = tunable & (blocks > 0) & (multiprocessors > 0) & ((used <= 0.5) | has_few_threads)
    is_low = tunable & ~is_small & (occupancy <= LOW_OCCUPANCY_PERCENT)
    if not (is_small | is_low).any():
        return
    alone = _share_alone(sample)

    unused = alone * (1 - used)
    for calls, worst in _worst_kernels(sample, np.where(is_small, unused, 0)):
        evidence = (
            f"{_runs_for(sample, calls)} with {counted(int(blocks[worst]), 'block')} of"
            f" {counted(int(threads[worst]), 'thread')}, on {multiprocessors} multiprocessors."
        )
        remedy = "Split its work into more blocks, or run other kernels beside it on other streams."
        saving_ns = replay.saving_if_quicker(np.where(calls, unused, 0))
        example = sample.example(sample.work[calls])
        yield Suggestion("small_grid", "A grid too small for the device", saving_ns, evidence, remedy, example)

    shortfall = alone * (1 - occupancy / ENOUGH_OCCUPANCY_PERCENT)
    for calls, worst in _worst_kernels(sample, np.where(is_low, shortfall, 0)):
        limiter = focus.work.shapes["limiter"][int(sample.shapes[worst])].as_py()
        evidence = (
            f"{_runs_for(sample, calls)} at a theoretical occupancy of {occupancy[worst]:.3g}%, limited by {limiter}."
        )
        remedy = _OCCUPANCY_REMEDIES.get(limiter, "Choose a block size of 128 to 512 threads.")
        remedy += " This helps only if the kernel waits for memory or for its own results."
        saving_ns = replay.saving_if_quicker(np.where(calls, shortfall, 0))
        example = sample.example(sample.work[calls])
        yield Suggestion("low_occupancy", "Low occupancy", saving_ns, evidence, remedy, example)


def _worst_kernels(sample: Sample, lost_share: NDArray[np.float64]) -> Iterator[tuple[Mask, int]]:
    """Yields, for each kernel that loses most time, its calls that lose any and the one that loses most."""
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
    saved = _SAVED_IN_DATA_CENTRES if device.minor == 0 and device.major < 12 else _SAVED_ELSEWHERE
    # However quick the arithmetic, a kernel takes as long as a tiny one.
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
    yield Suggestion("fp32_matmul", "Matrix products without tensor cores", saving_ns, evidence, remedy, example)


RULES = (launch_configurations, fp32_products)
