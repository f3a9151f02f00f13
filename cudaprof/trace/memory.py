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
