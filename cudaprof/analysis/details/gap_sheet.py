"""The sheet of a gap in a GPU's work: why it idled, at which line, and what the host did meanwhile."""

from dataclasses import replace

from cudaprof.analysis.code.charges import origin_of
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.details.event_sheet import FACTS, RELATED, STACK, launch_entries, work_entry
from cudaprof.analysis.details.lookup import MOST_LISTED, HostRow, Lookup, WorkRow, instant, on_thread
from cudaprof.analysis.details.sheet import Entry, Section, Sheet, fact
from cudaprof.analysis.details.stack_entries import place_of, range_entry, stack_entries, why_no_line
from cudaprof.analysis.findings.budget import Cause
from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.gaps.explaining import Explanation
from cudaprof.analysis.gaps.nearby import longest_gap, on_device, without_hidden_work
from cudaprof.analysis.gaps.single import explain_gap
from cudaprof.analysis.gaps.table import INFERRED
from cudaprof.analysis.steps.phases import PhaseKind
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import cut
from cudaprof.results.units import Unit, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

_UNEXPLAINED = Explanation(Cause.UNKNOWN, {}, None)
_ALREADY_QUEUED = "The next work was queued already. A GPU pauses briefly between two pieces of work."
_MOST_HOST_CALLS = 3
_MOST_NAME_CHARACTERS = 80
# A range tells what the host was in if it covers at least this share of the gap.
_COVERING_SHARE = 0.5


def gap_sheet(trace: Trace, span: Span, style: NameStyle, progress: Progress) -> Sheet | None:
    """Explains a gap. Returns None unless the span reaches exactly from one piece of a device's work to the next."""
    lookup = Lookup(trace, style, progress)
    unhidden = without_hidden_work(trace, progress)
    following = lookup.work(lookup.running(instant(span.end_ns)), f"start_ns = {span.end_ns}", most=MOST_LISTED)
    last_moment = Span(span.end_ns - 1, span.end_ns)
    ending = (work for work in following if longest_gap(unhidden, work.event.device, last_moment, progress) == span)
    after = next(ending, None)
    if not after:
        return None
    ends_at_gap = f"{on_device(after.event.device)} AND end_ns = {span.start_ns}"
    (before,) = lookup.work(lookup.running(instant(span.start_ns)), ends_at_gap)
    explanation, phase = explain_gap(unhidden, before.event, after.event, progress) or (_UNEXPLAINED, None)

    # What the host does is beside the point once the next work is queued.
    was_queued = after.launch is not None and after.launch.span.end_ns <= span.start_ns
    sentences = [_why(explanation, was_queued)]
    meanwhile = []
    if not was_queued and explanation.cause is not Cause.QUEUED:
        meanwhile = _host_meanwhile(span, after, lookup)
        sentences.append(_doing(explanation.culprit, meanwhile))
    related = [work_entry("Next work", after), *launch_entries("Its launch", after, lookup)]
    related += [work_entry("Work before", before), *(range_entry(row, "Host in") for row in meanwhile)]

    code = _code(explanation.culprit, after, was_queued, lookup)
    facts = Section.titled(FACTS, _facts(span, after, explanation, phase))
    return replace(
        code,
        title=f"GPU idle for {duration(span.duration_ns)}: {explanation.cause.heading}",
        sections=[facts, *code.sections, Section.titled(RELATED, related)],
        note=" ".join(filter(None, [*sentences, code.note])),
    )


def _why(explanation: Explanation, was_queued: bool) -> str:
    if explanation.cause is Cause.LAUNCH and was_queued:
        return _ALREADY_QUEUED
    return explanation.cause.explanation


def _doing(culprit: Culprit | None, meanwhile: list[HostRow]) -> str:
    """Says what the host was in, as closely as that is known."""
    if culprit and culprit.within and not culprit.is_inferred:
        return f"The line was in {culprit.within}."
    covering = next((row for row in meanwhile if row.style), None)
    if not covering or not covering.event.name:
        return ""
    return f"The host was mostly in {cut(covering.event.name, _MOST_NAME_CHARACTERS)}."


def _facts(span: Span, after: WorkRow, explanation: Explanation, phase: PhaseKind | None) -> list[Entry]:
    facts = [fact("Start", span.start_ns, Unit.TIMESTAMP), fact("Duration", span.duration_ns, Unit.DURATION)]
    # Where processes share the GPU, the parts are of a longer gap of one process, so only their shares hold.
    whole_ns = sum(explanation.parts_ns.values())
    for cause, part_ns in sorted(explanation.parts_ns.items(), key=lambda part: -part[1]):
        share = fact(cause.heading, 100 * part_ns / whole_ns, Unit.PERCENT)
        facts.append(replace(share, more=cause.explanation))
    if after.launch:
        facts.append(fact("Next launch", _launch_timing(after.launch.span.start_ns, span)))
    if phase:
        facts.append(fact("Phase", phase.value))
    return [*facts, fact("Device", after.event.device, Unit.ID), fact("Exact span", str(span))]


def _launch_timing(launched_ns: int, gap: Span) -> str:
    if launched_ns < gap.start_ns:
        return f"{duration(gap.start_ns - launched_ns)} before the gap"
    return f"{duration(launched_ns - gap.start_ns)} into the gap"


def _host_meanwhile(gap: Span, after: WorkRow, lookup: Lookup) -> list[HostRow]:
    """Returns the launching thread's other calls with most time in the gap, and then the ranges that cover it."""
    launch = after.launch
    if not launch:
        return []
    overlaps = f"start_ns < {gap.end_ns} AND end_ns > {gap.start_ns}"
    overlap_ns = f"least(end_ns, {gap.end_ns}) - greatest(start_ns, {gap.start_ns})"
    earlier_calls = f"{on_thread(launch.process, launch.thread)} AND {overlaps} AND start_ns < {launch.span.start_ns}"
    covering = f"{overlaps} AND {overlap_ns} >= {_COVERING_SHARE * gap.duration_ns}"
    calls = lookup.calls(gap, earlier_calls, f"{overlap_ns} DESC", _MOST_HOST_CALLS)
    return calls + lookup.ranges(launch.process, launch.thread, gap, covering)


def _code(culprit: Culprit | None, after: WorkRow, was_queued: bool, lookup: Lookup) -> Sheet:
    """Returns a sheet with just the gap's line and stack. Without a culprit, the next launch's stack is shown."""
    if Need.CUDA_RUN not in lookup.trace.offers:
        return Sheet("")
    stacks = stacks_of(lookup.trace, lookup.progress)
    if not culprit:
        origin = origin_of(stacks, after.stack_id, after.operator)
        section = Section.titled("Next launch", stack_entries(stacks, origin, []))
        return Sheet("", [section], note=why_no_line(origin) or "No one line holds a fair part of it.")

    origin = origin_of(stacks, culprit.stack_id, None)
    title = "Next launch" if culprit.is_inferred or was_queued else STACK
    section = Section.titled(title, stack_entries(stacks, origin, []))
    place = place_of(stacks, culprit.stack_id)
    if place and culprit.is_inferred:
        place = replace(place, text=INFERRED + culprit.whereabouts)
    return Sheet("", [section], place, why_no_line(origin), culprit.stack_id)
