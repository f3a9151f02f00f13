"""Translates a source's ids in bulk."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def translate(ids: NDArray[Any] | pa.Array, to_id: Callable[[Any], int | None]) -> pa.Array:
    """Calls `to_id` once for each distinct value, None included."""
    encoded = (ids if isinstance(ids, pa.Array) else pa.array(ids)).dictionary_encode(null_encoding="encode")
    return pa.array([to_id(value) for value in encoded.dictionary.to_pylist()], pa.int64()).take(encoded.indices)


def null_if_zero(values: NDArray[Any]) -> pa.Array:
    return pa.array(values.astype(np.int64), mask=values == 0)
