"""Tracks that the product has never heard of are loaded, painted, searched and exported, from one declaration each."""

import json
from pathlib import Path

import numpy as np
import pytest
from plotting import details_of
from PySide6.QtCore import QPointF, Qt
from support import settle, show
from traces import HOPPER

import cudaprof
from cudaprof.analysis.timeline import timeline
from cudaprof.analysis.timeline.threads import ThreadTrack
from cudaprof.analysis.timeline.values import ValueTrack
from cudaprof.gui.plots.view import tooltip
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import DEVICE, FLOAT, NAME, THREAD, Field, Rows, StoredTable
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.writer import Process, ProcessWriter

TABLES = (
    StoredTable("power", "reading of a sensor", Rows.SAMPLES, (DEVICE, Field("watts", FLOAT, "The power drawn."))),
    StoredTable("heat", "reading of a sensor", Rows.SAMPLES, (DEVICE, NAME, Field("celsius", FLOAT, "How hot it is."))),
    StoredTable("locks", "wait for a lock", Rows.INTERVALS, (NAME, THREAD)),
)


class Power(ValueTrack):
    title = "Power"
    table = "power"
    value = "watts"
    symbol = "W"


class Heat(ValueTrack):
    title = "Heat"
    table = "heat"
    value = "celsius"


class Locks(ThreadTrack):
    title = "locks"
    table = "locks"
    category = "lock"


# A sample every microsecond, all of 200 W but for one spike and one dip.
SAMPLES = 100_000
SPIKE = 30_011
DIP = 70_003


def write_run(folder, progress):
    watts = np.full(SAMPLES, 200.0)
    watts[SPIKE] = 400
    watts[DIP] = 40
    with ProcessWriter(folder, Process("host", 1, 0, 0), [HOPPER]) as writer:
        kernel = {"name_id": writer.kernel_name("add"), "device": 0, "stream": 7}
        writer.add_rows("kernels", [kernel | {"start_ns": 0, "end_ns": 1000 * SAMPLES}])
        writer.add("power", {"time_ns": 1000 * np.arange(SAMPLES), "device": np.zeros(SAMPLES, int), "watts": watts})
        lock = {"name_id": writer.name("lock", "allocator lock"), "thread": 5}
        writer.add_rows("locks", [lock | {"start_ns": 10**7, "end_ns": 3 * 10**7}])
        return Manifest((writer.finish()[0],), tool="nsys")


def write_two_sensors(folder, progress):
    with ProcessWriter(folder, Process("host", 1, 0, 0), [HOPPER]) as writer:
        kernel = {"name_id": writer.kernel_name("add"), "device": 0, "stream": 7}
        writer.add_rows("kernels", [kernel | {"start_ns": 0, "end_ns": 4000}])
        sensors = [writer.name("sensor", name) for name in ("core", "memory")]
        columns = {"time_ns": [0, 1000, 2000, 3000], "device": [0] * 4, "name_id": sensors * 2}
        writer.add("heat", columns | {"celsius": [80.0, 30.0, 81.0, 31.0]})
        return Manifest((writer.finish()[0],), tool="nsys")


@pytest.fixture
def project(monkeypatch, request):
    for table in TABLES:
        monkeypatch.setitem(STORED_TABLES, table.name, table)
    monkeypatch.setattr(timeline, "TRACKS", [Power, Heat, Locks, *timeline.TRACKS])
    planned = Planned(new_session("made up", imported_from="nowhere"), getattr(request, "param", write_run))
    add_sessions(ProjectFile.named("p"), [planned], None, Progress())
    return "p.cpj"


@pytest.fixture
def window(project, open_window):
    return open_window(project)


@pytest.fixture
def pane(qtbot, window):
    return show(qtbot, window, "timeline")


def power_drawing(pane):
    return pane.figure.shelves[0].drawings[-1]


def test_their_lanes_stand_with_their_device_or_thread(pane):
    titles = [[drawing.title_lines for drawing in shelf.drawings] for shelf in pane.figure.shelves]
    assert titles == [[["GPU busy"], ["Stream 7"], ["Power", "0 W to 400 W"]], [["Thread 5 locks"]]]


