"""Divides the GPU work by device and stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.work import Work
from cudaprof.trace.arrays import Indices, every, gather, groups, narrowest

BY_DEVICE = ("device",)
BY_STREAM = ("device", "process", "pid", "stream")


@dataclass(frozen=True, eq=False)
class WorkPart:
    """The indices of some timed calls, and what they have in common. Fields that the split did not use are None."""

    members: Indices
    device: int | None = None
    process: int | None = None
    pid: int | None = None
    stream: int | None = None


def split_work(work: Work, fields: Sequence[str]) -> Iterator[WorkPart]:
    """Yields a part for each combination of these fields' values, in their rising order."""
    if not fields:
        yield WorkPart(every(len(work.events)))
        return
    # Calls that agree in all but their times share a *shape*, whose index is their key in `work.events`.
    # So it is enough to group the shapes, which are few.
    shapes = pa.table({field: work.shapes[field] for field in fields})
    shapes = shapes.append_column("shape", [np.arange(len(work.shapes))])
    grouped = shapes.group_by(fields).aggregate([("shape", "list")])
    combinations = grouped.sort_by([(field, "ascending") for field in fields]).to_pylist()

    part_of_shape = np.zeros(len(work.shapes), narrowest(len(combinations)))
    for number, combination in enumerate(combinations):
        its_shapes = combination.pop("shape_list")
        part_of_shape[its_shapes] = number
    if len(combinations) == 1 and len(work.events):  # This spares a list of all calls.
        yield WorkPart(every(len(work.events)), **combinations[0])
        return
    for number, members in groups(gather(part_of_shape, work.events.keys)):
        yield WorkPart(members, **combinations[number])


class StreamTitles:
    """Names the parts of work that was split by stream."""

    def __init__(self, shapes: pa.RecordBatch) -> None:
        # Unified memory's migrations ("UM_") have no stream. Neither has any work from a log that names no streams.
        directions = shapes["direction"].filter(shapes["stream"].is_null()).to_pylist()
        are_migrations = all(str(direction).startswith("UM_") for direction in directions)
        self._without_stream = "Migrations" if are_migrations else "Unknown stream"
        self._has_several_processes = len(shapes["process"].unique()) > 1

    def title(self, stream: int | None, pid: int | None) -> str:
        title = self._without_stream if stream is None else f"Stream {stream}"
        if self._has_several_processes and pid is not None:
            return f"{title}, process {pid}"
        return title
