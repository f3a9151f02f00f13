"""Says which events are looked for on the timeline, and steps through those that match.

Events that are alike share a *key*, a small number. So a search's result is a mask over the keys.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane, find_item, first_from
from cudaprof.trace.arrays import Mask, pieces
from cudaprof.trace.filter import Span

_SCANNED_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Target:
    """The events that a table's row or a plot's bar stands for.

    Every target has a `kind` and `traits`. On the timeline it means one of these things:

    - With `span`, a stretch of time. The kind is BUSY, and the traits only give it a name.
    - With `index`, one piece of GPU work. The kind is WORK.
    - With the kind CODE, the work that was launched by `stack_ids` or, without any, by `file` and `line`.
      Only this kind has a `work_name`.
    - Otherwise, all events of the kind that have the traits. `from_ns` and `alone` apply here, and `path` to a RANGE.

    Targets of other kinds than CODE may have `stack_ids`, `file` and `line` too. These then only lead to the source.
    """

    kind: EventKind
    # The values that the events share, by column, such as {"name": "gemm"}.
    traits: Mapping[str, Any]
    # Picks one piece of GPU work, by its row in the calls table.
    index: int | None = None
    # The first of the events is looked for from this time on.
    from_ns: int | None = None
    # For a range: the names of the ranges that enclose it, and then its own name.
    path: tuple[str, ...] = ()
    # Whether only that first event is meant, and no others with the same traits.
    alone: bool = False
    # If given, the target is this stretch of time rather than an event.
    span: Span | None = None
    # The stacks behind it, if they are known. None stands for the work that has no stack.
    stack_ids: frozenset[int | None] = frozenset()
    # The line of code that it leads to. Without a file, that is the user's line in the heaviest of its stacks.
    file: str | None = None
    line: int | None = None
    # For code: the one kernel or copy that is meant, among all that its stacks launched.
    work_name: str | None = None

    @property
    def has_code(self) -> bool:
        """Whether it leads to its code by itself. Events that are only named may come from many places."""
        return bool(self.stack_ids) or self.file is not None

    @property
    def name(self) -> str:
        if "name" in self.traits:
            return str(self.traits["name"])
        if "direction" in self.traits:
            return f"memcpy {self.traits['direction'] or 'unknown'}"
        return ", ".join(str(value) for value in self.traits.values())


@dataclass(frozen=True, eq=False)
class _Source:
    """Events that are scanned together, and the lanes that share them.

    Of matches that start at the same time, the one from the source of lower `number` comes first.
    """

    number: int
    events: Events
    matching_keys: Mask
    lanes: list[Lane]

    def match_from(self, boundary: int, forwards: bool) -> Item | None:
        """Returns the first match from the index `boundary` on or, going backwards, the last match before it."""
        index = self._first_match(boundary) if forwards else self._last_match(boundary)
        if index is None:
            return None
        return find_item(self.lanes, index)

    def _first_match(self, first: int) -> int | None:
        """Returns the index of the first match from `first` on."""
        keys = self.events.keys[first:]
        for part in pieces(len(keys), _SCANNED_AT_ONCE):
            is_match = self.matching_keys[keys[part]]
            if is_match.any():
                return first + int(part.start) + int(is_match.argmax())
        return None

    def _last_match(self, end: int) -> int | None:
        """Returns the index of the last match before `end`, which is itself left out."""
        keys_backwards = self.events.keys[:end][::-1]
        for part in pieces(len(keys_backwards), _SCANNED_AT_ONCE):
            is_match = self.matching_keys[keys_backwards[part]]
            if is_match.any():
                return end - 1 - int(part.start) - int(is_match.argmax())
        return None


class Matches:
    """The result of a search. `keys` tells, for each lane that was searched, which keys match."""

    def __init__(self, keys: Mapping[Lane, Mask], count: int) -> None:
        self.keys = keys
        self.count = count
        # Lanes that share their events also share their matching keys, so one source serves them all.
        self._sources: dict[Events, _Source] = {}
        for lane, matching_keys in keys.items():
            if not matching_keys.any():
                continue
            if lane.events not in self._sources:
                number = len(self._sources)
                self._sources[lane.events] = _Source(number, lane.events, matching_keys, lanes=[])
            self._sources[lane.events].lanes.append(lane)

    def step(self, origin: Item | int, forwards: bool) -> Item | None:
        """Returns the next or the previous match, wrapping around. `origin` is an event, or a time in nanoseconds."""
        return self._nearest(origin, forwards) or self._nearest(None, forwards)

    def _nearest(self, origin: Item | int | None, forwards: bool) -> Item | None:
        """Returns the nearest match in this direction. With no `origin`, that is the very first or the very last."""
        candidates = []
        for source in self._sources.values():
            item = source.match_from(self._boundary(source, origin, forwards), forwards)
            if item:
                candidates.append(item)
        if not candidates:
            return None
        # The sort is stable, so matches that start together stay in the order of their sources' numbers.
        candidates.sort(key=lambda item: item.span.start_ns)
        return candidates[0] if forwards else candidates[-1]

    def _boundary(self, source: _Source, origin: Item | int | None, forwards: bool) -> int:
        """Returns the index at which a scan of the source's events sets out."""
        if origin is None:
            return 0 if forwards else len(source.events)
        if isinstance(origin, int):
            return first_from(source.events, origin)
        if origin.lane.events is source.events:
            return origin.index + 1 if forwards else origin.index
        origin_source = self._sources.get(origin.lane.events)
        if origin_source and origin_source.number > source.number:
            # This source comes before the origin's, so its events with the origin's start count as earlier.
            return first_from(source.events, origin.span.start_ns + 1)
        return first_from(source.events, origin.span.start_ns)
