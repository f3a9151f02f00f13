"""A run's *clock*: its elapsed time, split into kernels, copies with no kernel beside them, and idle time.

Work that overlaps counts once. A *block* is a stretch of neighbouring steady steps.
"""

from dataclasses import replace

import numpy as np

from cudaprof.analysis.compare.noise import share_of
from cudaprof.analysis.compare.slots import block_of_step, steps_of_block
from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.steps.phases import Phases
from cudaprof.analysis.steps.stalls import period_of, stalls_ns
from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.steps.warm_up import upper_limit
from cudaprof.trace.arrays import Mask, Times

# A clock is a `Tallies` with these three rows, and no calls.
KERNELS, COPIES, IDLE = range(3)
_LONGEST_STALL_OF_A_MACHINE_NS = 10**8


def _clock(kernel_ns: float, copy_ns: float, idle_ns: float) -> Tallies:
    return Tallies.of({"kernels": (0, kernel_ns), "copies": (0, copy_ns), "idle": (0, idle_ns)})


def kernels_and_rest(clock: Tallies) -> Tallies:
    """Returns the clock as two rows: the time in kernels, and all other time."""
    is_rest = np.arange(len(clock)) != KERNELS
    return clock.grouped(is_rest.astype(int), ["kernels", "rest"])


def clock_of_step(steps: Steps, counted: Mask) -> Tallies:
    """Returns the clock of the mean of the `counted` steps, with each block's offset from that mean."""
    clock = _clock(
        kernel_ns=float(steps.kernel_ns[counted].mean()),
        copy_ns=float(steps.copy_ns[counted].mean()),
        idle_ns=float(steps.idle_ns[counted].mean()),
    )
    block_sizes = steps_of_block(counted)
    if not len(block_sizes):
        return clock
    blocks = block_of_step(counted)[counted]
    rows = (steps.kernel_ns, steps.copy_ns, _noisy_idle_ns(steps, counted))
    # Of shape (rows, blocks).
    block_ns = np.array([np.bincount(blocks, step_ns[counted], len(block_sizes)) for step_ns in rows], float)
    mean_ns = block_ns.sum(axis=1, keepdims=True) / block_sizes.sum()
    offsets_ns = np.where(block_sizes > 0, share_of(block_ns, block_sizes) - mean_ns, 0)
    return replace(clock, block_offsets_ns=offsets_ns)


def one_stall_ns(steps: Steps) -> float:
    """Returns what one of the program's own stalls adds to the mean steady step, or 0 if it has none."""
    stalled_ns = (steps.idle_ns - _noisy_idle_ns(steps, steps.steady))[steps.steady]
    return float(stalled_ns.max()) / steps.steady_count


def _noisy_idle_ns(steps: Steps, counted: Mask) -> Times:
    """Returns each step's idle time without the program's own stalls, which are not noise.

    A stall counts as the program's if it is periodic or very long. Other stalls may be the machine's.
    """
    idle_ns = steps.idle_ns
    stalled_ns = stalls_ns(steps)
    if period_of(steps, stalled_ns):
        idle_ns = idle_ns - stalled_ns
    is_very_long = idle_ns > upper_limit(idle_ns[counted]) + _LONGEST_STALL_OF_A_MACHINE_NS
    return np.where(is_very_long, int(np.median(idle_ns[counted])), idle_ns)


def clock_beside_steps(phases: Phases, only_steps: bool) -> Tallies:
    """Returns the time after the warm-up that does not belong to the main loop. It is 0 with `only_steps`.

    Outside any loop, the host's time is mostly spent once, on compiling or saving. So only GPU time counts there.
    """
    if only_steps:
        return _clock(0, 0, 0)
    total_ns = np.zeros(3)
    for phase in phases.phases:
        if phase.is_warm_up or phase.steps is phases.main:
            continue
        loop = phase.steps
        if loop:
            total_ns += len(loop) * clock_of_step(loop, loop.steady).ns
        else:
            total_ns[KERNELS] += phase.kernel_ns
            total_ns[COPIES] += phase.copy_ns
    return _clock(*total_ns)


def clock_of_run(phases: Phases | None) -> Tallies:
    """Returns the span of the work, without the idle time in which kernels were compiled or loaded."""
    if not phases:
        return _clock(0, 0, 0)
    kernel_ns = sum(phase.kernel_ns for phase in phases.phases)
    copy_ns = sum(phase.copy_ns for phase in phases.phases)
    idle_ns = phases.span.duration_ns - phases.start_up_ns - kernel_ns - copy_ns
    return _clock(kernel_ns, copy_ns, max(idle_ns, 0))
