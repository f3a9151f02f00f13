"""Counts the floating-point operations of a call of a PyTorch operator from its arguments. A multiply-add is two.

Arguments are known only by their positions. So the numbers here follow the operators' signatures in PyTorch's
`native_functions.yaml`. `first` is always the position of the first tensor that is multiplied.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

Shape = list[int]
# The positions of a convolution's arguments, counted from its input. They are the same in the backward operator.
_WEIGHT = 1
_STRIDE = 3
_PADDING = 4
_DILATION = 5
_IS_TRANSPOSED = 6
_WANTED_GRADIENTS = 9


@dataclass(frozen=True)
class Operations:
    """The arithmetic of one call."""

    count: int
    # The shapes of the tensors that are multiplied, as in "64×512, 512×128".
    operands: str
    # PyTorch's name for their type, if it is known.
    dtype: str | None


class _Unknown(ValueError):
    """The arguments do not tell the count."""


@dataclass(frozen=True)
class _Arguments:
    """A call's arguments by their positions, as the table `operator_calls` has them."""

    shapes: Sequence[Any]
    settings: Sequence[Any]

    def shape(self, position: int) -> Shape:
        """Returns the sizes of a tensor."""
        sizes = _sizes(self.shapes, position)
        if not sizes:
            raise _Unknown
        return sizes

    def sizes(self, position: int, axes: int) -> Shape:
        """Returns a setting such as a stride, in which one number may stand for all axes."""
        sizes = _sizes(self.settings, position)
        if len(sizes) == 1:
            return [sizes[0] for _ in range(axes)]
        return sizes

    def flag(self, position: int) -> bool:
        if self.settings[position] not in (True, False):
            raise _Unknown
        return bool(self.settings[position])


def _sizes(arguments: Sequence[Any], position: int) -> Shape:
    sizes = arguments[position]
    if not isinstance(sizes, list) or not all(isinstance(size, int) and size >= 0 for size in sizes):
        raise _Unknown
    return sizes


def _product(arguments: _Arguments, first: int) -> int:
    """Counts a product of matrices, of batches of them, or with a vector."""
    left = arguments.shape(first)
    right = arguments.shape(first + 1)
    if len(right) == 1:  # A vector is a matrix with one column.
        right = [*right, 1]
    *_, inner, columns = right
    if left[-1] != inner:
        raise _Unknown
    return 2 * prod(left) * columns


def _attended_pairs(query: Shape, key: Shape, is_causal: bool) -> int:
    """Counts the pairs of a query and a key in all heads. A causal kernel skips those that its mask hides."""
    *batch_and_heads, queries, _ = query  # Grouped heads share their keys, but each still works on them.
    *_, keys, _ = key
    pairs = queries * keys
    if is_causal:
        # What is left is a triangle, and below it all keys for any further queries.
        side = min(queries, keys)
        pairs = side * (side + 1) // 2 + (queries - side) * keys
    return prod(batch_and_heads) * pairs


def _attention(arguments: _Arguments, first: int, causal_at: int) -> int:
    """Counts two products: the scores, and their sum over the values. `causal_at` is the position of that flag."""
    query, key, value = (arguments.shape(first + offset) for offset in range(3))
    return 2 * _attended_pairs(query, key, arguments.flag(causal_at)) * (query[-1] + value[-1])


def _attention_backward(arguments: _Arguments, first: int, causal_at: int) -> int:
    """Counts five products: the scores once more, and the gradients of the scores and of the three inputs."""
    query, key, value = (arguments.shape(first + offset) for offset in range(3))
    return 2 * _attended_pairs(query, key, arguments.flag(causal_at)) * (3 * query[-1] + 2 * value[-1])


def _convolution(arguments: _Arguments, first: int) -> int:
    """Counts each weight once for each place of the filter. A grouped convolution simply has fewer weights."""
    batch, _, *extent = arguments.shape(first)
    weight = arguments.shape(first + _WEIGHT)
    if arguments.flag(first + _IS_TRANSPOSED):  # A transposed one has a place for each point of its input.
        return 2 * batch * prod(extent) * prod(weight)
    strides = arguments.sizes(first + _STRIDE, len(extent))
    paddings = arguments.sizes(first + _PADDING, len(extent))
    dilations = arguments.sizes(first + _DILATION, len(extent))
    places = batch
    for size, taps, stride, padding, dilation in zip(extent, weight[2:], strides, paddings, dilations, strict=True):
        places *= (size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
    return 2 * places * prod(weight)


def _convolution_backward(arguments: _Arguments, first: int) -> int:
    """Counts the forward operations once for the input's gradient and once for the weight's, where they are wanted."""
    wants_input, wants_weight, _wants_bias = arguments.sizes(first + _WANTED_GRADIENTS, axes=3)
    return (wants_input + wants_weight) * _convolution(arguments, first)


@dataclass(frozen=True)
class _Formula:
    count: Callable[[_Arguments, int], int]
    # The position of the first tensor that is multiplied, and how many of them there are.
    first: int
    operands: int = 2


def _attention_formulas(backend: str, causal_at: int, backward_causal_at: int) -> dict[str, _Formula]:
    name = f"_scaled_dot_product_{backend}_attention"
    return {
        name: _Formula(partial(_attention, causal_at=causal_at), first=0, operands=3),
        f"{name}_backward": _Formula(partial(_attention_backward, causal_at=backward_causal_at), first=1, operands=3),
    }


# Operators such as `linear` and `matmul` are left out, since they hand their arithmetic on to these.
_FORMULAS = {
    **dict.fromkeys(["mm", "bmm", "mv", "_int_mm", "_scaled_mm", "_scaled_mm_v2"], _Formula(_product, first=0)),
    **dict.fromkeys(["addmm", "addmm_", "_addmm_activation", "addmv", "addmv_"], _Formula(_product, first=1)),
    **dict.fromkeys(["baddbmm", "baddbmm_", "addbmm", "addbmm_"], _Formula(_product, first=1)),
    **_attention_formulas("flash", causal_at=4, backward_causal_at=11),
    **_attention_formulas("efficient", causal_at=6, backward_causal_at=11),
    **_attention_formulas("cudnn", causal_at=6, backward_causal_at=14),
    **dict.fromkeys(["convolution", "_convolution"], _Formula(_convolution, first=0)),
    "convolution_backward": _Formula(_convolution_backward, first=1),
}
COUNTED_OPERATORS = {f"aten::{name}": formula for name, formula in _FORMULAS.items()}


def operations(operator: str, shapes: str | None, types: str | None, settings: str | None) -> Operations | None:
    """Takes a row of `operator_calls`. Returns None unless its arguments tell the count, and that is above 0."""
    formula = COUNTED_OPERATORS[operator]
    try:
        arguments = _Arguments(_json_list(shapes), _json_list(settings))
        count = formula.count(arguments, formula.first)
        dtypes = _json_list(types)[formula.first :]
    except (ValueError, IndexError, ZeroDivisionError):  # Another version's operator may take other arguments.
        return None
    dtype = dtypes[0] if dtypes and isinstance(dtypes[0], str) else None
    if count <= 0 or (dtype or "").startswith("float4"):  # The shapes of packed types do not count their values.
        return None
    operands = [arguments.shape(formula.first + offset) for offset in range(formula.operands)]
    return Operations(count, ", ".join("×".join(map(str, shape)) for shape in operands), dtype)


def _json_list(text: str | None) -> list[Any]:
    values = json.loads(text or "[]")
    if not isinstance(values, list):
        raise _Unknown
    return values
