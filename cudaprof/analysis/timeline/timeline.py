"""The timeline of a trace: the lanes of all declared tracks, in their groups.

A `Track` is one sort of event, such as GPU work. A `Lane` is one titled strip, and a `Group` the lanes under a heading.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from cudaprof.analysis.timeline.activities import Activities
from cudaprof.analysis.timeline.devices import GpuBusy, GpuWork, UntimedWork
from cudaprof.analysis.timeline.lanes import EventKind, Group, GroupKey, Item, Lane, Section, span_of
from cudaprof.analysis.timeline.losses import Loss, LostData
from cudaprof.analysis.timeline.memory import MemoryInUse
from cudaprof.analysis.timeline.search import Matches, Target
from cudaprof.analysis.timeline.sensors import SENSOR_TRACKS
from cudaprof.analysis.timeline.threads import ApiCalls, Ranges
from cudaprof.analysis.timeline.track import Details, Form, Track
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need, needs
from cudaprof.trace.trace import Trace

# A new track is added here. Where its lanes stand follows from its `position`, not from this list.
TRACKS: list[type[Track]] = [GpuWork, GpuBusy, UntimedWork, ApiCalls, Ranges, Activities, MemoryInUse, *SENSOR_TRACKS]

# The titles of the groups that belong to no known device or process.
_SECTION_TITLES = {
    Section.LOST_DATA: "Lost data",
    Section.DEVICE: "Unknown device",
    Section.GRAPHICS: "Graphics and OpenCL on the GPU",
    Section.PROCESS: "Unknown process",
    Section.CORES: "CPU cores",
    Section.SENSORS: "Clocks and power",
}

SomeTrack = TypeVar("SomeTrack", bound=Track)


@needs(Need.TIMESTAMPS)
def load_timeline(
    trace: Trace, style: NameStyle, progress: Progress, losses: Sequence[Loss] = (), as_draft: bool = False
) -> "Timeline":
    """Loads every declared track. The trace remembers their events, so a second call is quick.

    A *draft* leaves out the tracks that take long, unless there is no GPU work to show without them.
    """
    tracks = [declared(trace, style) for declared in TRACKS]
    tracks.append(LostData(trace, style, losses))
    for track in tracks:
        if as_draft and track.takes_long():
            track.leave_out()
        else:
            track.load(progress)
    timeline = Timeline(tracks, _group_titles(trace))
    if timeline.is_draft and not timeline.gpu_extent:
        return load_timeline(trace, style, progress, losses)
    return timeline


class Timeline:
    """Loaded tracks. `groups` and `lanes` are in the order in which they are shown, from the top."""

    def __init__(self, tracks: Sequence[Track], titles: dict[GroupKey, str]) -> None:
        self.tracks = tracks
        self._titles = titles
        self.track_of = {lane: track for track in tracks for lane in track.lanes}
        lanes_of_group = defaultdict(list)
        for lane in self.track_of:
            lanes_of_group[lane.group].append(lane)
        self.groups = []
        for key in sorted(lanes_of_group, key=_group_order):
            title = titles.get(key, _SECTION_TITLES[key.section])
            self.groups.append(Group(key, title, self._in_order(lanes_of_group[key])))
        self.lanes = [lane for group in self.groups for lane in group.lanes]

    def _in_order(self, lanes: Sequence[Lane]) -> list[Lane]:
        """Sorts the lanes of one group. Each rule decides only where those before it do not.

        1. Lanes that ask to come last do so.
        2. Threads with only background tracks follow the others. All lanes without a thread count as one thread here.
        3. Lanes without a thread precede those with one.
        4. Threads go by their numbers.
        5. Lanes go by their tracks' positions.
        """
        foreground_threads = {lane.thread for lane in lanes if not self.track_of[lane].is_background}

        def order(lane: Lane) -> tuple[bool, bool, bool, int, int]:
            in_background = lane.thread not in foreground_threads
            has_thread = lane.thread is not None
            return lane.comes_last, in_background, has_thread, lane.thread or 0, self.track_of[lane].position

        return sorted(lanes, key=order)

    def joined(self, tracks: Sequence[Track]) -> "Timeline":
        """Returns a timeline with these loaded tracks too. Each takes the place of any track of its class."""
        replaced = set(map(type, tracks))
        return Timeline([*(track for track in self.tracks if type(track) not in replaced), *tracks], self._titles)

    def track(self, declared: type[SomeTrack]) -> SomeTrack:
        """Returns the loaded track of this class."""
        return next(track for track in self.tracks if isinstance(track, declared))

    @property
    def _recorded_lanes(self) -> list[Lane]:
        """The lanes that tell when the run begins and ends.

        Projected lanes may be empty or reach beyond the filter's span. Samples do too, and count only if they are all.
        """
        lanes = [lane for lane in self.lanes if self.track_of[lane].kind is not EventKind.PROJECTED]
        return [lane for lane in lanes if self.track_of[lane].kind is not EventKind.SAMPLE] or lanes

    @property
    def extent(self) -> Span | None:
        """The time from the first event to the last, or None if there are none."""
        return span_of(self._recorded_lanes)

    @property
    def gpu_extent(self) -> Span | None:
        """The time from the first work on any GPU to the last, or None if there is none."""
        gpu_lanes = [lane for lane in self._recorded_lanes if lane.group.section in (Section.DEVICE, Section.GRAPHICS)]
        return span_of(lane for lane in gpu_lanes if self.track_of[lane].form is Form.BARS)

    @property
    def is_draft(self) -> bool:
        return any(track.is_left_out for track in self.tracks)

    @property
    def is_in_memory(self) -> bool:
        """Whether all events are. If not, finding an event may take a few queries."""
        return all(len(lane.tiles) == 1 for lane in self.lanes)

    def describe(self, item: Item) -> Details:
        return self.track_of[item.lane].describe(item)

    def search(self, text: str) -> Matches:
        """Finds the events whose names hold all words of `text`, or equal `text` if that is in quotes."""
        return self._matches(lambda track: track.keys_matching(text))

    def find(self, target: Target) -> Matches:
        """Finds the events that a table's row or a plot's bar stands for."""

        def keys_of(track: Track) -> Mask:
            if track.has_events_of(target):
                return track.keys_meant_by(target)
            return np.zeros(track.names.key_count, bool)

        return self._matches(keys_of)

    def _matches(self, keys_of: Callable[[Track], Mask]) -> Matches:
        """`keys_of` marks a track's matching *keys*, the numbers that events share with those like them."""
        keys_by_track = {track: keys_of(track) for track in self.tracks if track.is_searched}
        count = sum(int(track.names.event_count_of_key[keys].sum()) for track, keys in keys_by_track.items())
        searched_lanes = [lane for lane in self.lanes if self.track_of[lane].is_searched]
        return Matches({lane: keys_by_track[self.track_of[lane]] for lane in searched_lanes}, count)


def _group_order(key: GroupKey) -> tuple[Section, bool, int]:
    """Sorts groups by section and number, with an unknown number last."""
    return key.section, key.number is None, key.number or 0


def _group_titles(trace: Trace) -> dict[GroupKey, str]:
    """Returns the titles of the groups of the trace's devices and processes."""
    titles = {}
    for device in trace.query("SELECT device, name FROM devices").to_pylist():
        title = f"Device {device['device']}"
        if device["name"]:
            title += f": {device['name']}"
        titles[GroupKey(Section.DEVICE, device["device"])] = title
        titles[GroupKey(Section.SENSORS, device["device"])] = f"Device {device['device']}: clocks and power"

    # Unknown parts drop out of "Process 12, app, rank 0": || gives NULL if a side is NULL, and the concats skip NULLs.
    title_sql = "concat_ws(', ', concat('Process', ' ' || pid), program, 'rank ' || rank)"
    for process in trace.query(f"SELECT process, {title_sql} AS title FROM processes").to_pylist():
        titles[GroupKey(Section.PROCESS, process["process"])] = process["title"]
    return titles
