"""The tables of the debugger's CUDA Info pane: their columns, how cells are shown, and how a filter chooses rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.radix import Coordinates, Radix

Cell = int | str | Coordinates
Row = Mapping[str, Cell]

# A filter's term is `key=value` or a bare word.
_TERM = re.compile(r"(?P<key>\w+)\s*=\s*(?P<value>\([^()]*\)|\S*)|\S+")
_START_OF_WORD = "(?<![a-z])"


class CellKind(Enum):
    """What a column holds. Addresses and masks are hexadecimal in either radix."""

    NUMBER = auto()
    ADDRESS = auto()
    MASK = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Column:
    """A column of CUDA Info. `key` names its cell in a row, and is what a filter calls it."""

    key: str
    title: str
    explanation: str
    kind: CellKind = CellKind.NUMBER

    def show(self, cell: Cell | None, radix: Radix) -> str:
        if cell is None:
            return ""
        if isinstance(cell, str):
            return cell
        if self.kind is CellKind.NUMBER:
            return radix.show(cell)
        if self.kind is CellKind.MASK:
            return f"{cell:#010x}"
        return f"{cell:#x}"


class RowFilter:
    """Tests whether a row meets every term of a filter. `keys` are the columns that the terms look at.

    `column=value` matches that number, or in a text column a word that begins with `value`.
    A bare word matches anywhere in any column.
    """

    def __init__(self, text: str, columns: Sequence[Column], radix: Radix) -> None:
        self.keys: set[str] = set()
        self._radix = radix
        self._columns = {column.key: column for column in columns}
        self._tests: list[Callable[[Row], bool]] = []
        for term in _TERM.finditer(text.lower()):
            if not term["key"]:
                self._want_text(re.escape(term.group()), columns)
            elif term["value"]:  # A term without its value is still being typed.
                self._want_value(term["key"], term["value"])

    def __call__(self, row: Row) -> bool:
        return all(test(row) for test in self._tests)

    def _want_value(self, key: str, value: str) -> None:
        column = self._columns.get(key)
        if not column:
            raise Refused(f'There is no column "{key}". There are: {", ".join(self._columns)}.')
        if column.kind is CellKind.TEXT:
            self._want_text(_START_OF_WORD + re.escape(value), [column])
        else:
            self._want_numbers(value, column)

    def _want_text(self, pattern: str, columns: Sequence[Column]) -> None:
        search = re.compile(pattern).search

        def test(row: Row) -> bool:
            texts = (column.show(row.get(column.key), self._radix) for column in columns)
            return any(search(text.lower()) for text in texts)

        self.keys.update(column.key for column in columns)
        self._tests.append(test)

    def _want_numbers(self, value: str, column: Column) -> None:
        """Adds a test for a number, or for coordinates that begin with the numbers given."""
        radix = self._radix if column.kind is CellKind.NUMBER else Radix.HEXADECIMAL
        wanted = radix.read(value)
        if not wanted:
            raise Refused(f'"{value}" is no {radix.name.lower()} number.')

        def test(row: Row) -> bool:
            cell = row.get(column.key)
            numbers = cell if isinstance(cell, tuple) else (cell,)
            return numbers[: len(wanted)] == wanted

        self.keys.add(column.key)
        self._tests.append(test)


def converted_filter(text: str, columns: Sequence[Column], old: Radix, new: Radix) -> str:
    """Returns a filter that means in the new radix what `text` meant in the old."""
    numeric_keys = {column.key for column in columns if column.kind is CellKind.NUMBER}

    def convert(term: re.Match[str]) -> str:
        key = term["key"]
        if not key or key.lower() not in numeric_keys:
            return term.group()
        numbers = old.read(term["value"])
        if not numbers:
            return term.group()
        return f"{key}={','.join(map(new.show, numbers))}"

    return _TERM.sub(convert, text)
