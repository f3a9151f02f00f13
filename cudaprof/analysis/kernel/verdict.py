"""Says in one sentence what bounds a kernel, and then what to do about it."""

from collections.abc import Sequence
from math import prod

from cudaprof.analysis.counters.diagnoses import diagnose, faults
from cudaprof.analysis.findings.stalls import faulty_lines
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import Figures, Stall
from cudaprof.analysis.stalls.reasons import reason_of
from cudaprof.analysis.stalls.results import KernelStalls
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, counted, show

UNKNOWN = "What bounds it is not known."
# A level whose throughput equals that of the whole memory system is the one that sets it.
_EQUAL_POINTS = 0.5
# Failing that, the busiest level is, unless it falls short by more than this.
_SAME_POINTS = 5
_LEVEL_WORDS = {f.L1: "L1, with shared memory,", f.L2: "the L2 cache", f.DRAM: "DRAM"}
_MORE_BLOCKS = "Launch more blocks, or do this work in one kernel together with its neighbours."


def verdict(figures: Figures, stalls: Sequence[Stall], multiprocessors: int | None) -> str:
    """Returns the sentence, from the best evidence that there is: the counters, the stalls, or the grid."""
    bound = figures.get(c.BOUND)
    if bound == "memory":
        return f"It is bound by memory: {_busiest_level(figures)}."
    if bound == "compute":
        sentence = f"It is bound by computation: the multiprocessors are {figures[c.SM]:.0f}% busy"
        if figures.get(c.PIPE):
            sentence += f", at {show(figures[c.FLOPS], Unit.FLOPS)} of {figures[c.PIPE]}"
        return f"{sentence}."

    cause = _too_few_blocks(figures, multiprocessors) or _main_stall(stalls)
    if bound == "latency":
        idle = f"the memory system is only {figures[c.MEMORY]:.0f}% busy and the multiprocessors {figures[c.SM]:.0f}%"
        return f"It is bound by latency: {', and '.join(filter(None, [idle, cause]))}."
    return f"{cause[0].upper()}{cause[1:]}." if cause else UNKNOWN


def advice(figures: Figures, sampled: KernelStalls | None, multiprocessors: int | None) -> str | None:
    """Returns the remedy for the worst fault with its evidence, or else the remedy for what bounds the kernel.

    A fault that is found on a line comes first, since its remedy fits that line's language.
    """
    on_lines = faulty_lines(sampled) if sampled else []
    if worst := max(on_lines, key=lambda found: found.diagnosis.share, default=None):
        return f"{worst} {worst.diagnosis.remedy}"
    metrics = {column.key: value for column, value in figures.items() if value is not None}
    if fault := max(faults(metrics), key=lambda fault: fault.share, default=None):
        return f"It {fault.evidence}. {fault.remedy}"
    if _too_few_blocks(figures, multiprocessors) and figures.get(c.BOUND) in ("latency", None):
        return _MORE_BLOCKS
    return next((diagnosis.remedy for diagnosis in diagnose(metrics)), None)


def bounding_level(figures: Figures) -> f.Level | None:
    """Returns the level of the memory system that bounds the kernel, or None if none is known to."""
    if figures.get(c.BOUND) != "memory":
        return None
    busy = {level: figures.get(level.busy) or 0 for level in f.GLOBAL_LEVELS if level.busy}
    # L2 may seem busier than the whole system, whose throughput leaves out some of L2's parts.
    nearest = min(busy, key=lambda level: abs(busy[level] - figures[c.MEMORY]))
    if abs(busy[nearest] - figures[c.MEMORY]) <= _EQUAL_POINTS:
        return nearest
    level = max(busy, key=busy.__getitem__)
    return level if busy[level] >= figures[c.MEMORY] - _SAME_POINTS else None


def _busiest_level(figures: Figures) -> str:
    level = bounding_level(figures)
    if not level or not level.busy:
        return f"the memory system is {figures[c.MEMORY]:.0f}% busy"
    words = f"{_LEVEL_WORDS[level]} is {figures[level.busy]:.0f}% busy"
    # What keeps L1 busy is its requests, and those to shared memory are no part of its rate.
    if level is not f.L1 and figures.get(level.rate):
        words += f", moving {show(figures[level.rate], Unit.BANDWIDTH)}"
    return words


def _too_few_blocks(figures: Figures, multiprocessors: int | None) -> str:
    """Returns a clause if the grid leaves at least half of the GPU without work, and else ""."""
    grid = figures.get(c.GRID)
    if not grid or not multiprocessors or 2 * prod(grid) > multiprocessors:
        return ""
    return f"it has only {counted(prod(grid), 'block')} for {multiprocessors} multiprocessors"


def _main_stall(stalls: Sequence[Stall]) -> str:
    if not stalls:
        return ""
    return f"a warp {reason_of(stalls[0].reason).words} {stalls[0].share_percent:.0f}% of the time"
