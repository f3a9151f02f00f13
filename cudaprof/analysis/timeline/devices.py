"""The tracks of a device: how busy it was, the work in its streams, and work whose times were lost.

Calls that agree in all but their times have one *shape*, a row of `GpuWork.shapes`. In these tracks, an event's *key*
is the index of its shape.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.calls.table import table_of_work
from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.labels import TRANSFER_NAMES, kernels_matching, labels, matching
from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.events.work import TRANSFER_LABEL, Work, labels_of_shapes
from cudaprof.analysis.timeline.lanes import EventKind, GroupKey, Item, Lane, Section, Strip, find_item, lanes_in_memory
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.tiles import Tile
from cudaprof.analysis.timeline.track import Details, EventNames, Exported, Form, Palette, Track, equal_to
from cudaprof.analysis.timeline.work_tiles import WorkTrack
from cudaprof.results.facts import row_facts
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, every, groups
from cudaprof.trace.declaration import STACK
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_NO_DEVICE = -1
# A call's details begin with this many facts about its times. "Since launch" is inserted after them.
_FACTS_OF_TIME = 4
_EXPORTED_FIELDS = (
    "device",
    "stream",
    "pid",
    "operator",
    "bytes",
    "source_memory",
    "target_memory",
    "registers",
    "static_shared_bytes",
    "dynamic_shared_bytes",
    "shared_bytes",
    "occupancy_percent",
)


class GpuBusy(WorkTrack):
    """The times at which any work ran on a device."""

    kind = EventKind.BUSY
    position = 10
    form = Form.LOAD
    palette = Palette.LOAD
    is_searched = False
    can_be_chosen = False

    def load(self, progress: Progress) -> None:
        work = self.load_work(progress)
        self.names = shape_names(self.trace, self.style, work.shapes, work.counts)
        self.lanes = work.busy_lanes

    def describe(self, item: Item) -> Details:
        return Details("GPU busy. The height is the share of the time in which any work ran on the device.")


class GpuWork(WorkTrack):
    """Kernels, copies and memsets, with a lane for each stream."""

    kind = EventKind.WORK
    position = 20
    palette = Palette.KERNELS
    category = "gpu"

    def load(self, progress: Progress) -> None:
        self._work = self.load_work(progress)
        # A row for each key, with the columns of `Work.shapes` but for its counts.
        self.shapes = self._work.shapes
        self.names = shape_names(self.trace, self.style, self.shapes, self._work.counts)
        self.lanes = self._work.stream_lanes
        counters(self.trace, progress)  # The trace remembers them, so that `describe` never waits for them.

    def call_of(self, item: Item) -> int:
        """Returns the event's row in the profiler output."""
        return self.first_call_in(item.tile) + item.index

    def first_call_in(self, tile: Tile) -> int:
        """Returns what must be added to the index of a tile's own event to get its row in the profiler output."""
        number = self._work.tiles.number_at(tile.span.start_ns)
        return int(self._work.calls_before[number]) - sum(map(tile.first_own, tile.event_lists))

    def item_of_call(self, call: int) -> Item | None:
        """Returns the event in this row of the profiler output, or None if its times were lost."""
        if call >= self._work.calls_before[-1]:
            return None
        tile = self._work.tiles.get(int(np.searchsorted(self._work.calls_before, call, "right")) - 1)
        return find_item(self.lanes, tile, tile.event_lists[0], call - self.first_call_in(tile))

    def items_at(self, start_ns: int) -> Iterator[Item]:
        """Yields the events that start at exactly this time."""
        tile = self._work.tiles.get(self._work.tiles.number_at(start_ns))
        for events in tile.event_lists:
            for index in range(events.first_from(start_ns), events.first_from(start_ns + 1)):
                if item := find_item(self.lanes, tile, events, index):
                    yield item

    def item_at(self, start_ns: int) -> Item | None:
        """Returns the first event that starts at exactly this time."""
        return next(self.items_at(start_ns), None)

    def keys_matching(self, text: str) -> Mask:
        """Finds a kernel by its name in any style, and not only in the one that is shown."""
        shapes = self.shapes
        is_matching_kernel = np.asarray(pc.is_in(shapes["name_id"], kernels_matching(self.trace, text)), bool)
        has_matching_label = matching(pa.array(TRANSFER_NAMES), text)[shapes["transfer_label"]]
        is_transfer = ~equal_to(shapes["kind"], "kernel")
        return np.asarray(is_matching_kernel | (is_transfer & has_matching_label))

    def has_events_of(self, target: Target) -> bool:
        return target.kind in (EventKind.WORK, EventKind.CODE)

    def keys_meant_by(self, target: Target) -> Mask:
        if target.kind is EventKind.CODE:
            return self._keys_launched_by(target)
        is_meant = np.ones(len(self.shapes), bool)
        for trait, value in target.traits.items():
            if trait == "name":
                is_meant &= super().keys_meant_by(target)
            else:
                is_meant &= equal_to(self.shapes[trait], value)
        return is_meant

    def _keys_launched_by(self, code: Target) -> Mask:
        stack_ids = pa.array(code.stack_ids, pa.int64())
        if not code.stack_ids:
            line = pa.table({"user_file": pa.array([code.file], pa.string()), "user_line": [code.line]})
            sql = "SELECT stack_id FROM stacks SEMI JOIN line USING (user_file, user_line)"
            stack_ids = self.trace.query(sql, given={"line": line})["stack_id"]
        is_launched = np.array(pc.is_in(self.shapes["stack_id"], stack_ids), bool)
        if code.work_name is not None:
            is_launched &= super().keys_meant_by(Target(self.kind, {"name": code.work_name}))
        return is_launched

    def describe(self, item: Item) -> Details:
        name = self.names.text(item.key)
        alone = Work(times_in(item.tile).slice(item.index, 1), np.zeros(1, np.int8), self.shapes.slice(item.key, 1))
        facts = row_facts(table_of_work(self.trace, alone, self.style, Progress()), 0)
        launched_ns = self.launched_ns(item)
        if launched_ns is not None:
            facts.insert(_FACTS_OF_TIME, ("Since launch", duration(item.span.start_ns - launched_ns)))
        target = Target(self.kind, {"name": name}, self.call_of(item))
        if self.trace.has(STACK.name):
            target = replace(target, stack_ids=frozenset({self.shapes[STACK.name][item.key].as_py()}))
        return Details(name, facts, target)

    def launched_ns(self, item: Item) -> int | None:
        """Returns when the call that launched this work began, if that is known."""
        launched_ns: int | None = times_in(item.tile)["launch_start_ns"][item.index].as_py()
        return launched_ns

    def exported(self) -> Iterator[Exported]:
        label_of_shape = labels(self.trace, self.style).tables["labels"].take(self.names.text_of_key)
        for label, shape in zip(label_of_shape.to_pylist(), self.shapes.to_pylist(), strict=True):
            arguments = {field: shape[field] for field in _EXPORTED_FIELDS if shape[field] is not None}
            for extent in ("grid", "block"):
                if shape[f"{extent}_x"]:
                    arguments[extent] = [shape[f"{extent}_{axis}"] for axis in "xyz"]
            yield Exported(label["name"], f"{self.category} {label['kind']}", arguments)


