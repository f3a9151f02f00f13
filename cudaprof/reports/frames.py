"""A frame's draws, state, variables and vertices as text and as JSON."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from cudaprof.analysis.frames.draws import are_times_meaningful, frame_events
from cudaprof.debugger.radix import Radix
from cudaprof.frames.nodes import Node, Path, flat, numbers_text
from cudaprof.frames.vertices import RESTART, Vertices
from cudaprof.results.units import ABSENT, one_line
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.schema import STATISTICS

_OF_MARKERS = ("event", "name", "path", "vertices", "gpu_ns", "share_percent", *STATISTICS)
_OF_DRAWS = (*_OF_MARKERS, "kind", "instances", "least_ns", "most_ns", "state")


def draws_json(opened: OpenRun, progress: Progress) -> dict[str, Any]:
    rows = frame_events(opened.trace, progress)

    def of(keys: Sequence[str], *kinds: str) -> list[dict[str, Any]]:
        return [{key: row[key] for key in keys} for row in rows if row["kind"] in kinds]

    return {
        "draws": of(_OF_DRAWS, "draw"),
        "dispatches": of(_OF_DRAWS, "dispatch"),
        "copies": of(_OF_DRAWS, "copy", "clear"),
        "markers": of(_OF_MARKERS, "marker"),
        "replays": rows[0]["replays"] if rows else 0,
        "times_meaningful": are_times_meaningful(opened.trace),
        "warnings": list(map(str, opened.problems)),
    }


def for_json(numbers: Sequence[float] | None) -> list[float | str] | None:
    """JSON has no NaN and no infinity."""
    return None if numbers is None else [each if math.isfinite(each) else str(each) for each in numbers]


def node_records(
    nodes: Sequence[Node], changed: Collection[Path] | None, as_text: bool = False
) -> list[dict[str, Any]]:
    return [
        {"path": path, "value": node.text() if as_text or isinstance(node.value, str) else for_json(node.value)}
        | {"type": node.type}
        | ({} if changed is None else {"changed": path in changed})
        for path, node in flat(nodes)
    ]


def nodes_text(nodes: Sequence[Node], changed: Collection[Path], radix: Radix) -> str:
    rows = [
        (("*" if path in changed else " ") + " " * (2 * len(path) - 1) + one_line(node.name), node)
        for path, node in flat(nodes)
    ]
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {one_line(node.text(radix))}".rstrip() for name, node in rows)


def vertex_titles(vertices: Vertices) -> list[str]:
    return ["Row", "Index", *(f"{'out' if each.is_output else 'in'} {each.name}" for each in vertices.attributes)]


def vertex_cells(vertices: Vertices, row: int, radix: Radix) -> list[str]:
    index, values = int(vertices.indices[row]), (each.at(row) for each in vertices.attributes)
    texts = (ABSENT if each is None else numbers_text(each, radix) for each in values)
    return [radix.show(row), "restart" if index == RESTART else radix.show(index), *texts]


def vertex_records(vertices: Vertices) -> list[dict[str, Any]]:
    def side(row: int, is_output: bool) -> dict[str, Any]:
        return {each.name: for_json(each.at(row)) for each in vertices.attributes if each.is_output == is_output}

    return [
        {
            "row": row,
            "index": None if index == RESTART else index,
            "inputs": side(row, False),
            "outputs": side(row, True),
        }
        for row, index in enumerate(vertices.indices.tolist())
    ]
