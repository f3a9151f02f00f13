"""Reads columns of integers straight from the pages of a SQLite table, several times as fast as SQLite hands them out.

sqlite.org/fileformat2.html defines the format. A table is a tree of pages, whose leaves hold a *cell* for each row:
the size of its record, its rowid, and the record. A record begins with a header, which has its own size and a *serial
type* for each column. The values follow, each as wide as its serial type says.

Only the plain case is decoded here. Anything else raises `Irregular`, so that SQLite reads it or reports the damage.
"""

import io
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.trace.arrays import Integers, distinct, pieces

Bytes = NDArray[np.uint8]

# A file's header has the size of its pages, and how many bytes of each are kept for extensions.
_FILE_HEADER = struct.Struct(">16xH2xB")
# The size 65,536 does not fit its field, and is written as 1.
_LARGEST_PAGE_BYTES = 1 << 16
_INTERIOR_PAGE = 0x05
_LEAF_PAGE = 0x0D
_HEADER_BYTES = {_INTERIOR_PAGE: 12, _LEAF_PAGE: 8}
_CELL_COUNT_OFFSET = 3
_LAST_CHILD_OFFSET = 8
# A record goes on in other pages if it leaves less than this of a page.
_LEAST_SPARE_BYTES = 35
# A varint has 7 bits in each byte, and this bit in all but the last.
_CONTINUES = 0x80
_LONGEST_VARINT = 9
# A damaged cell is read this far past its page, at most, before it is found out.
_PADDING_BYTES = 1 << 14
# Pages are decoded in pieces that fit into the processor's cache.
_PIECE_BYTES = 1 << 20

