"""What to fix first: a short list, ranked by the time that each remedy should save in the steady state."""

from collections.abc import Iterable
from dataclasses import dataclass

from cudaprof.analysis.counters.diagnoses import BOUND_CODES
from cudaprof.analysis.findings import host, kernels, transfers
from cudaprof.analysis.findings.accusations import accuse
from cudaprof.analysis.findings.budget import Account, Budget, Cause, accounts
from cudaprof.analysis.findings.communication import from_communication
from cudaprof.analysis.findings.counters import from_counters, kernel_times
from cudaprof.analysis.findings.finding import LEAST_SHARE, Finding, Suggestion
from cudaprof.analysis.findings.memory import with_memory_findings
from cudaprof.analysis.findings.recording_cost import RecordingCost, recording_cost
from cudaprof.analysis.findings.replay import replay_of
from cudaprof.analysis.findings.stalls import from_stalls
from cudaprof.analysis.memory.sources import ONLY_MEMORY, has_only_memory
from cudaprof.analysis.ranks.clocks import work_span
from cudaprof.analysis.steps.phases import find_steps, why_not_analysed
from cudaprof.analysis.summary.counted_kernels import metrics_by_name
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered_as_small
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
# A finding with at least this share on one line is quick to follow. It may be listed from this stake on.
_ONE_LINE_SHARE = 0.8
_LEAST_PERCENT_OF_ONE_LINE = 2
_RULES = (*host.RULES, *transfers.RULES, *kernels.RULES)


@dataclass(frozen=True)
class Assessment:
    """What to fix: a leak or a lack of memory, and then the largest saving. With nothing, `why_none` says why.

    `main_budget` has the time of the main loop's step by cause, and is empty without a loop. `recording_cost` is
    the part of that step's idle time that recording caused, if the session can tell.
    """

    findings: list[Finding]
    why_none: str
    main_budget: Budget
    recording_cost: RecordingCost | None = None


@remembered_as_small
def assess(trace: Trace, range_name: str | None, progress: Progress) -> Assessment:
    """Works out the findings. Without timestamps, only hardware counters give any."""
    unmet_need = why_not_analysed(trace, "Findings")
    if Need.CUDA_RUN not in trace.offers:
        return Assessment([], unmet_need, {})
    all_accounts = accounts(trace, range_name, progress)
    judged = _long_enough(all_accounts)
    ranked = with_memory_findings(_findings(trace, judged, progress), trace, range_name, progress)
    why_none = ""
    if not ranked:
        why_none = ONLY_MEMORY if has_only_memory(trace) else unmet_need or _why_none(judged)

    main_loop = find_steps(trace, range_name, progress)
    for account in all_accounts:
        if main_loop and account.sample.loop is main_loop:
            return Assessment(ranked, why_none, account.budget, recording_cost(account))
    return Assessment(ranked, why_none, {})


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
        suggestions += from_communication(account, replay, progress)
        loop = number if len(judged) > 1 else None
        weigher = _Weigher(trace, account, progress, whole_ns=whole_ns / account.repeats, loop=loop)
        timing_findings += weigher.weigh(suggestions, least_percent=_LEAST_PERCENT_OF_ONE_LINE)
        if account.sample.loop:
            counter_findings += weigher.weigh(_of_kernels(trace, account, progress))
    # Without a loop, counters are judged against the whole run, which needs no timestamps.
    is_measured = Need.STALLS in trace.offers or metrics_by_name(trace, NameStyle.FULL, progress)
    if is_measured and not any(account.sample.loop for account in judged):
        weigher = _Weigher(trace, None, progress, whole_ns=_run_ns(trace, progress), loop=None)
        counter_findings = weigher.weigh(_of_kernels(trace, None, progress))
    return _ranked([*_worthwhile(timing_findings)[:MOST_FINDINGS], *counter_findings])


def _of_kernels(trace: Trace, account: Account | None, progress: Progress) -> list[Suggestion]:
    """Returns what stalls and counters say of single kernels. Stalls know the line, so counters yield to them."""
    of_lines = list(from_stalls(trace, account, progress))
    said = {(suggestion.kernel, suggestion.code) for suggestion in of_lines}
    # What bounds a kernel is worth saying only if no fault explains it.
    said |= {(suggestion.kernel, bound) for suggestion in of_lines for bound in BOUND_CODES}
    of_counters = from_counters(trace, account, progress)
    return [*of_lines, *(suggestion for suggestion in of_counters if (suggestion.kernel, suggestion.code) not in said)]


def _worthwhile(candidates: list[Finding]) -> list[Finding]:
    """Returns the findings that are worth the user's time, the largest first.

    A large fault makes all others look small. So a finding about one line is weighed against the time that is left
    once the larger findings are mended.
    """
    kept = []
    left_percent = 100.0
    for finding in _ranked(candidates):
        whole_percent = left_percent if _is_about_one_line(finding) else 100
        if finding.stake_percent >= LEAST_SHARE * whole_percent:
            kept.append(finding)
            left_percent -= finding.stake_percent
    return kept


def _is_about_one_line(finding: Finding) -> bool:
    culprit = finding.culprit
    if not culprit or culprit.line is None or culprit.is_inferred:
        return False
    return culprit.share >= _ONE_LINE_SHARE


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


@dataclass(frozen=True)
class _Weigher:
    """Turns one loop's suggestions into findings, with each saving (its *stake*) as a share of `whole_ns`.

    `whole_ns` is the time of all loops, divided by the number of steps in this loop.
    """

    trace: Trace
    account: Account | None
    progress: Progress
    whole_ns: float
    loop: int | None

    def weigh(self, suggestions: Iterable[Suggestion], least_percent: float = 0) -> list[Finding]:
        """Leaves out what is under `least_percent`, so that no line is sought for it."""
        large = [suggestion for suggestion in suggestions if self._percent(suggestion) >= least_percent]
        return [self._finding(suggestion) for suggestion in large]

    def _percent(self, suggestion: Suggestion) -> float:
        return min(100 * suggestion.saving_ns / max(self.whole_ns, 1), 100)

    def _finding(self, suggestion: Suggestion) -> Finding:
        culprit, accusation = accuse(self.trace, self.account, suggestion, self.progress)
        return Finding(
            code=suggestion.code,
            title=suggestion.title,
            stake_ns=round(suggestion.saving_ns),
            stake_percent=self._percent(suggestion),
            evidence=f"{suggestion.evidence} {accusation}".rstrip(),
            remedy=suggestion.remedy,
            span=suggestion.span,
            kernel=suggestion.kernel,
            loop=self.loop,
            is_per_step=bool(self.account and self.account.sample.loop),
            is_upper_bound=suggestion.is_upper_bound,
            culprit=culprit,
            accusation=accusation,
        )


def _ranked(unordered: list[Finding]) -> list[Finding]:
    return sorted(unordered, key=lambda finding: -finding.stake_percent)
