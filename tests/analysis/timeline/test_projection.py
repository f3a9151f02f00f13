import io
import json

import pytest
from traces import event, launched, launches, trace_of

from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.timeline.lanes import GroupKey, Item, Section
from cudaprof.analysis.timeline.projection import excerpt
from cudaprof.analysis.timeline.projection.tracks import project
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.reports.chrome import write_chrome
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.stacks import Frame, FrameKind

AUTOGRAD = 2
BACKWARD = Frame(FrameKind.BACKWARD, "AddmmBackward0")
# The GPU runs each piece of work this long after its launch, for 5 ns.
LAG_NS = 1000


def work(at_ns, *modules, name="k", then=(), **fields):
    stack = [*(Frame(FrameKind.MODULE, module) for module in modules), *then]
    return launched(name, at_ns, at_ns + LAG_NS, at_ns + LAG_NS + 5, **fields, **({"stack": stack} if stack else {}))


def backward(at_ns, *modules):
    return work(at_ns, *modules, then=[BACKWARD], thread=AUTOGRAD)


def projection_of(trace, view=excerpt.ALL_TIME):
    return project(trace, NameStyle.FULL, view, [GroupKey(Section.DEVICE, 0)], Progress())


def items_of(lane, row):
    return [Item(lane, lane.tiles.get(0), index) for index in lane.rows[row].members]


def rows_of(trace):
    """By lane: the rows, with the name of each span and the launches of its first and last work."""
    return {
        (lane.group.number, lane.title): [
            [
                (track.names.text(item.key), item.span.start_ns - LAG_NS, item.span.end_ns - LAG_NS - 5)
                for item in items_of(lane, row)
            ]
            for row in range(len(lane.rows))
        ]
        for track in projection_of(trace).tracks
        for lane in track.lanes
    }


def test_a_range_spans_its_work_even_if_another_thread_launched_that():
    ranges = [event("step", 0, 100), event("forward", 5, 25), event("backward", 30, 60), event("logging", 70, 80)]
    trace = trace_of(ranges=ranges, **launches(work(10), work(20), work(40, thread=2), work(50, thread=2), work(200)))
    assert rows_of(trace) == {(0, "Ranges"): [[("step", 10, 50)], [("forward", 10, 20), ("backward", 40, 50)]]}
    (track,) = projection_of(trace).tracks
    facts = dict(track.describe(items_of(track.lanes[0], 0)[0]).facts)
    assert (facts["Duration on the GPU"], facts["Time of its work"], facts["Pieces of work"]) == ("45 ns", "20 ns", "4")


def test_a_threads_own_range_keeps_its_work_and_an_unclosed_range_has_all_that_follows():
    ranges = [event("main", 0, None), event("loader", 25, 35, thread=2), event("aten::add", 5, 15, style="operator")]
    trace = trace_of(ranges=ranges, **launches(work(10), work(20), work(30, thread=2)))
    assert rows_of(trace) == {(0, "Ranges"): [[("main", 10, 20), ("loader", 30, 30)]]}


def step(at_ns):
    return [
        work(at_ns, "Net", "body", "body.a"),
        work(at_ns + 10, name="prefetch", thread=3),
        work(at_ns + 20, "Net", "body", "body.b"),
        backward(at_ns + 30, "Net", "body", "body.b"),
        backward(at_ns + 40),
        backward(at_ns + 50, "Net", "body", "body.a"),
        work(at_ns + 60, name="adam"),
    ]


def test_modules_nest_in_their_pass_which_no_other_thread_cuts():
    passes, models, bodies, layers = rows_of(trace_of(**launches(*step(0), *step(100))))[0, "Modules"]
    assert passes == [("forward", 0, 20), ("backward", 30, 50), ("forward", 100, 120), ("backward", 130, 150)]
    assert models == [("Net", first, last) for _, first, last in passes]
    assert bodies == [("body", first, last) for _, first, last in passes]
    assert layers[:4] == [("a", 0, 0), ("b", 20, 20), ("b", 30, 30), ("a", 50, 50)]


