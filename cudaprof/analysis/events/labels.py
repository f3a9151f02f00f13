"""What GPU work is called in tables. A *label* is a small number for such a name, which SQL can group by."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.trace.arrays import Mask
from cudaprof.trace.database import quoted
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.patterns import Pattern, parse_patterns, tests_of
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS
from cudaprof.trace.trace import Trace

# Labels count from 0: first the copies, one for each direction, then memsets, then kernels.
TRANSFER_NAMES = (*(f"memcpy {direction}" for direction in DIRECTIONS_WITH_MIGRATIONS), "memset")
MEMSET_LABEL = len(DIRECTIONS_WITH_MIGRATIONS)
DIRECTION_TYPE = f"ENUM({', '.join(map(quoted, DIRECTIONS_WITH_MIGRATIONS))})"
# SQL for the label of a row that has a `direction`.
COPY_LABEL = f"enum_code(coalesce(direction, 'unknown')::{DIRECTION_TYPE})::INTEGER"
# Some files state only `totals`, and no single calls. This subquery gives the totals of GPU work, with their labels.
STATED_WORK = f"""(SELECT CASE totals.kind WHEN 'kernel' THEN label WHEN 'memset' THEN {MEMSET_LABEL}
                  ELSE {COPY_LABEL} END AS label, totals.*
                  FROM totals LEFT JOIN kernel_labels USING (name_id) WHERE totals.kind != 'api')"""


@dataclass(frozen=True)
class Labels:
    """Numbers the names of GPU work in one `NameStyle`. Kernels whose names are equal in that style share a label."""

    # The text of each label.
    texts: pa.Array
    # A row for each stored name of a kernel or graph, with the columns `name_id`, `kind` and `label`.
    of_kernels: pa.Table

    @property
    def tables(self) -> dict[str, pa.Table]:
        """The tables `kernel_labels (name_id, label)` and `labels (label, name, kind)`, to give to a query."""
        is_graph = pc.equal(self.of_kernels["kind"], "graph")
        kinds = np.full(len(self.texts), "kernel", object)
        kinds[:MEMSET_LABEL] = "memcopy"
        kinds[MEMSET_LABEL] = "memset"
        kinds[np.asarray(self.of_kernels["label"].filter(is_graph))] = "graph"
        numbers = np.arange(len(self.texts), dtype=np.int32)
        return {
            "kernel_labels": self.of_kernels.select(["name_id", "label"]),
            "labels": pa.table({"label": numbers, "name": self.texts, "kind": kinds}),
        }


def labels(trace: Trace, style: NameStyle) -> Labels:
    """Returns the labels of the whole trace, so that a name has the same label under any filter."""
    return trace.whole.results.recall((labels, style), lambda: _labels(trace.whole, style))


def _labels(trace: Trace, style: NameStyle) -> Labels:
    kernels = trace.query("SELECT name_id, name, kind FROM names WHERE kind IN ('kernel', 'graph')")
    names = kernels["name"].to_pylist()
    text_of_name = styled(names, style)
    kernel_texts = sorted(set(text_of_name.values()))
    label_of_text = {text: label for label, text in enumerate(kernel_texts, start=len(TRANSFER_NAMES))}
    kernel_labels = pa.array([label_of_text[text_of_name[name]] for name in names], pa.int32())
    return Labels(
        texts=pa.array([*TRANSFER_NAMES, *kernel_texts]),
        of_kernels=kernels.drop_columns("name").append_column("label", kernel_labels),
    )


def shown_names(trace: Trace, style: NameStyle) -> dict[str, str]:
    """Maps each kernel's full name to what it is called in this style."""
    full_names = labels(trace, NameStyle.FULL).texts[len(TRANSFER_NAMES) :]
    return styled(full_names.to_pylist(), style)


def names_of(trace: Trace, name_ids: pa.Array) -> pa.Array:
    """Returns the text of each of these ids, as it is stored."""
    numbered = pa.table({"name_id": name_ids, "place": np.arange(len(name_ids))})
    sql = f"SELECT coalesce(name, '{UNNAMED}') AS name FROM numbered LEFT JOIN names USING (name_id) ORDER BY place"
    return trace.query(sql, given={"numbered": numbered})["name"].combine_chunks()


def matching(names: pa.Array, text: str) -> Mask:
    """Tells which names a search or a filter for `text` finds. Raises for a bad regular expression."""
    is_match = np.zeros(len(names), bool)
    for pattern in parse_patterns(text):
        is_match |= _matching_pattern(names, pattern)
    return is_match


def _matching_pattern(names: pa.Array, pattern: Pattern) -> Mask:
    passes_all = np.ones(len(names), bool)
    for test in tests_of(pattern):
        passes_all &= np.array(test(names).fill_null(False), bool)
    return passes_all


def kernels_matching(trace: Trace, text: str) -> pa.Array:
    """Returns the ids of the kernel names that match `text` in at least one `NameStyle`."""
    name_ids = []
    for style in NameStyle:
        style_labels = labels(trace, style)
        kernels = style_labels.of_kernels
        label_matches = matching(style_labels.texts, text)
        name_ids.append(kernels["name_id"].filter(label_matches[kernels["label"]]).combine_chunks())
    return pc.unique(pa.chunked_array(name_ids))
