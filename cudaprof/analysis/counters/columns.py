"""Hardware counters and metrics, as columns. A kernel's `counter_set` names its values."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.labels import labels
from cudaprof.results import columns as c
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_TAKEN = {field for column in vars(c).values() if isinstance(column, c.Column) for field in column.fields}


@dataclass(frozen=True, eq=False)
class Counters:
    """`values` has a row for each column and a place for each of `sets`, with NaN where a set lacks the counter.

    Those `of_sets` were only recorded for other columns to be worked out from.
    """

    columns: tuple[c.Column, ...]
    names: tuple[str, ...]
    of_sets: frozenset[str]
    units: tuple[str, ...]
    sets: pa.Array
    values: np.ndarray[tuple[int, int], np.dtype[np.float64]]

    def of(self, sets: pa.Array) -> dict[str, pa.Array]:
        places = pc.index_in(sets, self.sets)
        return {c.key: _nullable(own).take(places) for c, own in zip(self.columns, self.values, strict=True)}

    def means(self, sets: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
        """For each list of sets, the mean of those that have a value."""
        rows, found = np.asarray(pc.list_parent_indices(sets)), pc.index_in(pc.list_flatten(sets), self.sets)
        rows, places = rows[np.asarray(found.is_valid(), bool)], np.asarray(found.drop_null())
        means = {}
        for column, own in zip(self.columns, self.values[:, places], strict=True):
            known = ~np.isnan(own)
            counts = np.bincount(rows[known], minlength=len(sets))
            means[column.key] = _nullable(
                np.bincount(rows[known], own[known], len(sets)) / np.where(counts, counts, np.nan)
            )
        return means


def _nullable(values: np.ndarray[tuple[int], np.dtype[np.float64]]) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def counters(trace: Trace, progress: Progress) -> Counters:
    return _counters(trace.whole, progress)


@remembered
def _counters(trace: Trace, progress: Progress) -> Counters:
    """In the file's order."""
    found = trace.query("SELECT counter_set, value, concat_ws(chr(0), counter, unit) AS named FROM counters", progress)
    sets, kinds = (found[key].combine_chunks().dictionary_encode() for key in ("counter_set", "named"))
    values = np.full((len(kinds.dictionary), len(sets.dictionary)), np.nan)
    values[np.asarray(kinds.indices), np.asarray(sets.indices)] = found["value"].to_numpy()
    named = [text.partition("\0")[::2] for text in kinds.dictionary.to_pylist()]
    columns = tuple(_column(name, unit) for name, unit in named)
    of_sets = trace.query("SELECT counter FROM counters GROUP BY 1 HAVING bool_and(of_set)")[0].to_pylist()
    return Counters(
        columns,
        tuple(name for name, _ in named),
        frozenset(of_sets),
        tuple(unit for _, unit in named),
        sets.dictionary,
        values,
    )


def _column(name: str, unit: str) -> c.Column:
    key = f"{name} [{unit}]" if unit else f"{name} [counter]" if name in _TAKEN else name
    return c.Column(key, key, Unit.NUMBER, "A counter or metric. Of several calls, the mean.")


def sets_by_name(trace: Trace, style: NameStyle, progress: Progress) -> dict[str, list[int]]:
    """Of the kernels that have counters."""
    sql = """SELECT name, list(counter_set)
             FROM (SELECT name_id, counter_set FROM kernels UNION ALL SELECT name_id, counter_set FROM totals
                   UNION ALL SELECT name_id, counter_set FROM counted)
             JOIN kernel_labels USING (name_id) JOIN labels USING (label) WHERE counter_set IS NOT NULL GROUP BY name"""
    return dict(zip(*trace.query(sql, progress, labels(trace, style).tables).to_pydict().values(), strict=True))
