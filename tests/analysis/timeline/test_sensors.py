"""A GPU's readings as tracks."""

import pytest
from traces import HOPPER

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.timeline.sensors import Throttling
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.hardware.monitoring import SampledMetric, Throttle
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import Process, ProcessWriter

MS = 1_000_000
IDLE = 1


@pytest.fixture
def recorded(tmp_path):
    """Makes a trace of two ranks on one GPU. Both read its state every 100 ms, and the first its metrics."""

    def make(reasons=(IDLE,), metrics=None):
        stored = []
        for rank in (0, 1):
            with ProcessWriter(tmp_path, Process("host", rank + 1, 0, 0, rank=rank), [HOPPER]) as writer:
                kernel = {"name_id": writer.kernel_name("add"), "device": 0, "stream": 7}
                writer.add_rows("kernels", [kernel | {"start_ns": 150 * MS, "end_ns": 250 * MS}])
                state = {"device": 0, "sm_clock_mhz": 1980, "watts": 300.0}
                times = range(10 * rank * MS, 10**12, 100 * MS)
                states = [
                    state | {"time_ns": ns, "clock_reasons": bits} for ns, bits in zip(times, reasons, strict=False)
                ]
                writer.add_rows("device_states", states)
                for metric, value in (metrics or {}).items() if rank == 0 else ():
                    sample = {"name_id": writer.name("metric", metric), "device": 0, "time_ns": 0, "value": value}
                    writer.add_rows("gpu_metrics", [sample])
                stored.append(writer.finish()[0])
        return Trace(tmp_path, stored)

    return make


def timeline_of(trace):
    return load_timeline(trace, NameStyle.BASE, Progress())


def test_ranks_share_their_gpus_lanes_and_what_was_not_read_has_none(recorded):
    last = timeline_of(recorded()).groups[-1]
    assert last.title == "Device 0: clocks and power"
    assert [lane.title for lane in last.lanes] == ["SM clock", "Power"]


def test_readings_do_not_widen_the_run(recorded):
    trace = recorded([Throttle.POWER_CAP] * 9, {SampledMetric.SM_ACTIVE: 5.0})
    timeline = timeline_of(trace)
    assert timeline.extent == timeline.gpu_extent == extent(trace, EVENT_TABLES, Progress()) == Span(150 * MS, 250 * MS)


def test_throttling_is_in_words_and_idling_is_none(recorded):
    both = Throttle.POWER_CAP | Throttle.WARM
    track = timeline_of(recorded([IDLE, Throttle.POWER_CAP, Throttle.POWER_CAP | IDLE, 0, both])).track(Throttling)
    (lane,) = track.lanes
    events = lane.rows[0].events
    spans = zip(map(track.names.text, events.keys), events.starts // MS, events.durations // MS, strict=True)
    assert list(spans) == [("power cap", 100, 200), ("power cap, too warm", 400, 110)]


@pytest.mark.parametrize(
    ("metrics", "shown"),
    [
        ({SampledMetric.TENSOR_ACTIVE: 0.0, SampledMetric.TENSOR_STAND_IN: 20.0}, {"Tensor cores": [0]}),
        ({SampledMetric.TENSOR_STAND_IN: 20.0}, {"Tensor cores": [20]}),
        ({SampledMetric.NVLINK_SENT: 0.0, SampledMetric.PCIE_READ: 9.0}, {"PCIe in": [9]}),
    ],
)
def test_a_stand_in_and_an_unused_link_take_no_room(recorded, metrics, shown):
    timeline = timeline_of(recorded(metrics=metrics))
    tracks = {lane: timeline.track_of[lane] for lane in timeline.groups[0].lanes}
    values = {
        lane.title: list(track.samples[lane].values) for lane, track in tracks.items() if hasattr(track, "samples")
    }
    assert values == shown