def test_modules_are_found_by_their_whole_names_and_exported_under_them():
    trace = trace_of(**launches(*step(0), *step(100)))
    timeline = load_timeline(trace, NameStyle.FULL, Progress()).joined(projection_of(trace).tracks)
    matches = timeline.search("body.b")
    assert (matches.count, timeline.search("forward").count) == (4, 0)
    assert matches.step(LAG_NS + 25, forwards=True).span == Span(LAG_NS + 30, LAG_NS + 35)

    write_chrome(trace, file := io.BytesIO(), Progress())
    projected = [event for event in json.loads(file.getvalue())["traceEvents"] if event.get("cat") == "projected"]
    assert [event["ts"] for event in projected if event["name"] == "body.b"] == [1.02, 1.03, 1.12, 1.13]


def test_a_checkpointed_module_is_not_nested_in_itself():
    again = [BACKWARD, Frame(FrameKind.MODULE, "block")]
    trace = trace_of(**launches(work(0, "Net", "block", then=again, thread=AUTOGRAD)))
    assert rows_of(trace)[0, "Modules"] == [[("backward", 0, 0)], [("Net", 0, 0)], [("block", 0, 0)]]


def test_without_stacks_autograds_thread_shows_the_backward_pass():
    pairs = [work(at_ns, thread=thread) for at_ns, thread in ((0, 1), (10, 2), (20, 2), (30, 1), (40, 2))]
    trace = trace_of(threads=[{"thread": AUTOGRAD, "name": "pt_autograd_0"}], **launches(*pairs))
    assert rows_of(trace) == {(0, "Backward pass"): [[("backward", 10, 20), ("backward", 40, 40)]]}


def test_a_filter_hides_spans_but_neither_shortens_nor_joins_them():
    pairs = [work(0, "Net", name="relu"), work(10, "Net"), work(20), work(30, "Net", name="relu"), work(40)]
    trace = filtered(trace_of(**launches(*pairs, work(50, "Net"))), Filter(name="relu"), Progress())
    assert rows_of(trace)[0, "Modules"][1] == [("Net", 0, 10), ("Net", 30, 30)]


def test_a_run_without_ranges_and_modules_gets_no_lanes():
    assert rows_of(trace_of(**launches(work(0)))) == {}


@pytest.fixture
def long_run(monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_WORK", 30)
    ranges = [event("epoch", 0, 2000), *(event("step", at_ns, at_ns + 90) for at_ns in range(0, 2000, 100))]
    return trace_of(ranges=ranges, **launches(*(pair for at_ns in range(0, 2000, 100) for pair in step(at_ns))))


def test_too_much_work_in_view_is_projected_only_after_zooming_in(long_run):
    projection = projection_of(long_run, Span(1000, 2000))
    assert [(lane.title, len(lane.rows)) for track in projection.tracks for lane in track.lanes] == [
        ("Ranges", 0),
        ("Modules", 0),
    ]
    assert (projection.serves(Span(900, 2100)), projection.serves(Span(1100, 2000))) == (True, False)


def test_a_span_that_reaches_beyond_the_projected_stretch_tells_only_lower_bounds(long_run):
    projection = projection_of(long_run, Span(2000, 2100))
    assert (projection.serves(Span(1990, 2110)), projection.serves(Span(2500, 2600))) == (True, False)
    ranges = projection.tracks[0]
    (epoch,) = items_of(ranges.lanes[0], 0)
    (shown_step,) = (item for item in items_of(ranges.lanes[0], 1) if item.span.start_ns == 2000)
    assert all(value.startswith("at least") for _, value in ranges.describe(epoch).facts)
    assert dict(ranges.describe(shown_step).facts)["Pieces of work"] == "7"


def test_a_run_that_is_projected_in_parts_has_none_of_them_searched_or_exported(long_run):
    assert not any(track.is_searched for track in projection_of(long_run, Span(LAG_NS, LAG_NS + 50)).tracks)
    write_chrome(long_run, file := io.BytesIO(), Progress())
    assert b"projected" not in file.getvalue()
