"""What a kernel's counters say is wrong with it, and what to do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cudaprof.hardware.metrics import PIPES
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, show

BOUND_CODES = ("memory_bound", "compute_bound", "latency_bound")
UNCOALESCED_PERCENT = 50
# Memory moves in sectors of 32 bytes, and an access is scattered if it takes at least this many. Wasted bytes alone do
# not tell: a warp that reads a single address wastes most of a sector too.
SCATTERED_SECTORS = 6
CONFLICTS_PERCENT = 30
DIVERGENT_PERCENT = 30
LOW_ACHIEVED_PERCENT = 50
# Throughputs that differ by fewer percentage points limit a kernel about equally.
_BALANCED_POINTS = 10
# The throughput that well-tuned kernels reach.
_REACHABLE_PERCENT = 85
_TENSOR_PIPES = {pipe.name for pipe in PIPES if pipe.is_tensor}
_DOUBLE_PIPE = "FP64"
USE_FLOAT = "Use float where that is exact enough. A literal such as 0.5 is a double: write 0.5f."


@dataclass(frozen=True)
class Diagnosis:
    """One thing that slows a kernel down."""

    code: str
    title: str
    # The largest share of the kernel's time that the remedy can save.
    share: float
    # Completes a sentence that begins with the kernel's name.
    evidence: str
    remedy: str


def diagnose(metrics: Mapping[str, Any]) -> list[Diagnosis]:
    """Returns the faults that a kernel's metrics show, and then what bounds it."""
    diagnoses = list(faults(metrics))
    if metrics.get(c.BOUND.key):
        diagnoses.append(_diagnose_bound(metrics))
    return diagnoses


def _memory_share(metrics: Mapping[str, Any]) -> float:
    """Returns how much of a saving in traffic is a saving in time: little, if the multiprocessors are the limit."""
    memory = metrics.get(c.MEMORY.key)
    sm = metrics.get(c.SM.key)
    if memory is None or sm is None or memory >= sm:
        return 1
    return float(memory / sm)


def faults(metrics: Mapping[str, Any]) -> Iterator[Diagnosis]:
    """Yields the faults of a kernel's code: scattered accesses, bank conflicts and divergence."""
    memory_share = _memory_share(metrics)
    used = metrics.get(c.COALESCING.key)
    sectors = metrics.get(c.SECTORS.key) or 0
    if used is not None and used < UNCOALESCED_PERCENT and sectors >= SCATTERED_SECTORS:
        yield Diagnosis(
            code="uncoalesced",
            title="Uncoalesced memory access",
            share=memory_share * (1 - used / 100),
            evidence=f"uses {used:.0f}% of the bytes that it moves: a warp's access takes {sectors:.0f} sectors",
            remedy="Let neighbouring threads access neighbouring addresses: index by threadIdx.x last, keep a struct "
            "of arrays, or pass the data through shared memory.",
        )

    conflicts = metrics.get(c.CONFLICTS.key) or 0
    if conflicts >= CONFLICTS_PERCENT:
        yield Diagnosis(
            code="bank_conflicts",
            title="Bank conflicts in shared memory",
            share=memory_share * conflicts / 100,
            evidence=f"repeats {conflicts:.0f}% of its accesses to shared memory, because lanes meet in one bank",
            remedy="Pad the rows, as in tile[32][33], or swizzle the index.",
        )

    inactive = metrics.get(c.DIVERGENCE.key) or 0
    if inactive >= DIVERGENT_PERCENT:
        yield Diagnosis(
            code="divergence",
            title="Divergent warps",
            share=inactive / 100,
            evidence=f"has {inactive:.0f}% of its lanes inactive in the average instruction",
            remedy="Let the threads of a warp take the same branches, and make blocks a multiple of 32 threads.",
        )


def _diagnose_bound(metrics: Mapping[str, Any]) -> Diagnosis:
    bound = metrics[c.BOUND.key]
    sm = metrics[c.SM.key]
    memory = metrics[c.MEMORY.key]
    dram = metrics.get(c.DRAM.key)
    evidence = f"keeps the memory system {memory:.0f}% busy"
    if dram is not None:
        evidence += f" ({show(dram, Unit.BANDWIDTH)} of DRAM)"
    evidence += f" and the multiprocessors {sm:.0f}%"
    if bound == "latency":
        return _diagnose_latency(evidence, max(sm, memory), metrics.get(c.ACHIEVED.key))

    if abs(sm - memory) < _BALANCED_POINTS:
        evidence += ", so easing one alone gains little"
    if bound == "compute":
        remedy = "Do less arithmetic, or cheaper: lower precision, tensor cores, fast intrinsics."
        if metrics.get(c.PIPE.key) in _TENSOR_PIPES:
            remedy = "It already runs on the tensor cores. Only less arithmetic or a narrower type would be faster."
        elif metrics.get(c.PIPE.key) == _DOUBLE_PIPE:
            remedy = f"It computes in double precision. {USE_FLOAT}"
        share = 1 - memory / sm  # Beyond that, the memory would be the limit.
        return Diagnosis("compute_bound", "A compute-bound kernel", share, evidence, remedy)
    remedy = "Move fewer bytes: use smaller types, fuse it with its neighbours, or reuse data in shared memory."
    if c.COALESCING.key not in metrics:
        remedy += " --counters memory tells whether its accesses are coalesced."
    share = 1 - sm / memory  # Beyond that, the multiprocessors would be the limit.
    return Diagnosis("memory_bound", "A memory-bound kernel", share, evidence, remedy)


def headroom(busiest_percent: float) -> float:
    """Returns the most of its time that a kernel can save by keeping its busiest unit busier."""
    return max(1 - busiest_percent / _REACHABLE_PERCENT, 0)


def _diagnose_latency(evidence: str, busiest_percent: float, achieved_percent: float | None) -> Diagnosis:
    remedy = "Give each thread more independent loads and arithmetic, and use fewer barriers and atomics."
    if achieved_percent is not None:
        evidence += f", at an achieved occupancy of {achieved_percent:.0f}%"
        if achieved_percent < LOW_ACHIEVED_PERCENT:
            remedy = "Keep more of them resident: launch more blocks, or use fewer registers and less shared memory."
    share = headroom(busiest_percent)
    return Diagnosis("latency_bound", "A latency-bound kernel", share, evidence, f"Its warps mostly wait. {remedy}")
