"""The sheet of a kernel, a copy, an API call or a range: where it comes from, and what it is tied to."""

from dataclasses import replace
from itertools import dropwhile

from cudaprof.analysis.code.charges import origin_of
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.details.lookup import MOST_LISTED, HostRow, Lookup, WorkRow, instant, lasting, on_thread
from cudaprof.analysis.details.shapes import shapes_around, shapes_of_work
from cudaprof.analysis.details.sheet import Cell, Entry, MemoryLink, Section, Sheet, fact
from cudaprof.analysis.details.stack_entries import place_of, range_entry, stack_entries, why_no_line
from cudaprof.analysis.details.twins import twins_of
from cudaprof.analysis.gaps.nearby import on_device
from cudaprof.analysis.ranges.attribution import range_end_sql
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.locating import Event
from cudaprof.analysis.timeline.track import Details
from cudaprof.results.units import Unit, counted, duration
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import IS_ANNOTATION

FACTS = "Facts"
STACK = "Stack"
RELATED = "Related"
_NO_LAUNCH = "The call that launched it was not recorded."


def plain_sheet(details: Details) -> Sheet:
    """Returns what the timeline itself knows of an event, which takes no query."""
    facts = [fact(title, text) for title, text in details.facts]
    if details.target and details.target.kind is EventKind.MEMORY:
        facts.insert(1, fact("Held by", "Show what is live then", link=MemoryLink(details.target)))
    return Sheet(details.name, [Section.titled(FACTS, facts)])


def event_sheet(details: Details, event: Event, lookup: Lookup) -> Sheet:
    """Returns the `plain_sheet` with all that the trace can add."""
    if event.kind is EventKind.WORK:
        added = _of_work(event, lookup)
    elif event.kind is EventKind.CALL:
        added = _of_call(event, lookup)
    else:
        added = _of_range(event, lookup)
    return _after_facts(details, event.span, added)


def projection_sheet(details: Details, span: Span, device: int | None, stack_id: int | None, lookup: Lookup) -> Sheet:
    """Returns the sheet of a range or a module as the GPU ran it. Its first work leads back to the host."""
    starts_with_it = f"{on_device(device)} AND start_ns = {span.start_ns}"
    related = []
    ranges = []
    for first in lookup.work(lookup.running(instant(span.start_ns)), starts_with_it):
        related = [work_entry("First work", first), *launch_entries("Its launch", first, lookup)]
        if first.launch:
            ranges = lookup.ranges_at(first.launch.process, first.launch.thread, first.launch.span.start_ns)
    # Ranges that close before this one are left out, since they hold only some of its work.
    outer_ranges = list(dropwhile(lambda row: row.event.name != details.name, ranges))
    annotations = [row for row in outer_ranges if row.is_annotation]
    return _after_facts(details, span, replace(_with_stack(stack_id, None, annotations, related, lookup), note=""))


def _after_facts(details: Details, span: Span, added: Sheet) -> Sheet:
    (facts,) = plain_sheet(details).sections
    facts = replace(facts, entries=[*facts.entries, fact("Exact span", str(span))])
    return replace(added, title=details.name, sections=[facts, *added.sections])


def work_entry(title: str, work: WorkRow) -> Entry:
    return Entry((Cell(title), Cell(work.name, Unit.NAME)), work.event, duration(work.event.span.duration_ns))


def launch_entries(title: str, work: WorkRow, lookup: Lookup) -> list[Entry]:
    """Returns the entry of the call that launched some work, or no entry if that was not recorded."""
    call = work.launch and lookup.call_of(work.launch)
    return [range_entry(call, title)] if call else []


def _of_work(event: Event, lookup: Lookup) -> Sheet:
    stream = "NULL" if event.stream is None else event.stream
    (work,) = lookup.work(
        lookup.running(instant(event.span.start_ns)),
        f"""process = {event.process} AND {on_device(event.device)} AND stream IS NOT DISTINCT FROM {stream}
            AND {lasting(event.span)}""",
    )
    related = launch_entries("Launch call", work, lookup) + shapes_of_work(work, lookup)
    if twins := twins_of(work, stacks_of(lookup.trace, lookup.progress), lookup):
        related += [work_entry("Backward" if twins.are_backward else "Forward", twin) for twin in twins.work]
    if not work.launch:
        sheet = _with_stack(work.stack_id, work.operator, [], related, lookup)
        has_calls = lookup.trace.has("api_calls") and Need.CUDA_RUN in lookup.trace.offers
        return replace(sheet, note=_NO_LAUNCH) if has_calls else sheet
    ranges = lookup.ranges_at(work.launch.process, work.launch.thread, work.launch.span.start_ns)
    return _with_stack(work.stack_id, work.operator, ranges, related, lookup)


