"""Tracks of values over time, such as a device's memory in use or its clock."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.calls.peaks import Peaks
from cudaprof.analysis.events.arrays import Events, Filling
from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.events.labels import matching
from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.timeline.lanes import EventKind, GroupKey, Item, Lane, Section
from cudaprof.analysis.timeline.track import Details, EventNames, Form, Palette, Track
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, count_below, every, gather, is_sorted, stable_order
from cudaprof.trace.schema import EVENT_TABLES

# The keys of samples. A search leads to each lane's peak, since stepping through all would be no use.
_ORDINARY = 0
_PEAK = 1
_KEY_COUNT = 2
_OWNER_COLUMNS = {Section.DEVICE: "device", Section.PROCESS: "process"}


@dataclass(frozen=True)
class Extremes:
    """The indices of the smallest and the largest sample in each bin of time. An empty bin has `NOTHING`."""

    smallest: Integers
    largest: Integers


class Samples:
    """The values of one lane, by their rising times. Each holds until the next, and the last until `end_ns`."""

    def __init__(self, times_ns: Times, values: NDArray[np.float64], end_ns: int) -> None:
        self.values = values
        self.end_ns = max(end_ns, int(times_ns[-1]))
        self.smallest = float(values.min())
        self.largest = float(values.max())
        keys = np.full(len(values), _ORDINARY, np.int8)
        keys[values.argmax()] = _PEAK
        self.events = Events(times_ns, np.diff(times_ns, append=self.end_ns), keys)
        self._troughs = Peaks(values, smallest=True)
        self._peaks = Peaks(values)

    def extremes(self, edges_ns: Times) -> Extremes:
        """Returns the extremes of the values that hold between each two edges. The cost follows the edges."""
        taken_by_edge = count_below(self.events.starts, edges_ns + 1)[:-1]
        taken_before_next_edge = count_below(self.events.starts, edges_ns)[1:]
        first = np.maximum(taken_by_edge - 1, 0)
        # Far zoomed in, a bin may be empty of time, and then shows the value at its edge.
        after = np.maximum(taken_before_next_edge, taken_by_edge)
        after[edges_ns[:-1] > self.end_ns] = 0
        return Extremes(self._troughs.find(first, after), self._peaks.find(first, after))


class _SampleRow(Row):
    """The only row of a lane of values."""

    def __init__(self, samples: Samples) -> None:
        super().__init__(samples.events, every(len(samples.events)))
        self._samples = samples

    def event_within(self, start_ns: int, end_ns: int) -> int:
        """Returns the largest sample, so that pointing at a spike gives the spike."""
        return int(self._samples.extremes(np.array([start_ns, end_ns])).largest[0])


class ValueTrack(Track):
    """A quantity that was sampled over time, with a lane for each device or each process.

    `table` is a view, or a query in brackets. It has the expressions `time` and `value`, and the
    column `device` or `process`, as `section` says. A sample without a value is left out.
    Values are shown in `unit`, and followed by `symbol` where no unit fits, as for watts.
    """

    kind = EventKind.SAMPLE
    position = 50
    form = Form.VALUES
    palette = Palette.VALUES
    category = "value"

    title: ClassVar[str]
    table: ClassVar[str]
    value: ClassVar[str]
    time: ClassVar[str] = "time_ns"
    unit: ClassVar[Unit] = Unit.NUMBER
    symbol: ClassVar[str] = ""
    section: ClassVar[Section] = Section.DEVICE

    def load(self, progress: Progress) -> None:
        self.samples = self.trace.results.recall(self.cache_key, lambda: dict(self._read_lanes(progress)))
        self.lanes = list(self.samples)
        counts = np.zeros(_KEY_COUNT, int)
        counts[_PEAK] = len(self.lanes)
        counts[_ORDINARY] = sum(len(lane.events) - 1 for lane in self.lanes)
        # Both keys stand for the one name, which is the title.
        self.names = replace(EventNames.listed([self.title]), text_of_key=np.zeros(_KEY_COUNT, int), counts=counts)

    def _read_lanes(self, progress: Progress) -> Iterator[tuple[Lane, Samples]]:
        progress.report(f"Reading {self.title}")
        rows = f"""(
            SELECT {_OWNER_COLUMNS[self.section]} AS owner, {self.time} AS at_ns, ({self.value})::DOUBLE AS sampled
            FROM {self.table} WHERE at_ns IS NOT NULL AND isfinite(sampled)
        )"""
        owners = self.trace.query(f"SELECT owner, count(*) AS count FROM {rows} GROUP BY ALL ORDER BY ALL", progress)
        for owner in owners.to_pylist():
            number = "NULL" if owner["owner"] is None else owner["owner"]
            sql = f"SELECT at_ns, sampled FROM {rows} WHERE owner IS NOT DISTINCT FROM {number}"
            samples = self._read_samples(sql, owner["count"], progress)
            group = GroupKey(self.section, owner["owner"])
            yield Lane(self.title, group, samples.events, [_SampleRow(samples)]), samples

    def _read_samples(self, sql: str, count: int, progress: Progress) -> Samples:
        times = Filling(count, np.int64)
        values = np.empty(count, np.float64)
        for batch in self.trace.batches(sql, progress):
            values[times.filled : times.filled + len(batch)] = batch["sampled"].to_numpy()
            times.add(batch["at_ns"].to_numpy())
        times_ns = times.values
        if not is_sorted(times_ns):
            order = stable_order(times_ns)
            times_ns = gather(times_ns, order)
            values = gather(values, order)
        end_ns = int(times_ns[-1])
        if recorded := extent(self.trace, EVENT_TABLES, progress):
            end_ns = max(end_ns, recorded.end_ns)
        return Samples(times_ns, values, end_ns)

    def shown(self, value: float) -> str:
        """Returns a value as the user reads it."""
        return f"{show(value, self.unit)} {self.symbol}".rstrip()

    def keys_matching(self, text: str) -> Mask:
        is_matching = np.zeros(_KEY_COUNT, bool)
        is_matching[_PEAK] = matching(self.names.texts, text).any()
        return is_matching

    def describe(self, item: Item) -> Details:
        samples = self.samples[item.lane]
        facts = [
            ("Value", self.shown(samples.values[item.index])),
            ("From", show(item.span.start_ns, Unit.TIMESTAMP)),
            ("For", duration(item.span.duration_ns)),
            ("Minimum", self.shown(samples.smallest)),
            ("Maximum", self.shown(samples.largest)),
        ]
        return Details(self.title, facts)
