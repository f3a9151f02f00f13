"""What a kernel's stalls say is wrong with it, on which line, and what to do.

Waiting for memory is no fault by itself: a kernel at the memory's limit does little else. So a line is blamed for that
only if its accesses waste sectors, are atomic, or go to local memory.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from cudaprof.analysis.counters.diagnoses import CONFLICTS_PERCENT, UNCOALESCED_PERCENT, USE_FLOAT, Diagnosis
from cudaprof.analysis.stalls import reasons as r
from cudaprof.analysis.stalls.operands import operation
from cudaprof.analysis.stalls.results import Counts, InstructionStalls, KernelStalls, LineStalls, total_cost

_GLOBAL_MEMORY = (r.LONG_SCOREBOARD, r.LG_THROTTLE, r.TEX_THROTTLE, r.DRAIN)
_SHARED_UNITS = (r.SHORT_SCOREBOARD, r.MIO_THROTTLE)
_ARITHMETIC = (r.WAIT, r.MATH_THROTTLE, r.SELECTED, r.NOT_SELECTED)
# A reason is a kernel's fault if one line is charged with this share for it.
_LEAST_PERCENT = 25
# If a kernel waits this much for global memory, its other waits are hidden behind that.
_MEMORY_BOUND_PERCENT = 50
# Below this traffic, about 10 GB/s, a kernel waits for the latency of its accesses, however they are laid out.
_LEAST_SECTORS_PER_NS = 0.3
_LOCAL_OPERATIONS = ("LDL", "STL")
_ATOMIC_OPERATIONS = ("ATOM", "ATOMG", "ATOMS", "RED", "REDG")
_DOUBLE_OPERATIONS = ("DADD", "DMUL", "DFMA", "DSETP")
_FLOAT_OPERATIONS = ("FADD", "FMUL", "FFMA", "HADD2", "HMUL2", "HFMA2")
# A division is a reciprocal with a check of its range, or a call of one of the compiler's routines.
_DIVISION = re.compile(r"\bMUFU\.RCP|\bFCHK\b|\$__cuda_\w*_(div|rem|rcp|dblrcp)_")
_FUNCTION = re.compile(r"\bMUFU\.(?!RCP)|\$__cuda_\w*sqrt_")
_PLAIN_ARITHMETIC = "floating-point arithmetic"
_TRITON_WORD = re.compile(r"\b(tl|triton\w*)\.")


@dataclass(frozen=True)
class LineDiagnosis:
    """A fault of a line. The diagnosis's `evidence` completes a sentence that begins with the line."""

    line: LineStalls
    diagnosis: Diagnosis

    def __str__(self) -> str:
        return f"{self.line.place or 'One part of it'} {self.diagnosis.evidence}."


def diagnose_lines(stalls: KernelStalls) -> list[LineDiagnosis]:
    """Returns the worst line for each kind of fault."""
    worst_lines = []
    for rule in _RULES:
        faults = [LineDiagnosis(line, found) for line in stalls.lines if (found := rule(line, stalls))]
        faults.sort(key=lambda fault: -fault.diagnosis.share)
        if faults and rule in _RULES_OF_LAYOUT:
            worst_lines.append(_together(faults, stalls))
        elif faults:
            worst_lines.append(faults[0])
    return worst_lines


def _together(faults: Sequence[LineDiagnosis], stalls: KernelStalls) -> LineDiagnosis:
    """Gives the worst line the savings of all, since one change of layout mends them all, and names the others."""
    worst, *others = faults
    evidence = worst.diagnosis.evidence
    places = [str(other.line.place) for other in others if other.line.place and stalls.is_wasteful(other.line.cost)]
    if places:
        evidence += f". The same fault is on {', '.join(places)}"
    share = sum(fault.diagnosis.share for fault in faults)
    return LineDiagnosis(worst.line, replace(worst.diagnosis, share=share, evidence=evidence))


def _counts(instructions: Collection[InstructionStalls]) -> Counts:
    return total_cost(instruction.cost for instruction in instructions).counts or Counts()


