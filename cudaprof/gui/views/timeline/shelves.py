"""Groups of lanes, and the order into which the user has put them by pinning, hiding, folding and moving."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from cudaprof.analysis.timeline.lanes import Lane
from cudaprof.gui.plots.markup import Markup
from cudaprof.gui.views.timeline.drawings import Drawing


class GpuRole(IntEnum):
    """What a GPU's lane shows. If not all such lanes can stay in sight, those with lower values do."""

    LOAD = 1
    STREAM = 2
    OTHER = 3


@dataclass(frozen=True, eq=False)
class Shelf:
    """Lanes under a heading. A shelf without a title has no heading.

    `key` is a short name, such as "device 0", which identifies the shelf when the figure is built again.
    """

    key: str
    title: str
    drawings: Sequence[Drawing]
    gpu_roles: Mapping[Lane, GpuRole] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Entry:
    """A lane of a shelf or, without a `drawing`, the shelf's heading. `key` names it in the `Markup`."""

    key: str
    shelf: Shelf
    drawing: Drawing | None = None


class Arrangement:
    """Reads and changes the `markup` of some shelves."""

    def __init__(self, shelves: Sequence[Shelf], markup: Markup) -> None:
        self.markup = markup
        self._headings = [Entry(shelf.key, shelf) for shelf in shelves]
        self._lanes_of = {shelf: list(_lane_entries(shelf)) for shelf in shelves}
        lanes = [entry for entries in self._lanes_of.values() for entry in entries]
        self.by_key = {entry.key: entry for entry in (*self._headings, *lanes)}
        self.by_lane = {entry.drawing.lane: entry for entry in lanes if entry.drawing}
        self._uses_of_title = Counter(lane.title for lane in self.by_lane)

    def shown(self) -> Iterator[Entry]:
        """Yields the headings and lanes that are neither hidden nor folded away, from the top."""
        yield from self._pinned()
        for heading in self._in_order(self._headings):
            if heading.shelf.title:
                yield heading
            if not self.is_folded(heading):
                yield from self._unpinned(heading.shelf)

    def title_lines(self, entry: Entry) -> list[str]:
        """Returns a lane's title. A pinned lane has no heading, so it names its shelf if its title is not unique."""
        assert entry.drawing
        first, *others = entry.drawing.title_lines
        if self.is_pinned(entry) and self._uses_of_title[entry.drawing.lane.title] > 1:
            first += f", {entry.shelf.key}"
        return [first, *others]

    def is_pinned(self, entry: Entry) -> bool:
        return entry.key in self.markup.pinned

    def is_folded(self, entry: Entry) -> bool:
        return entry.key in self.markup.folded

    def hidden_in(self, shelf: Shelf) -> list[Entry]:
        return [entry for entry in self._lanes_of[shelf] if entry.key in self.markup.hidden]

    def toggle_pin(self, lane: Entry) -> None:
        if self.is_pinned(lane):
            self.markup.pinned.remove(lane.key)
        else:
            self.markup.pinned.append(lane.key)

    def toggle_fold(self, entry: Entry) -> None:
        self.markup.folded ^= {entry.key}

    def hide(self, entry: Entry) -> None:
        """Hides a lane, or all lanes under a heading. The heading stays, and offers to show them again."""
        for lane in [entry] if entry.drawing else self._unpinned(entry.shelf):
            self.markup.hidden.add(lane.key)
            if self.is_pinned(lane):
                self.toggle_pin(lane)

    def show_hidden(self, shelf: Shelf) -> None:
        self.markup.hidden -= {entry.key for entry in self._lanes_of[shelf]}
        self.markup.folded.discard(shelf.key)

    def show_all_hidden(self) -> None:
        self.markup.hidden.clear()

    def uncover(self, lane: Entry) -> None:
        """Undoes whatever keeps any row of this lane from being shown."""
        self.markup.hidden.discard(lane.key)
        self.markup.folded.discard(lane.key)
        if not self.is_pinned(lane):
            self.markup.folded.discard(lane.shelf.key)

    def reset(self) -> None:
        """Returns to the arrangement that the figure came with. The bookmarks stay."""
        for keys in (self.markup.folded, self.markup.hidden, self.markup.pinned, self.markup.order):
            keys.clear()

    def peers(self, entry: Entry) -> list[Entry]:
        """Returns the entries among which this one can move, itself included, from the top."""
        if not entry.drawing:
            return self._in_order(self._headings)
        if self.is_pinned(entry):
            return self._pinned()
        return self._unpinned(entry.shelf)

    def move(self, entry: Entry, onto: Entry) -> None:
        """Puts an entry in the place of one of its peers. Those between them close up."""
        keys = [peer.key for peer in self.peers(entry)]
        place = keys.index(onto.key)
        keys.remove(entry.key)
        keys.insert(place, entry.key)
        stored = self.markup.pinned if self.is_pinned(entry) else self.markup.order
        moved = set(keys)
        stored[:] = keys + [key for key in stored if key not in moved]

    def _pinned(self) -> list[Entry]:
        entries = [self.by_key[key] for key in dict.fromkeys(self.markup.pinned) if key in self.by_key]
        return [entry for entry in entries if entry.drawing]

    def _unpinned(self, shelf: Shelf) -> list[Entry]:
        absent = self.markup.hidden.union(self.markup.pinned)
        return [entry for entry in self._in_order(self._lanes_of[shelf]) if entry.key not in absent]

    def _in_order(self, entries: Sequence[Entry]) -> list[Entry]:
        """Sorts the entries that the user has put in order. Any others keep their places."""
        ranks = {key: rank for rank, key in enumerate(self.markup.order)}
        ranked = iter(sorted((entry for entry in entries if entry.key in ranks), key=lambda entry: ranks[entry.key]))
        return [next(ranked) if entry.key in ranks else entry for entry in entries]


def _lane_entries(shelf: Shelf) -> Iterator[Entry]:
    uses: Counter[str] = Counter()
    for drawing in shelf.drawings:
        key = f"{shelf.key}/{drawing.lane.title}"
        uses[key] += 1
        if uses[key] > 1:
            key += f"/{uses[key]}"
        yield Entry(key, shelf, drawing)
