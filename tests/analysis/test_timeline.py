from itertools import pairwise

import pytest
from traces import event, launched, launches, trace_of

from cudaprof.analysis.calls.series import durations, width_lanes
from cudaprof.analysis.timeline.lanes import EventKind, load_timeline
from cudaprof.analysis.timeline.losses import losses
from cudaprof.analysis.timeline.search import by_text
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Problem
from cudaprof.trace.names import NameStyle


@pytest.fixture
def trace():
    work = launches(
        launched("add", 10, 100, 200),
        launched("mul", 20, 150, 300, stream=8, thread=2),
        launched("add", 30, 500, 530),
        launched("lost", 40, None, None),
    )
    return trace_of(ranges=[event("step", 0, 50), event("adding", 5, 15)], **work)


def test_lanes_stand_by_device_and_stream_then_by_process_and_thread(trace):
    device, process = load_timeline(trace, Progress()).groups
    assert (device.title, [lane.title for lane in device.lanes]) == (
        "Device 0: H200",
        ["GPU busy", "Stream 7", "Stream 8", "Times lost"],
    )
    assert [(lane.title, len(lane.rows)) for lane in process.lanes] == [
        ("Thread 1 NVTX", 2),
        ("Thread 1 API", 1),
        ("Thread 2 API", 1),
    ]


def test_work_leads_to_its_launch_call_and_back(trace):
    timeline = load_timeline(trace, Progress())
    call = timeline.launch_of(work := timeline.work_item(1))
    assert (call.lane.title, call.span, timeline.launched_by(call, 9)) == ("Thread 2 API", Span(20, 21), [work])


@pytest.mark.parametrize(("forwards", "starts"), [(True, [5, 100, 500, 5]), (False, [500, 100, 5, 500])])
def test_a_search_steps_through_all_kinds_of_event_and_wraps(trace, forwards, starts):
    matches, at, seen = by_text(trace, load_timeline(trace, Progress()), "ADD"), 0, []
    for _ in starts:
        at = matches.step(at, forwards)
        seen.append(at.span.start_ns)
    assert (matches.count, seen) == (3, starts)


def test_a_loss_is_placed_only_when_its_place_is_known(trace):
    problems = [Problem("cut_short", "a", True), Problem("dropped_records", "b", True), Problem("signal", "c")]
    found = [(loss.span, loss.placed) for loss in losses(trace, problems, 900, Progress())]
    assert found == [(Span(530, 900), True), (Span(0, 530), False)]


def test_the_width_plot_packs_calls_or_leaves_them_at_their_times(trace):
    def spans(in_order, split, with_cpu=False):
        parts = width_lanes(trace, in_order, split, with_cpu, Progress())
        assert all(lane.kind is EventKind.WORK for part in parts for lane in part)
        return [
            [sorted(lane.events.span(n) for row in lane.rows for n in row.members) for lane in part] for part in parts
        ]

    assert spans(False, "stream") == [[[(100, 200), (500, 530)]], [[(150, 300)]]]
    assert spans(True, "none") == [[[(0, 100), (100, 250), (250, 280)]]]
    assert spans(True, "device", with_cpu=True) == [
        [[(0, 100), (101, 251), (252, 282)], [(0, 101), (101, 252), (252, 283)]]
    ]


@pytest.mark.parametrize("lengths", [[32], [64, 64], [32, 64, 96, 320], [5, 70, 900_000], [0, 0, 9]])
def test_a_histogram_counts_every_call_once(lengths):
    trace = trace_of(kernels=[event("k", n * 10**6, n * 10**6 + length) for n, length in enumerate(lengths)])
    edges, counts, _ = durations(trace, NameStyle.FULL, "k", Progress()).histogram()
    assert counts.tolist() == [sum(a <= n < b for n in lengths) for a, b in pairwise(edges)]
    assert counts.sum() == len(lengths)
