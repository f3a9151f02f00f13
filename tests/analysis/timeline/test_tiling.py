"""A timeline in many tiles must tell what the same timeline in one tile does."""

import io
import json
import weakref

import numpy as np
import pytest
from traces import event, items_of, launched, launches, process

from cudaprof.analysis.events.rows import NOTHING
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.timeline import sketched, sketches, tiling
from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.launches import Launches
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.analysis.timeline.work_tiles import WorkTrack
from cudaprof.project.stored_results import StoredResults
from cudaprof.reports.chrome import write_chrome
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.files import PUBLIC
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.trace import Trace

FILTERS = [Filter(), Filter(name="add"), Filter(stream=8), Filter(span=Span(900, 5200)), Filter(nvtx_range="step")]


def made_up_process(folder, origin_ns):
    random = np.random.default_rng(origin_ns)
    pairs = []
    for number in range(60):
        start_ns = 100 * number + 250
        name = "late" if number == 57 else random.choice(["add", "mul"]).item()
        end_ns = start_ns + int(random.integers(0, 100))
        pairs.append(launched(name, 100 * number, start_ns, end_ns, stream=7 + number % 2, thread=1 + number % 3))
    pairs.append(launched("long", 5, 300, 5000, stream=9))
    steps = [event("step", 200 * number, 200 * number + 150) for number in range(30)]
    copies = [event("HtoD", 1000 * number + 250, 1000 * number + 280, stream=10) for number in range(6)]
    ranges = [event("never closed", 0, None), event("epoch", 0, 4190), *steps]
    return process(origin_ns=origin_ns, folder=folder, ranges=ranges, memcopies=copies, **launches(*pairs))


@pytest.fixture
def open_trace(tmp_path, monkeypatch):
    """Gives a function that opens two processes with different clocks, in one tile or in many."""
    processes = [made_up_process(tmp_path, origin_ns) for origin_ns in (0, 1030)]
    monkeypatch.setattr(sketches, "GRAINS", 4)
    monkeypatch.setattr(sketched, "_SPARE_TILES", 30)  # Only to keep the tests quick.

    def opened(in_tiles, wanted=FILTERS[0]):
        monkeypatch.setattr(tiling, "EVENTS_IN_TILE", 22 if in_tiles else 10**6)
        return filtered(Trace(tmp_path, processes), wanted, Progress())

    return opened


@pytest.fixture
def read_spans(monkeypatch):
    """Lists the tiles of GPU work that are read to be sketched."""
    spans = []
    read = WorkTrack.read_to_sketch
    monkeypatch.setattr(WorkTrack, "read_to_sketch", lambda *args: spans.extend(args[1]) or read(*args))
    return spans


def timeline_of(trace):
    return load_timeline(trace, NameStyle.FULL, Progress())


def told(timeline, item):
    return item.lane.title, item.row, item.span, timeline.describe(item)


def walk(timeline, text, forwards):
    matches = timeline.search(text)
    item = 2000
    return [told(timeline, item := matches.step(item, forwards)) for _ in range(matches.count + 1)]


@pytest.mark.parametrize("wanted", FILTERS, ids=str)
def test_tiles_hold_the_same_events_with_the_same_facts(open_trace, wanted):
    def contents(timeline):
        return [
            (lane.title, len(lane.rows), lane.extent, [(item.span, item.key) for item in items_of(lane)])
            for lane in timeline.lanes
        ]

    whole = timeline_of(open_trace(False, wanted))
    tiled = timeline_of(open_trace(True, wanted))
    assert (whole.is_in_memory, tiled.is_in_memory) == (True, False)

    for timeline in (whole, tiled):
        del timeline.lanes[0]  # Which events "GPU busy" merges depends on the tiles.
    assert contents(tiled) == contents(whole)
    calls = range(0, whole.track(GpuWork).names.event_count_of_key.sum(), 23)
    assert [told(tiled, tiled.track(GpuWork).item_of_call(call)) for call in calls] == [
        told(whole, whole.track(GpuWork).item_of_call(call)) for call in calls
    ]


@pytest.mark.parametrize(("text", "forwards"), [("lo", True), ("late", False), ("step", True), ("memcpy", False)])
def test_a_search_steps_through_the_same_matches(open_trace, text, forwards):
    assert walk(timeline_of(open_trace(True)), text, forwards) == walk(timeline_of(open_trace(False)), text, forwards)


