"""The tracks of a device: how busy it was, the work in its streams, and work whose times were lost.

Calls that agree in all but their times have one *shape*, a row of `Work.shapes`. In these tracks, an event's *key*
is the index of its shape.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.labels import TRANSFER_NAMES, kernels_matching, labels, matching
from cudaprof.analysis.events.rows import Row, stack, union
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.lanes import MOST_ROWS, EventKind, GroupKey, Item, Lane, Section
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.streams import BY_DEVICE, BY_STREAM, StreamTitles, split_work
from cudaprof.analysis.timeline.track import Details, EventNames, Exported, Form, Palette, Track, equal_to
from cudaprof.results.facts import row_facts
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask, every, groups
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


class GpuBusy(Track):
    """The times at which any work ran on a device."""

    kind = EventKind.BUSY
    position = 10
    form = Form.LOAD
    palette = Palette.LOAD
    is_searched = False
    can_be_chosen = False

    def load(self, progress: Progress) -> None:
        self.names = work_names(self.trace, self.style, progress)
        self.lanes = _busy_lanes(self.trace, progress)

    def describe(self, item: Item) -> Details:
        return Details("GPU busy. The height is the share of the time in which any work ran on the device.")


class GpuWork(Track):
    """Kernels, copies and memsets, with a lane for each stream."""

    kind = EventKind.WORK
    position = 20
    palette = Palette.KERNELS
    category = "gpu"

    def load(self, progress: Progress) -> None:
        self.work = load_work(self.trace, progress)
        self._table = calls_table(self.trace, self.style, progress)
        self.names = work_names(self.trace, self.style, progress)
        self.lanes = _stream_lanes(self.trace, progress)

    def keys_matching(self, text: str) -> Mask:
        """Finds a kernel by its name in any style, and not only in the one that is shown."""
        shapes = self.work.shapes
        is_matching_kernel = np.asarray(pc.is_in(shapes["name_id"], kernels_matching(self.trace, text)), bool)
        has_matching_label = matching(pa.array(TRANSFER_NAMES), text)[shapes["transfer_label"]]
        is_transfer = ~equal_to(shapes["kind"], "kernel")
        return np.asarray(is_matching_kernel | (is_transfer & has_matching_label))

    def has_events_of(self, target: Target) -> bool:
        return target.kind in (EventKind.WORK, EventKind.CODE)

    def keys_meant_by(self, target: Target) -> Mask:
        if target.kind is EventKind.CODE:
            return self._keys_launched_by(target)
        is_meant = np.ones(len(self.work.shapes), bool)
        for trait, value in target.traits.items():
            if trait == "name":
                is_meant &= super().keys_meant_by(target)
            else:
                is_meant &= equal_to(self.work.shapes[trait], value)
        return is_meant

    def _keys_launched_by(self, code: Target) -> Mask:
        stack_ids = pa.array(code.stack_ids, pa.int64())
        if not code.stack_ids:
            line = pa.table({"user_file": pa.array([code.file], pa.string()), "user_line": [code.line]})
            sql = "SELECT stack_id FROM stacks SEMI JOIN line USING (user_file, user_line)"
            stack_ids = self.trace.query(sql, given={"line": line})["stack_id"]
        is_launched = np.array(pc.is_in(self.work.shapes["stack_id"], stack_ids), bool)
        if code.work_name is not None:
            is_launched &= super().keys_meant_by(Target(self.kind, {"name": code.work_name}))
        return is_launched

    def stack_id_of(self, item: Item, progress: Progress) -> int | None:
        stack_id: int | None = self.work.shapes["stack_id"][item.key].as_py()
        return stack_id

    def describe(self, item: Item) -> Details:
        name = self.names.text(item.key)
        facts = row_facts(self._table, item.index)
        launched_ns = self.launched_ns(item)
        if launched_ns is not None:
            facts.insert(_FACTS_OF_TIME, ("Since launch", duration(item.span.start_ns - launched_ns)))
        return Details(name, facts, Target(self.kind, {"name": name}, item.index))

    def launched_ns(self, item: Item) -> int | None:
        """Returns when the call that launched this work began, if that is known."""
        launched_ns: int | None = self.work.times["launch_start_ns"][item.index].as_py()
        return launched_ns

    def exported(self) -> Iterator[Exported]:
        label_of_shape = labels(self.trace, self.style).tables["labels"].take(self.names.text_of_key)
        for label, shape in zip(label_of_shape.to_pylist(), self.work.shapes.to_pylist(), strict=True):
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
        self.names = work_names(self.trace, self.style, progress)
        self.lanes = _untimed_lanes(self.trace, progress)

    def describe(self, item: Item) -> Details:
        facts = [("Launched", show(item.span.start_ns, Unit.TIMESTAMP)), ("GPU time", "lost")]
        return Details(self.names.text(item.key), facts)


def work_names(trace: Trace, style: NameStyle, progress: Progress) -> EventNames:
    """Returns the names of the GPU work, by its shapes."""
    work = load_work(trace, progress)
    named = labels(trace, style)
    return EventNames(
        texts=named.texts,
        text_of_key=work.labels_of_shapes(named),
        event_count_of_key=work.shapes["timed"].to_numpy(),
        shades=np.zeros(len(named.texts), int),
    )


@remembered
def _busy_lanes(trace: Trace, progress: Progress) -> list[Lane]:
    work = load_work(trace, progress)
    events = work.events
    progress.report("Laying out the timeline")
    return [
        Lane("GPU busy", GroupKey(Section.DEVICE, part.device), events, [union(events, part.members)])
        for part in split_work(work, BY_DEVICE)
    ]


@remembered
def _stream_lanes(trace: Trace, progress: Progress) -> list[Lane]:
    work = load_work(trace, progress)
    events = work.events
    titles = StreamTitles(work)
    lanes = []
    for part in split_work(work, BY_STREAM):
        rows = stack(events, part.members, MOST_ROWS)
        lanes.append(Lane(titles.title(part), GroupKey(Section.DEVICE, part.device), events, rows))
    return lanes


@remembered
def _untimed_lanes(trace: Trace, progress: Progress) -> list[Lane]:
    work = load_work(trace, progress)
    # Untimed calls come after all others.
    untimed = slice(len(work) - work.untimed, None)
    # A call whose launch time is unknown too cannot be placed, and is left out.
    launches = work.times["launch_start_ns"][untimed]
    launched_ns = launches.drop_null().to_numpy()
    shapes = work.shape_of_call[untimed][np.asarray(launches.is_valid(), bool)]
    device_of_shape = np.asarray(work.shapes["device"].fill_null(_NO_DEVICE))

    lanes = []
    for device, members in groups(device_of_shape[shapes]):
        in_order = members[np.argsort(launched_ns[members])]
        events = Events(launched_ns[in_order], np.zeros(len(in_order), np.int32), shapes[in_order])
        known_device = None if device == _NO_DEVICE else device
        group = GroupKey(Section.DEVICE, known_device)
        lanes.append(Lane("Times lost", group, events, [Row(events, every(len(events)))]))
    return lanes
