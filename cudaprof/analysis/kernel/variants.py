"""Finds a kernel by its name, and picks some of its rows in the kernel table.

Each of those rows has one launch configuration, one piece of compiled code and one device, and is a *variant*.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.labels import labels, matching
from cudaprof.analysis.kernel.results import Variant
from cudaprof.analysis.summary.tables import LAUNCH_COLUMNS, kernel_rows
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Record
from cudaprof.results.units import Unit, counted, show, size
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import Trace

ALL = "all"
# Sizes that follow the input may give each launch a row of its own.
MOST_VARIANTS = 200
# These tell the rows of one name apart, in the kernel table and on the timeline.
VARIANT_KEYS = c.fields_of([c.DEVICE, *LAUNCH_COLUMNS, c.BARRIERS])
_ROW_KEYS = ("label", *c.fields_of([c.DEVICE, *LAUNCH_COLUMNS, c.SHARED, c.BARRIERS]), "stated_occupancy")
_CODE_KEYS = (*VARIANT, *c.BLOCK.fields, c.DYNAMIC_SHARED.key)
_SAME_ROW = " AND ".join(f"launch.{key} IS NOT DISTINCT FROM wanted.{key}" for key in _ROW_KEYS)
_MOST_TIME_FIRST = [(c.TOTAL.key, "descending"), (c.CALLS.key, "descending")]


@dataclass(frozen=True, eq=False)
class Chosen:
    """A variant of a kernel with its `rows`, the most time first, and all `variants` of that kernel.

    `is_usual` says that it is the variant which is shown unless another is asked for.
    """

    trace: Trace
    style: NameStyle
    variant: Variant
    variants: Sequence[Variant]
    rows: pa.Table
    is_usual: bool

    @cached_property
    def main_row(self) -> Record:
        """The row with the most time."""
        row: Record = self.rows.slice(0, 1).to_pylist()[0]
        return row

    @property
    def name(self) -> str:
        return str(self.main_row[c.NAME.key])

    @property
    def configuration(self) -> Record:
        """The grid, the block and the dynamic shared memory of the row with the most time."""
        return {key: self.main_row[key] for key in CONFIGURATION}

    @property
    def traits(self) -> Record:
        """The values of `VARIANT_KEYS`, or none if it is all of the kernel's launches."""
        if self.variant == self.variants[0]:
            return {}
        return {key: self.main_row[key] for key in VARIANT_KEYS}

    def query(self, sql: str, progress: Progress) -> list[Record]:
        """Returns the rows of a query of `launches`, which are the variant's rows of `kernels`."""
        launches = f"""FROM (FROM kernels JOIN kernel_labels USING (name_id) WHERE label = {self.main_row["label"]})
                       launch SEMI JOIN wanted ON {_SAME_ROW}"""
        given = labels(self.trace, self.style).tables | {"wanted": self.rows.select(_ROW_KEYS)}
        rows: list[Record] = self.trace.query(f"WITH launches AS ({launches}) {sql}", progress, given).to_pylist()
        return rows


@remembered
def all_rows(trace: Trace, style: NameStyle, progress: Progress) -> pa.Table:
    """Returns the rows of all kernels, the most time first."""
    return kernel_rows(trace, style, progress, has_counters=trace.has("counters")).sort_by(_MOST_TIME_FIRST)


@remembered
def kernel_names(trace: Trace, style: NameStyle, progress: Progress) -> list[str]:
    """Returns the names of the kernels, the most time first."""
    sums = all_rows(trace, style, progress).group_by(c.NAME.key).aggregate([(c.TOTAL.key, "sum")])
    ordered = sums.sort_by([(f"{c.TOTAL.key}_sum", "descending"), (c.NAME.key, "ascending")])
    return list(ordered[c.NAME.key].to_pylist())


def find_name(names: Sequence[str], words: str) -> str | None:
    """Returns the name that is `words`, with or without its signature, or else the first that a search finds."""
    if words in names:
        return words
    is_match = matching(pa.array(names, pa.string()), words) if words else [True] * len(names)
    matches = list(compress(names, is_match))
    return next(iter([name for name in matches if base_name(name) == words] or matches), None)


