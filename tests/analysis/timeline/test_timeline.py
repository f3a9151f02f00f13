from dataclasses import astuple

import pytest
from traces import event, items_of, launched, launches, trace_of, user_line

from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.launches import Launches
from cudaprof.analysis.timeline.losses import find_losses
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.timeline import TRACKS, load_timeline
from cudaprof.analysis.timeline.width import width_lanes
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Problem


@pytest.fixture
def trace():
    work = launches(
        launched("add", 10, 100, 200),
        launched("mul", 20, 150, 300, stream=8, thread=2),
        launched("add", 30, 500, 530),
        launched("lost", 40, None, None),
    )
    return trace_of(ranges=[event("step", 0, 50), event("adding", 5, 15)], **work)


def timeline_of(trace):
    return load_timeline(trace, NameStyle.FULL, Progress())


def test_lanes_stand_by_device_and_stream_then_by_process_and_thread(trace):
    device, process = timeline_of(trace).groups
    assert (device.title, [lane.title for lane in device.lanes]) == (
        "Device 0: H200",
        ["GPU busy", "Stream 7", "Stream 8", "Times lost"],
    )
    assert [(lane.title, len(lane.rows)) for lane in process.lanes] == [
        ("Thread 1 NVTX", 2),
        ("Thread 1 API", 1),
        ("Thread 2 API", 1),
    ]


def test_a_lane_carries_the_name_of_its_thread():
    work = launches(launched("add", 10, 100, 200), launched("mul", 20, 150, 300, thread=2))
    _, process = timeline_of(trace_of(**work, threads=[{"thread": 2, "name": "pt_autograd_0"}])).groups
    assert [lane.title for lane in process.lanes] == ["Thread 1 API", "pt_autograd_0 2 API"]


def test_a_stack_or_a_line_leads_to_its_work():
    lines = [3, 9, 3]
    pairs = [launched("add", 10 * n, 100 * n, 100 * n + 50, stack=[user_line(line)]) for n, line in enumerate(lines)]
    trace = trace_of(**launches(*pairs))
    timeline = timeline_of(trace)
    stack_ids = trace.query("SELECT stack_id FROM kernels ORDER BY start_ns")[0].to_pylist()
    matches = timeline.find(Target(EventKind.CODE, {"name": "train.py:3"}, stack_ids=frozenset(stack_ids[:1])))
    assert (matches.count, matches.step(1, forwards=True).span) == (2, Span(200, 250))
    assert timeline.find(Target(EventKind.CODE, {"name": "train.py:9"}, file=user_line(9).file, line=9)).count == 1


def test_work_leads_to_its_launch_call_and_back(trace):
    timeline = timeline_of(trace)
    links = Launches(timeline)
    work = timeline.track(GpuWork).item_of_call(1)
    (call,) = links.linked_to(work, 9)
    assert (call.lane.title, call.span, links.linked_to(call, 9)) == ("Thread 2 API", Span(20, 21), [work])


@pytest.mark.parametrize(("forwards", "starts"), [(True, [5, 100, 500, 5]), (False, [500, 100, 5, 500])])
def test_a_search_steps_through_all_kinds_of_event_and_wraps(trace, forwards, starts):
    matches, at, seen = timeline_of(trace).search("ADD"), 0, []
    for _ in starts:
        at = matches.step(at, forwards)
        seen.append(at.span.start_ns)
    assert (matches.count, seen) == (3, starts)


def test_a_loss_is_placed_only_when_its_place_is_known(trace):
    problems = [Problem("cut_short", "a", True), Problem("dropped_records", "b", True), Problem("signal", "c")]
    found = [(loss.span, loss.placed) for loss in find_losses(trace, problems, 900, Progress())]
    assert found == [(Span(530, 900), True), (Span(0, 530), False)]


def test_the_width_plot_packs_calls_or_leaves_them_at_their_times(trace):
    def spans_in(lane):
        return [astuple(item.span) for item in items_of(lane)]

    def spans(in_order, split, with_cpu=False):
        parts = width_lanes(trace, in_order, split, with_cpu, Progress())
        return [[spans_in(lane) for lane in (part.gpu, part.cpu) if lane] for part in parts]

    assert spans(False, "stream") == [[[(100, 200), (500, 530)]], [[(150, 300)]]]
    assert spans(True, "none") == [[[(0, 100), (100, 250), (250, 280)]]]
    assert spans(True, "device", with_cpu=True) == [
        [[(0, 100), (101, 251), (252, 282)], [(0, 101), (101, 252), (252, 283)]]
    ]


def test_work_of_an_unknown_device_is_called_so_even_if_its_times_were_lost():
    trace = trace_of(**launches(launched("k", 10, 20, 30, device=None), launched("k", 40, None, None, device=None)))
    device = timeline_of(trace).groups[0]
    assert device.title == "Unknown device"
    assert [lane.title for lane in device.lanes] == ["GPU busy", "Stream 7", "Times lost"]
    (part,) = width_lanes(trace, False, "device", False, Progress())
    assert part.gpu.title == "Unknown device"


def test_the_order_of_the_declarations_does_not_matter(trace, monkeypatch):
    titles = [lane.title for lane in timeline_of(trace).lanes]
    monkeypatch.setattr("cudaprof.analysis.timeline.timeline.TRACKS", TRACKS[::-1])
    assert [lane.title for lane in timeline_of(trace).lanes] == titles
