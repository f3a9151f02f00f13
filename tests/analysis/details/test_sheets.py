import pytest
from running import repeated
from traces import event, launched, launches, trace_of, user_line

from cudaprof.analysis.details.event_sheet import event_sheet
from cudaprof.analysis.details.gap_sheet import gap_sheet
from cudaprof.analysis.details.lookup import Lookup
from cudaprof.analysis.details.span_sheet import span_sheet
from cudaprof.analysis.details.stepping import next_step, steady_span
from cudaprof.analysis.gaps import single
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.locating import Event
from cudaprof.analysis.timeline.track import Details
from cudaprof.errors import CudaprofError
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.stacks import Frame, FrameKind

MM = [user_line(3), Frame(FrameKind.OPERATOR, "aten::mm")]
MM_BACKWARD = [*MM, Frame(FrameKind.BACKWARD, "MmBackward0")]


def sheet_of(trace, chosen):
    return event_sheet(Details("name"), chosen, Lookup(trace, NameStyle.FULL, Progress()))


def work_at(start_ns):
    return Event(EventKind.WORK, Span(start_ns, start_ns + 10), 0, device=0, stream=7)


def entries(sheet, title):
    (section,) = [section for section in sheet.sections if section.title == title]
    return section.entries


def values(sheet, title):
    return [tuple(cell.value for cell in entry.cells) for entry in entries(sheet, title)]


def test_the_backward_pass_undoes_the_last_forward_call_first():
    # The first call is an evaluation. Two steps follow, which each call the operator twice.
    stacks = [MM, MM, MM, MM_BACKWARD, MM_BACKWARD, MM, MM, MM_BACKWARD, MM_BACKWARD]
    pairs = [launched("gemm", 100 * n, 100 * n + 5, 100 * n + 15, stack=stack) for n, stack in enumerate(stacks)]
    trace = trace_of(**launches(*pairs))

    def twins(number):
        related = entries(sheet_of(trace, work_at(100 * number + 5)), "Related")
        return [entry.link.span.start_ns // 100 for entry in related if entry.cells[0].value != "Launch call"]

    assert [twins(number) for number in range(9)] == [[], [4], [3], [2], [1], [8], [7], [6], [5]]


def test_shapes_from_another_call_are_marked():
    pairs = [launched("gemm", at_ns, at_ns + 5, at_ns + 15, stack=MM) for at_ns in (10, 110)]
    call = event("aten::mm", 0, 50, shapes="[[2,3],[[4],[5]],[]]", types='["float32",null,null]')
    trace = trace_of(**launches(*pairs), operator_calls=[call])
    shapes = [values(sheet_of(trace, work_at(start_ns)), "Related")[1] for start_ns in (15, 115)]
    assert shapes == [("Shapes", "2×3 float32, [4, 5]"), ("First shapes", "2×3 float32, [4, 5]")]


@pytest.fixture
def ranged():
    """A thread without ranges launches within "step", and another thread within a range of its own."""
    pairs = [
        launched("a", 10, 1000, 1010, stack=[user_line(1)]),
        launched("b", 20, 1010, 1020, thread=2, stack=[user_line(1)]),
        launched("b", 30, 1020, 1030, thread=3),
    ]
    ranges = [event("step", 0, 100), event("step", 5, 15), event("own", 25, 35, thread=3)]
    return trace_of(**launches(*pairs), ranges=ranges)


def test_work_and_ranges_lead_to_each_other_as_in_the_table_of_ranges(ranged):
    step = entries(sheet_of(ranged, work_at(1010)), "Stack")[-1].link
    assert (step.name, step.span, step.thread) == ("step", Span(0, 100), 1)
    assert [entry.link for entry in entries(sheet_of(ranged, step), "Related")] == [None, work_at(1000), work_at(1010)]
    without_stack = sheet_of(ranged, work_at(1020))
    assert values(without_stack, "Stack") == [("Range", "own")]
    assert (without_stack.place, "cudaprof record" in without_stack.note) == (None, True)


def test_a_span_sums_up_the_parts_inside_it_and_counts_nested_ranges_once(ranged):
    sheet = span_sheet(ranged, Span(1005, 1025), "Span", NameStyle.FULL, Progress())
    assert values(sheet, "By kernel") == [("b", 15, 75, 2), ("a", 5, 25, 1)]
    assert values(sheet, "By range") == [("step", 15, 75, 2), ("own", 5, 25, 1)]
    assert values(sheet, "By line") == [("train.py:1", 15, 75, 2), ("(no line)", 5, 25, 1)]


@pytest.mark.parametrize("most_loaded", [10**6, 1])
def test_a_gap_without_stacks_tells_its_cause_and_the_range_that_the_host_was_in(monkeypatch, most_loaded):
    monkeypatch.setattr(single, "MOST_CALLS_LOADED", most_loaded)

    def step(program, number):
        program.launch("a")
        program.wait()
        with program.range("load"):
            program.host(5000)
        program.launch("b")

    trace = repeated(step, 10).trace()
    before, after = trace.query("FROM work ORDER BY start_ns LIMIT 2 OFFSET 10").to_pylist()
    sheet = gap_sheet(trace, Span(before["end_ns"], after["start_ns"]), NameStyle.FULL, Progress())
    assert sheet.title.endswith("Long host gaps")
    assert "The host was mostly in load." in sheet.note
    assert gap_sheet(trace, Span(before["end_ns"] + 1, after["start_ns"]), NameStyle.FULL, Progress()) is None


def test_a_wait_is_not_to_blame_for_a_gap_whose_next_work_was_queued():
    tables = launches(launched("a", 0, 1000, 500_000), launched("b", 10, 502_000, 600_000))
    tables["api_calls"].append(event("cudaDeviceSynchronize", 2000, 601_000))
    sheet = gap_sheet(trace_of(**tables), Span(500_000, 502_000), NameStyle.FULL, Progress())
    assert (sheet.title, "queued already" in sheet.note) == ("GPU idle for 2.00 µs: Launch cost", True)


def test_a_run_without_steps_says_so():
    with pytest.raises(CudaprofError, match="No repeating step"):
        steady_span(trace_of(**launches(launched("a", 0, 5, 10))), Progress())
    with pytest.raises(CudaprofError, match="No repeating step"):
        next_step(trace_of(**launches(launched("a", 0, 5, 10))), 0, True, Progress())
