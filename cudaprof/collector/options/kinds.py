"""The types of recording options: how a value is given, checked, stored, shown and passed on."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

from cudaprof.collector.counting import parse_counters
from cudaprof.errors import CudaprofError, choice
from cudaprof.trace.selection import require_seconds

T = TypeVar("T")
Member = TypeVar("Member", bound=StrEnum)


class ValueKind(Generic[T]):
    """The type of an option's value. The settings dialog has a field for each subclass."""

    # The types that the command line and the Python API take. An option whose default is None also takes None.
    flag_type: Any
    argument_type: Any
    metavar: str | None = None
    # The attribute's type in the XML schema of the project file, the .cpj.
    xsd_type = "xs:string"

    def parse(self, given: Any, name: str) -> T:
        """Returns the value for what a flag or an argument gave. `name` is the option's."""
        value: T = given
        return value

    def check(self, value: T, title: str) -> None:
        """Raises `CudaprofError` if the value is out of bounds. `title` is the option's."""

    def to_stored(self, value: T) -> str:
        """Returns the text of the attribute in the .cpj."""
        return str(value)

    def from_stored(self, text: str, name: str) -> T:
        """Returns the value for an attribute that is a valid `xsd_type`."""
        return self.parse(text.strip(), name)

    def to_variable(self, value: T) -> str:
        """Returns the text of the collector's environment variable."""
        return str(value)

    def describe(self, value: T) -> str:
        """Returns the value as the session's properties show it."""
        return str(value)


class Switch(ValueKind[bool]):
    """On or off. With `default=True` it also gets a flag that turns it off, such as --no-stacks."""

    flag_type = argument_type = bool
    xsd_type = "xs:boolean"

    def parse(self, given: Any, name: str) -> bool:
        return bool(given)

    def to_stored(self, value: bool) -> str:
        return "true" if value else "false"

    def from_stored(self, text: str, name: str) -> bool:
        return text.strip() in ("true", "1")

    def to_variable(self, value: bool) -> str:
        return str(int(value))

    def describe(self, value: bool) -> str:
        return "yes" if value else "no"


class SwitchForWords(Switch):
    """On or off. When it is on, the collector's variable has these words."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = " ".join(words)

    def to_variable(self, value: bool) -> str:
        return self._words if value else ""


class Count(ValueKind[int]):
    """A whole number that is `least` or more."""

    flag_type = argument_type = int
    metavar = "N"

    def __init__(self, least: int = 0) -> None:
        self.least = least
        self.xsd_type = "xs:positiveInteger" if least else "xs:nonNegativeInteger"

    def check(self, value: int, title: str) -> None:
        if value < self.least:
            raise CudaprofError(f"{title} must be {self.least} or more, not {value}.")

    def from_stored(self, text: str, name: str) -> int:
        return int(text)


class Seconds(ValueKind[float]):
    """A length of time. The user gives it in seconds, but the option's `variable` holds whole nanoseconds."""

    flag_type = argument_type = float
    metavar = "SECONDS"
    xsd_type = "xs:double"

    def check(self, value: float, title: str) -> None:
        require_seconds(title.lower(), value)

    def from_stored(self, text: str, name: str) -> float:
        return float(text)

    def to_variable(self, value: float) -> str:
        return str(round(value * 1e9))

    def describe(self, value: float) -> str:
        return f"{value:g} s"


class Text(ValueKind[str]):
    """Any text. It is stored percent-encoded, since XML cannot hold every character."""

    flag_type = argument_type = str

    def __init__(self, metavar: str) -> None:
        self.metavar = metavar

    def check(self, value: str, title: str) -> None:
        if "\0" in value:
            raise CudaprofError("A NUL character cannot be passed to a program.")

    def to_stored(self, value: str) -> str:
        return quote(value, safe=" /", errors="surrogateescape")

    def from_stored(self, text: str, name: str) -> str:
        return unquote(text, errors="surrogateescape")


class OneOf(ValueKind[Member]):
    """A member of an enum. `titles` has the dialog's words for each."""

    argument_type = str

    def __init__(self, members: type[Member], titles: Mapping[Member, str]) -> None:
        self.flag_type = self.members = members
        self.titles = titles

    def parse(self, given: str, name: str) -> Member:
        return choice(self.members, given, name)


class SomeOf(ValueKind[tuple[Member, ...]]):
    """Members of an enum, in the enum's order. `titles` has the dialog's words for each."""

    flag_type = list[str]
    argument_type = Sequence[str]
    metavar = "LIST"
    xsd_type = "xs:NMTOKENS"

    def __init__(self, members: type[Member], titles: Mapping[Member, str]) -> None:
        self.members = members
        self.titles = titles

    def parse(self, given: str | Iterable[str], name: str) -> tuple[Member, ...]:
        """Each text may name several members, with commas between them."""
        named = set()
        for text in _as_list(given):
            for word in text.split(","):
                named.add(choice(self.members, word.strip().lower(), name))
        return tuple(member for member in self.members if member in named)

    def to_stored(self, value: tuple[Member, ...]) -> str:
        return " ".join(value)

    def from_stored(self, text: str, name: str) -> tuple[Member, ...]:
        return self.parse(text.split(), name)

    def to_variable(self, value: tuple[Member, ...]) -> str:
        return " ".join(value)

    def describe(self, value: tuple[Member, ...]) -> str:
        return ", ".join(value)


class CounterNames(ValueKind[tuple[str, ...]]):
    """Sets of hardware counters, and single metrics."""

    flag_type = list[str]
    argument_type = str | Sequence[str]
    metavar = "SET"

    def parse(self, given: str | Iterable[str], name: str) -> tuple[str, ...]:
        return parse_counters(_as_list(given))


def _as_list(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
