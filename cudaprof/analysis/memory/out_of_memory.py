"""Explains an out-of-memory error: what was asked for, what held the memory, and the likeliest remedy."""

from dataclasses import dataclass
from enum import StrEnum

from cudaprof.analysis.memory import fragmentation
from cudaprof.analysis.memory.categories import Category
from cudaprof.analysis.memory.failures import Failure, errors_of, is_spare_workspace, refusals_of
from cudaprof.analysis.memory.growth import Growth, growth_of
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.holdings import HeldByLine, Holding, Holdings, holdings_at, lines_of
from cudaprof.analysis.memory.room import error_of_loop, free_bytes, shows_imposed_limit
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.results.units import size
from cudaprof.system.progress import Progress
from cudaprof.trace.memory import Allocator
from cudaprof.trace.trace import Trace

# Growth, other processes or stranded memory are the cause only if they take at least this share.
_TELLING_SHARE = 0.1
_CATEGORY_REMEDIES = {
    Category.ACTIVATIONS: (
        "Use a smaller batch with gradient accumulation, activation checkpointing or mixed precision. Without a "
        "backward pass, run under torch.no_grad()."
    ),
    Category.PARAMETERS: "Keep the weights in a smaller type, or shard them across GPUs.",
    Category.GRADIENTS: "Train fewer parameters, or shard the gradients across GPUs, as FSDP does.",
    Category.OPTIMISER_STATE: "Use an optimiser with less state, such as an 8-bit one, or shard it, as FSDP does.",
}
_POOL_REMEDIES = {
    Allocator.XLA: "Use a smaller batch, delete the arrays that are no longer needed, or donate them to jax.jit.",
    Allocator.CUPY: "Delete the arrays that are no longer needed, so that CuPy's pool can reuse their memory.",
}
# What sets the most that an allocator may take from the GPU.
_LIMIT_SETTINGS = {
    Allocator.PYTORCH: "torch.cuda.set_per_process_memory_fraction",
    Allocator.XLA: "XLA_PYTHON_CLIENT_MEM_FRACTION",
    Allocator.CUPY: "CUPY_GPU_MEMORY_LIMIT",
}


class Cause(StrEnum):
    WORKSPACE = "workspace"
    GROWTH = "growth"
    LARGE_REQUEST = "large_request"
    OTHER_PROCESSES = "other_processes"
    FRAGMENTATION = "fragmentation"
    LIMIT = "limit"
    FULL = "full"


@dataclass(frozen=True, eq=False)
class OutOfMemory:
    """A heap's last out-of-memory error, of `count` in all. `asker` is the line that made the request."""

    failure: Failure
    count: int
    asker: HeldByLine
    usage: Usage
    free_bytes: int | None
    # Whether the device had room, so that a limit on the process refused the request.
    is_limited: bool
    # Whether the process went on to allocate, and so had caught the error.
    is_caught: bool
    holdings: Holdings
    cause: Cause
    remedy: str


def out_of_memory(trace: Trace, heap: Heap, range_name: str | None, progress: Progress) -> OutOfMemory | None:
    """Explains the heap's last error, also one that the program caught, or returns None if it had none."""
    errors = errors_of(trace, heap, progress) or refusals_of(trace, heap, progress)
    if not errors:
        return None
    failure = errors[-1]
    growth = growth_of(trace, heap, range_name, progress)
    if growth and not error_of_loop(trace, heap, growth, progress):
        growth = None
    stranded = fragmentation.fragmentation_at(trace, heap, failure.time_ns, progress)
    usage = usage_at(trace, heap, failure.time_ns, progress)
    holdings = holdings_at(trace, heap, failure.time_ns, progress)
    cause, remedy = _diagnosis(failure, usage, holdings, growth, stranded.stranded_bytes if stranded else 0)
    is_caught = bool(heap.allocated.starts[-1:].max(initial=failure.time_ns) > failure.time_ns)
    if is_spare_workspace(heap, failure):
        cause = Cause.WORKSPACE
        remedy = "None is needed. cuDNN tried an algorithm whose workspace did not fit, and took another."
    (asker,) = lines_of(heap, [Holding(failure.stack_id, category=None, bytes=failure.requested_bytes or 0)])
    return OutOfMemory(
        failure=failure,
        count=len(errors),
        asker=asker,
        usage=usage,
        free_bytes=free_bytes(failure, usage),
        is_limited=shows_imposed_limit(failure, usage),
        is_caught=is_caught,
        holdings=holdings,
        cause=cause,
        remedy=remedy,
    )


