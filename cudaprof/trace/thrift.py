"""Reads and writes Thrift's compact protocol, as far as the footers of Parquet use it. Arrow cannot change a footer."""

from dataclasses import dataclass
from typing import Any

_STOP = 0
_TRUE = 1
_FALSE = 2
_BYTE = 3
_INTEGERS = (4, 5, 6)
_BINARY = 8
_LIST = 9
_STRUCT = 12
# Half a byte holds the length of a list, or the step from one field's id to the next, if that is less than this.
_LONG = 15


@dataclass(slots=True)
class Struct:
    """The value and the type of each field, by its id. An integer is an `int`, and a text is `bytes`."""

    values: dict[int, Any]
    types: dict[int, int]


@dataclass(slots=True)
class List:
    """Among the `items` of a list of structs, `bytes` stand for a struct that is encoded already."""

    item_type: int
    items: list[Any]


def decode(data: bytes) -> Struct:
    return _Reader(data).struct()


def encode(struct: Struct) -> bytes:
    output = bytearray()
    _write_struct(output, struct)
    return bytes(output)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._next_byte = iter(data).__next__

    def struct(self) -> Struct:
        struct = Struct({}, {})
        field_id = 0
        while (head := self._next_byte()) != _STOP:
            step, field_type = divmod(head, 16)
            field_id = field_id + step if step else self._signed()
            struct.types[field_id] = field_type
            struct.values[field_id] = self._value(field_type)
        return struct

    def _value(self, value_type: int) -> Any:
        if value_type in _INTEGERS:
            return self._signed()
        if value_type == _STRUCT:
            return self.struct()
        if value_type == _BINARY:
            return bytes([self._next_byte() for _ in range(self._unsigned())])
        if value_type == _LIST:
            length, item_type = divmod(self._next_byte(), 16)
            if length == _LONG:
                length = self._unsigned()
            return List(item_type, [self._value(item_type) for _ in range(length)])
        if value_type == _BYTE:
            return self._next_byte()
        if value_type in (_TRUE, _FALSE):
            return None  # The type says it all.
        raise NotImplementedError(f"A Parquet footer has a value of Thrift's type {value_type}.")

    def _unsigned(self) -> int:
        number = shift = 0
        while (byte := self._next_byte()) & 0x80:
            number |= (byte & 0x7F) << shift
            shift += 7
        return number | byte << shift

    def _signed(self) -> int:
        zigzag = self._unsigned()
        return (zigzag >> 1) ^ -(zigzag & 1)


def _write_struct(output: bytearray, struct: Struct) -> None:
    last_id = 0
    for field_id, field_type in struct.types.items():
        if 0 < field_id - last_id <= _LONG:
            output.append((field_id - last_id) << 4 | field_type)
        else:
            output.append(field_type)
            _write_signed(output, field_id)
        _write_value(output, field_type, struct.values[field_id])
        last_id = field_id
    output.append(_STOP)


def _write_value(output: bytearray, value_type: int, value: Any) -> None:
    if value_type in _INTEGERS:
        _write_signed(output, value)
    elif isinstance(value, Struct):
        _write_struct(output, value)
    elif value_type == _STRUCT:
        output += value
    elif value_type == _BINARY:
        _write_unsigned(output, len(value))
        output += value
    elif value_type == _LIST:
        output.append(min(len(value.items), _LONG) << 4 | value.item_type)
        if len(value.items) >= _LONG:
            _write_unsigned(output, len(value.items))
        for item in value.items:
            _write_value(output, value.item_type, item)
    elif value_type == _BYTE:
        output.append(value)


def _write_unsigned(output: bytearray, number: int) -> None:
    while number >= 0x80:
        output.append(number & 0x7F | 0x80)
        number >>= 7
    output.append(number)


def _write_signed(output: bytearray, number: int) -> None:
    _write_unsigned(output, (number << 1) ^ (number >> 63))
