"""The best block size for a kernel, and the smallest change that would raise its occupancy."""

from cudaprof.hardware.architectures import Architecture
from cudaprof.hardware.occupancy import WARP_THREADS, occupancy

MOST_THREADS = 1024
MOST_REGISTERS = 255
_USUAL_THREADS = 256
_FEWEST_REGISTERS = 16


def best_block(architecture: Architecture, registers: int, shared_bytes: int, most_threads: int = MOST_THREADS) -> int:
    """Of equally good sizes, the one closest to the usual."""

    def merit(threads: int) -> tuple[float, int]:
        found = occupancy(architecture, threads, registers, shared_bytes)
        return found.occupancy_percent, -abs(threads - _USUAL_THREADS)

    return max([most_threads, *range(WARP_THREADS, most_threads, WARP_THREADS)], key=merit)


def occupancy_advice(architecture: Architecture, threads: int, registers: int, shared_bytes: int) -> str | None:
    """None at full occupancy, and where no one change helps."""
    now = occupancy(architecture, threads, registers, shared_bytes).occupancy_percent
    step, blocks = architecture.shared_step_bytes, f"with {threads}-thread blocks"
    best = best_block(architecture, registers, shared_bytes)
    changes = [
        *((f"At {n} registers", blocks, (threads, n, shared_bytes)) for n in range(registers, _FEWEST_REGISTERS, -1)),
        *(
            (f"At {n:,} bytes of shared memory", blocks, (threads, registers, n))
            for n in range(min(shared_bytes, architecture.shared_bytes) // step * step, 0, -step)
        ),
        (f"With {best}-thread blocks", "", (best, registers, shared_bytes)),
    ]
    for condition, given, launch in changes:
        if (better := occupancy(architecture, *launch).occupancy_percent) > now:
            return f"{condition}, occupancy rises to {better:.3g}% {given}".rstrip() + "."
    return None


def curves(architecture: Architecture, threads: int, registers: int, shared_bytes: int) -> dict[str, dict[int, float]]:
    """The occupancy at each block size, each number of registers and each size of shared memory, the others held."""
    launch = {"block": threads, "registers": registers, "shared": shared_bytes}
    most_shared = architecture.shared_bytes - architecture.reserved_shared_bytes
    ranges = {
        "block": range(WARP_THREADS, MOST_THREADS + 1, WARP_THREADS),
        "registers": range(1, MOST_REGISTERS + 1),
        "shared": range(0, most_shared + 1, architecture.shared_step_bytes),
    }
    return {
        key: {value: occupancy(architecture, *(launch | {key: value}).values()).occupancy_percent for value in values}
        for key, values in ranges.items()
    }


def occupancy_text(architecture: Architecture, threads: int, registers: int, shared_bytes: int) -> str:
    found = occupancy(architecture, threads, registers, shared_bytes)
    limit = f", limited by {found.limiter}" * (found.limiter != "none")
    blocks = f"{found.blocks_per_sm} per multiprocessor" if found.blocks_per_sm else "none fits, so it cannot launch"
    advice = occupancy_advice(architecture, threads, registers, shared_bytes) or ""
    return f"Occupancy {found.occupancy_percent:.3g}%{limit}. Blocks: {blocks}. {advice}".rstrip()
