"""Theoretical occupancy: how many blocks of a kernel fit on one multiprocessor, and what stops more."""

from dataclasses import dataclass

from cudaprof.hardware.architectures import Architecture

WARP_THREADS = 32
# A warp's registers are rounded up to a multiple of this.
REGISTER_STEP = 256
# A launch is given at least this many registers per thread, however few its kernel uses.
FEWEST_LAUNCHED_REGISTERS = 16


@dataclass(frozen=True)
class Occupancy:
    blocks_per_sm: int
    occupancy_percent: float
    limiter: str


def occupancy(
    architecture: Architecture, block_threads: int, registers: int, shared_bytes: int, barriers: int = 0
) -> Occupancy:
    """Works out a launch's occupancy, with the largest shared-memory carve-out.

    `registers` is per thread. `shared_bytes` is static plus dynamic, without the driver's reserve.
    """
    warps = _round_up(block_threads, WARP_THREADS) // WARP_THREADS
    # How many blocks each resource has room for.
    # Of equal limits the first is reported: fewer registers gain nothing while the block size sets the same limit.
    limits = {"block size": min(architecture.max_warps // warps, architecture.max_blocks)}
    if registers:
        warp_registers = _round_up(registers * WARP_THREADS, REGISTER_STEP)
        banks = architecture.register_banks
        warps_per_bank = architecture.registers // banks // warp_registers
        limits["registers"] = warps_per_bank * banks // warps
    allocated_bytes = _round_up(shared_bytes + architecture.reserved_shared_bytes, architecture.shared_step_bytes)
    if allocated_bytes:
        limits["shared memory"] = architecture.shared_bytes // allocated_bytes
    if barriers and architecture.barriers:
        limits["barriers"] = architecture.barriers // barriers
    limiter = min(limits, key=limits.__getitem__)
    blocks = limits[limiter]
    if blocks * warps == architecture.max_warps:
        limiter = "none"
    return Occupancy(blocks, 100 * blocks * warps / architecture.max_warps, limiter)


def _round_up(value: int, step: int) -> int:
    return (value + step - 1) // step * step
