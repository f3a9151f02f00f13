"""The shapes of the tensors with which an operator was called."""

import json
from itertools import zip_longest
from typing import Any

from cudaprof.analysis.details.lookup import Launch, Lookup, WorkRow, on_thread, touching
from cudaprof.analysis.details.sheet import Cell, Entry
from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.gaps.nearby import usual_time_ns
from cudaprof.results.units import Unit, show
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import WORK_TABLES

_OPENING_CALLS = 1_000_000
_OF_FIRST_CALL = "The shapes of this very call were not recorded. These are from the first call with the same stack."


def shapes_of_work(work: WorkRow, lookup: Lookup) -> list[Entry]:
    """Lists the arguments of the operator that launched some work.

    A recording has them for only the first calls of each stack. Those then stand in, and are marked as such.
    """
    if not work.launch or not lookup.trace.has("operator_calls"):
        return []
    if shapes := _shapes_at(work.launch, lookup):
        return [Entry((Cell("Shapes"), Cell(shapes)))]
    if work.stack_id is None:
        return []
    alike = f"process = {work.launch.process} AND stack_id = {work.stack_id}"
    for first in lookup.work(lookup.running(_opening(lookup)), alike):
        if first.launch and (shapes := _shapes_at(first.launch, lookup)):
            return [Entry((Cell("First shapes"), Cell(shapes)), more=_OF_FIRST_CALL)]
    return []


def _opening(lookup: Lookup) -> Span:
    """Returns the beginning of the run, in which a stack's first call is looked for."""
    run = extent(lookup.trace, WORK_TABLES, lookup.progress)
    assert run
    return Span(run.start_ns, run.start_ns + usual_time_ns(lookup.trace, _OPENING_CALLS, lookup.progress))


def _shapes_at(launch: Launch, lookup: Lookup) -> str:
    return shapes_around(launch.process, launch.thread, launch.span, lookup)


def shapes_around(process: int | None, thread: int | None, span: Span, lookup: Lookup) -> str:
    """Words the tensors of the innermost operator that has any and holds a span, as in "8×512 float32, 512 int64"."""
    calls = lookup.rows(
        f"""SELECT shapes, types FROM {lookup.trace.rows_during("operator_calls", touching(span))}
            WHERE {on_thread(process, thread)} AND start_ns <= {span.start_ns} AND end_ns >= {span.end_ns}
            ORDER BY end_ns - start_ns"""
    )
    for call in calls:
        arguments = zip_longest(json.loads(call["shapes"] or "[]"), json.loads(call["types"] or "[]"))
        if tensors := [_tensor_text(sizes, dtype) for sizes, dtype in arguments if sizes]:
            return ", ".join(tensors)
    return ""


def _tensor_text(sizes: Any, dtype: str | None) -> str:
    if not isinstance(sizes, list):
        return str(sizes)
    if any(isinstance(size, list) for size in sizes):  # The argument is a list of tensors.
        return f"[{', '.join(_tensor_text(tensor, None) for tensor in sizes)}]"
    shape = show(sizes, Unit.EXTENT)
    return f"{shape} {dtype}" if dtype else shape
