"""Says which events are looked for on the timeline, and steps through those that match.

Events that are alike share a *key*, a small number. So a search's result is a mask over the keys.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane, find_item
from cudaprof.analysis.timeline.tiles import Tile, Tiles
from cudaprof.trace.arrays import Integers, Mask, pieces
from cudaprof.trace.filter import LATEST_NS, Span

_SCANNED_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Target:
    """The events that a table's row or a plot's bar stands for.

    Every target has a `kind` and `traits`. On the timeline it means one of these things:

    - With `span`, a stretch of time. The kind is BUSY, and the traits only give it a name.
    - With `index`, one piece of GPU work. The kind is WORK.
    - With the kind CODE, the work that was launched by `stack_ids` or, without any, by `file` and `line`.
      Only this kind has a `work_name`.
    - With the kind MEMORY, the moment `from_ns` in one heap, or without that its peak.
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
    """The searched lanes of one track, which share their tiles.

    Of matches that start at the same time, the one from the source of lower `number` comes first.
    """

    number: int
    tiles: Tiles
    matching_keys: Mask
    lanes: list[Lane]


class Matches:
    """The result of a search. `keys` tells, for each lane that was searched, which keys match."""

    def __init__(self, keys: Mapping[Lane, Mask], count: int) -> None:
        self.keys = keys
        self.count = count
        self._sources: dict[Tiles, _Source] = {}
        for lane, matching_keys in keys.items():
            if not matching_keys.any():
                continue
            if lane.tiles not in self._sources:
                self._sources[lane.tiles] = _Source(len(self._sources), lane.tiles, matching_keys, lanes=[])
            self._sources[lane.tiles].lanes.append(lane)

    def step(self, origin: Item | int, forwards: bool) -> Item | None:
        """Returns the next or the previous match, wrapping around. `origin` is an event, or a time in nanoseconds.

        It reads only tiles that hold a match.
        """
        very_end_ns = -LATEST_NS if forwards else LATEST_NS
        return self._nearest(origin, forwards) or self._nearest(very_end_ns, forwards)

    def _nearest(self, origin: Item | int, forwards: bool) -> Item | None:
        candidates = []
        for source in self._sources.values():
            for number in source.tiles.numbers_from(_start_ns(origin), forwards):
                if source.tiles.has_any(number, source.matching_keys):
                    in_tile = list(self._nearest_in(source, source.tiles.get(number), origin, forwards))
                    candidates += in_tile
                    if in_tile:
                        break
        if not candidates:
            return None
        # The sort is stable, so matches that start together stay in the order of their ranks.
        candidates.sort(key=_start_ns)
        return candidates[0] if forwards else candidates[-1]

    def _nearest_in(self, source: _Source, tile: Tile, origin: Item | int, forwards: bool) -> Iterator[Item]:
        """Yields the nearest match among the own events in each of a tile's lists."""
        is_matching = source.matching_keys[source.tiles.keys_of(tile.codes)]
        for list_number, events in enumerate(tile.event_lists):
            first_own = tile.first_own(events)
            boundary = max(self._boundary(events, (source.number, list_number), tile, origin, forwards), first_own)
            indices = range(boundary, len(events)) if forwards else range(boundary - 1, first_own - 1, -1)
            keys = events.keys[boundary:] if forwards else events.keys[first_own:boundary][::-1]
            place = _first_match(keys, is_matching)
            if place is not None and (item := find_item(source.lanes, tile, events, indices[place])):
                yield item

    def _boundary(self, events: Events, rank: tuple[int, int], tile: Tile, origin: Item | int, forwards: bool) -> int:
        """Returns the index at which a scan sets out. A list's `rank` is its source's number and its own."""
        if isinstance(origin, Item) and (origin_source := self._sources.get(origin.lane.tiles)):
            origin_rank = (origin_source.number, origin.tile.event_lists.index(origin.events))
            if origin_rank == rank and origin.tile == tile:
                return origin.index + 1 if forwards else origin.index
            if origin_rank > rank:
                # This list comes before the origin's, so its events with the origin's start count as earlier.
                return events.first_from(origin.span.start_ns + 1)
        return events.first_from(_start_ns(origin))


def _start_ns(origin: Item | int) -> int:
    return origin.span.start_ns if isinstance(origin, Item) else origin


def _first_match(keys: Integers, is_matching: Mask) -> int | None:
    """Returns the place of the first of these keys that matches."""
    for part in pieces(len(keys), _SCANNED_AT_ONCE):
        is_match = is_matching[keys[part]]
        if is_match.any():
            return int(part.start) + int(is_match.argmax())
    return None
