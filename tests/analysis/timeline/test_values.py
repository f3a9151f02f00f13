"""What a pixel shows of values over time, against the slow and obvious way."""

import numpy as np
import pytest
from traces import event, trace_of

from cudaprof.analysis.events.rows import NOTHING
from cudaprof.analysis.timeline.lanes import Section
from cudaprof.analysis.timeline.values import Samples, ValueTrack
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress

END_NS = 2900


@pytest.mark.parametrize("step_ns", [0.25, 1, 7, 250])
def test_a_bin_has_the_extremes_of_all_values_that_hold_in_it(step_ns):
    random = np.random.default_rng(0)
    times_ns = np.sort(random.choice(np.arange(100, 2800), 400, replace=False))
    values = random.normal(size=400)
    edges_ns = np.arange(0, 3001, step_ns).astype(np.int64)
    extremes = Samples(times_ns, values, END_NS).extremes(edges_ns)
    for number, start_ns in enumerate(edges_ns[:-1]):
        moments_ns = np.arange(start_ns, max(edges_ns[number + 1], start_ns + 1))
        moments_ns = moments_ns[(moments_ns >= times_ns[0]) & (moments_ns <= END_NS)]
        held = values[np.searchsorted(times_ns, moments_ns, "right") - 1]
        if len(held):
            assert (values[extremes.smallest[number]], values[extremes.largest[number]]) == (held.min(), held.max())
        else:
            assert (extremes.smallest[number], extremes.largest[number]) == (NOTHING, NOTHING)


class Readings(ValueTrack):
    title = "Clock"
    table = """(FROM (VALUES (0, 30, 3), (0, 10, 1), (0, 20, NULL), (0, 25, 'nan'::DOUBLE), (NULL, 5, 9))
                     AS readings(device, time_ns, hertz))"""
    value = "hertz"


def test_each_device_has_its_samples_in_order_and_the_last_holds_to_the_end():
    track = Readings(trace_of(kernels=[event("k", 0, 100)]), NameStyle.FULL)
    track.load(Progress())
    loaded = {
        lane.group.number: [(samples.events.span(index), value) for index, value in enumerate(samples.values)]
        for lane, samples in track.samples.items()
    }
    assert loaded == {0: [((10, 30), 1), ((30, 100), 3)], None: [((5, 100), 9)]}


@pytest.mark.parametrize(
    ("section", "lanes"),
    [
        (Section.DEVICE, [(0, "Clock, process PID", [1]), (1, "Clock, process PID", [2]), (0, "Clock", [3])]),
        (Section.PROCESS, [(0, "Clock, device 0", [1]), (0, "Clock, device 1", [2]), (7, "Clock, device 0", [3])]),
    ],
)
def test_each_process_has_its_own_lane_for_each_device(monkeypatch, section, lanes):
    rows = "(FROM (VALUES (0, 0, 10, 1), (0, 1, 20, 2), (7, 0, 30, 3)) AS readings(process, device, time_ns, hertz))"
    monkeypatch.setattr(Readings, "table", rows)
    monkeypatch.setattr(Readings, "section", section)
    track = Readings(trace_of(kernels=[event("k", 0, 100)]), NameStyle.FULL)
    track.load(Progress())
    pid = str(track.trace.query("SELECT pid FROM processes")[0][0])
    titles = {lane: lane.title.replace(f"process {pid}", "process PID") for lane in track.lanes}
    assert [(lane.group.number, titles[lane], track.samples[lane].values.tolist()) for lane in track.lanes] == lanes


def test_series_that_would_have_one_title_are_numbered(monkeypatch):
    rows = "(FROM (VALUES (0, 1, 10, 1), (0, 2, 20, 2)) AS readings(device, name_id, time_ns, hertz))"
    monkeypatch.setattr(Readings, "table", rows)
    track = Readings(trace_of(kernels=[event("k", 0, 100)]), NameStyle.FULL)
    track.load(Progress())
    assert [lane.title for lane in track.lanes] == ["Clock", "Clock (2)"]
