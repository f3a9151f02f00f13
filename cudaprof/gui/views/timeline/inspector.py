"""Keeps the details panel on what is chosen in the timeline. Sheets are worked out off the UI thread."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from cudaprof.analysis.details.event_sheet import RELATED, STACK, event_sheet, plain_sheet, projection_sheet
from cudaprof.analysis.details.gap_sheet import gap_sheet
from cudaprof.analysis.details.lookup import Lookup
from cudaprof.analysis.details.sheet import Section, Sheet
from cudaprof.analysis.details.span_sheet import span_sheet
from cudaprof.analysis.timeline.lanes import Item
from cudaprof.analysis.timeline.locating import event_of
from cudaprof.analysis.timeline.projection.tracks import ProjectedTrack
from cudaprof.analysis.timeline.timeline import Timeline
from cudaprof.analysis.timeline.track import Details
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.views.timeline.details_panel import DetailsPanel
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

# The panel keeps an earlier sheet for this long, so that it does not flicker from one span to the next.
_OUTDATED_MS = 400


class Inspector(QObject):
    """Shows at once what is known of a thing, and the rest when a task has found that. It then emits `completed`."""

    completed = Signal()

    def __init__(self, panel: DetailsPanel, tasks: Tasks) -> None:
        super().__init__(panel)
        self._panel = panel
        self._tasks = tasks
        self._outdated_timer = QTimer(self, singleShot=True, interval=_OUTDATED_MS)
        self._outdated_timer.timeout.connect(panel.show_loading)

    def show_nothing(self) -> None:
        self._stop()
        self._panel.clear()

    def show_facts(self, subject: Subject, details: Details) -> None:
        """Shows a thing of which the trace can tell nothing more."""
        self._stop()
        self._panel.show_sheet(plain_sheet(details), subject.short_names)

    def show_item(self, subject: Subject, timeline: Timeline, item: Item, details: Details) -> None:
        """Shows an event's facts, and asks the trace for its stack and for what it is tied to."""
        event = event_of(timeline, item)
        track = timeline.track_of[item.lane]
        if not event and not isinstance(track, ProjectedTrack):
            self.show_facts(subject, details)
            return

        def work(progress: Progress) -> Sheet:
            lookup = Lookup(subject.trace, subject.style, progress)
            if event:
                return event_sheet(details, event, lookup)
            stack_id = track.stack_id_of(item, progress)
            return projection_sheet(details, item.span, item.lane.group.number, stack_id, lookup)

        self._stop()
        known = plain_sheet(details)
        # The empty sections keep the facts from changing their width when the others arrive.
        awaited = [Section.titled(title, []) for title in (STACK, RELATED)]
        self._panel.show_sheet(replace(known, sections=[*known.sections, *awaited]), subject.short_names)
        self._start(subject, known, work)

    def show_span(self, subject: Subject, span: Span, title: str) -> None:
        """Explains a span that is exactly a gap, and sums up any other."""

        def work(progress: Progress) -> Sheet:
            gap = gap_sheet(subject.trace, span, subject.style, progress)
            return gap or span_sheet(subject.trace, span, title, subject.style, progress)

        if self._panel.sheet:
            self._outdated_timer.start()
        else:
            self._panel.show_loading()
        self._start(subject, Sheet(f"{title}: {duration(span.duration_ns)}"), work)

    def _stop(self) -> None:
        self._outdated_timer.stop()
        self._tasks.abandon(self)

    def _start(self, subject: Subject, known: Sheet, work: Callable[[Progress], Sheet]) -> None:
        def on_failure(why: str) -> None:
            self._complete(subject, replace(known, note=why))

        on_done = partial(self._complete, subject)
        self._tasks.start(self, "Looking up the details", work, on_done, on_failure, slot="sheet")

    def _complete(self, subject: Subject, sheet: Sheet) -> None:
        self._outdated_timer.stop()
        self._panel.show_sheet(sheet, subject.short_names)
        self.completed.emit()
