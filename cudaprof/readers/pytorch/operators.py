"""Reads the arguments of PyTorch's operators: their sequence numbers, and the shapes and types of their inputs."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import pyarrow as pa
from msgspec import Meta, Raw, Struct, field

from cudaprof.readers.input.chrome_events import Event, listed_arguments
from cudaprof.readers.lookup import Columns
from cudaprof.readers.pytorch.arguments import Int32
from cudaprof.readers.scopes.arguments import OperatorArguments, is_list_of_integers
from cudaprof.readers.scopes.nesting import ARGUMENTS, FORWARD_THREAD, SEQUENCE

# A trace names the type of a tensor's elements as C++ does.
_TYPES = {
    "bool": "bool",
    "unsigned char": "uint8",
    "signed char": "int8",
    "short": "int16",
    "short int": "int16",
    "int": "int32",
    "long": "int64",
    "long int": "int64",
    "long long": "int64",
    "__int64": "int64",
    "short unsigned int": "uint16",
    "unsigned int": "uint32",
    "long unsigned int": "uint64",
    "c10::Half": "float16",
    "float": "float32",
    "double": "float64",
    "c10::complex<c10::Half>": "complex32",
    "c10::complex<float>": "complex64",
    "c10::complex<double>": "complex128",
}
# Other types, such as c10::BFloat16 and c10::Float8_e4m3fn, are spelled as in Python but for their capitals.
_OWN_TYPE = re.compile(r"c10::(\w+)")
# Only these operators keep their flags and sizes, which their count of operations depends on.
_HAS_SETTINGS = re.compile("conv(olution|[123]d|_transpose|_depthwise)|attention")
_SETTING_TYPES = ("Scalar", "ScalarList")
_ABSENT = Raw(b"null")
_INT64_LIMIT = 1 << 63

# The JSON of an operator's shapes, types and values. Calls with equal inputs share one.
Inputs = tuple[bytes, bytes, bytes]


class _Arguments(Struct, gc=False):
    sequence: Annotated[int, Meta(ge=-1, le=_INT64_LIMIT - 1)] | None = field(default=None, name="Sequence number")
    forward_thread: Int32 | None = field(default=None, name="Fwd thread id")
    shapes: Raw = field(default=_ABSENT, name="Input Dims")
    old_shapes: Raw = field(default=_ABSENT, name="Input dims")
    types: Raw = field(default=_ABSENT, name="Input type")
    values: Raw = field(default=_ABSENT, name="Concrete Inputs")


_DECODER = msgspec.json.Decoder(list[_Arguments], strict=False)


def operator_columns(events: Sequence[Event], numbers_of_inputs: dict[Inputs, int]) -> Columns:
    """Returns the columns that scopes take from operators' arguments. New inputs are given the next number."""
    listed = listed_arguments(events)
    arguments = _decode(listed, events)
    columns = {
        SEQUENCE: pa.array([operator.sequence for operator in arguments], pa.int64()),
        FORWARD_THREAD: pa.array([operator.forward_thread for operator in arguments], pa.int32()),
    }
    if b'"Input ' in listed:
        with_settings = {name for name in {event.name for event in events} if _HAS_SETTINGS.search(name)}
        numbers = [
            numbers_of_inputs[_inputs(operator, event.name in with_settings)]
            for event, operator in zip(events, arguments, strict=True)
        ]
        columns[ARGUMENTS] = pa.array(numbers, pa.int32())
    return columns


def _decode(listed: bytes, events: Sequence[Event]) -> list[_Arguments]:
    """Decodes the arguments of all events. An operator whose arguments are of no known form has none."""
    try:
        return _DECODER.decode(listed)
    except msgspec.ValidationError:
        if len(events) == 1:
            return [_Arguments()]
    return [_decode(listed_arguments([event]), [event])[0] for event in events]


def _inputs(operator: _Arguments, has_settings: bool) -> Inputs:
    shapes = operator.old_shapes if operator.shapes is _ABSENT else operator.shapes
    return bytes(shapes), bytes(operator.types), bytes(operator.values if has_settings else _ABSENT)


def arguments_of(inputs: Inputs) -> OperatorArguments | None:
    """Returns what is stored of an operator's inputs, or None if their shapes are unknown."""
    shapes, types, values = (msgspec.json.decode(text) for text in inputs)
    if not isinstance(shapes, list) or not shapes:
        return None
    if not isinstance(types, list) or len(types) != len(shapes):
        return OperatorArguments(shapes)
    settings = None
    if isinstance(values, list) and len(values) == len(shapes):
        settings = [
            _setting(value) if kind in _SETTING_TYPES else None for kind, value in zip(types, values, strict=True)
        ]
    return OperatorArguments(shapes, [_element_type(str(kind)) for kind in types], settings)


def _element_type(spelled: str) -> str | None:
    """Returns Python's name for a tensor's type, or None for an argument that is no tensor."""
    spelled = spelled.replace("struct ", "")  # As Microsoft's compiler spells types.
    if spelled in _TYPES:
        return _TYPES[spelled]
    own = _OWN_TYPE.fullmatch(spelled)
    return own[1].lower() if own else None


def _setting(text: Any) -> Any:
    """Returns a flag, an integer or a list of those from its text in Python, and None for any other value."""
    try:
        value = json.loads(str(text).lower())
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, int) or is_list_of_integers(value) else None
