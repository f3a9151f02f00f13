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


@dataclass(frozen=True)
class Labels:
    texts: pa.Array
    of_kernels: pa.Table

    @property
    def tables(self) -> dict[str, pa.Table]:
        """For a query: `kernel_labels (name_id, label)` and `labels (label, name)`."""
        numbered = pa.table({"label": pa.array(range(len(self.texts)), pa.int32()), "name": self.texts})
        return {"kernel_labels": self.of_kernels, "labels": numbered}


def labels(trace: Trace, style: NameStyle) -> Labels:
    return trace.whole.memory.recall((labels, style), lambda: _labels(trace.whole, style))


def _labels(trace: Trace, style: NameStyle) -> Labels:
    known = trace.query("SELECT name_id, name FROM names WHERE kind = 'kernel'")
    names = known["name"].to_pylist()
    shown = styled(names, style)
    numbers = {text: number for number, text in enumerate(sorted(set(shown.values())), len(TRANSFER_NAMES))}
    of_kernels = pa.table(
        {"name_id": known["name_id"], "label": pa.array([numbers[shown[n]] for n in names], pa.int32())}
    )
    return Labels(pa.array([*TRANSFER_NAMES, *numbers]), of_kernels)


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
