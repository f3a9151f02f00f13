"""The kinds of memory that `allocations` holds, and the caching allocators that are told apart."""

from enum import StrEnum


class BlockKind(StrEnum):
    """What a block is. Tensors and pool blocks lie within other blocks, so a sum over all kinds counts them twice."""

    DEVICE = "device"
    # Page-locked memory of the host.
    PINNED = "pinned"
    MANAGED = "managed"
    # A stream-ordered allocation, as `cudaMallocAsync` makes.
    POOL = "pool"
    # Memory that a pool has taken from the device, in which its stream-ordered allocations lie.
    POOL_RESERVE = "pool reserve"
    # Physical memory that is mapped into a range of virtual addresses.
    MAPPED = "mapped"
    ARRAY = "array"
    # A block within a segment of PyTorch's, with the size that `torch.cuda.memory_allocated` counts.
    TENSOR = "tensor"


class Allocator(StrEnum):
    """A caching allocator, which takes segments from CUDA and shares them out itself."""

    PYTORCH = "PyTorch"
    XLA = "XLA"
    CUPY = "CuPy"


# One number for a block's *heap*, from its process and its device. The two numbers below any device's stand for
# pinned memory and for a device that is not known. Failures have the same columns, and so the same numbers.
HEAP_KEY_SQL = f"""((process::BIGINT << 32)
                    + CASE WHEN kind = '{BlockKind.PINNED}' THEN 0 ELSE coalesce(device + 2, 1) END)"""
