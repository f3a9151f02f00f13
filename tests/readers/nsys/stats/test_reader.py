"""What `nsys stats` prints. The fixture is its real output for mixed.sqlite."""

import re
import tarfile
from collections import Counter

import logs
import pytest
from logs import written
from reading import stored
from support import FIXTURES, rows_of

import cudaprof

KERNELS = (43, 91_200)
COPIES = (7, 293_663)
CALLS = 77


def printed(name):
    with tarfile.open(FIXTURES / "nsys-stats.tar.xz") as archive:
        return archive.extractfile(name).read().decode()


def reports(name):
    return {re.search(r"(\w+)\.py", text)[1]: text for text in printed(name).split("Processing ")[1:]}


def totals(result):
    """Returns the calls and the time of each kind."""
    calls = Counter()
    times = Counter()
    for kind, count, total_ns in result.rows("totals", "kind", "calls", "total_ns"):
        calls[kind] += count
        times[kind] += total_ns or 0
    for kind, table in (("kernel", "kernels"), ("memcopy", "memcopies"), ("api", "api_calls")):
        for start_ns, end_ns in result.rows(table, "start_ns", "end_ns"):
            calls[kind] += 1
            times[kind] += end_ns - start_ns
    return {kind: (calls[kind], times[kind]) for kind in calls}


@pytest.mark.parametrize("name", ["default.txt", "all.txt", "all.csv", "all.table"])
def test_reports_of_the_same_calls_count_once(name):
    result = stored(printed(name))
    counted = totals(result)
    assert (counted["kernel"], counted["memcopy"], counted["api"][0], result.codes) == (KERNELS, COPIES, CALLS, set())


@pytest.mark.parametrize("name", ["all.txt", "all.csv"])
def test_each_report_is_read_alone(name):
    counted = {report: totals(stored(text)) for report, text in reports(name).items() if report.startswith("cuda")}
    assert len(counted) == 11
    for report, kinds in counted.items():
        if re.search("kern|gpu_sum|gpu_trace", report):
            assert kinds["kernel"] == KERNELS, report
        if re.search("mem_time|gpu_sum|gpu_trace", report):
            assert kinds["memcopy"] == COPIES, report
        if "api" in report:
            assert kinds["api"][0] == CALLS, report
    assert counted["cuda_gpu_mem_size_sum"]["memcopy"] == (7, 0)


@pytest.mark.parametrize("wanted", [("cuda_gpu_trace", "cuda_api_trace"), ("cuda_kern_exec_trace",)])
def test_a_folder_of_traces_links_each_kernel_to_its_launch_as_the_database_does(wanted, mixed_sqlite):
    for report in wanted:
        folder = written(reports("all.csv")[report].partition("\n")[2], f"stats/report_{report}.csv").parent
    keys = ("start_ns", "end_ns", "launch_start_ns", "launch_end_ns", "first_of_launch", "grid_x", "block_y")
    assert sorted(stored(folder).rows("kernels", *keys)) == sorted(stored(mixed_sqlite).rows("kernels", *keys))


def test_its_kernels_match_those_of_the_database(mixed_sqlite):
    rows = cudaprof.compare(written(printed("default.txt")), mixed_sqlite).table()
    assert [base == new for base, new in rows_of(rows, "base_calls", "new_calls")] == [True] * 8


@pytest.mark.parametrize(
    "pasted",
    [
        str,
        str.strip,
        lambda text: re.sub(" +", " ", text),
        lambda text: text.translate(str.maketrans(".,", ",.")).replace("*. ", "*, "),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text + "10 steps took 3.5 s\n",
    ],
    ids=["whole", "stripped", "without spaces", "German", "from a web page", "more output"],
)
def test_a_pasted_summary(pasted):
    assert stored(pasted(logs.NSYS_STATS)).rows("totals", "name", "calls", "total_ns", "min_ns") == [
        ("blend(float *, int)", 3, 3_000_000, 900_000),
        ("clear(float *)", 4, 1_000_000, 250_000),
    ]


def test_a_cut_row_is_left_out():
    result = stored(logs.NSYS_STATS[: logs.NSYS_STATS.rindex(" *)")])
    assert (result.kernel_ns, result.codes) == (3_000_000, {"cut_file"})


def test_several_runs_in_one_log_are_named():
    result = stored(2 * logs.NSYS_STATS)
    assert (result.kernel_ns, len(result.manifest.processes), result.codes) == (8_000_000, 2, {"several_runs"})


def test_the_reports_of_2020():
    result = stored("""\
CUDA Memory Operation Statistics (by time):

 Time(%)  Total Time (ns)  Operations  Average  Minimum  Maximum              Operation
 -------  ---------------  ----------  -------  -------  -------  ---------------------------------
   100.0           30,000           2  15000.0   10,000   20,000  [CUDA Unified Memory memcpy HtoD]

CUDA Memory Operation Statistics (by size in KiB):

   Total    Operations  Average  Minimum  Maximum              Operation
 ---------  ----------  -------  -------  -------  ---------------------------------
 1,024.000           2  512.000  512.000  512.000  [CUDA Unified Memory memcpy HtoD]
""")
    keys = ("direction", "calls", "total_ns", "max_ns", "total_bytes")
    assert result.rows("totals", *keys) == [("UM_HtoD", 2, 30_000, 20_000, 1 << 20)]


def test_a_log_without_cuda_reports_is_refused():
    with pytest.raises(cudaprof.CudaprofError, match="has no report on CUDA"):
        stored(logs.NSYS_STATS.partition("[6/8]")[0])


def test_a_transfer_of_an_unknown_name_has_no_direction():
    header = "Time (%),Total Time (ns),Instances,Avg (ns),Min (ns),Max (ns),Category,Operation\n"
    result = stored(header + "100.0,900,3,300.0,200,400,MEMORY_OPER,[CUDA Unified Memory prefetch]\n")
    assert result.rows("totals", "kind", "direction", "calls", "total_ns") == [("memcopy", None, 3, 900)]