def _is_triton(line: LineStalls) -> bool:
    """Other kernels in Python files index by threads, as CUDA C++ does."""
    if not line.place or not line.place.file.endswith(".py"):
        return False
    return line.text is None or bool(_TRITON_WORD.search(line.text))


def _uncoalesced(line: LineStalls, kernel: KernelStalls) -> Diagnosis | None:
    """Judges the line's scattered accesses alone, since a line may also have good ones."""
    scattered = []
    for instruction in line.instructions:
        counts = instruction.cost.counts
        if counts and counts.wasted_sectors and 100 * counts.wasted_sectors >= UNCOALESCED_PERCENT * counts.sectors:
            scattered.append(instruction)
    if not scattered or not kernel.cost.counts:
        return None
    if kernel.cost.counts.sectors < _LEAST_SECTORS_PER_NS * (kernel.kernel.mean_ns or 0):
        return None
    counts = _counts(scattered)
    remedy = (
        "Let neighbouring threads access neighbouring addresses: index by threadIdx.x last, keep a struct of arrays,"
        " or pass the data through shared memory."
    )
    if _is_triton(line):
        remedy = (
            "Let the offsets run along the dimension whose stride is 1: make that tensor contiguous, or load a"
            " two-dimensional tile and transpose it."
        )
    memory_percent = kernel.cost.percent_of(_GLOBAL_MEMORY)
    memory_share = 1 if memory_percent >= _MEMORY_BOUND_PERCENT else memory_percent / 100
    times = counts.sectors / max(counts.sectors - counts.wasted_sectors, 1)
    return Diagnosis(
        code="uncoalesced",
        title="Uncoalesced memory access",
        share=memory_share * counts.wasted_sectors / kernel.cost.counts.sectors,
        evidence=f"moves {times:.1f} times the sectors that it needs{_and_its_share(line)}",
        remedy=remedy,
    )


def _bank_conflicts(line: LineStalls, kernel: KernelStalls) -> Diagnosis | None:
    counts = _counts(line.instructions)
    if not counts.bank_conflicts or 100 * counts.bank_conflicts < CONFLICTS_PERCENT * counts.wavefronts:
        return None
    repeated = counts.bank_conflicts / counts.wavefronts
    remedy = "Pad the rows, as in tile[32][33], or swizzle the index."
    if _is_triton(line):
        remedy = "Try other block shapes, or avoid the transpose. If you index shared memory yourself, pad its rows."
    return Diagnosis(
        code="bank_conflicts",
        title="Bank conflicts in shared memory",
        share=line.cost.percent_of(_SHARED_UNITS) / 100 * repeated,
        evidence=f"repeats {repeated:.0%} of its accesses to shared memory{_and_its_share(line)}",
        remedy=remedy,
    )


def _barrier(line: LineStalls, kernel: KernelStalls) -> Diagnosis | None:
    percent = line.cost.percent_of([r.BARRIER])
    # Where a few warps load for the block, the others wait for memory by way of the barrier.
    if percent < _LEAST_PERCENT or kernel.cost.percent_of(_GLOBAL_MEMORY) >= _LEAST_PERCENT:
        return None
    # A pipelined matrix product waits for the tensor cores by way of its barriers.
    if any("MMA" in operation(instruction.text or "") for instruction in kernel.instructions):
        return None
    remedy = "Share the work before it evenly among the block's warps, or use smaller blocks or fewer barriers."
    if _is_triton(line):
        remedy = "Triton puts barriers into reductions and transposes. Use fewer warps, or reduce once after the loop."
    evidence = f"holds warps at its barrier for {percent:.0f}% of the kernel's samples"
    return Diagnosis("barrier", "Warps wait at a barrier", percent / 100, evidence, remedy)


def _percent_in(line: LineStalls, operations: Collection[str], reasons: Collection[str]) -> float:
    """Returns the share that is charged to the line's instructions of these operations, for these reasons."""
    chosen = [instruction for instruction in line.instructions if operation(instruction.text or "") in operations]
    return sum(instruction.cost.percent_of(reasons) for instruction in chosen)


