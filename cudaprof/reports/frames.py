"""A frame's draws, state, variables and vertices as text and as JSON.

State and variables come as trees of `Node`, each a named value with its members.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cudaprof.analysis.frames.draws import are_times_meaningful, frame_events
from cudaprof.debugger.radix import Radix
from cudaprof.frames.nodes import Node, NodePath, flat, numbers_text
from cudaprof.frames.vertices import RESTART, Vertices
from cudaprof.results.table import Record
from cudaprof.results.units import ABSENT, one_line
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.schema import STATISTICS

_MARKER_KEYS = ("event", "name", "path", "vertices", "gpu_ns", "share_percent", *STATISTICS)
_WORK_KEYS = (*_MARKER_KEYS, "kind", "instances", "least_ns", "most_ns", "state")
_INDENTATION = "  "


@dataclass(frozen=True)
class VertexColumn:
    """A column of the table of vertices. One that `is_number` has a single number in each cell."""

    title: str
    explanation: str
    is_number: bool = False


def draws_json(opened: OpenRun, progress: Progress) -> Record:
    rows = frame_events(opened.trace, progress)

    def records(kinds: Collection[str], keys: Sequence[str]) -> list[Record]:
        return [{key: row[key] for key in keys} for row in rows if row["kind"] in kinds]

    return {
        "draws": records({"draw"}, _WORK_KEYS),
        "dispatches": records({"dispatch"}, _WORK_KEYS),
        "copies": records({"copy", "clear"}, _WORK_KEYS),
        "markers": records({"marker"}, _MARKER_KEYS),
        "replays": rows[0]["replays"] if rows else 0,
        "times_meaningful": are_times_meaningful(opened.trace),
        "warnings": [str(problem) for problem in opened.problems],
    }


def numbers_for_json(numbers: Sequence[float] | None) -> list[float | str] | None:
    """Returns numbers with any NaN or infinity as text, since JSON has neither."""
    if numbers is None:
        return None
    return [number if math.isfinite(number) else str(number) for number in numbers]


def node_records(nodes: Sequence[Node], changed: Collection[NodePath] | None, as_text: bool = False) -> list[Record]:
    """Returns a record for each node at any depth. Unless `changed` is None, a record says whether its node changed.

    With `as_text`, as for CSV, paths and values are single texts.
    """
    records = []
    for path, node in flat(nodes):
        record: Record
        if as_text:
            record = {"path": " / ".join(path), "value": node.text()}
        elif isinstance(node.value, str):
            record = {"path": path, "value": node.value}
        else:
            record = {"path": path, "value": numbers_for_json(node.value)}
        record["type"] = node.type
        if changed is not None:
            record["changed"] = path in changed
        records.append(record)
    return records


def nodes_text(nodes: Sequence[Node], changed: Collection[NodePath], radix: Radix) -> str:
    """Returns a line for each node, indented by its depth, with a star if it has changed."""
    names = []
    values = []
    for path, node in flat(nodes):
        mark = "*" if path in changed else " "
        indentation = _INDENTATION * (len(path) - 1)
        names.append(f"{mark} {indentation}{one_line(node.name)}")
        values.append(one_line(node.text(radix)))
    width = max(map(len, names), default=0)
    return "\n".join(f"{name:{width}}  {value}".rstrip() for name, value in zip(names, values, strict=True))


def vertex_columns(vertices: Vertices) -> list[VertexColumn]:
    columns = [
        VertexColumn("Row", "Its place in the draw.", is_number=True),
        VertexColumn("Index", "Which vertex of the buffers that is.", is_number=True),
    ]
    for attribute in vertices.attributes:
        if attribute.is_output:
            columns.append(VertexColumn(f"out {attribute.name}", "An output of the vertex shader."))
        else:
            columns.append(VertexColumn(f"in {attribute.name}", "An attribute, before the vertex shader."))
    return columns


def vertex_cells(vertices: Vertices, row: int, radix: Radix) -> list[str]:
    """Returns a row's texts, one for each of `vertex_columns`."""
    index = int(vertices.indices[row])
    cells = [radix.show(row), "restart" if index == RESTART else radix.show(index)]
    for attribute in vertices.attributes:
        numbers = attribute.at(row)
        cells.append(ABSENT if numbers is None else numbers_text(numbers, radix))
    return cells


def vertex_records(vertices: Vertices) -> list[Record]:
    records = []
    for row, index in enumerate(vertices.indices.tolist()):
        record: Record = {"row": row, "index": None if index == RESTART else index, "inputs": {}, "outputs": {}}
        for attribute in vertices.attributes:
            side = "outputs" if attribute.is_output else "inputs"
            record[side][attribute.name] = numbers_for_json(attribute.at(row))
        records.append(record)
    return records