_ONE_BYTE = 1
# The serial types that are no integers, or that need no bytes. From `_FIRST_BLOB` on they are blobs and texts in turns.
_NULL = 0
_FLOAT = 7
_ONE = 9
_FIRST_BLOB = 12
_WIDTHS = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, *(np.arange(_CONTINUES - _FIRST_BLOB) // 2)], np.int64)
# How far the eight bytes at a value's start are shifted to leave only the value, by its serial type.
_SHIFTS = (64 - 8 * _WIDTHS[: _ONE + 1]) % 64


class Irregular(Exception):
    """The table is damaged, or has what is not decoded here, such as a text among the integers or a very long row."""


def _require(condition: object) -> None:
    if not condition:
        raise Irregular


def table_batches(
    path: Path, root_page: int, column_count: int, places: Mapping[str, int | None]
) -> Iterator[pa.RecordBatch]:
    """Gives all rows in order, in small batches. `places` has each column's place in a record, or None for nulls."""
    with io.FileIO(path) as file:
        yield from _TablePages(file, root_page, column_count).batches(places)


class _TablePages:
    """The pages of one table, whose records have `column_count` values."""

    def __init__(self, file: io.FileIO, root_page: int, column_count: int) -> None:
        self._file = file
        self._root_page = root_page
        self._column_count = column_count
        stated_bytes, reserved_bytes = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size))
        self._page_bytes = _LARGEST_PAGE_BYTES if stated_bytes == 1 else stated_bytes
        self._usable_bytes = self._page_bytes - reserved_bytes
        self._page_count = file.seek(0, io.SEEK_END) // self._page_bytes
        self._piece_pages = _PIECE_BYTES // self._page_bytes
        self._data = np.zeros(_PIECE_BYTES + _PADDING_BYTES, np.uint8)

    def batches(self, places: Mapping[str, int | None]) -> Iterator[pa.RecordBatch]:
        leaves = self._leaves()
        for piece in pieces(len(leaves), self._piece_pages):
            cells = self._read_cells(leaves[piece], _LEAF_PAGE)
            if len(cells):
                by_place = self._decode(cells, set(places.values()))
                nulls = pa.nulls(len(cells), pa.int64())
                yield pa.record_batch({name: by_place.get(place, nulls) for name, place in places.items()})

    def _leaves(self) -> Integers:
        """Returns the numbers of the leaf pages in the order of their rows. All leaves are equally deep in the tree."""
        level: Integers = np.array([self._root_page])
        seen_pages = 1
        while True:
            self._read_pages(level[:1])
            if self._data[0] == _LEAF_PAGE:
                _require(len(distinct(level.astype(np.int64))) == len(level))
                return level
            children = []
            for piece in pieces(len(level), self._piece_pages):
                children.append(self._children(level[piece]))
                seen_pages += len(children[-1])
                _require(seen_pages <= self._page_count)  # A damaged tree may lead in circles.
            level = np.concatenate(children)

    def _children(self, pages: Integers) -> Integers:
        """Returns the children of interior pages. Each cell begins with one, and a page's header has its last."""
        cells = self._read_cells(pages, _INTERIOR_PAGE)
        places = np.concatenate([cells, self._page_starts(pages) + _LAST_CHILD_OFFSET])
        in_order = places[np.argsort(places // self._page_bytes, kind="stable")]
        return np.asarray(self._at_each_byte(">u4")[in_order], np.int64)

    def _read_pages(self, pages: Integers) -> None:
        """Reads pages into `_data`, end to end. Neighbours in the file are read together."""
        _require(pages.min() >= 1 and pages.max() <= self._page_count)
        run_starts = [0, *(np.flatnonzero(np.diff(pages) != 1) + 1).tolist()]
        for start, end in zip(run_starts, [*run_starts[1:], len(pages)], strict=True):
            target = self._data.data[start * self._page_bytes : end * self._page_bytes]
            self._file.seek((int(pages[start]) - 1) * self._page_bytes)
            _require(self._file.readinto(target) == len(target))

    def _page_starts(self, pages: Integers) -> Integers:
        return np.arange(len(pages)) * self._page_bytes

    def _read_cells(self, pages: Integers, page_type: int) -> Integers:
        """Reads pages, and returns where in `_data` each of their cells begins. A list of those follows each header."""
        self._read_pages(pages)
        starts = self._page_starts(pages)
        _require(np.all(self._data[starts] == page_type))
        counts = self._at_each_byte(">u2")[starts + _CELL_COUNT_OFFSET].astype(np.int64)
        list_ends = _HEADER_BYTES[page_type] + 2 * counts
        _require(list_ends.max() <= self._usable_bytes)
        _require(counts.min() > 0 or pages[0] == self._root_page)

        by_page = self._data[: len(pages) * self._page_bytes].view(">u2").reshape(len(pages), -1)
        lists = by_page[:, _HEADER_BYTES[page_type] // 2 : list_ends.max() // 2]
        offsets = lists[np.arange(lists.shape[1]) < counts[:, None]].astype(np.int64)
        _require(np.all(offsets >= np.repeat(list_ends, counts)) and np.all(offsets < self._usable_bytes))
        return np.asarray(offsets + np.repeat(starts, counts))

    def _at_each_byte(self, type_code: str) -> NDArray[Any]:
        """Returns a view of `_data` whose entry i is the value that begins at byte i."""
        value_type = np.dtype(type_code)
        return np.ndarray((len(self._data) - value_type.itemsize,), value_type, self._data, strides=(1,))

    def _decode(self, cells: Integers, wanted: set[int | None]) -> dict[int | None, pa.Array]:
        """Returns the wanted columns of these cells, by their places."""
        record_starts, record_ends = self._records(cells)
        header_bytes = 1 + self._column_count
        headers = self._at_each_byte(f"V{header_bytes}")[record_starts].view(np.uint8).reshape(len(cells), -1)
        by_column = np.ascontiguousarray(headers.T)
        lowest = by_column.min(axis=1).tolist()
        highest = by_column.max(axis=1).tolist()
        _require(lowest[0] == highest[0] == header_bytes and max(highest) < _CONTINUES)

        columns: dict[int | None, pa.Array] = {}
        words = self._at_each_byte(">i8")
        value_starts = record_starts + header_bytes
        for place, serial_types in enumerate(by_column[1:]):
            # Most columns have one serial type throughout a piece, and then need no look-ups.
            is_uniform = lowest[place + 1] == highest[place + 1]
            types = serial_types[:1] if is_uniform else serial_types
            if place in wanted and is_uniform and types[0] == _ONE_BYTE:
                # Single bytes are fetched four times as fast as words that begin anywhere.
                columns[place] = pa.array(self._data.view(np.int8).take(value_starts).astype(np.int64))
            elif place in wanted:
                columns[place] = _integers(words, value_starts, types)
            widths = _WIDTHS.take(types)
            if not is_uniform or widths[0]:
                value_starts += widths
        _require(np.array_equal(value_starts, record_ends))
        return columns

    def _records(self, cells: Integers) -> tuple[Integers, Integers]:
        """Returns where the record of each cell begins and ends."""
        sizes = self._data.take(cells).astype(np.int64)
        places = cells + 1
        is_long = sizes >= _CONTINUES
        if is_long.any():
            second_bytes = self._data.take(places)
            _require(np.all(second_bytes[is_long] < _CONTINUES))
            sizes = np.where(is_long, (sizes - _CONTINUES) * _CONTINUES + second_bytes, sizes)
            places += is_long
        for _ in range(_LONGEST_VARINT - 1):  # This passes over the rowid.
            continues = self._data.take(places) >= _CONTINUES
            if not continues.any():
                break
            places += continues
        starts = places + 1
        ends = starts + sizes
        page_starts = cells & -self._page_bytes
        _require(sizes.max() <= self._usable_bytes - _LEAST_SPARE_BYTES)
        _require((ends - page_starts).max() <= self._usable_bytes)
        return starts, ends


def _integers(words: NDArray[Any], starts: Integers, serial_types: Bytes) -> pa.Array:
    """Returns the integers that begin at `starts`. `serial_types` has an entry for each, or one for all."""
    _require(serial_types.max() <= _ONE and not np.any(serial_types == _FLOAT))
    is_one = serial_types == _ONE
    has_bytes = (serial_types > _NULL) & (serial_types < _FLOAT)
    values = np.empty(len(starts), np.int64)
    if has_bytes.any():
        np.right_shift(words[starts], _SHIFTS.take(serial_types), out=values)
        if not has_bytes.all():
            values *= has_bytes
            values += is_one
    else:
        values[:] = is_one
    is_null = serial_types == _NULL
    if is_null.all():
        return pa.nulls(len(starts), pa.int64())
    return pa.array(values, mask=is_null if is_null.any() else None)
