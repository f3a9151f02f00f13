"""Leads from an `Item` of a loaded timeline to the `Event` that the trace can be asked for, and back."""

from dataclasses import dataclass

from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind, Item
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
        place = {field: track.shapes[field][item.key].as_py() for field in ("process", "device", "stream")}
        return Event(track.kind, item.span, **place)
    if isinstance(track, ApiCalls | Ranges):
        return Event(track.kind, item.span, item.lane.group.number, item.lane.thread, name=track.names.text(item.key))
    return None


def locate(timeline: Timeline, event: Event) -> Item | None:
    """Returns the item that shows an event, or None if the filter hides it."""
    for lane in timeline.lanes:
        if timeline.track_of[lane].kind is not event.kind:
            continue
        for item in lane.items_at(event.span.start_ns):
            if event_of(timeline, item) == event:
                return item
    return None


def beside(item: Item, forwards: bool) -> Item | None:
    """Returns the next or the previous event in an item's row, or None at the row's end."""
    return item.neighbour(forwards, rows=slice(item.row, item.row + 1))


def nearest_work(timeline: Timeline, device: int | None, time_ns: int, forwards: bool) -> Item | None:
    """Returns the first work of a device that starts at a time or later, or else the last that starts before it."""
    lanes = [lane for lane in timeline.track(GpuWork).lanes if lane.group.number == device]
    items = [item for lane in lanes if (item := lane.item_from(time_ns, forwards))]
    return min(items, key=lambda item: abs(item.span.start_ns - time_ns), default=None)
