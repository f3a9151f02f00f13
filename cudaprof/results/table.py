"""A result, ready to be sorted, filtered and shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.results.columns import Column, fields_of
from cudaprof.results.units import Unit
from cudaprof.trace.arrays import Mask, every, gather, narrowest, stable_order
from cudaprof.trace.patterns import TextTest, parse_patterns, tests_of

# The numbers of some of a table's rows.
Rows = NDArray[np.integer[Any]]
# The values of one row, by field.
Record = dict[str, Any]
_BATCH_ROWS = 1 << 15


@dataclass(frozen=True)
class Order:
    """The column that rows are sorted by, and the direction. With an empty key, rows stay as they are."""

    key: str
    descending: bool = False

    @classmethod
    def natural(cls, column: Column) -> "Order":
        """Returns the order that readers expect: amounts largest first, and text, ids and moments rising."""
        is_rising = column.unit.is_text or column.unit in (Unit.ID, Unit.TIMESTAMP)
        return cls(column.key, descending=not is_rising)


UNSORTED = Order("")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns with their data, which may have millions of rows. So sorting and filtering give only row numbers.

    Text is dictionary-encoded. Any other column may be encoded too, if all its fields share their indices.
    A column has one field in `data`, except for an *extent* such as a grid, which has one for each of x, y and z.
    """

    columns: tuple[Column, ...]
    data: pa.RecordBatch
    order: Order

    @classmethod
    def of(cls, columns: tuple[Column, ...], data: pa.Table, order: Order) -> Self:
        """Makes a table of those fields of `data` that the columns name."""
        arrays = {}
        for column in columns:
            for field in column.fields:
                # Taking a few rows from a contiguous array is quick. From chunks, it costs as much as all the rows.
                array = data[field].combine_chunks()
                data = data.drop_columns(field)  # Frees the chunks.
                arrays[field] = array.dictionary_encode() if column.unit.is_text else array
        return cls(columns, pa.record_batch(arrays), order)

    def __len__(self) -> int:
        return len(self.data)

    def column(self, key: str) -> Column:
        """Returns the column with exactly this key, or else the first whose key or title matches, ignoring case."""
        for column in self.columns:
            if column.key == key:
                return column
        for column in self.columns:
            if column.is_called(key):
                return column
        keys = ", ".join(column.key for column in self.columns)
        raise CudaprofError(f'This table has no column "{key}". It has: {keys}.')

    def only(self, columns: tuple[Column, ...]) -> "Table":
        """Returns a plain table of the same rows with just these columns. It shares the data."""
        return Table(columns, self.data.select(fields_of(columns)), UNSORTED)

    def rows(self, order: Order | None = None, containing: str = "") -> Rows:
        """Returns the rows that a search for `containing` finds, in order. Absent values come last."""
        order = order or self.order
        values = self._sort_values(order)
        rows = stable_order(_with_zero_for_null(values), order.descending)
        if containing.split():
            rows = rows[gather(self.containing(containing), rows)]
        if values.null_count:
            is_absent = gather(values.is_null().to_numpy(zero_copy_only=False), rows)
            absent_rows = rows[is_absent]
            rows = rows[~is_absent]  # This frees the longer array before the next is made.
            rows = np.concatenate([rows, absent_rows])
        return rows

    def _sort_values(self, order: Order) -> pa.Array:
        """Returns a number for each row, by which it is sorted. An extent sorts by the product of its axes."""
        if not order.key:
            return pa.array(every(len(self)))
        column = self.column(order.key)
        first, *others = [self.data[field] for field in column.fields]
        values = _dictionary_or_values(first)
        for other in others:
            values = pc.multiply(values.cast(pa.int64()), _dictionary_or_values(other))

        if pa.types.is_dictionary(first.type):
            # `values` then has one entry for each distinct value, and not for each row.
            if column.unit.is_text:
                values = pc.utf8_lower(values)
            return _sorted_places(values).take(first.indices)
        if column.unit is Unit.DIFFERENCE:
            return pc.abs(values)
        return values

    def containing(self, text: str) -> Mask:
        """Tells which rows a search for `text` finds. Each of its words may stand in another text column.

        Raises for a bad regular expression.
        """
        is_found = np.zeros(len(self), bool)
        for pattern in parse_patterns(text.strip()):
            passes_all = np.ones(len(self), bool)
            for test in tests_of(pattern):
                passes_all &= self._passing_in_any_column(test)
            is_found |= passes_all
        return is_found

    def _passing_in_any_column(self, test: TextTest) -> Mask:
        passes = np.zeros(len(self), bool)
        for values in [self.data[column.key] for column in self.columns if column.unit.is_text]:
            matches = test(values.dictionary)
            if matches.true_count:
                passes |= matches.take(values.indices).fill_null(False).to_numpy(zero_copy_only=False)
        return passes

    def rows_named(self, name: str) -> Rows:
        names = self.data["name"]
        code = names.dictionary.index(name).as_py()
        return np.flatnonzero(np.asarray(names.indices) == code)

    def largest(self, column: Column) -> float | None:
        """Returns the largest absolute value in the column, or None if the column has no value."""
        # Taking the absolute values first would copy the whole column.
        extremes = pc.min_max(_dictionary_or_values(self.data[column.key])).as_py()
        if extremes["max"] is None:
            return None
        largest: float = max(abs(extremes["min"]), abs(extremes["max"]))
        return largest

    def record(self, row: int) -> Record:
        (record,) = self.take(np.array([row])).to_pylist()
        return dict(record)

    def records(self) -> list[Record]:
        """Returns all rows in their order. It is meant for a table that is short."""
        return list(self.take(self.rows()).to_pylist())

    def arrow(self) -> pa.Table:
        """Returns all rows in their order, as an Arrow table."""
        return pa.Table.from_batches(list(self.batches(self.rows())))

    def take(self, rows: Rows) -> pa.RecordBatch:
        """Returns these rows, in plain types that do not depend on how the table is held."""
        taken = self.data.take(rows)
        return pa.record_batch([_in_plain_type(array) for array in taken.columns], names=taken.schema.names)

    def batches(self, rows: Rows, size: int = _BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        """Yields these rows in at least one batch, so that an empty result still has a header."""
        for start in range(0, max(len(rows), 1), size):
            yield self.take(rows[start : start + size])

    def cells(self, rows: Rows) -> list[list[Any]]:
        """Returns for each column its values in these rows. An extent is a tuple, or None if it lacks an axis."""
        values = self.take(rows).to_pydict()
        cells = []
        for column in self.columns:
            if column.unit is Unit.EXTENT:
                extents = zip(*(values[field] for field in column.fields), strict=True)
                cells.append([None if None in extent else extent for extent in extents])
            else:
                cells.append(values[column.key])
        return cells


def plain_type(column: Column) -> pa.DataType:
    """Returns a type that holds a column's values, for data that may be empty or all absent."""
    if column.unit.is_text:
        return pa.string()
    return pa.int64() if column.unit in (Unit.ID, Unit.COUNT) else pa.float64()


def _dictionary_or_values(array: pa.Array) -> pa.Array:
    """Returns the dictionary of an encoded array, and any other array as it is."""
    return array.dictionary if pa.types.is_dictionary(array.type) else array


def _with_zero_for_null(values: pa.Array) -> NDArray[Any]:
    """Returns the numbers for NumPy. `fill_null` would copy them even if none is null."""
    if values.null_count:
        values = values.fill_null(0)
    return np.asarray(values)


def _sorted_places(values: pa.Array) -> pa.Array:
    """Returns each value's rank among the sorted values, in the narrowest type. A null stays null."""
    place_type = pa.from_numpy_dtype(narrowest(len(values)))
    places = pc.rank(values, tiebreaker="dense").cast(place_type)
    return pc.if_else(values.is_valid(), places, None)


def _in_plain_type(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type):
        array = array.cast(pa.int64())
    return array
