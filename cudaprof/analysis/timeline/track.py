"""What declares a track: one sort of thing that the timeline shows.

Painting, search, the details and the Chrome export use only this interface, and know no particular track.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.labels import matching
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane
from cudaprof.analysis.timeline.search import Target
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.trace import Trace


class Form(Enum):
    """How a track's lanes are drawn."""

    BARS = auto()  # A bar for each interval.
    LOAD = auto()  # As high as the share of the time that the intervals cover.
    VALUES = auto()  # A stepped area.


class Palette(Enum):
    """The colours that a track's events are drawn in."""

    KERNELS = auto()  # Each name has the colour that it has in every other view.
    CALLS = auto()
    PALE = auto()
    PASSES = auto()
    LOAD = auto()
    LOST = auto()
    VALUES = auto()


@dataclass(frozen=True, eq=False)
class EventNames:
    """What a track's keys stand for. Each event has a *key*, a small number that it shares with those like it."""

    texts: pa.Array
    # For each key, the index of its text.
    text_of_key: Integers
    # For each key, how many events have it.
    event_count_of_key: Integers
    # For each text, the number of its colour in the track's palette. Numbers beyond the palette wrap around.
    shades: Integers

    @classmethod
    def listed(cls, texts: Sequence[str]) -> "EventNames":
        """Returns names in which key i stands for `texts[i]` and has one event. All have the same colour."""
        count = len(texts)
        return cls(
            texts=pa.array(texts, pa.string()),
            text_of_key=np.arange(count),
            event_count_of_key=np.ones(count, int),
            shades=np.zeros(count, int),
        )

    @property
    def key_count(self) -> int:
        return len(self.event_count_of_key)

    def text(self, key: int) -> str:
        return str(self.texts[self.text_of_key[key]].as_py())


@dataclass(frozen=True)
class Details:
    """What is said of an event: its name, titled facts, and what it leads to in a table."""

    name: str
    facts: Sequence[tuple[str, str]] = ()
    target: Target | None = None


@dataclass(frozen=True)
class Exported:
    """How the events of one key are written to a Chrome trace."""

    name: str
    category: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


class Track:
    """A subclass declares a track, and an instance holds that track's events of one trace.

    `ThreadTrack` and `ValueTrack` load a table, given a few attributes. Any other subclass sets
    `lanes` and `names` in its `load`.
    """

    kind: ClassVar[EventKind]
    # Within a device or a thread, the lanes of a track with a lower position stand higher.
    position: ClassVar[int]
    form: ClassVar[Form] = Form.BARS
    palette: ClassVar[Palette] = Palette.PALE
    # The events' category in a Chrome trace. A track without one is not exported.
    category: ClassVar[str | None] = None
    is_searched: bool = True
    can_be_chosen: ClassVar[bool] = True
    # Threads that have nothing but such tracks stand below the others.
    is_background: ClassVar[bool] = False

    lanes: Sequence[Lane]
    names: EventNames

    def __init__(self, trace: Trace, style: NameStyle) -> None:
        self.trace = trace
        self.style = style
        self.is_left_out = False

    @property
    def cache_key(self) -> Hashable:
        """The key under which the trace remembers this track's lanes."""
        return cast(Hashable, type(self))

    def load(self, progress: Progress) -> None:
        """Sets `lanes` and `names`. Each new timeline calls this, so remember the lanes with the trace."""
        raise NotImplementedError

    def takes_long(self) -> bool:
        """Tells whether `load` would take seconds, and the timeline is of use without this track until then."""
        return False

    def leave_out(self) -> None:
        """Is called in place of `load`, in a draft of the timeline."""
        self.is_left_out = True
        self.lanes = []
        self.names = EventNames.listed([])

    def keys_matching(self, text: str) -> Mask:
        """Tells for each key whether a search for this text finds it."""
        return matching(self.names.texts, text)[self.names.text_of_key]

    def has_events_of(self, target: Target) -> bool:
        """Tells whether the target's events are of the sort that this track shows."""
        return target.kind is self.kind

    def keys_meant_by(self, target: Target) -> Mask:
        """Tells for each key whether the target stands for its events. Ask `has_events_of` first."""
        return equal_to(self.names.texts, target.traits["name"])[self.names.text_of_key]

    def describe(self, item: Item) -> Details:
        facts = [
            ("Start", show(item.span.start_ns, Unit.TIMESTAMP)),
            ("Duration", duration(item.span.duration_ns)),
            ("Lane", item.lane.title),
        ]
        return Details(self.names.text(item.key), facts, self.target_of(item))

    def target_of(self, item: Item) -> Target | None:
        """Returns what finds the event in a table, or None if no table lists it."""
        return None

    def stack_id_of(self, item: Item, progress: Progress) -> int | None:
        """Returns the stack that caused the event, if it is known. This may take a query."""
        return None

    def exported(self) -> Iterator[Exported]:
        """Yields how the events of each key are exported, in the order of the keys."""
        assert self.category
        for name in self.names.texts.take(self.names.text_of_key).to_pylist():
            yield Exported(name, self.category)


def equal_to(values: pa.Array, wanted: Any) -> Mask:
    """Tells for each value whether it is the wanted one. Null equals only None."""
    if wanted is None:
        return np.asarray(values.is_null(), bool)
    return np.asarray(pc.equal(values, wanted).fill_null(False), bool)