def test_a_filter_shows_the_same_whether_or_not_the_whole_run_is_sketched(open_trace, read_spans):
    def shown(trace):
        timeline = timeline_of(trace)
        edges_ns = np.array([0, 10_000])
        lanes = [(lane.title, lane.extent, [row.sample(edges_ns) for row in lane.rows]) for lane in timeline.lanes]
        rows = [(title, extent, [round(bins.covered[0], 9) for bins in rows]) for title, extent, rows in lanes]
        names = timeline.track(GpuWork).names
        return rows, names.text_of_key.tolist(), names.event_count_of_key.tolist()

    whole = open_trace(True)
    unfiltered = shown(whole)
    pid = whole.query("SELECT max(pid) FROM processes")[0][0].as_py()
    # Both processes have stream 8, so only its events tell when it keeps the device busy.
    for wanted, is_read in ((Filter(stream=8, pid=pid), False), (Filter(device=0), False), (Filter(stream=8), True)):
        expected = shown(open_trace(True, wanted))
        read_spans.clear()
        assert (shown(filtered(whole, wanted, Progress())), bool(read_spans)) == (expected, is_read)
    assert shown(filtered(whole, Filter(), Progress())) == unfiltered


def test_launches_are_linked_across_tiles(open_trace):
    timeline = timeline_of(open_trace(True))
    links = Launches(timeline)
    for work in list(items_of(timeline.track(GpuWork).lanes[0]))[::8]:
        (call,) = links.linked_to(work, 9)
        assert (work.span.start_ns - call.span.start_ns, links.linked_to(call, 9)) == (250, [work])


@pytest.mark.parametrize("column_ns", [0.5, 7])
def test_a_view_is_a_placeholder_until_its_tiles_are_read_and_then_exact(open_trace, column_ns):
    whole = timeline_of(open_trace(False))
    tiled = timeline_of(open_trace(True))
    edges_ns = np.arange(1200, 3600, column_ns).astype(np.int64)
    if column_ns < 1:
        assert tiled.lanes[0].rows[0].sample(edges_ns).is_placeholder.any()
    for exact_lane, lane in zip(whole.lanes, tiled.lanes, strict=True):
        for number in lane.tiles.lacking(edges_ns):
            lane.tiles.get(number)
        for exact_row, row in zip(exact_lane.rows, lane.rows, strict=True):
            exact = exact_row.sample(edges_ns)
            bins = row.sample(edges_ns)
            has_event = exact.events != NOTHING
            assert np.allclose(bins.covered, exact.covered)
            assert bins.is_placeholder is None or not bins.is_placeholder.any()
            if lane.title != "GPU busy":
                assert (bins.events != NOTHING).tolist() == has_event.tolist()
                assert bins.keys[has_event].tolist() == exact.keys[has_event].tolist()


def test_from_afar_each_row_is_as_busy_as_its_events(open_trace):
    edges_ns = np.array([0, 10_000])
    covered = [
        [row.sample(edges_ns).covered[0] for lane in timeline_of(open_trace(in_tiles)).lanes for row in lane.rows]
        for in_tiles in (True, False)
    ]
    assert covered[0] == pytest.approx(covered[1])


def test_pointing_at_a_long_event_gives_one_item_wherever_it_is(open_trace):
    timeline = timeline_of(open_trace(True))
    lane = next(lane for lane in timeline.lanes if lane.title.startswith("Stream 9"))
    assert lane.item_within(0, 4900, 4901) == lane.item_within(0, 310, 311) == next(items_of(lane))


def test_few_tiles_are_kept_and_they_go_with_the_trace(open_trace, monkeypatch):
    monkeypatch.setattr(sketched, "_SPARE_TILES", 1)
    trace = open_trace(True)
    tiles = timeline_of(trace).lanes[0].tiles
    read = [weakref.ref(tiles.get(number)) for number in range(len(tiles))]
    assert [tile() is not None for tile in read] == [False] * (len(read) - 2) + [True, True]
    del trace, tiles
    assert read[-1]() is None


def test_the_chrome_export_has_the_same_events(open_trace):
    def exported(trace):
        write_chrome(trace, file := io.BytesIO(), Progress())
        return sorted(map(json.dumps, json.loads(file.getvalue())["traceEvents"]))

    assert exported(open_trace(True)) == exported(open_trace(False))


def test_stored_sketches_spare_the_reading_unless_they_are_stale_or_damaged(open_trace, read_spans, tmp_path):
    path = tmp_path / "results.zip"

    def opened(stamp):
        trace = open_trace(True)
        trace.store = StoredResults(path, stamp, PUBLIC)
        read_spans.clear()
        timeline = timeline_of(trace)
        return bool(read_spans), [(lane.title, lane.extent) for lane in timeline.lanes], walk(timeline, "late", True)

    has_read, *shown = opened(b"1")
    assert (has_read, opened(b"1"), opened(b"2")) == (True, (False, *shown), (True, *shown))
    path.write_bytes(path.read_bytes().replace(b"grain_ns", b"grain_us"))
    assert (opened(b"2"), opened(b"2")) == ((True, *shown), (False, *shown))
