"""The track of the memory that each process has allocated on each device."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cudaprof.analysis.timeline.lanes import Item, Lane
from cudaprof.analysis.timeline.memory_levels import (
    Levels,
    Owner,
    exact_within,
    sketched_levels,
    takes_long_to_sketch,
    tiles_of,
)
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.analysis.timeline.series import Series, lane_titles
from cudaprof.analysis.timeline.track import Details
from cudaprof.analysis.timeline.values import Samples, ValueTrack
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import ALLOCATIONS
from cudaprof.trace.stretches import ALL_TIME
from cudaprof.trace.trace import Trace

# A tile's sketch will do until the tile fills this share of the view.
_SKETCHED_SHARE = 0.5


class MemoryInUse(ValueTrack):
    """PyTorch's tensors or, without those, all that was taken from CUDA. A large run is exact in `exact_tiles` only."""

    title = "Memory"
    unit = Unit.BYTES
    position = 55
    is_compact = True

    def __init__(self, trace: Trace, style: NameStyle, exact_tiles: tuple[Span, ...] = ()) -> None:
        super().__init__(trace, style)
        self.exact_tiles = exact_tiles

    def load(self, progress: Progress) -> None:
        if self.exact_tiles:  # These lanes are large and soon outdated, so the trace is not to remember them.
            self._take(self._read_lanes(progress))
        else:
            super().load(progress)
        self._owner_of = dict(zip(self.lanes, self._kept(self._sketches(progress)), strict=True))

    def takes_long(self) -> bool:
        return not self.trace.results.has(self.cache_key) and takes_long_to_sketch(self.trace)

    def _sketches(self, progress: Progress) -> Mapping[Owner, Levels]:
        return sketched_levels(self.trace.whole, progress) if self.trace.has(ALLOCATIONS.name) else {}

    def _kept(self, all_levels: Mapping[Owner, Levels]) -> dict[Owner, Levels]:
        """Returns what the filter keeps."""
        wanted = self.trace.filter
        kept = {}
        for owner, levels in all_levels.items():
            is_wanted = wanted.pid in (None, owner.pid) and wanted.device in (None, owner.device)
            if is_wanted and levels.count_before((wanted.span or ALL_TIME).end_ns):
                kept[owner] = levels.within(wanted.span) if wanted.span else levels
        return kept

    def _read_lanes(self, progress: Progress) -> dict[Lane, Samples]:
        if self.exact_tiles:
            kept = self._kept(exact_within(self.trace.whole, self.exact_tiles, progress))
        else:
            kept = self._kept(self._sketches(progress))
        all_series = [Series("", 0, owner.process, owner.pid, owner.device, name=None) for owner in kept]
        titles = lane_titles(self.title, all_series, self.section)
        all_samples = [
            self._lasting(levels.times_ns, levels.bytes.astype(np.float64), lane_number, progress)
            for lane_number, levels in enumerate(kept.values())
        ]
        return self._lanes_of(list(zip(titles, all_series, all_samples, strict=True)))

    def tiles_needed(self, view: Span) -> tuple[Span, ...]:
        """Returns the tiles in view whose sketches are too coarse for it."""
        if not self.lanes or len(tiles := tiles_of(self.trace)) == 1:
            return ()
        first_ns = min(lane.extent.start_ns for lane in self.lanes)
        last_ns = max(lane.extent.end_ns for lane in self.lanes)

        def is_coarse(tile: Span) -> bool:
            return min(tile.end_ns, last_ns) - max(tile.start_ns, first_ns) > _SKETCHED_SHARE * view.duration_ns

        in_view = [tile for tile in tiles if tile.start_ns < view.end_ns and view.start_ns < tile.end_ns]
        return tuple(filter(is_coarse, in_view))

    def serves(self, view: Span) -> bool:
        return set(self.tiles_needed(view)) <= set(self.exact_tiles)

    def refined_for(self, view: Span, progress: Progress) -> "MemoryInUse":
        """Returns a track that is exact to a pixel in this view."""
        if self.serves(view):
            return self
        refined = MemoryInUse(self.trace, self.style, self.tiles_needed(view))
        refined.load(progress)
        return refined

    def describe(self, item: Item) -> Details:
        owner = self._owner_of[item.lane]
        details = super().describe(item)
        counted = "PyTorch's tensors" if owner.counts_tensors else "All that the process took from CUDA"
        target = moment_target(owner.heap, item.span.start_ns)
        return replace(details, facts=[*details.facts, ("Counts", counted)], target=target)
