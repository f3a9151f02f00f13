"""Turns RenderDoc's texts, enumerations, formats and variables into what JSON can hold."""

import re
from typing import Any

import renderdoc as rd

from .protocol import Answer, SentNode

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
# The member of RenderDoc's union that holds a variable's numbers, by the variable's type.
_VALUE_FIELDS = {
    "Float": "f32v",
    "Double": "f64v",
    "Half": "f16v",
    "Bool": "u32v",
    "GPUPointer": "u64v",
    "SByte": "s8v",
    "SShort": "s16v",
    "SInt": "s32v",
    "SLong": "s64v",
    "UByte": "u8v",
    "UShort": "u16v",
    "UInt": "u32v",
    "ULong": "u64v",
}


def text_of(owner: Any, field: str) -> str:
    """Returns a text field. The captured program may supply any bytes, and RenderDoc raises on invalid UTF-8."""
    try:
        return str(getattr(owner, field))
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def in_words(enumeration: Any, value: int) -> str:
    """Returns the name of an enumeration's value as words, such as `triangle list`."""
    return _BETWEEN_WORDS.sub(" ", enumeration(value).name).lower()


def format_fields(format: Any) -> Answer:
    """Returns the fields of cudaprof's `Format` for one of RenderDoc's resource formats."""
    return {
        "name": format.Name(),
        "packing": rd.ResourceFormatType(format.type).name,
        "kind": rd.CompType(format.compType).name,
        "count": format.compCount,
        "width": format.compByteWidth,
        "is_bgra": format.BGRAOrder(),
    }


def numbers(variable: Any) -> list[Any]:
    """Returns a variable's components, row by row. A variable such as a sampler has none."""
    field = _VALUE_FIELDS.get(rd.VarType(variable.type).name)
    if not field:
        return []
    count = max(variable.rows, 1) * variable.columns
    values = getattr(variable.value, field)[:count]
    if variable.type == rd.VarType.Half:  # These come as objects of RenderDoc's.
        return [float(value) for value in values]
    return list(values)


def type_name(variable: Any) -> str:
    """Returns a variable's type, such as `int`, `float3` or `float4x4`."""
    scalar: str = rd.VarType(variable.type).name.lower().replace("sint", "int")
    if variable.rows > 1:
        return f"{scalar}{variable.rows}x{variable.columns}"
    if variable.columns > 1:
        return f"{scalar}{variable.columns}"
    return scalar


def variable_node(variable: Any, name: str = "") -> SentNode:
    """Returns a variable with all its members, under another `name` if one is given."""
    name = name or variable.name
    if members := [variable_node(member) for member in variable.members]:
        return SentNode(name, members=members)
    return SentNode(name, numbers(variable), type_name(variable))
