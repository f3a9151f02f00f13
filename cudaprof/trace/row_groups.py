"""Encodes batches of a table's rows as Parquet, on several threads or ahead of time. Each becomes a *row group*."""

import hashlib
import zlib
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cudaprof.trace.declaration import CORRELATION, StoredTable

_CRC_BYTES = 4


def repeated(values: pa.Array, indices: pa.Array) -> pa.Array:
    """Returns a column that stands for `values.take(indices)`. It is spelled out only if and when it is encoded."""
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def spelled_out(column: pa.Array) -> pa.Array:
    """Undoes `repeated`. Any other column of numbers is returned as it is."""
    if pa.types.is_dictionary(column.type):
        return column.dictionary.take(column.indices)
    return column


def schema_with(table: StoredTable, given: Collection[str]) -> pa.Schema:
    """Returns the table's columns, without the optional ones that are not given."""
    fields = [field for field in table.all_fields if not field.is_optional or field.name in given]
    return pa.schema([(field.name, field.type) for field in fields])


def parquet_writer(sink: pa.NativeFile, table: StoredTable, schema: pa.Schema) -> pq.ParquetWriter:
    # Times and correlations mostly rise, so their differences compress far better than their values.
    can_rise = {CORRELATION.name} | {declared.name for declared in table.all_fields if declared.is_time}
    rising = [name for name in schema.names if name in can_rise]
    return pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        use_dictionary=[name for name in schema.names if name not in rising],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=rising,
        write_page_index=False,
    )


@dataclass(frozen=True, eq=False)
class RowGroup:
    """Rows for a file with this `schema`. A column that `arrays` lacks is null."""

    table: StoredTable
    schema: pa.Schema
    arrays: Mapping[str, pa.Array]

    def encoded(self) -> bytes:
        """Returns a whole Parquet file with just these rows."""
        row_count = len(next(iter(self.arrays.values())))
        columns = []
        for column in self.schema:
            if column.name in self.arrays:
                columns.append(self.arrays[column.name].cast(column.type))
            else:
                columns.append(pa.nulls(row_count, column.type))
        sink = pa.BufferOutputStream()
        with parquet_writer(sink, self.table, self.schema) as writer:
            writer.write_batch(pa.record_batch(columns, self.schema))
        return bytes(sink.getvalue().to_pybytes())

    def fingerprint(self) -> str:
        """Returns a text that depends on every value. It takes a tenth of the time that encoding does."""
        # Several columns share their indices, which are summed up only once.
        known: dict[object, object] = {}

        def summed_up(array: pa.Array) -> object:
            if pa.types.is_dictionary(array.type):
                return summed_up(array.dictionary), summed_up(array.indices)
            addresses = [buffer.address for buffer in array.buffers() if buffer is not None]
            place = (array.type, array.offset, len(array), *addresses)
            if place not in known:
                known[place] = _checksums(array)
            return known[place]

        columns = {name: summed_up(array) for name, array in sorted(self.arrays.items())}
        fields = [(column.name, str(column.type)) for column in self.schema]
        return hashlib.sha256(repr((pa.__version__, fields, columns)).encode()).hexdigest()


def _checksums(array: pa.Array) -> object:
    """Sums up an array's values. The bytes behind its nulls are left out, since they may be anything."""
    if not (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        return str(array.type), array.to_pylist()
    nulls_crc = None
    if array.null_count:
        nulls_crc = zlib.crc32(np.packbits(np.asarray(array.is_null())).data)
        array = array.drop_null()
    return str(array.type), len(array), nulls_crc, zlib.crc32(np.asarray(array).data)


@dataclass(frozen=True)
class Shelf:
    """A folder of row groups that were encoded ahead of time.

    A row group is found by its fingerprint. So one that was made from other values, for whatever reason, is never used.
    """

    folder: Path

    def put(self, group: RowGroup) -> None:
        encoded = group.encoded()
        self._path(group).write_bytes(encoded + _crc(encoded))

    def has_any(self, table: StoredTable) -> bool:
        return any(self.folder.glob(f"{table.name}-*"))

    def take(self, group: RowGroup) -> bytes | None:
        """Returns the encoded group if it is there and whole. Its file is removed, to make room for the table."""
        path = self._path(group)
        with suppress(OSError):
            content = path.read_bytes()
            path.unlink()
            encoded = content[:-_CRC_BYTES]
            if encoded and content[-_CRC_BYTES:] == _crc(encoded):
                return encoded
        return None

    def _path(self, group: RowGroup) -> Path:
        return self.folder / f"{group.table.name}-{group.fingerprint()}"


def _crc(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CRC_BYTES)


class Encoder:
    """Encodes row groups on this many threads, unless they are on the shelf. With one, the caller does the work."""

    def __init__(self, threads: int = 1, shelf: Shelf | None = None) -> None:
        self.threads = threads
        self._shelf = shelf
        self._pool = ThreadPoolExecutor(threads, "cudaprof-encoding") if threads > 1 else None

    def submit(self, group: RowGroup) -> Future[bytes]:
        if self._pool:
            return self._pool.submit(self._encoded, group)
        done: Future[bytes] = Future()
        done.set_result(self._encoded(group))
        return done

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _encoded(self, group: RowGroup) -> bytes:
        if self._shelf and self._shelf.has_any(group.table) and (encoded := self._shelf.take(group)):
            return encoded
        return group.encoded()
