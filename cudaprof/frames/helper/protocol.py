"""The types in the answers of the helper, which is the separate process that runs RenderDoc.

This module does not import RenderDoc, so cudaprof's own process may import these types too.
A named tuple travels as a JSON list, from which cudaprof rebuilds the tuple.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

Answer = dict[str, Any]

# Stands for the index of an event or a call where there is none.
NO_INDEX = -1

# The groups of a shader's variables.
LOCALS = "Locals"
OUTPUTS = "Outputs"
INPUTS = "Inputs"
CONSTANTS = "Constants"
GLOBALS = "Globals"
REGISTERS = "Registers"


class Role(IntEnum):
    """What a node means in the pipeline's state, so that no code has to match on the node's name."""

    OTHER = auto()
    SHADER = auto()
    CONSTANTS = auto()
    DATA = auto()  # Anything else that is only fed to the pipeline, such as a texture or the viewport.
    CULLING = auto()
    DEPTH_TEST = auto()
    COLOUR_TARGET = auto()
    BLENDING = auto()


class SentNode(NamedTuple):
    """A named value in a tree. `value` is a text or a list of numbers, and `members` are nodes again."""

    name: str
    value: Any = ""
    type: str = ""
    members: Sequence[Any] = ()
    role: Role = Role.OTHER


class ApiUse(NamedTuple):
    """A graphics API that a running program has begun to use."""

    name: str
    is_presenting: bool
    is_supported: bool
    why_unsupported: str


class StoredCall(NamedTuple):
    """An API call in a capture."""

    name: str
    start_us: int
    duration_us: int
    thread: int


class IndexBuffer(NamedTuple):
    """Says where a draw's indices lie. `buffer` is the key by which the helper's "buffer" question reads them."""

    buffer: str
    offset_bytes: int
    width_bytes: int
    base_vertex: int


class AttributeLayout(NamedTuple):
    """Says where a vertex attribute lies. `buffer` is a key as above, and `format` has the fields of `Format`."""

    name: str
    buffer: str
    offset_bytes: int
    stride_bytes: int
    format: Answer


class Origin(NamedTuple):
    """Says where a shader's instruction comes from. `listing_line` is its line in the disassembly.

    `file` is an index into the shader's sources, and `line` is 0 if it is unknown.
    """

    file: int
    line: int
    listing_line: int
