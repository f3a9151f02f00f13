"""The links between a launch call and its GPU work."""

from collections.abc import Iterator
from itertools import islice

from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import Item, Lane
from cudaprof.analysis.timeline.threads import ApiCalls
from cudaprof.analysis.timeline.timeline import Timeline
from cudaprof.trace.declaration import WORK
from cudaprof.trace.filter import Span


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
        """Returns the launching thread's lane of API calls. `shape` is the key of some GPU work."""
        shapes = self._gpu.shapes
        return self._lane_of_thread.get((shapes["process"][shape].as_py(), shapes["thread"][shape].as_py()))

    def _launch_of(self, work: Item) -> Item | None:
        """Returns the call that launched this work, unless it was not recorded or the filter hides it."""
        launched_ns = self._gpu.launched_ns(work)
        lane = self.launching_lane(work.key)
        if lane is None or launched_ns is None:
            return None
        return next(lane.items_at(launched_ns), None)

    def _launched_by(self, call: Item) -> Iterator[Item]:
        launched_ns = call.span.start_ns
        work = self._gpu.trace.rows_during(WORK, Span(launched_ns, launched_ns + 1), by_launch=True)
        sql = f"""SELECT DISTINCT start_ns FROM {work}
                  WHERE launch_start_ns = {launched_ns} AND end_ns IS NOT NULL ORDER BY start_ns"""
        for start_ns in self._gpu.trace.query(sql)["start_ns"].to_numpy():
            for item in self._gpu.items_at(int(start_ns)):
                # Another thread may have launched work in the same nanosecond.
                if self._gpu.launched_ns(item) == launched_ns and self.launching_lane(item.key) is call.lane:
                    yield item