def test_no_spike_and_no_dip_is_lost_among_the_samples_of_a_pixel(pane):
    drawing = power_drawing(pane)
    row = pane.figure.row_rect(drawing.lane, 0)
    image = pane.view.drawing.grab().toImage()

    def solid_at(watts):
        """The samples over which a solid pixel stands at this value's height."""
        y = round(row.bottom() - watts / 400 * row.height())
        solid = [x for x in range(int(row.left()), int(row.right())) if image.pixel(x, y) & 0xFFFFFF == drawing.colour]
        return [pane.figure.chart.value_at(x) / 1000 for x in solid]

    samples_in_pixel = SAMPLES / row.width()
    assert solid_at(380) == [pytest.approx(SPIKE, abs=2 * samples_in_pixel)]
    assert solid_at(80) == [pytest.approx(DIP, abs=2 * samples_in_pixel)]


def test_a_value_is_shown_on_hover_and_in_the_details(qtbot, pane):
    pane.navigation.show_stretch(1000 * (DIP - 2), 1000 * (DIP + 3))
    middle_y = pane.figure.row_rect(power_drawing(pane).lane, 0).center().y()
    before_dip = QPointF(pane.figure.chart.x_of(1000 * DIP - 100), middle_y)
    in_dip = QPointF(pane.figure.chart.x_of(1000 * DIP + 900), middle_y)
    assert dict(pane.view.hit(before_dip).facts)["Value"] == "200 W"
    assert "Value&nbsp;&nbsp;</td><td>40 W" in tooltip(pane.view.hit(in_dip))
    qtbot.mouseClick(pane.view.drawing, Qt.MouseButton.LeftButton, pos=in_dip.toPoint())
    assert pane.details.sheet.title == "Power"
    assert [": ".join(fact) for fact in details_of(pane, "Facts")] == [
        "Value: 40 W",
        "From: 0.070003 s",
        "For: 1.00 µs",
        "Minimum: 40 W",
        "Maximum: 400 W",
    ]


@pytest.mark.parametrize(
    ("text", "name", "span"),
    [("pow", "Power", Span(1000 * SPIKE, 1000 * SPIKE + 1000)), ("lock", "allocator lock", Span(10**7, 3 * 10**7))],
)
def test_a_search_finds_an_interval_and_the_peak_of_a_value(pane, text, name, span):
    pane.words.setText(text)
    pane.step()
    assert (pane.count.text(), pane.details.sheet.title, pane.figure.selected.span) == ("1 match", name, span)


def test_a_value_track_obeys_the_filter(qtbot, window, pane):
    window.view.filter_bar.narrow(span=Span(1000 * DIP + 500, 1000 * DIP + 2500))
    settle(qtbot, window)
    assert power_drawing(pane).samples.values.tolist() == [40, 200, 200]


def test_values_are_exported_as_counter_events_and_intervals_as_slices(project):
    cudaprof.open(project).export("trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    counters = [event for event in events if event["ph"] == "C"]
    spike = counters[SPIKE]
    assert len(counters) == SAMPLES
    assert (spike["name"], spike["ts"], spike["args"]) == ("Power", SPIKE, {"value": 400})
    assert processes[spike["pid"]] == "Device 0: H200"
    (lock,) = (event for event in events if event.get("cat") == "lock")
    assert (lock["ph"], lock["name"], lock["ts"], lock["dur"]) == ("X", "allocator lock", 10_000, 20_000)


@pytest.mark.parametrize("project", [write_two_sensors], indirect=True)
def test_each_sensor_has_its_own_lane_match_and_exported_counter(project, pane):
    drawings = pane.figure.shelves[0].drawings[-2:]
    drawn = {drawing.lane.title: drawing.samples.values.tolist() for drawing in drawings}
    assert drawn == {"Heat: core": [80, 81], "Heat: memory": [30, 31]}

    pane.words.setText("memory")
    pane.step()
    assert (pane.count.text(), pane.details.sheet.title) == ("1 match", "Heat: memory")
    assert pane.figure.selected.span == Span(3000, 4000)

    cudaprof.open(project).export("trace.json")
    exported = {}
    for event in json.loads(Path("trace.json").read_text())["traceEvents"]:
        if event["ph"] == "C":
            exported.setdefault(event["name"], []).append(event["args"]["value"])
    assert exported == drawn
