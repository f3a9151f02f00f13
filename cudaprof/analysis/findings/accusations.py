"""Finds the line behind a suggestion, and words it. This is done in the same way for every rule."""

from cudaprof.analysis.code.doings import called_operator
from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.culprits import FAIR_SHARE, BlamedLine, blamed_lines, summed_suspects
from cudaprof.analysis.findings.finding import Blamed, Culprit, Suggestion
from cudaprof.analysis.findings.suspects import Inquiry, suspects_of_kernel
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

_MOST_LINES_NAMED = 3
# Beside the line that is accused, another is mentioned from this share on.
_SHARE_WORTH_MENTION = 0.15
# With a smaller share than this, a line is not even listed among the largest.
_LEAST_SHARE = 0.02
# From this share on, the word is "all".
_SHARE_OF_ALL = 0.995
_DEEDS = {
    Blamed.WORK: "launches {share} of that work",
    Blamed.ALLOCATIONS: "causes {share} of that idle time",
    Blamed.HOST_TIME: "takes {share} of the CPU's time there",
    Blamed.IDLE_TIME: "causes {share} of that idle time",
}


def accuse(
    trace: Trace, account: Account | None, suggestion: Suggestion, progress: Progress
) -> tuple[Culprit | None, str]:
    """Returns the line that holds most of what the suggestion is about, and the sentences that say so.

    If no line holds a fair part, there is none, and the sentences name the largest. Without stacks there is neither.
    """
    if suggestion.culprit or suggestion.accusation:
        return suggestion.culprit, suggestion.accusation
    if Need.STACKS not in trace.offers:
        return None, ""
    if suggestion.blame and account:
        kind = suggestion.blame.kind
        suspects = Inquiry(account.sample, account.gaps, progress).suspects(suggestion.blame)
    elif suggestion.kernel:
        kind = Blamed.WORK
        suspects = suspects_of_kernel(trace, suggestion.kernel, progress)
    else:
        return None, ""

    stacks = stacks_of(trace, progress)
    lines = [line for line in blamed_lines(summed_suspects(suspects), stacks) if line.share >= _LEAST_SHARE]
    if not lines:
        return None, ""
    first, *others = lines[:_MOST_LINES_NAMED]
    if first.share < FAIR_SHARE:
        return None, f"No single line holds much of that. The largest shares: {_listed([first, *others], stacks)}."

    culprit = first.culprit(stacks)
    if culprit.is_inferred:
        accusation = _inferred(culprit)
    elif kind is Blamed.WAITS and account:
        accusation = _waiting(first, account, stacks)
    else:
        accusation = _blamed_for_share(culprit, kind)
    mentioned = [line for line in others if line.share >= _SHARE_WORTH_MENTION]
    if mentioned:
        accusation += f" Next: {_listed(mentioned, stacks)}."
    return culprit, accusation


def _share(share: float) -> str:
    return "all" if share >= _SHARE_OF_ALL else f"{share:.0%}"


def _listed(lines: list[BlamedLine], stacks: Stacks) -> str:
    entries = []
    for line in lines:
        place = line.culprit(stacks).whereabouts if line.is_inferred else line.place
        entries.append(f"{place} ({line.share:.0%})")
    return "; ".join(entries)


def _blamed_for_share(culprit: Culprit, kind: Blamed) -> str:
    deed = _DEEDS[kind].format(share=_share(culprit.share))
    within = f", mostly in {culprit.within}" if culprit.within else ""
    return f"{culprit.place} {deed}{within}."


def _inferred(culprit: Culprit) -> str:
    """Words time in which the host was not sampled, of which only the CUDA calls around it are known."""
    where = culprit.whereabouts
    if culprit.within:
        where += f", mostly before {culprit.within}"
    return f"Inferred, since the CPU was not sampled there: {_share(culprit.share)} of that time lies {where}."


def _waiting(line: BlamedLine, account: Account, stacks: Stacks) -> str:
    """Words how often the line waits, and by which operator if it is mostly one."""

    def operator_of(stack_id: int) -> str | None:
        return called_operator(stacks.frames(stack_id))

    operator = line.most(operator_of)
    suspects = line.suspects
    if operator:
        suspects = [suspect for suspect in suspects if operator_of(suspect.stack_id) == operator]
    waits = sum(suspect.count for suspect in suspects)
    per_step = max(round(waits / len(account.sample.steps)), 1)
    deed = f"calls {operator}" if operator else "waits for the GPU"
    times = "once" if per_step == 1 else counted(per_step, "time")
    period = "a step" if account.sample.loop else "in the run"
    return f"{line.place} {deed} {times} {period}."