def leak_remedy(heap: Heap, growth: Growth) -> str:
    """Says how to stop the growth of its largest line."""
    frames = heap.stacks.frames(growth.lines[0].stack_id)
    is_python = any(frame.file and frame.file.endswith(".py") for frame in frames)
    if heap.is_pinned and is_python:
        return (
            "Something keeps each step's pinned arrays. In PyTorch, a copy to the CPU with non_blocking=True makes "
            "one too. Copy without it, or reuse one pinned buffer."
        )
    if heap.counts_tensors and is_python:
        return (
            "Something keeps each step's tensors, and with them any graph that they are part of. Store .item() or "
            ".detach().cpu() of a result, and evaluate under torch.no_grad()."
        )
    if heap.pools:
        return "Drop each step's arrays, or copy them to the host."
    return "Free each block before the next step, or allocate it once, before the loop."


def _diagnosis(
    failure: Failure, usage: Usage, holdings: Holdings, growth: Growth | None, stranded_bytes: int
) -> tuple[Cause, str]:
    """Returns the first cause that explains the failure, and its remedy."""
    heap = holdings.heap
    requested = failure.requested_bytes or 0
    if usage.total_bytes is not None and requested > usage.total_bytes:
        return Cause.LARGE_REQUEST, "That is more than the whole GPU has. Check its shape, or work on it in chunks."
    if growth and growth.is_leak and growth.bytes_in_all >= _TELLING_SHARE * usage.held_bytes:
        where = f"Memory grows by {size(growth.bytes_per_step)} a step, most at {growth.lines[0].name}."
        return Cause.GROWTH, f"{where} {leak_remedy(heap, growth)}"
    is_limited = shows_imposed_limit(failure, usage)
    if not is_limited and (remedy := _others_remedy(requested, usage)):
        return Cause.OTHER_PROCESSES, remedy
    if stranded_bytes >= max(requested, _TELLING_SHARE * usage.held_bytes, 1):
        pieces = f"{size(stranded_bytes)} is reserved and free, but in pieces that are too small."
        return Cause.FRAGMENTATION, f"{pieces} {fragmentation.REMEDY}"
    cause = Cause.FULL
    remedy = _holder_remedy(holdings)
    if requested > usage.allocated_bytes:
        cause = Cause.LARGE_REQUEST
        remedy = "The request is larger than all else that is allocated. Make it smaller, or use chunks."
    if is_limited:
        setting = _LIMIT_SETTINGS[Allocator(failure.allocator or Allocator.PYTORCH)]
        advice = f"Raise the limit on the process, such as {setting}, or use less."
        return Cause.LIMIT, f"{advice} {remedy}".rstrip()
    return cause, remedy


def _others_remedy(requested_bytes: int, usage: Usage) -> str:
    """Returns a remedy if the request would have fitted without other processes, and else ""."""
    others = usage.other_processes_bytes
    holders = "Other processes"
    if others is None:
        others = usage.outside_bytes
        holders = "Other processes, or this one's libraries,"
    if not others or others < max(requested_bytes, _TELLING_SHARE * (usage.total_bytes or 0)):
        return ""
    return f"{holders} hold {size(others)}. End them, or choose another GPU with CUDA_VISIBLE_DEVICES."


def _holder_remedy(holdings: Holdings) -> str:
    """Returns the remedy for whatever holds most."""
    if not holdings.parts:
        return ""
    for allocator, remedy in _POOL_REMEDIES.items():
        if allocator in holdings.heap.pools:
            return remedy
    for category, category_bytes in list(holdings.by_category.items())[:1]:
        if category in _CATEGORY_REMEDIES:
            share = category_bytes / holdings.bytes
            return f"The largest part seems to be {category.label} ({share:.0%}). {_CATEGORY_REMEDIES[category]}"
    return f"Free or shrink what {holdings.by_line[0].name} allocates."
