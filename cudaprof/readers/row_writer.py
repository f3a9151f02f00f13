"""Stores the rows of a log, which are parsed one at a time, in batches."""

from collections import defaultdict
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.limits import MOST_COUNTERS
from cudaprof.trace.writer import ProcessWriter

# By name and unit.
CounterValues = Mapping[tuple[str, str], float]
_BATCH_ROWS = 1 << 15


class RowWriter:
    """`extras` are those that any row may have. Call `flush` after the last API call, and after the last row."""

    def __init__(self, path: Path, to: Destination, writer: ProcessWriter, extras: Container[str] = ()) -> None:
        self._path, self.writer, self._extras = path, writer, extras
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._sets = to.counter_sets
        self.counters: set[tuple[str, str]] = set()

    def add(self, table: str, row: dict[str, Any], counters: CounterValues | None = None) -> None:
        if counters:
            self.counters.update(counters)
            if len(self.counters) > MOST_COUNTERS:
                raise CudaprofError(f"{self._path} has more than {MOST_COUNTERS:,} different counters.")
            row["counter_set"] = key = next(self._sets)
            for (name, unit), value in counters.items():
                self.add("counters", {"counter_set": key, "counter": name, "unit": unit, "value": value})
        self._rows[table].append(row)
        if len(self._rows[table]) >= _BATCH_ROWS:
            self.writer.add_rows(table, self._rows.pop(table), self._extras)

    def flush(self) -> None:
        while self._rows:
            self.writer.add_rows(*self._rows.popitem(), self._extras)
