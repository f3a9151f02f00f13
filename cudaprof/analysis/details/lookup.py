"""Asks the trace for single events: GPU work, API calls, and the ranges around a time."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.ranges.attribution import range_end_sql
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.locating import Event
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.schema import IS_ANNOTATION, MEMCOPIES, MEMSETS
from cudaprof.trace.trace import Trace

# A list of events ends after this many.
MOST_LISTED = 100
# SQL for what a row of `work` is called, given the tables of `Labels`.
WORK_NAME = f"""CASE work.kind WHEN 'memcopy' THEN {MEMCOPIES.name_sql} WHEN 'memset' THEN {MEMSETS.name_sql}
                ELSE coalesce(labels.name, '{UNNAMED}') END"""
WITH_LABELS = "LEFT JOIN kernel_labels USING (name_id) LEFT JOIN labels USING (label)"


@dataclass(frozen=True)
class Launch:
    """When a thread was in the API call that launched some work."""

    process: int
    thread: int
    span: Span


@dataclass(frozen=True)
class WorkRow:
    """A kernel, copy or memset. `operator` is the one that an imported trace gives it, apart from any stack."""

    event: Event
    name: str
    name_id: int | None
    stack_id: int | None
    operator: str | None
    launch: Launch | None


@dataclass(frozen=True)
class HostRow:
    """An API call, which may have a stack, or a range, which has a style."""

    event: Event
    stack_id: int | None = None
    style: str | None = None
    is_annotation: bool = False


def on_thread(process: int | None, thread: int | None, column: str = "thread") -> str:
    return f"process = {process} AND coalesce({column}, 0) = {thread or 0}"


def lasting(span: Span) -> str:
    return f"start_ns = {span.start_ns} AND end_ns = {span.end_ns}"


def instant(time_ns: int) -> Span:
    return Span(time_ns, time_ns)


def touching(span: Span) -> Span:
    """Widens a span so that it also overlaps what ends at its start, or starts at its end."""
    return Span(span.start_ns - 1, span.end_ns + 1)


class Lookup:
    """Queries of the whole trace, since a filter changes no event's launch, stack or ranges. Conditions are SQL."""

    def __init__(self, trace: Trace, style: NameStyle, progress: Progress) -> None:
        self.trace = trace.whole
        self.style = style
        self.progress = progress

    def rows(self, sql: str, **given: pa.Table) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.trace.query(sql, self.progress, given).to_pylist()
        return rows

    def running(self, span: Span) -> str:
        """Returns a subquery of the work that touches a span."""
        return self.trace.rows_during("work", touching(span))

    def launched(self, span: Span) -> str:
        """Returns a subquery of the work whose launch call touches a span."""
        return self.trace.rows_during("work", touching(span), by_launch=True)

    def work(
        self, source: str, condition: str, order: str = "start_ns", most: int = 1, **given: pa.Table
    ) -> list[WorkRow]:
        """Returns the first work that meets a condition and has times. `source` is `running` or `launched`."""
        rows = self.rows(
            f"""SELECT {WORK_NAME} AS name, work.name_id, stack_id, process, device, stream, start_ns, end_ns,
                       launch_thread, launch_start_ns, launch_end_ns,
                       (SELECT name FROM names WHERE names.name_id = operator_id) AS operator
                FROM (FROM {source} WHERE end_ns IS NOT NULL AND {condition} ORDER BY {order} LIMIT {most}) work
                {WITH_LABELS} ORDER BY {order}""",
            **labels(self.trace, self.style).tables,
            **given,
        )
        return [_work_row(row) for row in rows]

    def calls(self, span: Span, condition: str, order: str = "start_ns", most: int = 1) -> list[HostRow]:
        """Returns the first API calls that touch a span and meet a condition."""
        source = self.trace.rows_during("api_calls", touching(span))
        rows = self.rows(
            f"""FROM (FROM {source} WHERE end_ns IS NOT NULL AND {condition} ORDER BY {order} LIMIT {most})
                LEFT JOIN names USING (name_id) ORDER BY {order}"""
        )
        return [HostRow(_host_event(EventKind.CALL, row), stack_id=row["stack_id"]) for row in rows]

    def call_of(self, launch: Launch) -> HostRow | None:
        calls = self.calls(launch.span, f"{on_thread(launch.process, launch.thread)} AND {lasting(launch.span)}")
        return next(iter(calls), None)

    def ranges(self, process: int | None, thread: int | None, span: Span, condition: str) -> list[HostRow]:
        """Returns a thread's ranges that touch a span and meet a condition, the innermost first.

        A thread that is in no annotation of its own counts as in those of its process, as in the table of ranges.
        """
        source = self.trace.rows_during("ranges", touching(span))
        rows = self.rows(
            f"""SELECT *, {IS_ANNOTATION} AS is_annotation
                FROM (SELECT * REPLACE ({range_end_sql(self.trace, self.progress)} AS end_ns) FROM {source})
                LEFT JOIN names USING (name_id)
                WHERE process = {process} AND style != 'mark' AND {condition}
                      AND ({on_thread(process, thread)} OR {IS_ANNOTATION})
                ORDER BY end_ns - start_ns, start_ns DESC LIMIT {MOST_LISTED}"""
        )
        ranges = [
            HostRow(_host_event(EventKind.RANGE, row), style=row["style"], is_annotation=row["is_annotation"])
            for row in rows
        ]
        own_ranges = [row for row in ranges if row.event.thread == (thread or 0)]
        if any(row.is_annotation for row in own_ranges):
            return own_ranges
        return ranges

    def ranges_at(self, process: int | None, thread: int | None, time_ns: int) -> list[HostRow]:
        return self.ranges(process, thread, instant(time_ns), f"start_ns <= {time_ns} AND end_ns > {time_ns}")


def _work_row(row: dict[str, Any]) -> WorkRow:
    span = Span(row["start_ns"], row["end_ns"])
    event = Event(EventKind.WORK, span, row["process"], device=row["device"], stream=row["stream"])
    launch = None
    if row["launch_start_ns"] is not None:
        launch = Launch(row["process"], row["launch_thread"], Span(row["launch_start_ns"], row["launch_end_ns"]))
    return WorkRow(event, row["name"], row["name_id"], row["stack_id"], row["operator"], launch)


def _host_event(kind: EventKind, row: dict[str, Any]) -> Event:
    name = UNNAMED if row["name"] is None else row["name"]
    return Event(kind, Span(row["start_ns"], row["end_ns"]), row["process"], row["thread"] or 0, name=name)
