"""A result, ready to be sorted, filtered and shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.trace.columns import Column
from cudaprof.trace.units import Unit

Rows = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Order:
    key: str
    descending: bool = False

    @classmethod
    def natural(cls, column: Column) -> "Order":
        """Amounts largest first; text, ids and points in time rising."""
        return cls(column.key, not column.unit.is_text and column.unit not in (Unit.ID, Unit.TIMESTAMP))


@dataclass(frozen=True, eq=False)
class Table:
    """Sorting and filtering give row numbers and leave the data alone, which may have millions of rows."""

    columns: tuple[Column, ...]
    data: pa.RecordBatch
    order: Order

    @classmethod
    def of(cls, columns: tuple[Column, ...], data: pa.Table, order: Order) -> "Table":
        # Picking rows from one contiguous array costs by the rows picked; from chunks, by the rows there are.
        arrays = {}
        for column in columns:
            for field in column.fields:
                array = data[field].combine_chunks()
                data = data.drop_columns(field)
                arrays[field] = array.dictionary_encode() if column.unit.is_text else array
        return cls(columns, pa.record_batch(arrays), order)

    def __len__(self) -> int:
        return len(self.data)

    def column(self, key: str) -> Column:
        for column in self.columns:
            if key.lower() in (column.key, column.title.lower()):
                return column
        raise CudaprofError(f'This table has no column "{key}". It has: {", ".join(c.key for c in self.columns)}.')

    def rows(self, order: Order | None = None, containing: str = "") -> Rows:
        """The rows that have every word of `containing` in a text column, in order. Absent values come last."""
        order = order or self.order
        values = self._sort_values(self.column(order.key))
        kept = None
        for word in containing.split():
            kept = self._containing(word) if kept is None else kept & self._containing(word)
        absent = values.is_null().to_numpy(zero_copy_only=False)
        numbers = values.fill_null(0).to_numpy()
        if order.descending:
            numbers = -numbers if numbers.dtype.kind == "f" else ~numbers
        if kept is None and not values.null_count:
            return np.argsort(numbers, kind="stable").astype(np.int32)
        present = np.flatnonzero(~absent if kept is None else kept & ~absent)
        last = np.flatnonzero(absent if kept is None else kept & absent)
        return np.concatenate([present[np.argsort(numbers[present], kind="stable")], last], dtype=np.int32)

    def _sort_values(self, column: Column) -> pa.Array:
        if column.unit is Unit.EXTENT:
            x, y, z = (self.data[field].cast(pa.int64()) for field in column.fields)
            return pc.multiply(pc.multiply(x, y), z)
        values = self.data[column.key]
        if column.unit.is_text:
            ranks = pc.rank(pc.utf8_lower(values.dictionary), tiebreaker="dense")
            return ranks.cast(pa.uint16() if len(ranks) < 1 << 16 else pa.uint32()).take(values.indices)
        return values

    def _containing(self, word: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self), bool)
        for values in (self.data[column.key] for column in self.columns if column.unit.is_text):
            matches = pc.match_substring(values.dictionary, word, ignore_case=True)
            if matches.true_count:
                found |= matches.take(values.indices).fill_null(False).to_numpy(zero_copy_only=False)
        return found

    def take(self, rows: Rows) -> pa.RecordBatch:
        """These rows, with plain text in place of dictionaries."""
        taken = self.data.take(rows)
        plain = [a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for a in taken.columns]
        return pa.record_batch(plain, names=taken.schema.names)

    def batches(self, rows: Rows, size: int = 1 << 15) -> Iterator[pa.RecordBatch]:
        """At least one, so that an empty result still has a header."""
        return (self.take(rows[start : start + size]) for start in range(0, max(len(rows), 1), size))

    def cells(self, rows: Rows) -> list[list[Any]]:
        """For each column, its values in these rows."""
        values = self.take(rows).to_pydict()
        return [
            [None if None in extent else extent for extent in zip(*map(values.get, column.fields), strict=True)]
            if column.unit is Unit.EXTENT
            else values[column.key]
            for column in self.columns
        ]
