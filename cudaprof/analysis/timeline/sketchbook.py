"""The sketches of a whole run's track, which are stored with the run so that it need not be read again."""

import io
import json
import zipfile
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, fields
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.timeline.lanes import GroupKey, Heading, Section
from cudaprof.analysis.timeline.sketches import Clumps, Sketch
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import ResultStore
from cudaprof.trace.trace import Trace

_CLUMP_ARRAYS = [field.name for field in fields(Clumps)]


class Sketchbook:
    """`sketches` has those made so far, by their spans. `meanings` may have a row for every code of the track."""

    def __init__(self, store: ResultStore, name: str) -> None:
        self._store = store
        self._name = name
        self.sketches: dict[Span, Sketch] = {}
        self.meanings: pa.Table | None = None
        if stored := store.read(name):
            # What cannot be understood is made anew.
            with suppress(ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, pa.ArrowException):
                self._adopt(dict(np.load(io.BytesIO(stored))))
        self._stored_state = self._state

    @property
    def _state(self) -> tuple[int, bool]:
        return len(self.sketches), self.meanings is None

    def save(self) -> None:
        """Stores the book if it has anything new. A track of one tile has no sketches, and is not stored."""
        if not self.sketches or self._state == self._stored_state:
            return
        self._stored_state = self._state
        arrays = _as_arrays(list(self.sketches.values()))
        if self.meanings is not None:
            arrays["meanings"] = _as_bytes(self.meanings)
        packed = io.BytesIO()
        np.savez(packed, **cast(dict[str, Any], arrays))
        self._store.write(self._name, packed.getvalue())

    def _adopt(self, arrays: dict[str, NDArray[Any]]) -> None:
        sketches = {sketch.span: sketch for sketch in _from_arrays(arrays)}
        if "meanings" in arrays:
            self.meanings = pa.ipc.open_stream(arrays["meanings"].tobytes()).read_all()
        self.sketches = sketches


def sketchbook(trace: Trace, name: str) -> Sketchbook:
    """Returns the book of this name, which all traces of a run share."""
    return trace.whole.results.recall((Sketchbook, name), lambda: Sketchbook(trace.store, name))


def _as_arrays(sketches: Sequence[Sketch]) -> dict[str, NDArray[Any]]:
    """Joins the sketches' arrays end to end, and adds `contents`, a JSON text that says how to cut them up again."""
    headings = list(dict.fromkeys(heading for sketch in sketches for heading in sketch.rows))
    number_of_heading = {heading: number for number, heading in enumerate(headings)}
    tiles = [
        {
            "span": astuple(sketch.span),
            "grain_ns": sketch.grain_ns,
            "codes": len(sketch.codes),
            "lanes": [[number_of_heading[lane], [len(row.keys) for row in rows]] for lane, rows in sketch.rows.items()],
        }
        for sketch in sketches
    ]
    contents = {"headings": [astuple(cast(Heading, heading)) for heading in headings], "tiles": tiles}
    all_clumps = [clumps for sketch in sketches for rows in sketch.rows.values() for clumps in rows]
    nothing = np.zeros(0, np.int32)
    arrays = {name: np.concatenate([nothing, *(getattr(row, name) for row in all_clumps)]) for name in _CLUMP_ARRAYS}
    arrays["codes"] = np.concatenate([sketch.codes for sketch in sketches])
    arrays["counts"] = np.concatenate([sketch.counts for sketch in sketches])
    arrays["contents"] = np.frombuffer(json.dumps(contents).encode(), np.uint8)
    return arrays


def _from_arrays(arrays: dict[str, NDArray[Any]]) -> Iterator[Sketch]:
    contents = json.loads(arrays["contents"].tobytes())
    headings = [
        Heading(title, GroupKey(Section(section), number), thread, comes_last, tuple(place))
        for title, (section, number), thread, comes_last, place in contents["headings"]
    ]
    rest = dict(arrays)

    def take(name: str, count: int) -> NDArray[Any]:
        taken = rest[name][:count]
        rest[name] = rest[name][count:]
        return taken

    for tile in contents["tiles"]:
        rows: dict[Hashable, list[Clumps]] = {}
        for lane, counts in tile["lanes"]:
            rows[headings[lane]] = [Clumps(**{name: take(name, count) for name in _CLUMP_ARRAYS}) for count in counts]
        code_count = tile["codes"]
        yield Sketch(Span(*tile["span"]), tile["grain_ns"], take("codes", code_count), take("counts", code_count), rows)


def _as_bytes(table: pa.Table) -> NDArray[np.uint8]:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)
