"""What to fix first: a short list, ranked by the time that each remedy should save in the steady state."""

from collections.abc import Iterable
from dataclasses import dataclass

from cudaprof.analysis.findings import host, kernels, transfers
from cudaprof.analysis.findings.budget import Account, Budget, Cause, accounts
from cudaprof.analysis.findings.counters import from_counters, kernel_times
from cudaprof.analysis.findings.finding import LEAST_SHARE, Finding, Suggestion
from cudaprof.analysis.findings.replay import replay_of
from cudaprof.analysis.ranks.clocks import work_span
from cudaprof.analysis.steps.phases import find_steps, why_not_analysed
from cudaprof.analysis.summary.counted_kernels import metrics_by_name
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

NOTHING_STANDS_OUT = "Nothing stands out"
TOO_SHORT = "There is too little GPU work to judge: that takes 1 ms of steady steps, or a run of 10 ms."
LACKS_KERNELS = "Many launches have no kernel in the trace, so the time in which the GPU seems idle cannot be judged."
MOST_FINDINGS = 6
# Without steps, set-up cannot be told from the rest, and a run shorter than this is mostly set-up.
_LEAST_RUN_NS = 10**7
_LEAST_STEPS_NS = 10**6
# With less of the time in computation than this, something does stand out, even if no remedy is known.
_BUSY_SHARE = 0.85
_RULES = (*host.RULES, *transfers.RULES, *kernels.RULES)


@dataclass(frozen=True)
class Assessment:
    """What to fix, the largest saving first. If there is nothing, `why_none` says why.

    `main_budget` has the time of the main loop's step by cause, and is empty without a loop.
    """

    findings: list[Finding]
    why_none: str
    main_budget: Budget


@remembered
def assess(trace: Trace, range_name: str | None, progress: Progress) -> Assessment:
    """Works out the findings. Without timestamps, only hardware counters give any."""
    unmet_need = why_not_analysed(trace, "Findings")
    if Need.CUDA_RUN not in trace.offers:
        return Assessment([], unmet_need, {})
    all_accounts = accounts(trace, range_name, progress)
    judged = _long_enough(all_accounts)
    ranked = _findings(trace, judged, progress)
    why_none = ""
    if not ranked:
        why_none = unmet_need or _why_none(judged)

    main_loop = find_steps(trace, range_name, progress)
    main_budget: Budget = {}
    for account in all_accounts:
        if main_loop and account.sample.loop is main_loop:
            main_budget = account.budget
    return Assessment(ranked, why_none, main_budget)


def findings(trace: Trace, range_name: str | None, progress: Progress) -> list[Finding]:
    return assess(trace, range_name, progress).findings


def _findings(trace: Trace, judged: list[Account], progress: Progress) -> list[Finding]:
    """Runs the rules on each *account*, which holds what is known of one loop's time, and ranks the findings."""
    progress.report("Looking for findings")
    whole_ns = sum(account.elapsed_ns * account.repeats for account in judged)
    timing_findings: list[Finding] = []
    counter_findings: list[Finding] = []
    for number, account in enumerate(judged, 1):
        replay = replay_of(account)
        suggestions = [suggestion for rule in _RULES for suggestion in rule(account, replay)]
        loop = number if len(judged) > 1 else None
        timing_findings += _weighed(suggestions, whole_ns / account.repeats, loop)
        if account.sample.loop:
            counter_findings += _weighed(from_counters(trace, account, progress), whole_ns / account.repeats, loop)
    if not any(account.sample.loop for account in judged) and metrics_by_name(trace, NameStyle.FULL, progress):
        counter_findings = _weighed(from_counters(trace, None, progress), _run_ns(trace, progress), None)
    worthwhile = [finding for finding in timing_findings if finding.stake_percent >= 100 * LEAST_SHARE]
    return _ranked([*_ranked(worthwhile)[:MOST_FINDINGS], *counter_findings])


def _why_none(judged: list[Account]) -> str:
    """Says why these accounts gave no finding."""
    if not judged:
        return TOO_SHORT
    if any(account.gaps.lacks_kernels for account in judged):
        return LACKS_KERNELS
    times = {cause: sum(account.budget[cause] * account.repeats for account in judged) for cause in Cause}
    shares = {cause: ns / max(sum(times.values()), 1) for cause, ns in times.items()}
    computing = shares.pop(Cause.COMPUTE)
    where = judged[0].sample.focus.where
    if computing >= _BUSY_SHARE:
        busy = f"kernels compute for {computing:.0%} of the time"
        return f"{NOTHING_STANDS_OUT}{where}: {busy}, and no remedy would save 5%."
    largest = max(shares, key=shares.__getitem__)
    return (
        f"Kernels compute for only {computing:.0%} of the time{where}, but no remedy is known that would save 5%. The"
        f" largest other part is {largest.heading.lower()}, with {shares[largest]:.0%}. {largest.explanation}"
    )


def _long_enough(all_accounts: list[Account]) -> list[Account]:
    def is_long(account: Account) -> bool:
        sample = account.sample
        return sample.span.duration_ns >= (_LEAST_STEPS_NS if sample.loop else _LEAST_RUN_NS)

    return [account for account in all_accounts if is_long(account)]


def _run_ns(trace: Trace, progress: Progress) -> float:
    span = work_span(trace, progress) if Need.TIMESTAMPS in trace.offers else None
    return span.duration_ns if span else sum(kernel_times(trace, None, progress).values())


def _weighed(suggestions: Iterable[Suggestion], whole_ns: float, loop: int | None) -> list[Finding]:
    """Turns suggestions into findings, with each saving (its *stake*) as a share of `whole_ns`.

    `whole_ns` is the time of all loops, divided by the number of steps in this loop.
    """
    return [
        Finding(
            code=suggestion.code,
            title=suggestion.title,
            stake_ns=round(suggestion.saving_ns),
            stake_percent=min(100 * suggestion.saving_ns / max(whole_ns, 1), 100),
            evidence=suggestion.evidence,
            remedy=suggestion.remedy,
            span=suggestion.span,
            kernel=suggestion.kernel,
            loop=loop,
            is_upper_bound=suggestion.is_upper_bound,
        )
        for suggestion in suggestions
    ]


def _ranked(unordered: list[Finding]) -> list[Finding]:
    return sorted(unordered, key=lambda finding: -finding.stake_percent)