def _of_call(event: Event, lookup: Lookup) -> Sheet:
    # A runtime call and the driver's call within it may have the same times.
    calls = lookup.calls(event.span, f"{on_thread(event.process, event.thread)} AND {lasting(event.span)}", "stack_id")
    stack_id = next((call.stack_id for call in calls), None)
    launched = f"{on_thread(event.process, event.thread, 'launch_thread')} AND launch_start_ns = {event.span.start_ns}"
    related = _shapes(event, lookup) + _launched_entries(event.span, launched, lookup)
    ranges = lookup.ranges_at(event.process, event.thread, event.span.start_ns)
    return _with_stack(stack_id, None, ranges, related, lookup)


def _of_range(event: Event, lookup: Lookup) -> Sheet:
    span = event.span
    encloses = f"start_ns <= {span.start_ns} AND end_ns >= {span.end_ns}"
    ranges = lookup.ranges(event.process, event.thread, instant(span.start_ns), encloses)
    is_annotation = any(row.is_annotation for row in ranges if row.event == event)
    by_thread = f"coalesce(launch_thread, 0) = {event.thread}"
    if is_annotation:
        by_thread = f"({by_thread} OR NOT {_in_own_annotation(event, lookup)})"
    launched = f"""process = {event.process} AND {by_thread}
                   AND launch_start_ns >= {span.start_ns} AND launch_start_ns < {span.end_ns}"""
    enclosing = [range_entry(row) for row in ranges if row.event != event]
    related = _shapes(event, lookup) + _launched_entries(event.span, launched, lookup)
    return Sheet("", [Section.titled(STACK, enclosing), Section.titled(RELATED, related)])


def _in_own_annotation(around: Event, lookup: Lookup) -> str:
    """Returns SQL that tells whether a row of `work` was launched in an annotation of any thread but `around`'s."""
    end_sql = range_end_sql(lookup.trace, lookup.progress)
    others = f"""SELECT thread, start_ns AS opened_ns, {end_sql} AS closed_ns
                 FROM {lookup.trace.rows_during("ranges", around.span)}
                 WHERE process = {around.process} AND coalesce(thread, 0) != {around.thread} AND {IS_ANNOTATION}"""
    return f"""EXISTS (FROM ({others})
                       WHERE thread = launch_thread AND opened_ns <= launch_start_ns AND launch_start_ns < closed_ns)"""


def _shapes(event: Event, lookup: Lookup) -> list[Entry]:
    shapes = shapes_around(event.process, event.thread, event.span, lookup)
    return [fact("Shapes", shapes)] if shapes else []


def _launched_entries(span: Span, condition: str, lookup: Lookup) -> list[Entry]:
    """Lists what was launched in a span and meets a condition, after its total if there are several pieces."""
    source = lookup.launched(span)
    work = lookup.work(source, condition, most=MOST_LISTED)
    entries = [work_entry("Launched", row) for row in work]
    if len(work) <= 1:
        return entries
    (total,) = lookup.rows(f"SELECT count(gpu_ns) AS count, sum(gpu_ns)::BIGINT AS ns FROM {source} WHERE {condition}")
    text = f"{duration(total['ns'])} in {counted(total['count'], 'call')}"
    if total["count"] > len(work):
        text += f", of which the first {len(work)} follow"
    return [fact("GPU time", text), *entries]


def _with_stack(
    stack_id: int | None, operator: str | None, ranges: list[HostRow], related: list[Entry], lookup: Lookup
) -> Sheet:
    stacks = stacks_of(lookup.trace, lookup.progress)
    origin = origin_of(stacks, stack_id, operator)
    sections = [Section.titled(STACK, stack_entries(stacks, origin, ranges)), Section.titled(RELATED, related)]
    note = why_no_line(origin) if Need.CUDA_RUN in lookup.trace.offers else ""
    return Sheet("", sections, place_of(stacks, stack_id), note, stack_id)