def _percent_matching(line: LineStalls, pattern: re.Pattern[str]) -> float:
    """Returns the share that is charged to the line's instructions that match, but not for global memory."""
    chosen = [instruction for instruction in line.instructions if pattern.search(instruction.text or "")]
    return sum(instruction.cost.share_percent - instruction.cost.percent_of(_GLOBAL_MEMORY) for instruction in chosen)


def _local_memory(line: LineStalls, _: KernelStalls) -> Diagnosis | None:
    percent = _percent_in(line, _LOCAL_OPERATIONS, _GLOBAL_MEMORY)
    if percent < _LEAST_PERCENT:
        return None
    remedy = "Keep fewer values alive or allow more registers, and index small arrays only by constants."
    evidence = f"waits for spilled registers or a local array in {percent:.0f}% of the kernel's samples"
    return Diagnosis("local_memory", "Values in local memory", percent / 100, evidence, remedy)


def _atomics(line: LineStalls, _: KernelStalls) -> Diagnosis | None:
    percent = _percent_in(line, _ATOMIC_OPERATIONS, (*_GLOBAL_MEMORY, *_SHARED_UNITS))
    if percent < _LEAST_PERCENT:
        return None
    remedy = "Reduce within the warp or block first, so that fewer atomics meet at one address."
    evidence = f"waits for atomics in {percent:.0f}% of the kernel's samples"
    return Diagnosis("atomics", "Contended atomics", percent / 100, evidence, remedy)


def _arithmetic(line: LineStalls, kernel: KernelStalls) -> Diagnosis | None:
    """Finds the kind of arithmetic that the line spends most in. Its stake leaves out the cycles in which it runs."""
    if kernel.cost.percent_of(_GLOBAL_MEMORY) >= _MEMORY_BOUND_PERCENT:
        return None
    functions_percent = _percent_matching(line, _FUNCTION)
    division_percent = _percent_matching(line, _DIVISION)
    # Both take one unit, and a sigmoid has both. So the larger part stands for their sum.
    special_kind = "functions such as exp and sin"
    special_remedy = (
        "Compute fewer of them: move them out of the loop, reuse results, or approximate them by polynomials."
    )
    if division_percent > functions_percent:
        special_kind = "divisions"
        special_remedy = (
            "Divide less often: multiply by a reciprocal that is computed once, or use __fdividef."
            " For integers, make the divisor a constant, or use 32 bits."
        )
    kinds = {
        special_kind: (functions_percent + division_percent, special_remedy),
        "double precision": (_percent_in(line, _DOUBLE_OPERATIONS, (*_ARITHMETIC, *_SHARED_UNITS)), USE_FLOAT),
        _PLAIN_ARITHMETIC: (
            _percent_in(line, _FLOAT_OPERATIONS, _ARITHMETIC),
            "Do less arithmetic, or cheaper: lower precision, or tensor cores. If each step needs the one before,"
            " keep several independent sums.",
        ),
    }
    kind = max(kinds, key=kinds.__getitem__)
    percent, remedy = kinds[kind]
    if percent < _LEAST_PERCENT:
        return None
    # Plain arithmetic that keeps the scheduler busy is what a GPU is for, so other warps' waits for it are no waste.
    running = [r.SELECTED, r.NOT_SELECTED] if kind == _PLAIN_ARITHMETIC else [r.SELECTED]
    stalled_percent = max(percent - line.cost.percent_of(running), 0)
    evidence = f"spends {percent:.0f}% of the kernel's samples in {kind}"
    return Diagnosis("arithmetic", "A line of costly arithmetic", stalled_percent / 100, evidence, remedy)


def _and_its_share(line: LineStalls) -> str:
    """Completes a line's evidence. Without line information, the "line" is the whole kernel."""
    if not line.place:
        return ""
    return f", and causes {line.cost.share_percent:.0f}% of the kernel's samples"


_RULES: tuple[Callable[[LineStalls, KernelStalls], Diagnosis | None], ...] = (
    _uncoalesced,
    _bank_conflicts,
    _barrier,
    _local_memory,
    _atomics,
    _arithmetic,
)
_RULES_OF_LAYOUT = (_uncoalesced, _bank_conflicts)
