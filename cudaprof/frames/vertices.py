"""A draw's vertices, before and after the vertex shader."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cudaprof.frames.engine import Answer
from cudaprof.frames.formats import Format

# Takes a buffer, an offset and a length. At the buffer's end it gives less.
ReadBuffer = Callable[[str, int, int], bytes]
RESTART = -1


@dataclass(frozen=True, eq=False)
class Attribute:
    """A row is not `present` where the draw reads past its buffer, or restarts a strip."""

    name: str
    is_output: bool
    values: NDArray[Any]
    present: NDArray[np.bool_]

    def at(self, row: int) -> list[float] | None:
        return list(self.values[row].tolist()) if self.present[row] else None


@dataclass(frozen=True, eq=False)
class Vertices:
    """`indices` include the base vertex, or the first one."""

    indices: NDArray[np.int64]
    attributes: list[Attribute]

    @classmethod
    def read(cls, layout: Answer, count: int, read: ReadBuffer) -> Self:
        before, after = (read_indices(layout[key], count, read) for key in ("before", "after"))
        after[before == RESTART] = RESTART
        inputs = [_attribute(False, before, read, *each) for each in layout["before"]["attributes"]]
        return cls(before, inputs + [_attribute(True, after, read, *each) for each in layout["after"]["attributes"]])


def read_indices(side: Answer, count: int, read: ReadBuffer) -> NDArray[np.int64]:
    if not side["indices"] or not count:
        return np.arange(side["first"], side["first"] + count)
    buffer, offset, width, base = side["indices"]
    data = read(buffer, offset, count * width)
    stored = np.frombuffer(data, f"<u{width}", len(data) // width).astype(np.int64)
    restarts = stored == (RESTART if side["restart"] is None else side["restart"] & (1 << 8 * width) - 1)
    return np.pad(np.where(restarts, RESTART, stored + base), (0, count - len(stored)), constant_values=RESTART)


def _attribute(
    is_output: bool,
    indices: NDArray[np.int64],
    read: ReadBuffer,
    name: str,
    buffer: str,
    offset: int,
    stride: int,
    form: Answer,
) -> Attribute:
    format, used = Format(**form), indices[indices >= 0]
    low, high = (int(used.min()), int(used.max())) if len(used) else (0, 0)
    data = read(buffer, offset + low * stride, (high - low) * stride + format.size_bytes)
    starts = (indices - low) * stride
    present = (indices >= 0) & (starts + format.size_bytes <= len(data))
    padded = np.frombuffer(data + bytes(format.size_bytes), np.uint8)
    raw = np.lib.stride_tricks.sliding_window_view(padded, format.size_bytes)[np.where(present, starts, 0)]
    return Attribute(name, is_output, format.decode(raw), present)
