import pytest
from lined import LOADER, SAVE, LinedProgram, in_steps
from support import cudaprof_json
from traces import event, launched, launches, records, trace_of

from cudaprof.analysis.catalogue import GAPS
from cudaprof.analysis.gaps import search
from cudaprof.analysis.gaps.table import longest_gaps
from cudaprof.analysis.query.filtering import filtered
from cudaprof.reports.gaps import gaps_text
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace import arrays
from cudaprof.trace.filter import Filter, Span

MS = 10**6


def gaps_of(trace, **options):
    return longest_gaps(trace, NameStyle.FULL, Progress(), **options)


def step(program, number):
    with program.at(29, LOADER, 11):
        program.host(5000)
    with program.at(30):
        program.launch("first", 2000)
    with program.at(31):
        program.wait()
        program.host(30)
    with program.at(32):
        program.launch("second", 500)
        program.wait()
    with program.at(33):
        program.allocate(900)
    if number % 5 == 3:
        with program.at(50, SAVE):
            program.host(30_000)
    with program.at(34):
        program.launch("third", 500)


@pytest.fixture
def training():
    program = LinedProgram()
    with program.at(3):
        program.launch("fill", 10)
        program.host(500_000)
        program.launch("random", 10)
    return in_steps(step, program=program).trace({11: "time.sleep(0.005)"})


def test_each_gap_has_its_cause_and_line_and_the_longest_comes_first(training):
    rows = records(gaps_of(training).table, "cause", "line", "within", "next")
    assert list(dict.fromkeys(rows)) == [
        ("periodic", 50, "torch.save", "third"),
        ("host_gaps", 11, "a DataLoader", "first"),
        ("waits", 33, None, "third"),
        ("waits", 31, None, "second"),
    ]


def test_a_wait_that_began_long_before_its_gap_is_named():
    def running_ahead(program, number):
        with program.at(5):
            program.launch("first", 500)
            program.launch("second", 500)
        with program.at(6):
            program.wait()
        program.host(30)

    assert set(records(gaps_of(in_steps(running_ahead).trace()).table, "cause", "line")) == {("waits", 6)}


def test_start_up_is_counted_but_listed_only_on_request(training):
    assert gaps_of(training).left_out.longest_ns == pytest.approx(500 * MS, rel=0.01)
    assert records(gaps_of(training, with_start_up=True).table, "phase", "line")[0] == ("set-up", 3)


def test_a_row_leads_to_its_stretch_of_the_timeline(training):
    table = GAPS.build(training, NameStyle.FULL, Progress())
    span = GAPS.target(table, 0).span
    assert span.duration_ns == pytest.approx(30.9 * MS, rel=0.01)
    assert not len(training.query(f"FROM work WHERE end_ns > {span.start_ns} AND start_ns < {span.end_ns}"))


def test_a_span_picks_gaps_without_changing_them(training):
    longest = gaps_of(training).table.record(0)
    span = Span(longest["start_ns"] + MS, longest["start_ns"] + 2 * MS)
    assert gaps_of(filtered(training, Filter(span=span), Progress())).table.records() == [longest]


def test_work_that_a_filter_hides_is_no_gap(training):
    by_name = filtered(training, Filter(name="first"), Progress())
    assert gaps_of(by_name).table.records() == gaps_of(training).table.records()


def test_the_text_sums_up_the_gaps_that_repeat(training):
    gaps = gaps_of(training)
    lines = gaps_text(gaps, gaps.table.rows()[:1], None).splitlines()
    row = next(row for row, line in enumerate(lines) if "train.py:11" in line)
    assert lines[row].split()[0] == "19"
    assert lines[row + 1].endswith("> time.sleep(0.005)")


def test_a_long_kernel_on_another_stream_fills_gaps_even_across_pieces(monkeypatch):
    monkeypatch.setattr(search, "pieces", lambda length: arrays.pieces(length, 2))
    short = [launched(f"short{start}", 0, start * MS, (start + 1) * MS) for start in (1, 3, 5, 7, 20)]
    trace = trace_of(**launches(launched("long", 0, 0, 9 * MS, stream=8), *short))
    assert records(gaps_of(trace).table, "start_ns", "duration_ns", "cause", "file") == [
        (9 * MS, 11 * MS, "queued", None)
    ]


def test_without_launch_calls_the_cause_is_unknown():
    trace = trace_of(kernels=[event("a", 0, MS), event("b", 3 * MS, 4 * MS)])
    assert records(gaps_of(trace).table, "duration_ns", "cause", "line") == [(2 * MS, "unknown", None)]


def test_gaps_are_printed_for_scripts(mixed_sqlite):
    gaps = cudaprof_json("gaps", mixed_sqlite, "--start-up")["gaps"]
    assert gaps[0].keys() >= {"start_ns", "duration_ns", "cause", "file", "line"}
    assert gaps[0]["duration_ns"] == max(gap["duration_ns"] for gap in gaps)
