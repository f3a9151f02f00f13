"""Converts whole columns of a profiler's file to the form that our tables need."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

T = TypeVar("T")
# Arrays of NumPy or Arrow, by their columns' names.
Columns = dict[str, Any]


def translate(values: NDArray[Any] | pa.Array, to_id: Callable[[Any], int | None]) -> pa.Array:
    """Returns an id for each value. It calls `to_id` once for each distinct one, None included."""
    if not isinstance(values, pa.Array):
        values = pa.array(values)
    encoded = values.dictionary_encode(null_encoding="encode")
    ids = [to_id(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(ids, pa.int64()).take(encoded.indices)


def null_if_zero(values: NDArray[Any]) -> pa.Array:
    numbers = values.astype(np.int64)
    return pa.array(numbers, mask=None if numbers.all() else numbers == 0)  # Arrow is slow to convert a mask.


def with_nulls_for_zeros(work: Columns) -> Columns:
    """Returns GPU work with null where CUPTI writes 0.

    CUPTI writes 0 for lost times, and for ids that do not apply: a unified-memory migration has no context,
    stream or correlation id.
    """
    has_no_context = pc.equal(work["context"], 0)
    is_backwards = pc.less(work["end_ns"], work["start_ns"])
    is_at_zero = pc.and_(pc.equal(work["start_ns"], 0), pc.equal(work["end_ns"], 0))
    is_untimed = pc.or_(is_backwards, is_at_zero)
    absences = {
        "context": has_no_context,
        "stream": has_no_context,
        "correlation": pc.equal(work["correlation"], 0),
        "graph": pc.equal(work["graph"], 0),
        "start_ns": is_untimed,
        "end_ns": is_untimed,
    }
    null = pa.scalar(None, pa.int64())
    work = dict(work)
    for key, is_absent in absences.items():
        if is_absent.true_count:
            work[key] = pc.if_else(is_absent.fill_null(False), null, work[key])
    return work


def columns_of(batch: pa.RecordBatch) -> Columns:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def joined_batch(batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """Returns the rows of batches with the same columns as one batch. There must be some rows."""
    (joined,) = pa.Table.from_batches(batches).combine_chunks().to_batches()
    return joined


def by_axis(extent: str, sizes: Iterable[T]) -> dict[str, T]:
    """Returns up to three sizes of a `grid` or a `block` under their columns' names, such as grid_x."""
    return {f"{extent}_{axis}": size for axis, size in zip("xyz", sizes, strict=False)}
