"""The details of one thing on the timeline: a heading, and a few small tables whose rows may lead elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.timeline.locating import Event
from cudaprof.analysis.timeline.search import Target
from cudaprof.results.units import Unit, show


@dataclass(frozen=True)
class CodeLink:
    """Leads to a row of the code view that has this grouping."""

    grouping: CodeGrouping
    target: Target


@dataclass(frozen=True)
class MemoryLink:
    """Leads to what is live at the target's moment."""

    target: Target


# An `Event` is chosen on the timeline, and a `Target` is searched for there.
Link = Event | Target | CodeLink | MemoryLink


@dataclass(frozen=True)
class Cell:
    value: Any
    unit: Unit = Unit.TEXT

    @property
    def text(self) -> str:
        return show(self.value, self.unit)

    @property
    def exact_text(self) -> str:
        """The value as it is copied. Times are not rounded, and say their unit."""
        if self.value is not None and self.unit in (Unit.DURATION, Unit.TIMESTAMP):
            return f"{self.value} ns"
        return self.text


@dataclass(frozen=True)
class Entry:
    """A row of a section. One that `is_in_library` is a frame of Python, PyTorch or the like, and may be hidden."""

    cells: Sequence[Cell]
    link: Link | None = None
    # Its tooltip tells this besides the cells.
    more: str = ""
    is_in_library: bool = False


def fact(title: str, value: Any, unit: Unit = Unit.TEXT, link: Link | None = None) -> Entry:
    return Entry((Cell(title), Cell(value, unit)), link)


@dataclass(frozen=True)
class Section:
    """A small table. `main_column` takes the spare width, and shows as a link where a row has one."""

    headers: Sequence[str]
    entries: Sequence[Entry]
    main_column: int = 1

    @classmethod
    def titled(cls, title: str, entries: Sequence[Entry]) -> "Section":
        """Returns a section whose rows are each a title and a value."""
        return cls((title, ""), entries)

    @property
    def title(self) -> str:
        return self.headers[0]


@dataclass(frozen=True)
class Place:
    """The line of code that a sheet is about, as in "train.py:21  loss.backward()"."""

    text: str
    link: CodeLink


@dataclass(frozen=True)
class Sheet:
    """`note` has some sentences that explain the thing, or say what is not known of it."""

    title: str
    sections: Sequence[Section] = ()
    place: Place | None = None
    note: str = ""
    stack_id: int | None = None
