"""Reads the counts, times, sizes and metrics in the cells of nvprof's tables."""

import re
from collections.abc import Mapping

from cudaprof.readers.input.numbers import ABSENT, NS_IN, Numbers, is_number
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.lookup import by_axis
from cudaprof.readers.nvprof.tables import Row

_BYTES_IN = {"b": 1, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30, "tb": 1 << 40}
_QUANTITY = re.compile(r"(?P<number>.*?\d)\s?(?P<unit>[a-zµ%/]*)", re.IGNORECASE)
_LONGEST_QUANTITY = 64
# A utilisation, such as "Mid (5)".
_LEVEL = re.compile(r"(?:Idle|Low|Mid|High|Max) \((\d+)\)")


def split_unit(text: str) -> tuple[str, str]:
    """Returns the number and the unit of a cell such as 1.5us. The unit may be empty."""
    match = _QUANTITY.fullmatch(text[:_LONGEST_QUANTITY])
    if not match:
        return text, ""
    return match["number"], match["unit"]


class Values:
    """Reads the cells of one file. Text and CSV title some columns differently, so several keys may be given."""

    def __init__(self, file: TextFile, numbers: Numbers) -> None:
        self._file = file
        self._numbers = numbers

    def count(self, row: Row, *keys: str) -> int | None:
        for key in keys:
            if text := row.cells.get(key):
                return self._numbers.integer(text, row.line)
        return None

    def time_ns(self, row: Row, key: str) -> int | None:
        return self._amount(row, NS_IN, key)

    def size_bytes(self, row: Row, *keys: str) -> int | None:
        return self._amount(row, _BYTES_IN, *keys)

    def transferred_bytes(self, row: Row) -> int | None:
        """Returns the size of a copy or a memset. A unified-memory migration has a separate column for its size."""
        if row.cells.get("size", "") not in ABSENT:
            return self.size_bytes(row, "size")
        return self._amount(row, _BYTES_IN | {"": 1}, "unifiedmemory")  # Without a unit, it is in bytes.

    def extent(self, row: Row, extent: str) -> dict[str, int | None]:
        """Returns the columns of the `grid` or `block`. nvprof's text has one cell for all axes, and CSV has three."""
        texts = row.cells.get(f"{extent}size", "").strip("()").split()
        if not texts:
            texts = [row.cells.get(extent + axis, "") for axis in "xyz"]
        return by_axis(extent, (self._numbers.integer(text, row.line) for text in texts))

    def metric(self, row: Row, key: str) -> tuple[float, str] | None:
        """Returns a metric's value and unit, with sizes in bytes. Returns None if it is no number."""
        text = row.cells.get(key, "")
        if level := _LEVEL.fullmatch(text):
            text = level[1]
        number, unit = split_unit(text)
        if not is_number(number):
            return None
        value = self._numbers.value(number, row.line) or 0
        unit = unit or row.units.get(key, "")
        size_unit = unit.lower().removesuffix("/s")
        if size_unit in _BYTES_IN:
            return value * _BYTES_IN[size_unit], "byte" + unit[len(size_unit) :]
        return value, unit

    def _amount(self, row: Row, scales: Mapping[str, int], *keys: str) -> int | None:
        """Reads the first of these cells that has a value, scaled by the cell's unit or else by its column's."""
        for key in keys:
            text = row.cells.get(key, "")
            if text in ABSENT:
                continue
            number, unit = split_unit(text)
            unit = unit or row.units.get(key, "")
            scale = scales.get(unit.lower())
            if scale is None:
                cause = f'"{text}" has no unit, and no row of units is below the header'
                raise self._file.error(row.line, cause)
            return self._numbers.large_integer(number, row.line, scale)
        return None
