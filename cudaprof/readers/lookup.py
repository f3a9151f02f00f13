"""Translates a source's columns in bulk."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def translate(ids: NDArray[Any] | pa.Array, to_id: Callable[[Any], int | None]) -> pa.Array:
    """Calls `to_id` once for each distinct value, None included."""
    encoded = (ids if isinstance(ids, pa.Array) else pa.array(ids)).dictionary_encode(null_encoding="encode")
    return pa.array([to_id(value) for value in encoded.dictionary.to_pylist()], pa.int64()).take(encoded.indices)


def null_if_zero(values: NDArray[Any]) -> pa.Array:
    return pa.array(values.astype(np.int64), mask=values == 0)


def without_lacking(work: dict[str, Any]) -> dict[str, Any]:
    """CUPTI writes 0 for the context, stream and launch that a migration lacks, and for times that were lost."""
    nothing = pa.scalar(None, pa.int64())
    lacking = {key: pc.equal(work[key], 0) for key in ("context", "correlation", "graph")}
    lacking["stream"] = lacking["context"]
    lacking["start_ns"] = lacking["end_ns"] = pc.or_(
        pc.less(work["end_ns"], work["start_ns"]), pc.and_(pc.equal(work["start_ns"], 0), pc.equal(work["end_ns"], 0))
    )
    return work | {key: pc.if_else(absent.fill_null(False), nothing, work[key]) for key, absent in lacking.items()}


def columns_of(batch: pa.RecordBatch) -> dict[str, Any]:
    return dict(zip(batch.schema.names, batch.columns, strict=True))
