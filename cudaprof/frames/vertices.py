"""A draw's vertices, before and after the vertex shader.

A layout is the answer in which RenderDoc's helper process says which buffers hold the vertices, and where.
A row is a vertex's place in the draw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cudaprof.frames.formats import Format
from cudaprof.frames.helper.protocol import Answer, AttributeLayout, IndexBuffer

# Takes a buffer's key, an offset and a length in bytes. Returns fewer bytes if the buffer ends sooner.
ReadBuffer = Callable[[str, int, int], bytes]
Indices = NDArray[np.int64]

# Stands for the index of a row that has no vertex, as where the draw ends one strip of primitives and starts the next.
RESTART = -1


@dataclass(frozen=True, eq=False)
class Attribute:
    """An input or an output of the vertex shader. `values` has a row for each vertex and a column for each component.

    A row is not `present` where the draw reads past its buffer, or restarts a strip.
    """

    name: str
    is_output: bool
    values: NDArray[Any]
    present: NDArray[np.bool_]

    def at(self, row: int) -> list[float] | None:
        return list(self.values[row].tolist()) if self.present[row] else None


@dataclass(frozen=True, eq=False)
class Vertices:
    """The vertices of one instance. The draw's base vertex, or its first vertex, is already added to `indices`."""

    indices: Indices
    attributes: list[Attribute]

    @classmethod
    def read(cls, layout: Answer, count: int, read_buffer: ReadBuffer) -> Self:
        input_indices = read_indices(layout["before"], count, read_buffer)
        output_indices = read_indices(layout["after"], count, read_buffer)
        output_indices[input_indices == RESTART] = RESTART
        attributes = []
        for fields in layout["before"]["attributes"]:
            attributes.append(_read_attribute(AttributeLayout(*fields), input_indices, read_buffer, is_output=False))
        for fields in layout["after"]["attributes"]:
            attributes.append(_read_attribute(AttributeLayout(*fields), output_indices, read_buffer, is_output=True))
        return cls(input_indices, attributes)


def read_indices(side: Answer, count: int, read_buffer: ReadBuffer) -> Indices:
    """Returns the first `count` indices of a layout's `before` or `after`. Rows past the buffer get `RESTART`."""
    if not side["indices"] or count == 0:
        return np.arange(side["first"], side["first"] + count)
    source = IndexBuffer(*side["indices"])
    data = read_buffer(source.buffer, source.offset_bytes, count * source.width_bytes)
    stored = np.frombuffer(data, f"<u{source.width_bytes}", count=len(data) // source.width_bytes)
    indices = stored.astype(np.int64) + source.base_vertex
    if side["restart"] is not None:
        # RenderDoc gives the restart index in 32 bits, even if the draw's indices are narrower.
        restart_index = side["restart"] & np.iinfo(stored.dtype).max
        indices[stored == restart_index] = RESTART
    return np.pad(indices, (0, count - len(indices)), constant_values=RESTART)


def _read_attribute(layout: AttributeLayout, indices: Indices, read_buffer: ReadBuffer, is_output: bool) -> Attribute:
    """Reads the part of a buffer from the lowest index to the highest, and picks each row's element from it."""
    format = Format(**layout.format)
    element_bytes = format.size_bytes
    has_vertex = indices >= 0
    lowest = 0
    highest = 0
    if has_vertex.any():
        lowest = int(indices[has_vertex].min())
        highest = int(indices[has_vertex].max())
    offset_bytes = layout.offset_bytes + lowest * layout.stride_bytes
    data = read_buffer(layout.buffer, offset_bytes, (highest - lowest) * layout.stride_bytes + element_bytes)

    starts = (indices - lowest) * layout.stride_bytes
    present = has_vertex & (starts + element_bytes <= len(data))
    # Absent rows read the element at 0, which the padding provides even if there are no data.
    padded = np.frombuffer(data + bytes(element_bytes), np.uint8)
    elements_by_start = sliding_window_view(padded, element_bytes)  # Row n is the element that begins at byte n.
    raw = elements_by_start[np.where(present, starts, 0)]
    return Attribute(layout.name, is_output, format.decode(raw), present)
