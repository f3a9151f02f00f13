"""Takes the rows of a log one at a time, and stores them in batches."""

from collections import defaultdict
from collections.abc import Container
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.limits import MOST_COUNTERS
from cudaprof.trace.writer import ProcessWriter

# The values of one row of a stored table, by their columns' names.
Record = dict[str, Any]
# Each value is under its counter's name and unit.
CounterValues = dict[tuple[str, str], float]
_BATCH_ROWS = 1 << 15


class RowWriter:
    """Gathers rows for a process's writer. Call `flush` after the last API call and after the last row.

    `extras` are the optional columns that any row may have.
    """

    def __init__(self, path: Path, to: Destination, writer: ProcessWriter, extras: Container[str] = ()) -> None:
        self.writer = writer
        # The name and unit of each counter so far.
        self.counters: set[tuple[str, str]] = set()
        self._path = path
        self._extras = extras
        self._counter_sets = to.counter_sets
        self._waiting: dict[str, list[Record]] = defaultdict(list)

    def add(self, table: str, row: Record, counters: CounterValues | None = None) -> None:
        """Adds a row. Its `counters`, if any, are stored as one set, whose id goes into the row."""
        if counters:
            row["counter_set"] = self._add_counters(counters)
        self._waiting[table].append(row)
        if len(self._waiting[table]) >= _BATCH_ROWS:
            self.writer.add_rows(table, self._waiting.pop(table), self._extras)

    def _add_counters(self, counters: CounterValues) -> int:
        self.counters.update(counters)
        if len(self.counters) > MOST_COUNTERS:
            raise CudaprofError(f"{self._path} has more than {MOST_COUNTERS:,} different counters.")
        set_id = next(self._counter_sets)
        for (name, unit), value in counters.items():
            self.add("counters", {"counter_set": set_id, "counter": name, "unit": unit, "value": value})
        return set_id

    def flush(self) -> None:
        while self._waiting:
            table, rows = self._waiting.popitem()
            self.writer.add_rows(table, rows, self._extras)
