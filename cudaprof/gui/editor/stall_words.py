"""Words what the samples say of a line or an instruction, and what has changed since an earlier session."""

from cudaprof.analysis.stalls.reasons import reason_of
from cudaprof.analysis.stalls.results import Cost, Counts, KernelStalls
from cudaprof.gui.editor.heat import Heat, share_text
from cudaprof.results.units import duration

SEPARATOR = " · "
_MOST_REASONS_IN_TIP = 3


def heat_of(cost: Cost, *further_sentences: str) -> Heat | None:
    """Returns what the margin shows for a cost, or None if it has no samples."""
    if not cost.reason:
        return None
    sentences = [f"{share_text(cost.share_percent)} of the kernel's samples are charged here."]
    main_reasons = sorted(cost.charged, key=lambda reason: -cost.charged[reason])[:_MOST_REASONS_IN_TIP]
    sentences += [f"{share_text(cost.charged[name])}: {reason_of(name).explanation}" for name in main_reasons]
    if share_text(cost.waiting_percent) != share_text(cost.share_percent):
        sentences.append(f"Warps stood here in {share_text(cost.waiting_percent)}. A wait is charged to its cause.")
    sentences += [f"{fact.capitalize()}." for fact in waste_facts(cost.counts)]
    sentences += filter(None, further_sentences)
    return Heat(cost.share_percent, reason_of(cost.reason).brief, tuple(sentences))


def waste_facts(counts: Counts | None) -> list[str]:
    facts = []
    if counts and counts.wasted_sectors:
        share = share_text(100 * counts.wasted_sectors / counts.sectors)
        facts.append(f"wasted sectors: {share} of {counts.sectors:,}")
    if counts and counts.bank_conflicts:
        share = share_text(100 * counts.bank_conflicts / counts.wavefronts)
        facts.append(f"bank conflicts: {share} of {counts.wavefronts:,} wavefronts")
    return facts


def time_of(cost: Cost | None, stalls: KernelStalls) -> str:
    """Returns a cost as its part of a call's time. Shares alone would not compare between a slow and a quick run."""
    percent = cost.share_percent if cost else 0
    mean_ns = stalls.kernel.mean_ns
    return duration(mean_ns * percent / 100) if mean_ns else share_text(percent)


def change_facts(earlier: KernelStalls, new: KernelStalls) -> list[str]:
    facts = []
    earlier_ns = earlier.kernel.mean_ns
    new_ns = new.kernel.mean_ns
    if earlier_ns and new_ns:
        facts.append(f"{duration(earlier_ns)} → {duration(new_ns)} ({new_ns / earlier_ns - 1:+.0%})")
    if earlier.kernel.registers and new.kernel.registers:
        facts.append(f"{earlier.kernel.registers} → {new.kernel.registers} registers")
    if has_code(earlier) and has_code(new):
        facts.append(f"{len(earlier.instructions):,} → {len(new.instructions):,} instructions")
    return facts


def has_code(stalls: KernelStalls) -> bool:
    """Tells whether the kernel could be disassembled."""
    return any(instruction.text for instruction in stalls.instructions)
