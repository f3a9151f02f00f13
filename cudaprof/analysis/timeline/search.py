"""Finds events on the timeline, by words or by a row of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.labels import TRANSFER_NAMES, kernels_matching, labels, matching
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane, Timeline
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

_SCANNED = 1 << 16


@dataclass(frozen=True)
class Target:
    """The events that a row or a bar stands for: those of `kind` with these `traits`. `index` picks one call.

    A range has the `path` of those that enclose it, and only the one at `from_ns` is meant if it is `alone`.
    With a `span`, that stretch of time is meant instead.
    """

    kind: EventKind
    traits: Mapping[str, Any]
    index: int | None = None
    from_ns: int | None = None
    path: tuple[str, ...] = ()
    alone: bool = False
    span: Span | None = None

    @property
    def name(self) -> str:
        return str(self.traits["name"] if "name" in self.traits else f"memcpy {self.traits['direction'] or 'unknown'}")


@dataclass(frozen=True, eq=False)
class Matches:
    """For each kind of event, which keys match."""

    timeline: Timeline
    keys: Mapping[EventKind, Mask]

    @property
    def count(self) -> int:
        timeline = self.timeline
        counts = {kind: events.counts for kind, events in timeline.of_threads.items()}
        counts[EventKind.WORK] = timeline.work.shapes["timed"].to_numpy()
        return sum(int(counts[kind][mask].sum()) for kind, mask in self.keys.items())

    def step(self, origin: Item | int, forwards: bool) -> Item | None:
        """The next match after an event or from a time on, or the one before. It wraps around."""
        lanes = self.timeline.lanes(*(kind for kind, mask in self.keys.items() if mask.any()))
        # The lanes of GPU work share their events, as do those of a thread's ranges, so one is searched for all.
        sources = list({id(lane.events): lane for lane in lanes}.values())
        for start in (origin, None):
            found = [
                (n, self._scan(lane, _place(sources, n, start, forwards), forwards)) for n, lane in enumerate(sources)
            ]
            ranked = [(int(sources[n].events.starts[index]), n, index) for n, index in found if index is not None]
            if ranked:
                _, number, index = min(ranked) if forwards else max(ranked)
                lane = sources[number]
                return self.timeline.item(index, [other for other in lanes if other.events is lane.events])
        return None

    def _scan(self, lane: Lane, place: int, forwards: bool) -> int | None:
        """The first match from `place` on, or the last before it."""
        keys = lane.events.keys[place:] if forwards else lane.events.keys[:place][::-1]
        for skipped in range(0, len(keys), _SCANNED):
            hits = self.keys[lane.kind][keys[skipped : skipped + _SCANNED]]
            if hits.any():
                distance = skipped + int(hits.argmax())
                return place + distance if forwards else place - 1 - distance
        return None


def _place(sources: list[Lane], number: int, origin: Item | int | None, forwards: bool) -> int:
    """Where `origin` falls among one source's events. Of events that start together, earlier sources come first."""
    events = sources[number].events
    if origin is None:
        return 0 if forwards else len(events)
    if isinstance(origin, int):
        return int(np.searchsorted(events.starts, origin))
    if origin.lane.events is events:
        return origin.index + forwards
    comes_later = any(source.events is origin.lane.events for source in sources[number:])
    return int(np.searchsorted(events.starts, origin.span.start_ns, "right" if comes_later else "left"))


def by_text(trace: Trace, timeline: Timeline, text: str) -> Matches:
    shapes = timeline.work.shapes
    is_kernel = np.asarray(pc.is_in(shapes["name_id"], kernels_matching(trace, text)), bool)
    is_transfer = matching(pa.array(TRANSFER_NAMES), text)[shapes["transfer_label"]] & ~matching(
        shapes["kind"], "kernel"
    )
    named = {kind: matching(events.names, text) for kind, events in timeline.of_threads.items()}
    return Matches(timeline, {EventKind.WORK: is_kernel | is_transfer} | named)


def by_target(trace: Trace, timeline: Timeline, style: NameStyle, target: Target) -> Matches:
    if target.kind is not EventKind.WORK:
        names = timeline.of_threads[target.kind].names
        return Matches(timeline, {target.kind: np.asarray(pc.equal(names, target.traits["name"]), bool)})
    work, named = timeline.work, labels(trace, style)
    kept = np.ones(len(work.shapes), bool)
    for key, value in target.traits.items():
        values = named.texts if key == "name" else work.shapes[key]
        equal = np.asarray(values.is_null() if value is None else pc.equal(values, value).fill_null(False), bool)
        kept &= equal[work.labels_of_shapes(named)] if key == "name" else equal
    return Matches(timeline, {EventKind.WORK: kept})
