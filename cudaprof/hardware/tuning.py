"""The best block size for a kernel, and the smallest change that would raise its occupancy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cudaprof.hardware.architectures import Architecture
from cudaprof.hardware.occupancy import WARP_THREADS, Occupancy, occupancy

MOST_THREADS = 1024
MOST_REGISTERS = 255
MOST_BARRIERS = 16
_USUAL_THREADS = 256
_FEWEST_REGISTERS = 16


@dataclass(frozen=True)
class BlockNeeds:
    """What one block takes. `block` counts its threads, `registers` is per thread, and `shared` is in bytes."""

    block: int
    registers: int
    shared: int
    barriers: int = 0

    def occupancy(self, architecture: Architecture) -> Occupancy:
        return occupancy(architecture, self.block, self.registers, self.shared, self.barriers)


def best_block(architecture: Architecture, needs: BlockNeeds, most_threads: int = MOST_THREADS) -> int:
    """Returns the block size with the highest occupancy. A tie goes to the size closest to `_USUAL_THREADS`."""

    def merit(threads: int) -> tuple[float, int]:
        reached = replace(needs, block=threads).occupancy(architecture)
        return reached.occupancy_percent, -abs(threads - _USUAL_THREADS)

    return max([most_threads, *range(WARP_THREADS, most_threads, WARP_THREADS)], key=merit)


def occupancy_advice(architecture: Architecture, needs: BlockNeeds) -> str | None:
    """Describes the smallest change that raises occupancy. None if occupancy is full, or no single change helps."""
    percent = needs.occupancy(architecture).occupancy_percent
    for condition, changed in _changes(architecture, needs):
        better = changed.occupancy(architecture).occupancy_percent
        if better > percent:
            blocks = f" with {needs.block}-thread blocks" if changed.block == needs.block else ""
            return f"{condition}, occupancy rises to {better:.3g}%{blocks}."
    return None


def _changes(architecture: Architecture, needs: BlockNeeds) -> Iterator[tuple[str, BlockNeeds]]:
    """Yields each change to try, in words and as new needs. For each resource, the smallest change comes first."""
    for registers in range(needs.registers, _FEWEST_REGISTERS, -1):
        yield f"At {registers} registers", replace(needs, registers=registers)
    step = architecture.shared_step_bytes
    most_shared = min(needs.shared, architecture.shared_bytes) // step * step
    for shared in range(most_shared, 0, -step):
        yield f"At {shared:,} bytes of shared memory", replace(needs, shared=shared)
    for barriers in range(needs.barriers, 1, -1):
        yield f"At {barriers} barriers", replace(needs, barriers=barriers)
    if needs.barriers:
        yield "At 1 barrier", replace(needs, barriers=1)
    best = best_block(architecture, needs)
    yield f"With {best}-thread blocks", replace(needs, block=best)


def curves(architecture: Architecture, needs: BlockNeeds) -> dict[str, dict[int, float]]:
    """Returns, for each field of `needs`, the occupancy at each of its values while the other fields stay fixed."""
    most_shared = architecture.shared_bytes - architecture.reserved_shared_bytes
    ranges = {
        "block": range(WARP_THREADS, MOST_THREADS + 1, WARP_THREADS),
        "registers": range(1, MOST_REGISTERS + 1),
        "shared": range(0, most_shared + 1, architecture.shared_step_bytes),
        "barriers": range(MOST_BARRIERS + 1),
    }
    return {
        key: {value: replace(needs, **{key: value}).occupancy(architecture).occupancy_percent for value in values}
        for key, values in ranges.items()
    }


def occupancy_text(architecture: Architecture, needs: BlockNeeds) -> str:
    """Says what the occupancy is, what limits it, and what would raise it."""
    reached = needs.occupancy(architecture)
    text = f"Occupancy {reached.occupancy_percent:.3g}%"
    if reached.occupancy_percent < 100:
        text += f", limited by {reached.limiter}"
    if reached.blocks_per_sm:
        text += f". Blocks: {reached.blocks_per_sm} per multiprocessor."
    else:
        text += ". Blocks: none fits, so it cannot launch."
    advice = occupancy_advice(architecture, needs)
    return f"{text} {advice}" if advice else text
