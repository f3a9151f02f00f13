"""The tables of CUDA Info: their columns, how cells read, and how a filter chooses rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.radix import Coordinates, Radix

Cell = int | str | Coordinates
Row = Mapping[str, Cell]
_TERM = re.compile(r"(\w+)\s*=\s*(\([^()]*\)|\S*)|\S+")


class CellKind(Enum):
    """Addresses and masks are hexadecimal in either radix."""

    NUMBER = auto()
    ADDRESS = auto()
    MASK = auto()
    TEXT = auto()


@dataclass(frozen=True)
class Column:
    key: str
    explanation: str
    kind: CellKind = CellKind.NUMBER

    @property
    def title(self) -> str:
        return {"sm": "SM", "sms": "SMs", "pc": "PC", "pci": "PCI"}.get(
            self.key, self.key.replace("_", " ").capitalize()
        )

    def show(self, cell: Cell | None, radix: Radix) -> str:
        if cell is None or isinstance(cell, str):
            return cell or ""
        return (
            radix.show(cell)
            if self.kind is CellKind.NUMBER
            else format(cell, "#010x" if self.kind is CellKind.MASK else "#x")
        )


class RowFilter:
    """`column=value` wants that number, or a word that begins so, in a column. Any other word may stand anywhere."""

    def __init__(self, text: str, columns: Sequence[Column], radix: Radix) -> None:
        self._radix, self._columns = radix, {column.key: column for column in columns}
        self.keys: set[str] = set()
        self._tests = [self._test(term) for term in _TERM.finditer(text.lower()) if term[2] != ""]

    def _test(self, term: re.Match[str]) -> Callable[[Row], bool]:
        key, written, radix = term[1], term[2] or term[0], self._radix
        if key and key not in self._columns:
            raise Refused(f'There is no column "{key}". There are: {", ".join(self._columns)}.')
        columns = [self._columns[key]] if key else list(self._columns.values())
        self.keys |= {column.key for column in columns}
        if not key or columns[0].kind is CellKind.TEXT:
            found = re.compile("(?<![a-z])" * bool(key) + re.escape(written)).search
            return lambda row: any(found(column.show(row.get(column.key), radix).lower()) for column in columns)
        if not (numbers := (radix if columns[0].kind is CellKind.NUMBER else Radix.HEXADECIMAL).read(written)):
            raise Refused(f'"{written}" is no {radix.name.lower()} number.')
        return lambda row: (cell if isinstance(cell := row.get(key), tuple) else (cell,))[: len(numbers)] == numbers

    def __call__(self, row: Row) -> bool:
        return all(test(row) for test in self._tests)


def converted(text: str, columns: Sequence[Column], old: Radix, new: Radix) -> str:
    """A filter that means in the new radix what it meant in the old."""
    numeric = {column.key for column in columns if column.kind is CellKind.NUMBER}

    def convert(term: re.Match[str]) -> str:
        numbers = old.read(term[2]) if (term[1] or "").lower() in numeric else None
        return f"{term[1]}={','.join(map(new.show, numbers))}" if numbers else term[0]

    return _TERM.sub(convert, text)
