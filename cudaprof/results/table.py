"""A result, ready to be sorted, filtered and shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.results.columns import Column
from cudaprof.results.units import Unit
from cudaprof.trace.arrays import Mask, every, gather, narrowest, stable_order

Rows = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Order:
    """With an empty key, rows stay as they are."""

    key: str
    descending: bool = False

    @classmethod
    def natural(cls, column: Column) -> "Order":
        """Amounts largest first; text, ids and points in time rising."""
        return cls(column.key, not column.unit.is_text and column.unit not in (Unit.ID, Unit.TIMESTAMP))


@dataclass(frozen=True, eq=False)
class Table:
    """Sorting and filtering give row numbers and leave the data alone, which may have millions of rows.

    Text is dictionary-encoded. Any other column may be, if all its fields share their indices.
    """

    columns: tuple[Column, ...]
    data: pa.RecordBatch
    order: Order

    @classmethod
    def of(cls, columns: tuple[Column, ...], data: pa.Table, order: Order) -> Self:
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
        exact = [column for column in self.columns if column.key == key]
        alike = [column for column in self.columns if column.is_called(key)]
        if found := exact or alike:
            return found[0]
        raise CudaprofError(f'This table has no column "{key}". It has: {", ".join(c.key for c in self.columns)}.')

    def rows(self, order: Order | None = None, containing: str = "") -> Rows:
        """The rows that have every word of `containing` in a text column, in order. Absent values come last."""
        order = order or self.order
        values = self._sort_values(self.column(order.key)) if order.key else pa.array(every(len(self)))
        numbers = values.fill_null(0).to_numpy()
        if order.descending:
            numbers = -numbers if numbers.dtype.kind == "f" else ~numbers
        rows = stable_order(numbers)
        if containing.split():
            rows = rows[gather(self.containing(containing), rows)]
        if values.null_count:
            absent = gather(values.is_null().to_numpy(zero_copy_only=False), rows)
            rows = np.concatenate([rows[~absent], rows[absent]])
        return rows

    def _sort_values(self, column: Column) -> pa.Array:
        arrays = [self.data[field] for field in column.fields]
        coded = pa.types.is_dictionary(arrays[0].type)
        values, *further = (array.dictionary if coded else array for array in arrays)
        for factor in further:
            values = pc.multiply(values.cast(pa.int64()), factor)
        if not coded:
            return pc.abs(values) if column.unit is Unit.DIFFERENCE else values
        ranks = pc.rank(pc.utf8_lower(values) if column.unit.is_text else values, tiebreaker="dense")
        ranks = pc.if_else(values.is_valid(), ranks.cast(pa.from_numpy_dtype(narrowest(len(ranks)))), None)
        return ranks.take(arrays[0].indices)

    def containing(self, words: str) -> Mask:
        kept = np.ones(len(self), bool)
        for word in words.split():
            found = np.zeros(len(self), bool)
            for values in (self.data[column.key] for column in self.columns if column.unit.is_text):
                matches = pc.match_substring(values.dictionary, word, ignore_case=True)
                if matches.true_count:
                    found |= matches.take(values.indices).fill_null(False).to_numpy(zero_copy_only=False)
            kept &= found
        return kept

    def rows_named(self, name: str) -> Rows:
        names = self.data["name"]
        return np.flatnonzero(np.asarray(names.indices) == names.dictionary.index(name).as_py())

    def largest(self, column: Column) -> float | None:
        values = self.data[column.key]
        found: float | None = pc.max(
            pc.abs(values.dictionary if pa.types.is_dictionary(values.type) else values)
        ).as_py()
        return found

    def record(self, row: int) -> dict[str, Any]:
        return dict(self.take(np.array([row])).to_pylist()[0])

    def records(self) -> list[dict[str, Any]]:
        """All rows in their order, for a table that is short."""
        return list(self.take(self.rows()).to_pylist())

    def arrow(self) -> pa.Table:
        return pa.Table.from_batches(list(self.batches(self.rows())))

    def take(self, rows: Rows) -> pa.RecordBatch:
        """These rows, in plain types that do not depend on how the table is held."""
        taken = self.data.take(rows)
        plain = [a.dictionary_decode() if pa.types.is_dictionary(a.type) else a for a in taken.columns]
        wide = [array.cast(pa.int64()) if pa.types.is_integer(array.type) else array for array in plain]
        return pa.record_batch(wide, names=taken.schema.names)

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
