"""Reads a pickle of plain data: dictionaries, lists, tuples, texts, numbers, flags and None.

A pickle is a program for a stack machine, which Python's `pickletools` describes. Only the instructions that build
plain data exist here, so no file can import or call anything. Python's own unpickler can be kept from that too, but
a few damaged bytes still make it fill gigabytes of memory or overflow its stack.
"""

import pickle
import re
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from cudaprof.system.progress import Progress

_UINT8 = struct.Struct("<B")
_UINT16 = struct.Struct("<H")
_INT32 = struct.Struct("<i")
_UINT32 = struct.Struct("<I")
_UINT64 = struct.Struct("<Q")
_DOUBLE = struct.Struct(">d")
# The instructions that push an earlier value again, with its number in one byte or in four.
_RECALL = re.compile(b"%b.|%b...." % (pickle.BINGET, pickle.LONG_BINGET), re.DOTALL)
_RECALLS = re.compile(b"(?:%b)++" % _RECALL.pattern, re.DOTALL)
_IMPORTS = frozenset(pickle.GLOBAL + pickle.STACK_GLOBAL + pickle.INST + pickle.EXT1 + pickle.EXT2 + pickle.EXT4)
_MOST_CACHED_RECALLS = 1 << 14
_REPORT_EVERY_BYTES = 1 << 20


class NotPlainData(Exception):
    """The pickle names a class or a function, which loading it would import."""


def plain_data(content: bytes, progress: Progress, doing: str) -> Any:
    """Returns what a pickle holds. Raises `NotPlainData`, EOFError if it is cut short, or ValueError if damaged."""
    machine = _Machine(content)
    try:
        while not machine.run(until=machine.position + _REPORT_EVERY_BYTES):
            progress.report(doing, min(1, machine.position / len(content)))
        return machine.stack.pop()
    except (IndexError, struct.error, ValueError, TypeError, AttributeError) as error:
        if machine.position >= len(content):
            raise EOFError from error
        raise ValueError(f"no pickle at byte {machine.position:,}") from error


class _Machine:
    """The state of a pickle's program. `_memo` has the values that it may refer to again."""

    def __init__(self, content: bytes) -> None:
        self.position = 0
        self.stack: list[Any] = []
        self._content = content
        self._marks: list[int] = []
        self._memo: list[Any] = []
        self._recalled: dict[bytes, list[Any]] = {}

    def run(self, until: int) -> bool:
        """Runs the instructions that begin before `until`, and returns whether the program has ended."""
        instructions = {code[0]: action for code, action in (self._values() | self._containers()).items()}
        while self.position < until:
            code = self._content[self.position]
            self.position += 1
            if action := instructions.get(code):
                action()
            elif code in pickle.STOP:
                return True
            elif code in _IMPORTS:
                raise NotPlainData
            else:
                raise ValueError("unknown instruction")
        return False

    def _values(self) -> dict[bytes, Callable[[], object]]:
        push = self.stack.append
        return {
            pickle.PROTO: partial(self._number, _UINT8),
            pickle.FRAME: partial(self._number, _UINT64),
            pickle.NONE: partial(push, None),
            pickle.NEWTRUE: partial(push, True),
            pickle.NEWFALSE: partial(push, False),
            pickle.BININT1: lambda: push(self._number(_UINT8)),
            pickle.BININT2: lambda: push(self._number(_UINT16)),
            pickle.BININT: lambda: push(self._number(_INT32)),
            pickle.BINFLOAT: lambda: push(self._number(_DOUBLE)),
            pickle.LONG1: lambda: push(int.from_bytes(self._counted(_UINT8), "little", signed=True)),
            pickle.SHORT_BINUNICODE: lambda: push(self._counted(_UINT8).decode(errors="replace")),
            pickle.BINUNICODE: lambda: push(self._counted(_UINT32).decode(errors="replace")),
            pickle.SHORT_BINBYTES: lambda: push(self._counted(_UINT8)),
            pickle.BINBYTES: lambda: push(self._counted(_UINT32)),
            pickle.MEMOIZE: lambda: self._memo.append(self.stack[-1]),
            pickle.BINPUT: partial(self._remember, _UINT8),
            pickle.LONG_BINPUT: partial(self._remember, _UINT32),
            pickle.BINGET: self._recall,
            pickle.LONG_BINGET: self._recall,
        }

    def _containers(self) -> dict[bytes, Callable[[], object]]:
        """A container is filled with the last few values, or with all since a *mark*."""
        push = self.stack.append
        return {
            pickle.MARK: lambda: self._marks.append(len(self.stack)),
            pickle.EMPTY_LIST: lambda: push([]),
            pickle.EMPTY_DICT: lambda: push({}),
            pickle.EMPTY_TUPLE: partial(push, ()),
            pickle.TUPLE: lambda: push(tuple(self._pop_from(self._marks.pop()))),
            pickle.TUPLE1: lambda: push(tuple(self._pop_from(-1))),
            pickle.TUPLE2: lambda: push(tuple(self._pop_from(-2))),
            pickle.TUPLE3: lambda: push(tuple(self._pop_from(-3))),
            pickle.APPEND: lambda: self._extend(self._pop_from(-1)),
            pickle.APPENDS: lambda: self._extend(self._pop_from(self._marks.pop())),
            pickle.SETITEM: lambda: self._update(self._pop_from(-2)),
            pickle.SETITEMS: lambda: self._update(self._pop_from(self._marks.pop())),
        }

    def _number(self, layout: struct.Struct) -> Any:
        start = self.position
        self.position += layout.size
        return layout.unpack_from(self._content, start)[0]

    def _counted(self, layout: struct.Struct) -> bytes:
        """Returns bytes that follow their count."""
        count = self._number(layout)
        self.position += count
        return self._content[self.position - count : self.position]

    def _remember(self, layout: struct.Struct) -> None:
        if self._number(layout) != len(self._memo):
            raise ValueError("values are remembered out of order")
        self._memo.append(self.stack[-1])

    def _recall(self) -> None:
        """Runs a whole series of recalls. Most of a snapshot is such series, the frames of stacks, and they repeat."""
        match = _RECALLS.match(self._content, self.position - 1)
        if not match:
            raise EOFError
        self.position = match.end()
        series = match[0]
        if series not in self._recalled:
            if len(self._recalled) > _MOST_CACHED_RECALLS:
                self._recalled.clear()
            numbers = [int.from_bytes(recall[1:], "little") for recall in _RECALL.findall(series)]
            self._recalled[series] = [self._memo[number] for number in numbers]
        self.stack += self._recalled[series]

    def _pop_from(self, start: int) -> list[Any]:
        values = self.stack[start:]
        del self.stack[start:]
        return values

    def _extend(self, values: list[Any]) -> None:
        self.stack[-1].extend(values)

    def _update(self, keys_and_values: list[Any]) -> None:
        keys = keys_and_values[::2]
        if tuple in map(type, keys):  # Hashing tuples that lie deep within each other would never end, or crash.
            raise ValueError("a key is a tuple")
        self.stack[-1].update(zip(keys, keys_and_values[1::2], strict=True))
