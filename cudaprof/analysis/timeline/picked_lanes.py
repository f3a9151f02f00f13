"""A filter by device, stream or process picks whole lanes of GPU work, so its sketches follow from the whole run's."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa

from cudaprof.analysis.timeline.lanes import GroupKey, Heading
from cudaprof.analysis.timeline.sketches import Clumps, Sketch
from cudaprof.trace.trace import Trace


class PickedLanes:
    """`shapes` has a row for each code of the whole run, with its `hash`, `device`, `process` and `stream`."""

    def __init__(self, trace: Trace, shapes: pa.Table) -> None:
        wanted = trace.filter
        tests = ["true"]
        for column, value in {"device": wanted.device, "stream": wanted.stream, "pid": wanted.pid}.items():
            if value is not None:
                tests.append(f"{column} = {value:d}")
        kept = trace.query(
            f"""SELECT hash, device, process, stream FROM shapes JOIN processes USING (process)
                WHERE {" AND ".join(tests)}""",
            given={"shapes": shapes},
        )
        self._codes = kept["hash"].to_numpy()
        self._places = set(zip(*kept.drop_columns("hash").to_pydict().values(), strict=True))

    def sketch_from(self, whole: Sketch) -> Sketch | None:
        """Returns the sketch of the picked lanes, or None if only the events can tell when their device is busy."""
        rows: dict[Hashable, list[Clumps]] = {}
        kept_rows_of_device: dict[GroupKey, list[Clumps]] = defaultdict(list)
        devices_with_hidden_lanes = set()
        headings = [cast(Heading, heading) for heading in whole.rows]
        for stream in (heading for heading in headings if heading.place):
            if (stream.group.number, *stream.place) in self._places:
                rows[stream] = whole.rows[stream]
                kept_rows_of_device[stream.group] += whole.rows[stream]
            else:
                devices_with_hidden_lanes.add(stream.group)

        for busy in (heading for heading in headings if not heading.place):
            kept_rows = kept_rows_of_device[busy.group]
            if busy.group not in devices_with_hidden_lanes:
                rows[busy] = whole.rows[busy]
            elif len(kept_rows) == 1:
                rows[busy] = kept_rows
            elif kept_rows:
                return None

        is_kept = np.isin(whole.codes, self._codes)
        new_keys = np.cumsum(is_kept, dtype=np.int32) - 1
        rows = {lane: [replace(row, keys=new_keys[row.keys]) for row in rows[lane]] for lane in rows}
        return replace(whole, codes=whole.codes[is_kept], counts=whole.counts[is_kept], rows=rows)
