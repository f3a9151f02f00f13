from traces import HOPPER, event, process, records, trace_of

from cudaprof.analysis.catalogue import table_kind
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.writer import Device


def table(trace, key, style=NameStyle.FULL):
    return table_kind(key).build(trace, style, Progress())


def test_the_summary_counts_untimed_calls_but_not_their_time():
    kernels = [event("a", 0, 10), event("a", 10, 30), event("a", 30, 120), event("a", None, None), event("b", 0, 30)]
    summary = table(trace_of(kernels=kernels, memcopies=[event("HtoD", 0, 50, bytes=8)]), "summary")
    keys = ("name", "calls", "untimed_calls", "total_ns", "mean_ns", "median_ns", "min_ns", "max_ns", "share_percent")
    assert records(summary, *keys) == [
        ("a", 4, 1, 120, 40, 20, 10, 90, 60),
        ("memcpy HtoD", 1, 0, 50, 50, 50, 50, 50, 25),
        ("b", 1, 0, 30, 30, 30, 30, 30, 15),
    ]


def test_cpu_time_is_the_call_and_the_gpu_time_after_it_whatever_the_call_is_named():
    calls = [
        event("cudaMemcpy", start, end, correlation=n) for n, start, end in ((1, 0, 5), (2, 200, 290), (3, 300, 350))
    ]
    kernels = [
        event("after", 100, 130, correlation=1),
        event("within", 210, 280, correlation=2),
        event("across", 340, 400, correlation=3),
        event("unlinked", 500, 510, correlation=9),
    ]
    assert records(table(trace_of(api_calls=calls, kernels=kernels), "calls"), "name", "call_ns", "cpu_ns") == [
        ("after", 5, 35),
        ("within", 90, 90),
        ("across", 50, 100),
        ("unlinked", None, None),
    ]


def test_a_graph_launch_counts_once():
    nodes = [event("node", start, start + 10, correlation=1) for start in (100, 110, 120)]
    trace = trace_of(api_calls=[event("cudaGraphLaunch", 0, 7, correlation=1)], kernels=nodes)
    assert records(table(trace, "summary"), "calls", "call_ns", "cpu_ns") == [(3, 7, 37)]


def test_base_names_merge_before_the_median_is_taken():
    trace = trace_of(
        kernels=[event("void f<int>()", 0, 1), event("void f<int>()", 0, 2), event("void f<char>()", 0, 9)]
    )
    assert records(table(trace, "summary", NameStyle.BASE), "name", "calls", "median_ns") == [("f", 3, 2)]


def test_bandwidth_leaves_out_the_bytes_of_untimed_copies():
    copies = [event("DtoH", 0, 1000, bytes=4000), event("DtoH", None, None, bytes=999)]
    assert records(table(trace_of(memcopies=copies), "memcopies"), "total_bytes", "bytes_per_s") == [(4999, 4e9)]


def test_processes_share_one_clock_and_one_numbering_of_devices():
    shape = {"block_x": 768, "block_y": 1, "block_z": 1, "registers": 16}
    shape |= {"static_shared_bytes": 0, "dynamic_shared_bytes": 0}
    trace = trace_of(
        process(origin_ns=1000, kernels=[event("first", 50, 60, **shape)]),
        process(origin_ns=1100, kernels=[event("second", 0, 5, **shape)], devices=[Device(0, 0, "other", "A10", 8, 6)]),
        process(origin_ns=1200, kernels=[event("third", 0, 5, **shape)], devices=[HOPPER]),
    )
    assert records(table(trace, "calls"), "name", "start_ns", "device", "occupancy_percent") == [
        ("first", 50, 0, 75),
        ("second", 100, 1, 100),
        ("third", 200, 0, 75),
    ]
