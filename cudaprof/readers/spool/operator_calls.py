"""Reads the arguments that the collector noted for some calls of PyTorch's operators."""

import json

import msgspec
import pyarrow as pa

from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.records import Records, SpoolFile
from cudaprof.trace.row_groups import repeated

# PyTorch's names for the numbers of c10::ScalarType. Its versions only ever add to them.
_TYPE_NAMES = dict(
    enumerate(
        (
            *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
            *("complex32", "complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16"),
            *("quint4x2", "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16"),
            *("float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz", "uint16", "uint32", "uint64"),
            *(f"uint{bits}" for bits in range(1, 8)),
            *(f"int{bits}" for bits in range(1, 8)),
            *("float8_e8m0fnu", "float4_e2m1fn_x2"),
        )
    )
)
# The type Undefined comes after all others, so its number depends on the version.
_LOWEST_UNDEFINED_TYPE = 30
_COLUMNS = ("shapes", "types", "settings")


class _Tensor(msgspec.Struct):
    sizes: list[int]
    type: int

    @property
    def is_absent(self) -> bool:
        """Whether it stands for an optional tensor that was not given."""
        return self.sizes == [0] and self.type >= _LOWEST_UNDEFINED_TYPE


_Argument = _Tensor | bool | int | list[bool | int] | None


def argument_columns(spool: SpoolFile, calls: Records) -> Columns:
    """Returns the shapes, types and settings of these calls. They are null where the arguments are lost."""
    # Many calls have the same arguments, and the spool holds those once, as a name.
    name_ids = pa.array(calls["arguments"]).dictionary_encode()
    rows = [_argument_texts(spool.names[name_id]) for name_id in name_ids.dictionary.to_pylist()]
    texts = {column: pa.array([row.get(column) for row in rows], pa.string()) for column in _COLUMNS}
    return {column: repeated(values, name_ids.indices) for column, values in texts.items()}


def _argument_texts(noted: str) -> dict[str, str]:
    """Splits the collector's JSON list of arguments into three lists, as JSON, by the names of their columns.

    Each list has an entry for every argument. A tensor has a shape and a type, and any other argument is a *setting*.
    """
    try:
        arguments = msgspec.json.decode(noted, type=list[_Argument])
    except msgspec.DecodeError:
        return {}
    shapes: list[list[int]] = []
    types: list[str | None] = []
    settings: list[_Argument] = []
    for argument in arguments:
        if isinstance(argument, _Tensor) and argument.is_absent:
            argument = None
        if isinstance(argument, _Tensor):
            shapes.append(argument.sizes)
            types.append(_TYPE_NAMES.get(argument.type))
            settings.append(None)
        else:
            shapes.append([])
            types.append(None)
            settings.append(argument)
    return {"shapes": json.dumps(shapes), "types": json.dumps(types), "settings": json.dumps(settings)}
