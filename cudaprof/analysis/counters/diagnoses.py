"""What a kernel's counters say is wrong with it, and what to do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cudaprof.results import columns as c
from cudaprof.results.units import Unit, show

UNCOALESCED_PERCENT = 50
# A warp that reads one address wastes most of a sector too, but needs only that one.
SCATTERED_SECTORS = 6
CONFLICTS_PERCENT = 30
DIVERGENT_PERCENT = 30
LOW_ACHIEVED_PERCENT = 50
_BALANCED_POINTS = 10
# What well-tuned kernels reach.
_REACHABLE_PERCENT = 85


@dataclass(frozen=True)
class Diagnosis:
    """`evidence` follows the kernel's name. `share` is the most of its time that the remedy can save."""

    code: str
    title: str
    share: float
    evidence: str
    remedy: str


def diagnose(metrics: Mapping[str, Any]) -> list[Diagnosis]:
    """The faults that were counted, and then what bounds it."""
    return [*faults(metrics), *_bound(metrics)]


def _memory_share(metrics: Mapping[str, Any]) -> float:
    """How much of a saving in traffic is a saving in time: little, if the multiprocessors are known to be the limit."""
    memory = metrics.get(c.MEMORY.key)
    sm = metrics.get(c.SM.key)
    if memory is None or sm is None or memory >= sm:
        return 1
    return float(memory / sm)


def faults(metrics: Mapping[str, Any]) -> Iterator[Diagnosis]:
    used, sectors = metrics.get(c.COALESCING.key), metrics.get(c.SECTORS.key) or 0
    busy = _memory_share(metrics)
    if used is not None and used < UNCOALESCED_PERCENT and sectors >= SCATTERED_SECTORS:
        yield Diagnosis(
            "uncoalesced",
            "Uncoalesced memory access",
            busy * (1 - used / 100),
            f"uses {used:.0f}% of the bytes that it moves: a warp's access takes {sectors:.0f} sectors",
            "Let neighbouring threads access neighbouring addresses: index by threadIdx.x last, keep a struct of "
            "arrays, or pass the data through shared memory.",
        )
    if (conflicts := metrics.get(c.CONFLICTS.key) or 0) >= CONFLICTS_PERCENT:
        yield Diagnosis(
            "bank_conflicts",
            "Bank conflicts in shared memory",
            busy * conflicts / 100,
            f"repeats {conflicts:.0f}% of its accesses to shared memory, because lanes meet in one bank",
            "Pad the rows, as in tile[32][33], or swizzle the index.",
        )
    if (inactive := metrics.get(c.DIVERGENCE.key) or 0) >= DIVERGENT_PERCENT:
        yield Diagnosis(
            "divergence",
            "Divergent warps",
            inactive / 100,
            f"has {inactive:.0f}% of its lanes inactive in the average instruction",
            "Let the threads of a warp take the same branches, and make blocks a multiple of 32 threads.",
        )


def _bound(metrics: Mapping[str, Any]) -> Iterator[Diagnosis]:
    if not (bound := metrics.get(c.BOUND.key)):
        return
    sm, memory, achieved, dram = (metrics.get(column.key) for column in (c.SM, c.MEMORY, c.ACHIEVED, c.DRAM))
    assert sm is not None
    assert memory is not None
    traffic = "" if dram is None else f" ({show(dram, Unit.BANDWIDTH)} of DRAM)"
    evidence = f"keeps the memory system {memory:.0f}% busy{traffic} and the multiprocessors {sm:.0f}%"
    if bound != "latency" and abs(sm - memory) < _BALANCED_POINTS:
        evidence += ", so easing one alone gains little"
    if bound == "memory":
        remedy = "Move fewer bytes: use smaller types, fuse it with its neighbours, or reuse data in shared memory."
        remedy += " --counters memory tells whether its accesses are coalesced." * (c.COALESCING.key not in metrics)
        yield Diagnosis("memory_bound", "A memory-bound kernel", 1 - sm / memory, evidence, remedy)
    elif bound == "compute":
        remedy = "Do less arithmetic, or cheaper: lower precision, tensor cores, fast intrinsics."
        yield Diagnosis("compute_bound", "A compute-bound kernel", 1 - memory / sm, evidence, remedy)
    else:
        few = achieved is not None and achieved < LOW_ACHIEVED_PERCENT
        evidence += "" if achieved is None else f", at an achieved occupancy of {achieved:.0f}%"
        remedy = "Its warps mostly wait. " + (
            "Keep more of them resident: launch more blocks, or use fewer registers and less shared memory."
            if few
            else "Give each thread more independent loads and arithmetic, and use fewer barriers and atomics."
        )
        share = 1 - max(sm, memory) / _REACHABLE_PERCENT
        yield Diagnosis("latency_bound", "A latency-bound kernel", share, evidence, remedy)
