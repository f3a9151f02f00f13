"""What GPU work is called in tables, as small numbers that SQL can group by."""

from dataclasses import dataclass

import pyarrow as pa

from cudaprof.trace.names import NameStyle, styled
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS
from cudaprof.trace.trace import Trace, quoted

# Copies come first, in the order of their directions, then memsets, then kernels.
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
    known = trace.query("SELECT name_id, name FROM names WHERE kind = 'kernel'")
    names = known["name"].to_pylist()
    shown = styled(names, style)
    transfers = [f"memcpy {direction}" for direction in DIRECTIONS_WITH_MIGRATIONS] + ["memset"]
    numbers = {text: number for number, text in enumerate(sorted(set(shown.values())), len(transfers))}
    of_kernels = pa.table(
        {"name_id": known["name_id"], "label": pa.array([numbers[shown[n]] for n in names], pa.int32())}
    )
    return Labels(pa.array([*transfers, *numbers]), of_kernels)
