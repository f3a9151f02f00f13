"""A heap's memory over time, at few enough moments to draw. No peak falls between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.memory.blocks import Blocks
from cudaprof.analysis.memory.categories import Category, categories_of
from cudaprof.analysis.memory.curve import Curve, Sizes
from cudaprof.analysis.memory.failures import failures_of
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import Heap, make_room_for
from cudaprof.analysis.memory.labels import Groups, grouped
from cudaprof.analysis.memory.usage import UsageSeries, usage_series
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times, distinct
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.trace import Trace

MOST_MOMENTS = 4000
MOST_BANDS = 10
OTHERS = "(others)"
# A stretch of time gives its start, and the highest and lowest moments of both the allocated and the reserved bytes.
_MOMENTS_OF_STRETCH = 5
# The number of a layer within a module's name, as in "model.layers.3.mlp", and what stands for any such number.
_LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.|$)")
_ANY_LAYER = "*"


@dataclass(frozen=True, eq=False)
class Band:
    """One group's allocated bytes at each moment of a history."""

    name: str
    bytes: Sizes


@dataclass(frozen=True, eq=False)
class History:
    """A heap at some moments, whose values are exact. Draw each as a step, which holds until the next moment.

    The `bands` add up to the allocated bytes. That which is ever the largest comes first, and `OTHERS` last.
    """

    heap: Heap
    span: Span
    times_ns: Times
    usage: UsageSeries
    bands: Sequence[Band]
    # Whether it has every change within its span.
    is_exact: bool


def history(
    trace: Trace,
    heap: Heap,
    by: MemoryGrouping | None,
    progress: Progress,
    *,
    span: Span | None = None,
    most_moments: int = MOST_MOMENTS,
    names: Sequence[str] | None = None,
) -> History:
    """Returns the history within the span, or else the filter's. Without `by`, it has no bands, and is quicker.

    With `names`, it has just those bands, so that a part of a history looks as the whole does.
    """
    span = _span(trace, heap, span or trace.filter.span, progress)
    curves = [blocks.curve for blocks in (heap.allocated, heap.reserved) if blocks is not None]
    changes = [times for curve in curves for times in curve.changes(span)]
    changes += [np.array([span.start_ns, span.end_ns - 1]), _reading_times(trace.whole, heap, span, progress)]
    is_exact = sum(map(len, changes)) <= most_moments
    times_ns = distinct(np.concatenate(changes)) if is_exact else _extremes(curves, span, most_moments)
    bands = []
    if by:
        make_room_for(len(heap.allocated))
        live = heap.allocated.live_at_any(times_ns)
        groups = _groups(trace, heap, live, by, progress)
        if by is MemoryGrouping.MODULE and _are_too_many(groups, names):
            groups = _with_layers_joined(groups)
        bands = _bands(live.levels(times_ns, groups.of_block, len(groups.names)), groups.names, names)
    return History(heap, span, times_ns, usage_series(trace, heap, times_ns, progress), bands, is_exact)


def _span(trace: Trace, heap: Heap, wanted: Span | None, progress: Progress) -> Span:
    """Returns the part of the wanted span from the heap's first change to the run's end. It is at least one moment."""
    spans = [span for blocks in (heap.allocated, heap.held) if (span := blocks.curve.span)]
    spans += [Span(failure.time_ns, failure.time_ns + 1) for failure in failures_of(trace, heap, progress)]
    start_ns = min((span.start_ns for span in spans), default=heap.before_ns)
    spans += filter(None, [extent(trace.whole, WORK_TABLES, progress)])
    end_ns = max((span.end_ns for span in spans), default=start_ns)
    if wanted:
        start_ns = min(max(start_ns, wanted.start_ns), wanted.end_ns - 1)
        end_ns = min(end_ns, wanted.end_ns)
    return Span(start_ns, max(end_ns, start_ns + 1))


def _reading_times(trace: Trace, heap: Heap, span: Span, progress: Progress) -> Times:
    """Returns when the driver's figures were read. Other processes may change while the heap does not."""
    if heap.device is None:
        return np.empty(0, np.int64)
    sql = f"""SELECT time_ns FROM device_memory WHERE process = {heap.process:d} AND device = {heap.device:d}
              AND time_ns >= {span.start_ns} AND time_ns < {span.end_ns}"""
    return np.asarray(trace.query(sql, progress)["time_ns"], np.int64)


def _extremes(curves: list[Curve], span: Span, most: int) -> Times:
    """Returns at most so many moments: the span's ends, and the starts and the extremes of equal stretches."""
    ends = np.array([span.start_ns, span.end_ns - 1])
    stretches = max((most - 1) // _MOMENTS_OF_STRETCH, 1)
    edges = span.start_ns + np.linspace(0, span.duration_ns, stretches + 1).astype(np.int64)
    return distinct(np.concatenate([ends, edges[:-1], *(curve.extremes(edges) for curve in curves)]))


def _groups(trace: Trace, heap: Heap, blocks: Blocks, by: MemoryGrouping, progress: Progress) -> Groups:
    if by is not MemoryGrouping.CATEGORY:
        return grouped(heap, blocks, by)
    categories = categories_of(trace, heap, blocks, progress)
    if categories is None:
        categories = np.full(len(blocks), Category.REST)
    return Groups([category.label for category in Category], categories)


def _are_too_many(modules: Groups, wanted: Sequence[str] | None) -> bool:
    """Tells whether single layers cannot each have a band. A part of a history goes by the whole one's names."""
    if wanted is None:
        return len(modules.names) > MOST_BANDS
    return any(_ANY_LAYER in name for name in wanted)


def _with_layers_joined(modules: Groups) -> Groups:
    """Makes one group of the same module in all layers, such as "model.layers.*.mlp"."""
    names, joined = np.unique([_LAYER_NUMBER.sub(_ANY_LAYER, name) for name in modules.names], return_inverse=True)
    return Groups(names.tolist(), joined[modules.of_block])


def _bands(levels: Sizes, group_names: Sequence[str], wanted: Sequence[str] | None) -> list[Band]:
    """`levels` has a row for each group. `OTHERS` takes the groups that are not wanted, by default the smallest."""
    if wanted is None:
        highest = levels.max(axis=1)
        wanted = [group_names[group] for group in np.argsort(-highest, kind="stable").tolist() if highest[group]]
        if len(wanted) > MOST_BANDS:
            wanted = wanted[: MOST_BANDS - 1]
    level_of = dict(zip(group_names, levels, strict=True))
    nothing = np.zeros(levels.shape[1], np.int64)
    bands = [Band(name, level_of.pop(name, nothing)) for name in wanted if name != OTHERS]
    others = sum(level_of.values(), nothing)
    return [*bands, Band(OTHERS, others)] if others.any() else bands
