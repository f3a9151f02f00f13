import pytest
from traces import HOPPER, event, launched, launches, process, records, trace_of

from cudaprof.analysis.catalogue import TABLES, table_kind
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.summary.overview import device_times
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.writer import Device

DEVICES = (HOPPER, Device(1, 1, "second", "H200", 9, 0), Device(2, 2, "third", "H200", 9, 0))


@pytest.fixture
def trace():
    work = launches(
        launched("void add<float>()", 10, 100, 200),
        launched("void add<int>()", 20, 150, 300, stream=8),
        launched("mul", 30, 500, 600, device=1),
    )
    copies = [event("HtoD", 250, 400, bytes=8)]
    return trace_of(process(devices=DEVICES, memcopies=copies, ranges=[event("it's", 15, 35)], **work))


def table(trace, key, wanted):
    return table_kind(key).build(filtered(trace, wanted, Progress()), NameStyle.SUFFIX, Progress())


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        (Filter(), "add_0 add_1 memcpy HtoD mul"),
        (Filter(span=Span(200, 500)), "add_1 memcpy HtoD"),
        (Filter(device=1), "mul"),
        (Filter(stream=8), "add_1"),
        (Filter(name="ADD float"), "add_0"),
        (Filter(name='"add"'), "add_0 add_1"),
        (Filter(name="htod"), "memcpy HtoD"),
        (Filter(nvtx_range="it's"), "add_1 mul"),
        (Filter(nvtx_range="it's", device=0), "add_1"),
        (Filter(name="'); DROP VIEW kernels; --"), ""),
        (Filter(pid=0), ""),
    ],
)
def test_every_table_of_work_obeys(trace, wanted, names):
    for key in ("summary", "calls"):
        assert " ".join(sorted(name for (name,) in records(table(trace, key, wanted), "name"))) == names
    assert all(table(trace, kind.key, wanted).rows() is not None for kind in TABLES)


def test_launch_calls_and_ranges_follow_the_work_that_is_kept(trace):
    assert records(table(trace, "api", Filter(device=0)), "calls") == [(2,)]
    assert records(table(trace, "ranges", Filter(device=1)), "kernels", "kernel_ns") == [(1, 100)]


def test_a_devices_time_counts_overlap_once_and_adds_up_to_the_span(trace):
    def times(wanted):
        found = device_times(filtered(trace, wanted, Progress()), Progress())
        return found.span, [(d.kernel_ns, d.copy_ns, d.hidden_ns, d.idle_ns) for d in found.devices if d.used]

    assert times(Filter()) == (Span(100, 600), [(200, 100, 0, 200), (100, 0, 0, 400)])
    assert times(Filter(span=Span(280, 450))) == (Span(280, 450), [(20, 100, 0, 50)])
    assert times(Filter(name="float")) == (Span(100, 600), [(100, 0, 200, 200)])
    assert times(Filter(span=Span(450, 9999))) == (Span(450, 600), [(100, 0, 0, 50)])


def test_a_range_holds_the_launches_of_other_threads_unless_they_are_in_a_range_of_their_own():
    ranges = [event("backward", 10, 50), event("load", 20, 30, thread=2), event("backward", 60, 70, thread=2)]
    launch_times = {"own": (15, 1), "helper": (16, 3), "loading": (25, 2), "between": (35, 2), "late": (55, 1)}
    launch_times |= {"second": (65, 2), "at its end": (70, 2)}
    pairs = [launched(name, at, at + 100, at + 101, thread=thread) for name, (at, thread) in launch_times.items()]
    trace = trace_of(process(ranges=ranges, **launches(*pairs)), process(**launches(launched("apart", 15, 20, 21))))
    kept = records(table(trace, "calls", Filter(nvtx_range="backward")), "name")
    assert [name for (name,) in kept] == ["own", "helper", "between", "second"]


def test_a_range_without_gpu_work_is_still_found_with_its_parent_and_children():
    ranges = [event("step", 0, 90), event("io", 10, 50), event("read", 20, 30), event("other", 60, 70)]
    found = table(trace_of(ranges=ranges), "ranges", Filter(nvtx_range="io"))
    assert records(found, "name") == [("step",), ("io",), ("read",)]
