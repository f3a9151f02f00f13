"""The links between a launch call and its GPU work."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import Item, Lane, find_item, first_from
from cudaprof.analysis.timeline.threads import ApiCalls
from cudaprof.analysis.timeline.timeline import Timeline
from cudaprof.trace.arrays import pieces


class Launches:
    """Leads from GPU work on a timeline to the API call that launched it, and back."""

    def __init__(self, timeline: Timeline) -> None:
        self._track_of = timeline.track_of
        self._gpu = timeline.track(GpuWork)
        self._calls = timeline.track(ApiCalls)
        self._lane_of_thread = {(lane.group.number, lane.thread): lane for lane in self._calls.lanes}

    def linked_to(self, item: Item, most: int) -> list[Item]:
        """For GPU work, returns its launch call. For an API call, returns the work that it launched, up to `most`."""
        track = self._track_of[item.lane]
        if track is self._calls:
            return list(islice(self._launched_by(item), most))
        if track is self._gpu and (call := self._launch_of(item)):
            return [call]
        return []

    def launching_lane(self, shape: int) -> Lane | None:
        """Returns the launching thread's lane of API calls. `shape` is a row of `Work.shapes`, and GPU work's key."""
        shapes = self._gpu.work.shapes
        return self._lane_of_thread.get((shapes["process"][shape].as_py(), shapes["thread"][shape].as_py()))

    def _launch_of(self, work: Item) -> Item | None:
        """Returns the call that launched this work, unless it was not recorded or the filter hides it."""
        launched_ns = self._gpu.launched_ns(work)
        lane = self.launching_lane(work.key)
        if lane is None or launched_ns is None:
            return None
        index = first_from(lane.events, launched_ns)
        if index < len(lane.events) and lane.events.starts[index] == launched_ns:
            return Item(lane, index)
        return None

    def _launched_by(self, call: Item) -> Iterator[Item]:
        work = self._gpu.work
        launched_ns = work.timed("launch_start_ns")
        for part in pieces(len(launched_ns)):
            for index in np.flatnonzero(launched_ns[part] == call.span.start_ns) + part.start:
                # Another thread may have launched work in the same nanosecond.
                if self.launching_lane(int(work.shape_of_call[index])) is not call.lane:
                    continue
                item = find_item(self._gpu.lanes, int(index))
                if item:
                    yield item
