"""The one process and device in which steps and findings are looked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.families import families_of_labels
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.rows import Row, union
from cudaprof.analysis.events.work import Work, load_work
from cudaprof.analysis.steps.roles import Roles, roles_of
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Mask, Times, every, gather, marked, pieces
from cudaprof.trace.filter import LATEST_NS
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered_as_bulk
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS
from cudaprof.trace.trace import Trace

# The launch time of work that was already queued when the recording began.
BEFORE_RECORDING_NS = -LATEST_NS // 2
# The columns by which shapes can be picked, each with the values that it can have.
CHOICES = {
    "kind": ("kernel", "graph", "memcopy", "memset"),
    "direction": DIRECTIONS_WITH_MIGRATIONS,
    "source_memory": MEMORY_KINDS,
    "target_memory": MEMORY_KINDS,
}


@dataclass(frozen=True, eq=False)
class Focus:
    """The GPU work of one process on one device.

    A *call* is a kernel, copy or memset. Its *label* numbers its name, and its *shape* all about it but its times.
    `work` has the calls of all processes and devices. `members` are the indices of the focus's timed calls in `work`,
    and `shapes` marks the focus's shapes. `launches` has an entry for each timed call of `work`, and `label_of_shape`
    for each shape. `names`, `families` and `roles` have an entry for each label.
    """

    work: Work
    process: int
    pid: int | None
    device: int | None
    shapes: Mask
    members: Indices
    launches: Times
    label_of_shape: Integers
    names: pa.Array
    families: pa.Array
    roles: Roles

    @property
    def events(self) -> Events:
        return self.work.events

    @property
    def is_all(self) -> bool:
        """Whether no other process or device has timed work."""
        return len(self.members) == len(self.launches)

    @property
    def where(self) -> str:
        """Words to append that name the process and device, unless the trace has no other."""
        if self.is_all:
            return ""
        process = "" if self.pid is None else f" in process {self.pid}"
        return f"{process} on device {self.device}"

    def shapes_where(self, key: str, value: str) -> Mask:
        """Marks the focus's shapes that have this value in one of the columns in `CHOICES`."""
        if value not in CHOICES.get(key, ()):  # A typo would otherwise silently match nothing.
            raise ValueError(f"No shape can have {key} = {value}. The choices are: {CHOICES}.")
        return np.asarray(self.shapes & np.asarray(pc.equal(self.work.shapes[key], value).fill_null(False), bool))

    def shapes_of(self, kind: str) -> Mask:
        return self.shapes_where("kind", kind)

    def calls_of(self, shapes: Mask) -> Indices:
        return marked(gather(shapes, self.events.keys))

    def busy(self, shapes: Mask | None = None) -> Row:
        """Returns the stretches of time in which any call ran, or any with one of these shapes."""
        return union(self.events, self.members if shapes is None else self.calls_of(shapes))

    def values(self, key: str) -> Integers:
        """Returns a numeric column of the shapes, with 0 where a value is not known."""
        return np.asarray(self.work.shapes[key].fill_null(0), np.int64)

    @cached_property
    def blocks(self) -> Integers:
        """The number of blocks in each shape's grid."""
        return self.values("grid_x") * self.values("grid_y") * self.values("grid_z")

    @cached_property
    def first_launches(self) -> Indices:
        """The calls in which a compiled kernel ran for the first time. One name may have been compiled many ways."""
        first_of_shape = np.full(len(self.shapes), len(self.events))
        for part in pieces(len(self.events)):
            np.minimum.at(first_of_shape, self.events.keys[part], np.arange(part.start, part.stop))
        ran = self.shapes_of("kernel") & (first_of_shape < len(self.events))
        traits = {key: self.values(key) for key in ("registers", "static_shared_bytes")}
        variants = pa.table({"label": self.label_of_shape, **traits, "call": first_of_shape}).filter(pa.array(ran))
        firsts = variants.group_by(["label", *traits]).aggregate([("call", "min")])
        return np.sort(firsts["call_min"].to_numpy()).astype(np.int32)


def launch_times(work: Work) -> Times:
    """Returns when each piece of work was launched.

    Work without a known launch counts as launched when it began. If it precedes all work with a known launch, it
    counts as launched before the recording.
    """
    launches = work.times["launch_start_ns"][: len(work.events)]
    if not launches.null_count:
        return np.asarray(launches, np.int64)
    times = np.array(pc.coalesce(launches, work.times["start_ns"][: len(launches)]), np.int64)
    first_known = pc.index(launches.is_valid(), True).as_py()
    if first_known > 0:
        times[:first_known] = BEFORE_RECORDING_NS
    return times


@remembered_as_bulk
def find_focus(trace: Trace, progress: Progress) -> Focus | None:
    """Chooses the process and device to follow, or returns None if no work has timestamps.

    It takes the first that has at least half as much GPU time as the busiest, so that similar runs choose alike.
    """
    if Need.TIMESTAMPS not in trace.offers:
        return None
    work = load_work(trace, progress)
    sums = work.shapes.select(["process", "pid", "device", "total_ns"])
    totals = pa.table(sums).group_by(["process", "pid", "device"]).aggregate([("total_ns", "sum")])
    candidates = totals.sort_by([("process", "ascending"), ("device", "ascending")]).to_pylist()
    most_ns = max((row["total_ns_sum"] or 0 for row in candidates), default=0)
    if not most_ns:
        return None
    chosen = next(row for row in candidates if 2 * (row["total_ns_sum"] or 0) >= most_ns)
    return focus_on(trace, chosen["process"], chosen["device"], progress)


def focus_on(trace: Trace, process: int, device: int | None, progress: Progress) -> Focus | None:
    """Follows this process and device, or returns None if they have no work."""
    work = load_work(trace, progress)
    unknown_device = -1
    devices = np.asarray(work.shapes["device"].fill_null(unknown_device))
    shapes = devices == (unknown_device if device is None else device)
    shapes &= np.asarray(work.shapes["process"]) == process
    if not shapes.any():
        return None
    keys = work.events.keys
    if shapes.all():
        members = every(len(keys))
    else:
        members = marked(gather(shapes, keys))
    named = labels(trace, NameStyle.FULL)
    families = families_of_labels(trace)
    return Focus(
        work=work,
        process=process,
        pid=work.shapes["pid"][int(shapes.argmax())].as_py(),
        device=device,
        shapes=shapes,
        members=members,
        launches=launch_times(work),
        label_of_shape=work.labels_of_shapes(named),
        names=named.texts,
        families=families,
        roles=roles_of(named.texts, families),
    )
