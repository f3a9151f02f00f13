"""Joins Parquet files with the same columns into one, without decoding their rows.

Arrow encodes a file on one thread, from its beginning. With this, a table's parts can be encoded apart.
"""

import struct
from typing import BinaryIO

from cudaprof.trace import thrift

_MAGIC = b"PAR1"
# A file ends with its footer's length and the magic.
_END = struct.Struct("<I4s")

# The ids of fields in parquet.thrift.
_FILE_ROWS = 3
_FILE_ROW_GROUPS = 4
_GROUP_COLUMNS = 1
_GROUP_OFFSETS = (5,)
_GROUP_ORDINAL = 7
_COLUMN_OFFSETS = (2,)
_COLUMN_DETAILS = 3
_DETAIL_OFFSETS = (9, 10, 11)  # Of the first data page, the index page and the dictionary page.
_MOST_ORDINAL = 2**15 - 1


class JoinedParquet:
    """Writes to an empty file. The parts must have no page index and no Bloom filter, whose offsets would be wrong."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.write(_MAGIC)
        self._footers: list[tuple[bytes, int]] = []

    def append(self, part: bytes) -> None:
        footer_bytes, _ = _END.unpack(part[-_END.size :])
        footer_start = len(part) - _END.size - footer_bytes
        # Each footer is kept with how far its rows have moved.
        self._footers.append((part[footer_start : -_END.size], self._size - len(_MAGIC)))
        self._size += self._file.write(memoryview(part)[len(_MAGIC) : footer_start])

    def finish(self) -> None:
        """Writes the footer. There must be some part."""
        footer = self._footers[0][0] if len(self._footers) == 1 else self._joined_footer()
        self._file.write(footer + _END.pack(len(footer), _MAGIC))

    def _joined_footer(self) -> bytes:
        rows = 0
        groups: list[bytes] = []
        for encoded, moved_bytes in self._footers:
            footer = thrift.decode(encoded)
            rows += footer.values[_FILE_ROWS]
            for group in footer.values[_FILE_ROW_GROUPS].items:
                _move(group, moved_bytes)
                group.values[_GROUP_ORDINAL] = min(len(groups), _MOST_ORDINAL)  # Only encryption uses it.
                groups.append(thrift.encode(group))
        footer.values[_FILE_ROWS] = rows
        footer.values[_FILE_ROW_GROUPS].items = groups
        return thrift.encode(footer)


def _move(group: thrift.Struct, moved_bytes: int) -> None:
    holders: list[tuple[thrift.Struct, tuple[int, ...]]] = [(group, _GROUP_OFFSETS)]
    for column in group.values[_GROUP_COLUMNS].items:
        holders += [(column, _COLUMN_OFFSETS), (column.values[_COLUMN_DETAILS], _DETAIL_OFFSETS)]
    for holder, field_ids in holders:
        for field_id in field_ids:
            if holder.values.get(field_id):  # An offset of 0 stands for none.
                holder.values[field_id] += moved_bytes
