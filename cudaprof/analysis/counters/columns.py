"""Hardware counters and metrics, as columns. A *counter set* is the values of one launch, and has an id."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.analysis.events.labels import labels
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A counter must not take the key of a column that may stand beside it.
_TAKEN_KEYS = frozenset(c.fields_of(column for column in vars(c).values() if isinstance(column, c.Column)))


@dataclass(frozen=True, eq=False)
class Counters:
    """The values of all counters of a trace. `columns`, `names` and `units` have an entry for each counter."""

    columns: tuple[c.Column, ...]
    names: tuple[str, ...]
    units: tuple[str, ...]
    # The names of the counters that were recorded only to derive other columns.
    auxiliary_names: frozenset[str]
    # The ids of the counter sets.
    sets: pa.Array
    # Indexed by counter and then by set, with NaN where a set lacks the counter.
    values: NDArray[np.float64]

    @property
    def shown_columns(self) -> list[c.Column]:
        """The columns of the counters that were recorded for their own sake."""
        return [
            column for column, name in zip(self.columns, self.names, strict=True) if name not in self.auxiliary_names
        ]

    def of(self, sets: pa.Array) -> dict[str, pa.Array]:
        """Returns each counter's values in these sets, by the key of its column."""
        places = pc.index_in(sets, self.sets)
        return {
            column.key: nan_to_null(values).take(places)
            for column, values in zip(self.columns, self.values, strict=True)
        }

    def means(self, sets: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
        """Takes a list of sets for each row. Returns each counter's mean in each row, skipping sets that lack it."""
        # For each listed set that is known: the row that lists it, and its values by counter.
        places = pc.index_in(pc.list_flatten(sets), self.sets)
        rows = np.asarray(pc.list_parent_indices(sets))[np.asarray(places.is_valid(), bool)]
        listed_values = self.values[:, np.asarray(places.drop_null())]
        means = {}
        for column, values in zip(self.columns, listed_values, strict=True):
            is_known = ~np.isnan(values)
            counts = np.bincount(rows[is_known], minlength=len(sets))
            sums = np.bincount(rows[is_known], weights=values[is_known], minlength=len(sets))
            means[column.key] = nan_to_null(sums / np.where(counts > 0, counts, np.nan))
        return means


def nan_to_null(values: NDArray[np.float64]) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def counters(trace: Trace, progress: Progress) -> Counters:
    """Returns the counters of the whole trace, in the order in which they were stored."""
    return _counters(trace.whole, progress)


@remembered
def _counters(trace: Trace, progress: Progress) -> Counters:
    # One name may come in several units, so the two together identify a counter.
    rows = trace.query(
        "SELECT counter_set, value, concat_ws(chr(0), counter, unit) AS identity FROM counters", progress
    )
    sets = rows["counter_set"].combine_chunks().dictionary_encode()
    identities = rows["identity"].combine_chunks().dictionary_encode()
    values = np.full((len(identities.dictionary), len(sets.dictionary)), np.nan)
    values[np.asarray(identities.indices), np.asarray(sets.indices)] = rows["value"].to_numpy()

    names = []
    units = []
    for identity in identities.dictionary.to_pylist():
        name, _, unit = identity.partition("\0")
        names.append(name)
        units.append(unit)
    auxiliary_names = trace.query("SELECT counter FROM counters GROUP BY counter HAVING bool_and(of_set)")
    return Counters(
        columns=tuple(map(_column, names, units)),
        names=tuple(names),
        units=tuple(units),
        auxiliary_names=frozenset(auxiliary_names["counter"].to_pylist()),
        sets=sets.dictionary,
        values=values,
    )


def _column(name: str, unit: str) -> c.Column:
    if unit:
        key = f"{name} [{unit}]"
    elif name in _TAKEN_KEYS:
        key = f"{name} [counter]"
    else:
        key = name
    return c.Column(key, key, Unit.NUMBER, "A counter or metric. Of several calls, the mean.")


def sets_by_name(trace: Trace, style: NameStyle, progress: Progress) -> dict[str, list[int]]:
    """Returns the counter sets of each kernel that has any."""
    sql = """SELECT name, list(counter_set) AS sets
             FROM (SELECT name_id, counter_set FROM kernels UNION ALL SELECT name_id, counter_set FROM totals
                   UNION ALL SELECT name_id, counter_set FROM counted)
             JOIN kernel_labels USING (name_id) JOIN labels USING (label) WHERE counter_set IS NOT NULL GROUP BY name"""
    rows = trace.query(sql, progress, labels(trace, style).tables)
    return {row["name"]: row["sets"] for row in rows.to_pylist()}
