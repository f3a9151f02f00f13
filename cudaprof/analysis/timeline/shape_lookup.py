"""Tells a call's *shape* (all about it but its times) by a few of its columns, once all shapes of the run are known.

Reading and hashing all twenty columns takes twice as long as the rest of a tile.
"""

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import keys_in
from cudaprof.analysis.events.work import hash_sql, shape_columns
from cudaprof.trace.arrays import Integers, narrowest
from cudaprof.trace.trace import Trace


class ShapeLookup:
    """`shapes` has every shape of the trace with its `hash`. `sql` gives a call's *short hash*, of fewer columns."""

    def __init__(self, trace: Trace, shapes: pa.Table) -> None:
        self._shapes = shapes.sort_by("hash")
        self.sql = hash_sql(_telling_columns(shapes, shape_columns(trace)))
        short_hashes = trace.query(f"SELECT {self.sql} FROM shapes ORDER BY hash", given={"shapes": shapes})
        self._short_hashes = short_hashes[0].combine_chunks()

    def find(self, short_hashes: pa.ChunkedArray) -> tuple[pa.Table, Integers]:
        """Returns the shapes of these calls in the order of their hashes, and each call's row among them."""
        rows = keys_in(self._short_hashes, short_hashes)
        occurs = np.zeros(len(self._shapes), bool)
        occurs[rows] = True
        places = np.cumsum(occurs) - 1
        return self._shapes.filter(occurs), places.astype(narrowest(occurs.sum())).take(rows)


def _telling_columns(shapes: pa.Table, columns: list[str]) -> list[str]:
    """Returns some of the columns that together tell all shapes apart. The first is always among them."""
    telling = list(columns)
    for column in reversed(columns[1:]):
        others = [other for other in telling if other != column]
        if len(shapes.group_by(others, use_threads=False).aggregate([])) == len(shapes):
            telling = others
    return telling
