"""A heap's memory over time, at few enough moments to draw. No peak falls between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.memory.blocks import Blocks
from cudaprof.analysis.memory.categories import Category, categories_of
from cudaprof.analysis.memory.curve import Curve, Sizes
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.labels import Groups, grouped
from cudaprof.analysis.memory.usage import UsageSeries, usage_series
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times, distinct
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

MOST_MOMENTS = 4000
MOST_BANDS = 10
OTHERS = "(others)"
# A stretch of time gives its start, and the highest and lowest moments of both the allocated and the reserved bytes.
_MOMENTS_OF_STRETCH = 5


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


def history(
    trace: Trace,
    heap: Heap,
    by: MemoryGrouping | None,
    progress: Progress,
    *,
    span: Span | None = None,
    most_moments: int = MOST_MOMENTS,
) -> History:
    """Returns the history within the span, or else the filter's. Without `by`, it has no bands, and is quicker."""
    span = _span(heap, span or trace.filter.span)
    curves = [blocks.curve for blocks in (heap.allocated, heap.reserved) if blocks is not None]
    times_ns = _moments(curves, span, most_moments)
    bands = []
    if by:
        live = heap.allocated.live_at_any(times_ns)
        bands = _bands(live, _groups(trace, heap, live, by, progress), times_ns)
    return History(heap, span, times_ns, usage_series(trace, heap, times_ns, progress), bands)


def _span(heap: Heap, wanted: Span | None) -> Span:
    """Returns the part of the wanted span in which the heap changes, which is at least one moment."""
    spans = [span for blocks in (heap.allocated, heap.held) if (span := blocks.curve.span)]
    start_ns = min((span.start_ns for span in spans), default=heap.before_ns)
    end_ns = max((span.end_ns for span in spans), default=start_ns)
    if wanted:
        start_ns = min(max(start_ns, wanted.start_ns), wanted.end_ns - 1)
        end_ns = min(end_ns, wanted.end_ns)
    return Span(start_ns, max(end_ns, start_ns + 1))


def _moments(curves: list[Curve], span: Span, most: int) -> Times:
    """Returns the span's ends and every change or, if those are too many, the extremes of equal stretches."""
    ends = np.array([span.start_ns, span.end_ns - 1])
    changes = [times for curve in curves for times in curve.changes(span)]
    if sum(map(len, changes)) + len(ends) <= most:
        return distinct(np.concatenate([ends, *changes]))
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


def _bands(blocks: Blocks, groups: Groups, times_ns: Times) -> list[Band]:
    levels = blocks.levels(times_ns, groups.of_block, len(groups.names))
    highest = levels.max(axis=1)
    order = [group for group in np.argsort(-highest, kind="stable").tolist() if highest[group]]
    if len(order) <= MOST_BANDS:
        return [Band(groups.names[group], levels[group]) for group in order]
    named = [Band(groups.names[group], levels[group]) for group in order[: MOST_BANDS - 1]]
    return [*named, Band(OTHERS, levels[order[MOST_BANDS - 1 :]].sum(axis=0))]
