"""Leads from an `Item` of a loaded timeline to the `Event` that the trace can be asked for, and back."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind, Item, find_item, first_from
from cudaprof.analysis.timeline.threads import ApiCalls, Ranges
from cudaprof.analysis.timeline.timeline import Timeline
from cudaprof.trace.filter import Span


@dataclass(frozen=True)
class Event:
    """GPU work, an API call or a range. Only work has a `device` and a `stream`, and only the others a `thread`."""

    kind: EventKind
    span: Span
    process: int | None
    thread: int | None = None
    device: int | None = None
    stream: int | None = None
    # Nested ranges may have the same span, so the host's events are told apart by their names too.
    name: str | None = None


def event_of(timeline: Timeline, item: Item) -> Event | None:
    """Returns the event that an item shows, or None if it is no GPU work, API call or range."""
    track = timeline.track_of[item.lane]
    if isinstance(track, GpuWork):
        place = {field: track.work.shapes[field][item.key].as_py() for field in ("process", "device", "stream")}
        return Event(track.kind, item.span, **place)
    if isinstance(track, ApiCalls | Ranges):
        return Event(track.kind, item.span, item.lane.group.number, item.lane.thread, name=track.names.text(item.key))
    return None


def locate(timeline: Timeline, event: Event) -> Item | None:
    """Returns the item that shows an event, or None if the filter hides it."""
    for lane in timeline.lanes:
        if timeline.track_of[lane].kind is not event.kind:
            continue
        first = first_from(lane.events, event.span.start_ns)
        after_last = first_from(lane.events, event.span.start_ns + 1)
        for index in range(first, after_last):
            item = find_item([lane], index)
            if item and event_of(timeline, item) == event:
                return item
    return None


def beside(item: Item, forwards: bool) -> Item | None:
    """Returns the next or the previous event in an item's row, or None at the row's end."""
    members = item.lane.rows[item.row].members
    place = int(np.searchsorted(members, np.int32(item.index)))
    place += 1 if forwards else -1
    if not 0 <= place < len(members):
        return None
    return Item(item.lane, int(members[place]))
