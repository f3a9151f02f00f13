"""The tracks of a GPU's own readings: the use of its units, its clocks, power and temperature, and its throttling.

Each process reads the GPUs that it uses. The readings are of the whole GPU, so those of all processes form one series.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.events.states import HELD_STATES
from cudaprof.analysis.timeline.lanes import EventKind, GroupKey, Section, Strip, lanes_in_memory
from cudaprof.analysis.timeline.track import EventNames, Palette, Track
from cudaprof.analysis.timeline.values import ValueTrack
from cudaprof.hardware.monitoring import SampledMetric, throttle_words
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, every
from cudaprof.trace.schema import DEVICE_STATES, GPU_METRICS


def _samples_of(metric: SampledMetric) -> str:
    return f"""(SELECT device, time_ns, value FROM {GPU_METRICS.name}
                WHERE name_id IN (SELECT name_id FROM names WHERE name = '{metric}'))"""


class _Use(ValueTrack):
    """The use of one unit of a GPU. Its lane follows the streams, so that it is seen beside the kernels."""

    stored_in = GPU_METRICS.name
    value = "value"
    position = 60
    is_compact = True


class _ShareOfPeak(_Use):
    unit = Unit.PERCENT
    full_scale = 100


class _Traffic(_Use):
    unit = Unit.BANDWIDTH
    is_shown_if_zero = False


class SmUse(_ShareOfPeak):
    title = "SMs active"
    table = _samples_of(SampledMetric.SM_ACTIVE)


class TensorUse(_ShareOfPeak):
    title = "Tensor cores"
    table = f"""(FROM {_samples_of(SampledMetric.TENSOR_ACTIVE)} UNION ALL
                 FROM {_samples_of(SampledMetric.TENSOR_STAND_IN)}
                 WHERE device NOT IN (SELECT device FROM {_samples_of(SampledMetric.TENSOR_ACTIVE)}))"""


class DramReads(_ShareOfPeak):
    title = "DRAM read"
    table = _samples_of(SampledMetric.DRAM_READ)


class DramWrites(_ShareOfPeak):
    title = "DRAM write"
    table = _samples_of(SampledMetric.DRAM_WRITE)


class PcieReads(_Traffic):
    title = "PCIe in"
    table = _samples_of(SampledMetric.PCIE_READ)


class PcieWrites(_Traffic):
    title = "PCIe out"
    table = _samples_of(SampledMetric.PCIE_WRITE)


class NvlinkReceived(_Traffic):
    title = "NVLink in"
    table = _samples_of(SampledMetric.NVLINK_RECEIVED)


class NvlinkSent(_Traffic):
    title = "NVLink out"
    table = _samples_of(SampledMetric.NVLINK_SENT)


class _State(ValueTrack):
    """A part of a GPU's state. Every recording has these, so they stand below all else."""

    stored_in = DEVICE_STATES.name
    table = f"(SELECT * EXCLUDE (process) FROM {DEVICE_STATES.name})"
    section = Section.SENSORS
    is_compact = True
    unit = Unit.COUNT


class SmClock(_State):
    title = "SM clock"
    value = "sm_clock_mhz"
    symbol = "MHz"


class MemoryClock(_State):
    title = "Memory clock"
    value = "memory_clock_mhz"
    symbol = "MHz"


class Power(_State):
    title = "Power"
    value = "round(watts)"
    symbol = "W"


class Temperature(_State):
    title = "Temperature"
    value = "celsius"
    symbol = "°C"


class Throttling(Track):
    """The spans in which a GPU's clocks were held down, named by their reasons. A GPU without any has no lane."""

    kind = EventKind.SAMPLE
    position = 40
    palette = Palette.PALE
    category = "throttling"
    title: ClassVar[str] = "Throttling"

    def load(self, progress: Progress) -> None:
        spans = self._read_spans(progress) if self.trace.has(DEVICE_STATES.name) else np.empty((4, 0), np.int64)
        devices, starts_ns, ends_ns, reasons = spans
        distinct, keys, counts = np.unique(reasons, return_inverse=True, return_counts=True)
        texts = EventNames.listed([throttle_words(bits) for bits in distinct.tolist()])
        self.names = EventNames(texts.texts, texts.text_of_key, counts, shades=texts.text_of_key)
        self.lanes = lanes_in_memory(self._strips(devices, Events(starts_ns, ends_ns - starts_ns, keys)))

    def _strips(self, devices: Integers, spans: Events) -> Iterator[Strip]:
        for device in np.unique(devices).tolist():
            own = devices == device
            events = Events(spans.starts[own], spans.durations[own], spans.keys[own])
            yield Strip(self.title, GroupKey(Section.SENSORS, device), events, [Row(events, every(len(events)))])

    def _read_spans(self, progress: Progress) -> Integers:
        """Returns a row each of devices, starts, ends and reasons. Neighbouring readings that agree make one span."""
        sql = f"""
            WITH held AS ({HELD_STATES}),
            marked AS (
                SELECT *, (reasons, time_ns) IS DISTINCT FROM lag((reasons, end_ns)) OVER in_order AS begins
                FROM held WINDOW in_order AS (PARTITION BY device ORDER BY time_ns, end_ns)),
            numbered AS (
                SELECT *, count_if(begins) OVER (PARTITION BY device ORDER BY time_ns, end_ns) AS span FROM marked)
            SELECT device, min(time_ns) AS start_ns, max(end_ns), any_value(reasons)
            FROM numbered WHERE reasons <> 0 GROUP BY device, span ORDER BY device, start_ns"""
        return np.array([np.asarray(column, np.int64) for column in self.trace.query(sql, progress).columns])


SENSOR_TRACKS: list[type[Track]] = [
    *(SmUse, TensorUse, DramReads, DramWrites, PcieReads, PcieWrites, NvlinkReceived, NvlinkSent),
    *(Throttling, SmClock, MemoryClock, Power, Temperature),
]
