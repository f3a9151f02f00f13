"""Tracks of values over time, such as a device's memory in use or its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.calls.peaks import Peaks
from cudaprof.analysis.events.arrays import Events, Filling
from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.timeline.lanes import EventKind, Item, Lane, Section, Strip, lanes_in_memory
from cudaprof.analysis.timeline.series import Series, find_series, lane_titles
from cudaprof.analysis.timeline.track import Details, EventNames, Form, Palette, Track
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, count_below, every, gather, is_sorted, narrowest, stable_order
from cudaprof.trace.schema import EVENT_TABLES

# A search matches events by their *key*. Lane n has the key 2n for its ordinary samples, and 2n + 1 for its peak.
# Only the peak's key is ever matched, since stepping through all samples would be no use.
_KEYS_IN_LANE = 2
_PEAK_OFFSET = 1
# The GPU's lanes are shown without waiting for a track that has more samples than this.
_MOST_SAMPLES_IN_DRAFT = 1_000_000


@dataclass(frozen=True)
class Extremes:
    """The indices of the smallest and the largest sample in each bin of time. An empty bin has `peaks.EMPTY`."""

    smallest: Integers
    largest: Integers


class Samples:
    """The values of one lane, by their rising times. Each holds until the next, and the last until `end_ns`."""

    def __init__(self, times_ns: Times, values: NDArray[np.float64], end_ns: int, lane_number: int = 0) -> None:
        self.values = values
        self.end_ns = max(end_ns, int(times_ns[-1]))
        self.smallest = float(values.min())
        self.largest = float(values.max())
        ordinary_key = _KEYS_IN_LANE * lane_number
        self.peak_key = ordinary_key + _PEAK_OFFSET
        keys = np.full(len(values), ordinary_key, narrowest(self.peak_key))
        keys[values.argmax()] = self.peak_key
        self.events = Events(times_ns, np.diff(times_ns, append=self.end_ns), keys)
        self._troughs = Peaks(values, smallest=True)
        self._peaks = Peaks(values)

    def extremes(self, edges_ns: Times) -> Extremes:
        """Returns the extremes of the values that hold in each *bin*, the time from one edge to the next.

        The cost grows with the number of edges rather than of samples.
        """
        # For each bin, the numbers of samples taken up to its start, and before its end.
        taken_by_edge = count_below(self.events.starts, edges_ns + 1)[:-1]
        taken_before_next_edge = count_below(self.events.starts, edges_ns)[1:]
        # A bin begins with the last sample that was taken by its edge, since that one still holds.
        first = np.maximum(taken_by_edge - 1, 0)
        # Far zoomed in, a bin may have no length, and then shows the value at its edge.
        after = np.maximum(taken_before_next_edge, taken_by_edge)
        is_past_end = edges_ns[:-1] > self.end_ns
        after[is_past_end] = 0  # Makes these bins empty.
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
    """A quantity that was sampled over time, with a lane for each series.

    `table` is a view, or a query in brackets, and `time` and `value` are SQL over its columns. A sample
    without a value is left out. Samples form one series if they agree in `process`, `device` and `name_id`, as far as
    the table has those columns. A series' lane stands with its device or its process, as `section` says.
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
    # The stored table behind `table`. If it is named, a trace without that table is not queried.
    stored_in: ClassVar[str | None] = None
    # The lane's scale reaches at least this high.
    full_scale: ClassVar[float] = 0
    # Whether a lane is as low as one line of text.
    is_compact: ClassVar[bool] = False
    # Whether a series that never leaves zero gets a lane.
    is_shown_if_zero: ClassVar[bool] = True

    def load(self, progress: Progress) -> None:
        self._take(self.trace.results.recall(self.cache_key, lambda: self._read_lanes(progress)))

    def _take(self, samples_of_lanes: dict[Lane, Samples]) -> None:
        self.samples = samples_of_lanes
        self.lanes = list(self.samples)
        lane_of_key = np.repeat(np.arange(len(self.lanes)), _KEYS_IN_LANE)
        # Each lane has one peak, and all its other samples are ordinary.
        counts = np.ones(len(lane_of_key), int)
        counts[::_KEYS_IN_LANE] = [len(samples.values) - 1 for samples in self.samples.values()]
        titles = EventNames.listed([lane.title for lane in self.lanes])
        self.names = replace(titles, text_of_key=lane_of_key, event_count_of_key=counts)

    @property
    def _is_absent(self) -> bool:
        return self.stored_in is not None and not self.trace.has(self.stored_in)

    def takes_long(self) -> bool:
        if self.trace.results.has(self.cache_key) or self._is_absent:
            return False
        return len(self.trace.query(f"SELECT 1 FROM {self.table} LIMIT 1 OFFSET {_MOST_SAMPLES_IN_DRAFT}")) > 0

    def _read_lanes(self, progress: Progress) -> dict[Lane, Samples]:
        if self._is_absent:
            return {}
        progress.report(f"Reading {self.title}")
        rows = f"""(
            SELECT *, {self.time} AS at_ns, ({self.value})::DOUBLE AS sampled
            FROM {self.table} WHERE at_ns IS NOT NULL AND isfinite(sampled)
        )"""
        all_series = find_series(self.trace, rows, progress)
        titles = lane_titles(self.title, all_series, self.section)
        shown: list[tuple[str, Series, Samples]] = []
        for series, title in zip(all_series, titles, strict=True):
            sql = f"SELECT at_ns, sampled FROM {rows} WHERE {series.condition}"
            samples = self._read_samples(sql, series.count, len(shown), progress)
            if self.is_shown_if_zero or samples.values.any():
                shown.append((title, series, samples))
        return self._lanes_of(shown)

    def _lanes_of(self, titled: Sequence[tuple[str, Series, Samples]]) -> dict[Lane, Samples]:
        strips = [
            Strip(title, series.group(self.section), samples.events, [_SampleRow(samples)])
            for title, series, samples in titled
        ]
        return dict(zip(lanes_in_memory(strips), (samples for *_, samples in titled), strict=True))

    def _read_samples(self, sql: str, count: int, lane_number: int, progress: Progress) -> Samples:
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
        return self._lasting(times_ns, values, lane_number, progress)

    def _lasting(self, times_ns: Times, values: NDArray[np.float64], lane_number: int, progress: Progress) -> Samples:
        """Returns the samples, of which the last holds until the run's last event."""
        end_ns = int(times_ns[-1])
        if recorded := extent(self.trace, EVENT_TABLES, progress):
            end_ns = max(end_ns, recorded.end_ns)
        return Samples(times_ns, values, end_ns, lane_number)

    def shown(self, value: float) -> str:
        """Returns a value as the user reads it."""
        return f"{show(value, self.unit)} {self.symbol}".rstrip()

    def keys_matching(self, text: str) -> Mask:
        is_peak = np.arange(self.names.key_count) % _KEYS_IN_LANE == _PEAK_OFFSET
        return np.asarray(super().keys_matching(text) & is_peak)

    def describe(self, item: Item) -> Details:
        samples = self.samples[item.lane]
        facts = [
            ("Value", self.shown(samples.values[item.index])),
            ("From", show(item.span.start_ns, Unit.TIMESTAMP)),
            ("For", duration(item.span.duration_ns)),
            ("Minimum", self.shown(samples.smallest)),
            ("Maximum", self.shown(samples.largest)),
        ]
        return Details(item.lane.title, facts)