class UntimedWork(Track):
    """Work whose times were lost. It is drawn at the time of its launch."""

    kind = EventKind.UNTIMED
    position = 30
    palette = Palette.LOST
    is_searched = False

    def load(self, progress: Progress) -> None:
        self.lanes, shapes = _untimed_lanes(self.trace, progress)
        self.names = shape_names(self.trace, self.style, shapes, np.asarray(shapes["calls"]))

    def describe(self, item: Item) -> Details:
        facts = [("Launched", show(item.span.start_ns, Unit.TIMESTAMP)), ("GPU time", "lost")]
        return Details(self.names.text(item.key), facts)


def times_in(tile: Tile) -> pa.RecordBatch:
    """Returns the columns of `Work.times` for the events in a tile of GPU work."""
    assert tile.columns is not None
    return tile.columns


def shape_names(trace: Trace, style: NameStyle, shapes: pa.RecordBatch, counts: Integers) -> EventNames:
    """Returns the names of GPU work whose keys are rows of `shapes`. `counts` has the number of events with each."""
    named = labels(trace, style)
    return EventNames(
        texts=named.texts,
        text_of_key=labels_of_shapes(shapes, named),
        event_count_of_key=counts,
        shades=np.zeros(len(named.texts), int),
    )


@remembered
def _untimed_lanes(trace: Trace, progress: Progress) -> tuple[list[Lane], pa.RecordBatch]:
    """Returns the lanes, and for each of their keys the `name_id`, the `transfer_label` and the number of `calls`."""
    # A call whose launch time is unknown too cannot be placed, and is left out.
    calls = trace.query(
        f"""SELECT coalesce(device, {_NO_DEVICE}) AS device, launch_start_ns, name_id, {TRANSFER_LABEL},
                   dense_rank() OVER (ORDER BY name_id, transfer_label) - 1 AS key
            FROM work WHERE end_ns IS NULL AND launch_start_ns IS NOT NULL ORDER BY launch_start_ns""",
        progress,
    )
    launched_ns = calls["launch_start_ns"].to_numpy()
    keys = calls["key"].to_numpy()
    strips = []
    for device, members in groups(calls["device"].to_numpy()):
        events = Events(launched_ns[members], np.zeros(len(members), np.int32), keys[members])
        group = GroupKey(Section.DEVICE, None if device == _NO_DEVICE else device)
        strips.append(Strip("Times lost", group, events, [Row(events, every(len(events)))]))
    _, examples, counts = np.unique(keys, return_index=True, return_counts=True)
    shapes = {name: calls[name].combine_chunks().take(examples) for name in ("name_id", "transfer_label")}
    return lanes_in_memory(strips), pa.record_batch({**shapes, "calls": counts})
