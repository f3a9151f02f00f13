"""Reads the counts, times and sizes in the rows of `nsys stats`."""

from collections.abc import Iterator, Mapping

from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.numbers import NS_IN, Numbers
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.lookup import by_axis
from cudaprof.readers.nsys.stats.tables import BOX, Row, stats_rows
from cudaprof.readers.row_writer import Record

_BYTES_IN = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
# The trace of GPU work has a column for each axis, such as GrdX. Other reports have one column for all three.
_AXIS_PREFIXES = {"grid": "grd", "block": "blk"}


class Values:
    """Reads the cells of one file, in nanoseconds and bytes."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        first = next(stats_rows(file), None)
        csv_delimiter = first.table.delimiter if first and first.table.delimiter != BOX else ""
        # nsys groups digits in aligned text and in boxes, but not in CSV.
        self._numbers = Numbers(file, _number_texts(file), groups_digits=not csv_delimiter, delimiter=csv_delimiter)

    def integer(self, row: Row, key: str) -> int | None:
        return self._numbers.large_integer(row.cells.get(key), row.line)

    def time_ns(self, row: Row, key: str, factor: int = 1) -> int | None:
        """Returns a time, multiplied by `factor` before it is rounded."""
        value = self._numbers.value(row.cells.get(key), row.line)
        if value is None:
            return None
        units = row.table.units
        unit = units.get(key) or units.get("totaltime", "")  # Old reports give the unit only for the total.
        time_ns = value * factor * self._scale(row, NS_IN, unit)
        may_be_negative = key.endswith("start")  # A call may start before the session does.
        if abs(time_ns) >= LONGEST_NS or (time_ns < 0 and not may_be_negative):
            raise self._file.error(row.line, f'"{row.cells[key]}" is negative or too large')
        return round(time_ns)

    def size_bytes(self, row: Row, key: str) -> int | None:
        text = row.cells.get(key)
        if not text:
            return None
        scale = self._scale(row, _BYTES_IN, row.table.units.get(key, ""))
        return self._numbers.large_integer(text, row.line, scale)

    def span(self, row: Row, start_key: str, duration_key: str) -> Record:
        """Returns the columns of a call's start and end, or no columns if a time is absent."""
        start_ns = self.time_ns(row, start_key)
        duration_ns = self.time_ns(row, duration_key)
        if start_ns is None or duration_ns is None:
            return {}
        return {"start_ns": start_ns, "end_ns": start_ns + duration_ns}

    def extents(self, row: Row) -> Record:
        """Returns the columns of a kernel's grid and block."""
        columns: Record = {}
        for extent, prefix in _AXIS_PREFIXES.items():
            texts = row.cells.get(f"{extent}xyz", "").split()
            if not texts:
                texts = [row.cells.get(prefix + axis, "") for axis in "xyz"]
            columns |= by_axis(extent, (self._numbers.integer(text, row.line) for text in texts))
        return columns

    def _scale(self, row: Row, scales: Mapping[str, int], unit: str) -> int:
        if unit.lower() not in scales:
            raise self._file.error(row.line, f'the unit "{unit}" of its column is none of {", ".join(scales)}')
        return scales[unit.lower()]


def _number_texts(file: TextFile) -> Iterator[str]:
    """Gives samples for the decimal mark. A cell of three sizes is left out: it looks like a grouped number."""
    for row in stats_rows(file):
        for key, text in row.cells.items():
            if not key.endswith("xyz"):
                yield text
