"""What GPU work is called in tables, as small numbers that SQL can group by."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import exact_name
from cudaprof.trace.names import NameStyle, styled
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS
from cudaprof.trace.trace import Trace, quoted

# Copies come first, in the order of their directions, then memsets, then kernels.
TRANSFER_NAMES = (*(f"memcpy {direction}" for direction in DIRECTIONS_WITH_MIGRATIONS), "memset")
MEMSET_LABEL = len(DIRECTIONS_WITH_MIGRATIONS)
DIRECTION_TYPE = f"ENUM({', '.join(map(quoted, DIRECTIONS_WITH_MIGRATIONS))})"
COPY_LABEL = f"enum_code(coalesce(direction, 'unknown')::{DIRECTION_TYPE})::INTEGER"
# The `totals` of GPU work, each with its label.
STATED_WORK = f"""(SELECT CASE totals.kind WHEN 'kernel' THEN label WHEN 'memset' THEN {MEMSET_LABEL}
                  ELSE {COPY_LABEL} END AS label, totals.*
                  FROM totals LEFT JOIN kernel_labels USING (name_id) WHERE totals.kind != 'api')"""


@dataclass(frozen=True)
class Labels:
    texts: pa.Array
    of_kernels: pa.Table

    @property
    def tables(self) -> dict[str, pa.Table]:
        """For a query: `kernel_labels (name_id, label)` and `labels (label, name, kind)`."""
        numbers = pa.array(range(len(self.texts)), pa.int32())
        graphs = self.of_kernels["label"].filter(pc.equal(self.of_kernels["kind"], "graph"))
        kinds = np.array(["memcopy"] * MEMSET_LABEL + ["memset"] + ["kernel"] * (len(numbers) - len(TRANSFER_NAMES)))
        kinds[np.asarray(graphs)] = "graph"
        numbered = pa.table({"label": numbers, "name": self.texts, "kind": kinds})
        return {"kernel_labels": self.of_kernels.select(["name_id", "label"]), "labels": numbered}


def labels(trace: Trace, style: NameStyle) -> Labels:
    return trace.whole.results.recall((labels, style), lambda: _labels(trace.whole, style))


def _labels(trace: Trace, style: NameStyle) -> Labels:
    known = trace.query("SELECT name_id, name, kind FROM names WHERE kind IN ('kernel', 'graph')")
    names = known["name"].to_pylist()
    shown = styled(names, style)
    numbers = {text: number for number, text in enumerate(sorted(set(shown.values())), len(TRANSFER_NAMES))}
    of_kernels = known.drop_columns("name").append_column(
        "label", pa.array([numbers[shown[n]] for n in names], "int32")
    )
    return Labels(pa.array([*TRANSFER_NAMES, *numbers]), of_kernels)


def shown_names(trace: Trace, style: NameStyle) -> dict[str, str]:
    """By the kernels' full names."""
    return styled(labels(trace, NameStyle.FULL).texts.to_pylist()[len(TRANSFER_NAMES) :], style)


def matching(names: pa.Array, text: str) -> Mask:
    """Names that hold every word of `text`, in any case; or, if it is in quotes, are just that."""
    if (exact := exact_name(text)) is not None:
        return np.array(pc.equal(names, exact).fill_null(False), bool)
    found = np.ones(len(names), bool)
    for word in text.split():
        found &= np.array(pc.match_substring(names, word, ignore_case=True).fill_null(False), bool)
    return found


def kernels_matching(trace: Trace, text: str) -> pa.Array:
    """The ids of the names that match in any style."""
    found = [
        named.of_kernels["name_id"].filter(matching(named.texts, text)[named.of_kernels["label"]])
        for named in (labels(trace, style) for style in NameStyle)
    ]
    return pc.unique(pa.chunked_array([ids.combine_chunks() for ids in found]))
