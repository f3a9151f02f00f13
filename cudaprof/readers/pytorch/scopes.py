"""Makes scopes of the operators and the Python events of a PyTorch trace."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.scopes.backward import operator_frame
from cudaprof.readers.scopes.nesting import FRAME, NONE, Scopes
from cudaprof.trace.arrays import Indices, Integers
from cudaprof.trace.ownership import python_owner
from cudaprof.trace.stacks import Frame, FrameKind

# As in `train.py(12): step`. The number is the line at which the function was when the profiler first saw it: its
# `def`, or where it started the profiler. It is never the line of a call within it, so it is left out.
_FUNCTION = re.compile(r"(?P<file>.+?)\(-?\d+\): (?P<name>.+)")
# As in `nn.Module: Linear_3`, which is the fourth instance of its class that the profiler saw.
_MODULE = re.compile(r"nn\.Module: (?P<instance>(?P<type>.+?)(_\d+)?)")


def scopes_of(operators: pa.Table | None, python_events: pa.Table | None, texts: Sequence[str]) -> Scopes | None:
    """Returns the scopes among these events, whose column `name` has indices into `texts`, or None without any."""
    frames: list[Frame] = []
    tables = []
    # Python events come first, so that they enclose an operator with the same times.
    for events, make_frame in ((python_events, _python_frame), (operators, operator_frame)):
        if not events:
            continue
        frames_by_name = {}
        for name in pc.unique(events["name"]).to_pylist():
            if frame := make_frame(texts[name]):
                frames_by_name[name] = frame
        tables.append(_with_frame_numbers(events, list(frames_by_name), first_number=len(frames)))
        frames += frames_by_name.values()
    if not frames:
        return None
    scopes = Scopes(pa.concat_tables(tables, promote_options="default"), frames)
    scopes.frames = _with_module_paths(scopes)
    return scopes


def _with_frame_numbers(events: pa.Table, names: list[int], first_number: int) -> pa.Table:
    """Adds the column `FRAME`, which numbers these names in their order. Events with other names are left out."""
    places = pc.index_in(events["name"], pa.array(names, events["name"].type))
    table = events.append_column(FRAME, pc.add(places, pa.scalar(first_number, pa.int32())))
    return table.filter(places.is_valid()) if places.null_count else table


def _python_frame(name: str) -> Frame | None:
    """Returns the frame of a Python event. A built-in function has none, as in Python's own stacks."""
    if module := _MODULE.fullmatch(name):
        return Frame(FrameKind.MODULE, module["instance"], detail=module["type"])
    if function := _FUNCTION.fullmatch(name):
        return Frame(FrameKind.PYTHON, function["name"], function["file"], owner=python_owner(function["file"]))
    return None


def _with_module_paths(scopes: Scopes) -> list[Frame]:
    """Returns the frames, with each module named by the modules within which it first ran.

    A trace lacks the names of attributes, so a path is made of instances, as in `Block_1.Linear_2`. An outermost
    module is named by its class, and further ones of that class as in `Net#2`.
    """
    is_module = scopes.of_kind(FrameKind.MODULE)
    first_calls = _first_calls(scopes, np.flatnonzero(is_module))
    callers = scopes.nearest(scopes.parents[first_calls], is_module)

    frames = list(scopes.frames)
    # What comes before the paths of each module's children. An outermost module is no part of them.
    prefixes: dict[int, str] = {}
    outermost_by_class: Counter[str | None] = Counter()
    for call, caller in zip(first_calls.tolist(), callers.tolist(), strict=True):
        number = scopes.frame_numbers[call]
        frame = frames[number]
        if caller == NONE:
            outermost_by_class[frame.detail] += 1
            count = outermost_by_class[frame.detail]
            frames[number] = replace(frame, name=f"{frame.detail}#{count}" if count > 1 else str(frame.detail))
            prefixes[number] = ""
        else:
            path = prefixes[scopes.frame_numbers[caller]] + frame.name
            frames[number] = replace(frame, name=path)
            prefixes[number] = f"{path}."
    return frames


def _first_calls(scopes: Scopes, modules: Integers) -> Indices:
    """Returns the earliest of these scopes for each frame, in the order of their starts."""
    by_start = modules[np.argsort(scopes.starts[modules], kind="stable")]
    _, first_places = np.unique(scopes.frame_numbers[by_start], return_index=True)
    return by_start[np.sort(first_places)].astype(np.int32)
