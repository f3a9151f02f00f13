"""The findings about memory. They are weighed in bytes, and need no steady state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from cudaprof.analysis.findings.culprits import FAIR_SHARE
from cudaprof.analysis.findings.finding import Culprit, Finding, MemoryStake
from cudaprof.analysis.findings.host import ALLOCATION
from cudaprof.analysis.memory import fragmentation
from cudaprof.analysis.memory.failures import Failure, errors_of
from cudaprof.analysis.memory.growth import growth_of
from cudaprof.analysis.memory.heaps import Heap, heaps_of
from cudaprof.analysis.memory.holdings import HeldByLine, Holding, lines_of
from cudaprof.analysis.memory.out_of_memory import Cause, leak_remedy, out_of_memory
from cudaprof.analysis.memory.retries import retries_of
from cudaprof.analysis.memory.room import limit_of, running_out
from cudaprof.analysis.memory.wording import growth_text, holders_text, kept_text, listed, request_text, state_text
from cudaprof.results.units import counted, duration, size
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

OUT_OF_MEMORY = "out_of_memory"
# Stranded memory is worth a finding from this size and this share of what is reserved on,
_LEAST_STRANDED_BYTES = 256 << 20
_LEAST_STRANDED_SHARE = 0.25
# and only if the reserved memory is at least this share of what the heap may hold.
_TIGHT_SHARE = 0.5
# A retry or two are normal when a program turns to other work.
_LEAST_RETRIES = 3
# A moment is shown on the timeline with this much of the time before it.
_LEAD_NS = 10**7


def with_memory_findings(
    about_time: Sequence[Finding], trace: Trace, range_name: str | None, progress: Progress
) -> list[Finding]:
    """Puts what ends a program before the findings about time, and what only makes memory tight after them."""
    fatal = _worst_of_each(trace, range_name, (_Rules.growth, _Rules.out_of_memory), progress)
    retries = _worst_of_each(trace, range_name, (_Rules.retries,), progress)
    fragmented = _worst_of_each(trace, range_name, (_Rules.fragmentation,), progress)
    ranked = [*fatal]
    for finding in about_time:
        # Retries are why such a line allocates in the loop, so they take that finding's place and its stake.
        if retries and finding.code == ALLOCATION and _place(finding) == _place(retries[0]):
            weighed = replace(retries.pop(), stake_ns=finding.stake_ns, stake_percent=finding.stake_percent)
            ranked.append(replace(weighed, loop=finding.loop, memory_stake=None))
        else:
            ranked.append(finding)
    return [*ranked, *retries, *fragmented]


def _place(finding: Finding) -> str | None:
    return finding.culprit.place if finding.culprit else None


def _worst_of_each(
    trace: Trace, range_name: str | None, rules: Sequence[Callable[["_Rules"], Finding | None]], progress: Progress
) -> list[Finding]:
    """Runs each rule on each heap. The ranks of a job mostly have the same fault, so only the worst is kept."""
    heaps = heaps_of(trace, progress)
    has_several_devices = sum(not heap.is_pinned for heap in heaps) > 1
    of_heaps = [_Rules(trace, heap, range_name, progress, heap.is_pinned or has_several_devices) for heap in heaps]
    worst = []
    for rule in rules:
        if found := list(filter(None, map(rule, of_heaps))):
            worst.append(max(found, key=lambda finding: finding.stake_bytes or 0))
    return worst


@dataclass(frozen=True)
class _Rules:
    """The rules, for one heap. If it `is_named`, a finding says which heap it is about."""

    trace: Trace
    heap: Heap
    range_name: str | None
    progress: Progress
    is_named: bool

    def growth(self) -> Finding | None:
        growth = growth_of(self.trace, self.heap, self.range_name, self.progress)
        if not growth or not growth.is_leak:
            return None
        evidence = growth_text(growth, running_out(self.trace, self.heap, growth, self.progress))
        last_step = Span(*growth.turns.ends_ns[-2:].tolist())
        return self._finding(
            "memory_growth",
            "Memory grows from step to step",
            MemoryStake(growth.bytes_per_step, f"frees {size(growth.bytes_per_step)} a step"),
            evidence=f"{evidence} {self.heap.pool_note}",
            remedy=leak_remedy(self.heap, growth),
            span=last_step,
            lines=growth.lines,
            accusation=kept_text(self.heap, growth),
        )

    def out_of_memory(self) -> Finding | None:
        error = out_of_memory(self.trace, self.heap, self.range_name, self.progress)
        if not error or error.cause is Cause.WORKSPACE:
            return None
        requested = error.failure.requested_bytes
        wanted = "the request" if requested is None else size(requested)
        return self._finding(
            OUT_OF_MEMORY,
            "Memory ran out",
            MemoryStake(requested, f"must make room for {wanted}"),
            evidence=f"{request_text(error)} {state_text(error)} {holders_text(error.holdings)}",
            remedy=error.remedy,
            span=Span(error.failure.time_ns - _LEAD_NS, error.failure.time_ns + 1),
            lines=[error.asker],
        )

    def retries(self) -> Finding | None:
        retries = retries_of(self.trace, self.heap, self.progress)
        if len(retries) < _LEAST_RETRIES:
            return None
        spans = [retry.span for retry in retries]
        stalled = duration(sum(span.duration_ns for span in spans))
        # Lines are weighed by time here, which the holdings carry in place of bytes.
        lines = lines_of(self.heap, [Holding(retry.stack_id, None, retry.span.duration_ns + 1) for retry in retries])
        times = counted(len(retries), "time")
        evidence = f"Memory was so tight that the allocator freed its cache and asked again {times}."
        words = f"avoids {counted(len(retries), 'stall')}"
        if Need.TIMESTAMPS in self.trace.offers:
            evidence += f" That held the host up for {stalled} in all, and each time the GPU runs dry."
        remedy = "Use less memory, as with a smaller batch."
        if self.heap.counts_tensors:
            remedy = f"{fragmentation.REMEDY} Or else use less memory, as with a smaller batch."
        return self._finding(
            "allocator_retries",
            "The allocator frees its cache and retries",
            MemoryStake(None, words),
            evidence=evidence,
            remedy=remedy,
            span=max(spans, key=lambda span: span.duration_ns),
            lines=lines,
            accusation=f"It did so mostly for {lines[0].name}.",
        )

    def fragmentation(self) -> Finding | None:
        if not self.heap.counts_tensors:
            return None
        errors = [error for error in errors_of(self.trace, self.heap, self.progress) if self._might_have_fitted(error)]
        time_ns = errors[-1].time_ns if errors else self.heap.reserved_peak(self.trace.filter.span)[0]
        limit = limit_of(self.trace, self.heap, time_ns, self.progress)
        reserved = self.heap.held.curve.level(time_ns)
        least_bytes = max(_LEAST_STRANDED_BYTES, _LEAST_STRANDED_SHARE * reserved)
        is_tight = errors or not limit or reserved >= _TIGHT_SHARE * limit.bytes
        if reserved - self.heap.allocated.curve.level(time_ns) < least_bytes:
            return None
        if not is_tight and not retries_of(self.trace, self.heap, self.progress):
            return None
        found = fragmentation.fragmentation_at(self.trace, self.heap, time_ns, self.progress)
        if not found or found.stranded_bytes < least_bytes:
            return None
        stranded = size(found.stranded_bytes)
        return self._finding(
            "fragmentation",
            "Memory is fragmented",
            MemoryStake(found.stranded_bytes, f"frees up to {stranded}"),
            evidence=f"Of {size(reserved)} reserved, {stranded} is free, but lies in segments that hold some tensor.",
            remedy=fragmentation.REMEDY,
            span=Span(time_ns - _LEAD_NS, time_ns + 1),
            lines=found.lines,
            deed="Those segments are held by tensors from",
        )

    def _might_have_fitted(self, error: Failure) -> bool:
        """Tells whether the request was no larger than all that was reserved. Otherwise no packing would help."""
        return (error.requested_bytes or 0) <= self.heap.held.curve.level(error.time_ns)

    def _finding(
        self,
        code: str,
        title: str,
        stake: MemoryStake,
        *,
        evidence: str,
        remedy: str,
        span: Span,
        lines: Sequence[HeldByLine],
        deed: str = "",
        accusation: str = "",
    ) -> Finding:
        """Makes a finding about these lines. With a `deed`, its accusation lists the largest after those words."""
        if deed:
            accusation = f"{deed} {listed(lines)}."
        if all(line.stack_id is None for line in lines):
            accusation = ""
        where = f"This is about {self.heap.title}." if self.is_named else ""
        return Finding(
            code=code,
            title=title,
            stake_ns=0,
            stake_percent=0.0,
            evidence=" ".join(filter(None, (where, evidence.strip(), accusation))),
            remedy=remedy,
            span=span if Need.TIMESTAMPS in self.trace.offers else None,
            culprit=_culprit(lines),
            accusation=accusation,
            memory_stake=stake,
            heap_key=self.heap.key,
        )


def _culprit(lines: Sequence[HeldByLine]) -> Culprit | None:
    """Returns the first of the lines, if it is the user's and has a fair share."""
    first = lines[0]
    share = first.bytes / whole if (whole := sum(line.bytes for line in lines)) else 1
    if first.stack_id is None or not first.is_users or share < FAIR_SHARE:
        return None
    return Culprit(
        place=first.name,
        file=first.file,
        line=first.line,
        text=first.text,
        share=share,
        within=None,
        is_inferred=False,
        previous_place=None,
        stack_id=first.stack_id,
    )