def choose(trace: Trace, style: NameStyle, name: str, wanted: str | Mapping[str, Any], progress: Progress) -> Chosen:
    """Returns a variant of one of `kernel_names`.

    `wanted` is a variant's key, or the values that its row should have. If it is empty, or no single row has those
    values, the usual variant is taken. Raises for a key that no variant has.
    """
    rows = all_rows(trace, style, progress).filter(pc.field(c.NAME.key) == name)
    records = rows.slice(0, MOST_VARIANTS).to_pylist()
    has_several_devices = len(pc.unique(rows[c.DEVICE.key])) > 1
    singles = [_variant(str(number), row, has_several_devices) for number, row in enumerate(records, 1)]
    variants = singles
    if len(rows) > 1:
        title = f"All {counted(len(rows), 'variant')}"
        variants = [Variant(ALL, title, pc.sum(rows[c.CALLS.key]).as_py(), pc.sum(rows[c.TOTAL.key]).as_py()), *singles]
    whole = Chosen(trace, style, variants[0], variants, rows, is_usual=True)

    usual_index = _autotuned_index(whole, records, progress)
    index = usual_index
    if isinstance(wanted, str):
        index = _index_of_key(singles, wanted) if wanted else usual_index
    elif wanted and len(alike := _rows_like(records, wanted)) == 1:
        (index,) = alike
    if index is None or len(rows) == 1:
        return replace(whole, is_usual=usual_index is None)
    return Chosen(trace, style, singles[index], variants, rows.slice(index, 1), is_usual=index == usual_index)


def _index_of_key(singles: Sequence[Variant], key: str) -> int | None:
    keys = [variant.key for variant in singles]
    if key == ALL:
        return None
    if key not in keys:
        numbers = f"1 to {len(keys)}" if len(keys) > 1 else "1"
        raise CudaprofError(f'This kernel has no variant "{key}". It has: {numbers}, {ALL}.')
    return keys.index(key)


def _rows_like(records: Sequence[Record], values: Mapping[str, Any]) -> list[int]:
    return [index for index, row in enumerate(records) if all(row.get(key) == values[key] for key in values)]


def _autotuned_index(whole: Chosen, records: Sequence[Record], progress: Progress) -> int | None:
    """Returns the row that an autotuner settled on, or None unless several pieces of code share one symbol.

    A mean over all that the autotuner tried would describe nothing that runs afterwards. Its choice is launched last.
    """
    if len({tuple(row[key] for key in VARIANT) for row in records}) == 1:
        return None
    sql = f"""SELECT {", ".join(_CODE_KEYS)} FROM launches JOIN names USING (name_id)
              WHERE mangled IS NULL ORDER BY start_ns DESC LIMIT 1"""
    return next((index for last in whole.query(sql, progress) for index in _rows_like(records, last)), None)


def _variant(key: str, row: Record, names_device: bool) -> Variant:
    extents = {column.key: extent(row, column) for column in (c.GRID, c.BLOCK)}
    words = [f"{title} {show(sizes, Unit.EXTENT)}" for title, sizes in extents.items() if sizes]
    if row[c.REGISTERS.key] is not None:
        words.append(counted(row[c.REGISTERS.key], "register"))
    if block_bytes := shared_bytes(row):
        words.append(f"{size(block_bytes)} shared")
    if names_device:
        words.append(f"device {show(row[c.DEVICE.key], Unit.ID)}")
    return Variant(key, ", ".join(words) or "All launches", row[c.CALLS.key], row[c.TOTAL.key])


def extent(row: Record, column: c.Column) -> tuple[int, ...] | None:
    """Returns a row's grid or block, or None if the source does not tell it."""
    sizes = tuple(row[field] for field in column.fields)
    return None if None in sizes else sizes


def shared_bytes(row: Record) -> int | None:
    """Returns the static and the dynamic shared memory of a block together."""
    parts = (row[c.STATIC_SHARED.key], row[c.DYNAMIC_SHARED.key])
    total: int | None = row[c.SHARED.key] if None in parts else sum(parts)
    return total
