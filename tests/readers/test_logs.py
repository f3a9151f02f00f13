"""The driver's logs, nvprof's logs and databases, and Nsight Compute's CSV."""

import csv
import gzip
import io
import re

import logs
import pytest
from logs import written
from support import FIXTURES, ROOT, cudaprof_json, problem_codes, rows_of

import cudaprof
from cudaprof.analysis.compare.spellings import same_kernels

DETAILS, RAW = (gzip.decompress((FIXTURES / f"ncu-{page}.csv.gz").read_bytes()).decode() for page in ("details", "raw"))
TABLES = {"driver": logs.DRIVER_CSV, "nvprof": logs.NVPROF_TRACE_CSV, "details": DETAILS, "raw": RAW}


def opened(text):
    return cudaprof.open(written(text))


def test_a_driver_log_in_csv():
    profile = opened(logs.DRIVER_CSV)
    assert rows_of(profile.table("calls"), "name", "start_ns", "gpu_ns", "cpu_ns", "bytes", "branch") == [
        ("memcpy HtoD", 100_500, 735_600, 711_000, 4096, None),
        ("step(float*, int)", 1_000_000, 1_500_000, 1_520_250, None, 40),
        ("step(float*, int)", 2_600_000, 1_400_125, 1_420_000, None, 20),
        ("memcpy DtoH", 4_100_000, 50_000, 80_000, 1024, None),
    ]
    (kernel,) = profile.table("kernels").to_pylist()
    assert [kernel[key] for key in ("grid_x", "grid_z", "block_x", "device", "branch")] == [8, 1, None, 1, 30]
    assert (kernel["occupancy_percent"], profile.devices) == (pytest.approx(66.7), ["GeForce GTX 480"])
    assert problem_codes(profile) == {"counter_times"}


def test_without_timestamps_no_start_idle_time_or_step_is_made_up():
    profile = opened(logs.DRIVER_PAIRS)
    assert rows_of(profile.table("calls"), "name", "start_ns", "call_ns", "cpu_ns", "block_y") == [
        ("memcpy HtoD", None, 9000, 9000, None),
        ("small", None, 8000, 11_000, 8),
        ("large", None, 7000, 907_500, None),
    ]
    assert profile.sql("SELECT start_ns FROM work")[0].null_count == 3
    assert (profile.steps(), len(profile.findings())) == (None, 0)
    assert cudaprof_json("summary", "profile.log")["devices"][0]["idle_ns"] is None
    with pytest.raises(cudaprof.CudaprofError, match="no timestamps"):
        profile.export("trace.json")


def test_gpu_timestamps_are_hexadecimal_even_where_they_look_decimal():
    rows = "gpustarttimestamp,method,gputime\n1300000000000010,a,1\n13000000000001e5,b,1\n"
    assert opened(rows).table("calls")["start_ns"].to_pylist() == [0, 0x1E5 - 0x10]


def test_only_memcopy_takes_its_direction_from_the_number():
    rows = "method,gputime,memtransferdir\nmemcopy,1,0\nmemcopy,1,1\nmemcpyHtoD,1,1\nmemcopy,1,\n"
    assert [name[7:] for name in opened(rows).table("calls")["name"].to_pylist()] == ["HtoD", "DtoH", "HtoD", "unknown"]


def test_a_folder_of_contexts_is_one_process():
    written(logs.DRIVER_PAIRS, "run/profile_0.log")
    written(logs.DRIVER_PAIRS.replace("CONTEXT 1", "CONTEXT 2"), "run/profile_1.log")
    found = cudaprof.open("run").sql("SELECT process, context, count(*) AS calls FROM work GROUP BY ALL ORDER BY ALL")
    assert rows_of(found, "process", "context", "calls") == [(0, 1, 3), (0, 2, 3)]


def test_nvprofs_trace_in_csv_and_as_text():
    keys = ("name", "start_ns", "gpu_ns", "call_ns", "bytes", "static_shared_bytes", "device")
    assert rows_of(opened(logs.NVPROF_TRACE_CSV).table("calls"), *keys) == [
        ("memcpy HtoD", 1_500_000_000, 250_000, None, 2 << 20, None, 1),
        ("scale(float*, int)", 1_502_000_000, 1_125_000, 4000, None, 1536, 1),
        ("memset", 1_504_000_000, 2000, None, 1 << 19, None, 1),
    ]
    assert rows_of(opened(logs.NVPROF_TRACE).table("calls"), "name", "gpu_ns", "grid_y", "bytes", "pid") == [
        ("void add<int=4>(float*)", 40_000, 2, None, 78),
        ("memcpy UM_HtoD", 2000, None, 4096, 78),
    ]


def test_nvprofs_summary_gives_totals_and_no_single_calls():
    profile = opened(logs.NVPROF_SUMMARY)
    assert rows_of(profile.table(names="base"), "name", "calls", "total_ns", "min_ns", "median_ns") == [
        ("add", 100, 3_000_000, 20_000, None),
        ("memcpy HtoD", 2, 1_000_000, 800, None),
    ]
    assert rows_of(profile.table("api"), "name", "total_ns") == [("cudaLaunchKernel", 1_200_000_000)]
    assert len(profile.table("calls")) == 0
    assert [row["calls"] for row in cudaprof_json("summary", "profile.log", "--name", "htod")["memcopies"]] == [2]
    slower = written(logs.NVPROF_SUMMARY.replace("3.0000ms", "3.6000ms"), "slower.log")
    compared = cudaprof.compare(profile, slower)
    assert (compared.verdict, compared.kernel_time_change_percent) == ("slower", pytest.approx(20))


def test_nvprofs_metrics_become_columns():
    keys = ("calls", "total_ns", "gld_efficiency [%]", "gld_throughput [byte/s]", "dram_utilization")
    assert rows_of(opened(logs.NVPROF_METRICS).table("kernels"), *keys) == [(3, None, 62.5, 2 << 30, 3)]
    of_calls = "   Device  Context  Stream  Kernel  ipc  gld_throughput\n" + "MB/s".rjust(55) + "\n"
    of_calls += "Tesla K80        1       7   scale  1.5        2.000000\n"
    found = opened("==1== Profiling result:\n" + of_calls).table("kernels")
    assert rows_of(found, "ipc", "gld_throughput [byte/s]") == [(1.5, 2 << 20)]


def test_an_nvprof_database():
    profile = cudaprof.open(logs.nvprof_database())
    assert rows_of(
        profile.table("calls"), "name", "start_ns", "gpu_ns", "call_ns", "bytes", "source_memory", "device"
    ) == [
        ("step(float*, int)", 30, 47, 10, None, None, 0),
        ("memcpy PtoP", 80, 10, None, 64, "device", 0),
        ("memcpy UM_DtoH", 91, 4, None, 4096, None, 1),
    ]
    assert set(profile.table("api")["name"].to_pylist()) == {"cudaLaunchKernel", "cuLaunchKernel"}
    assert rows_of(profile.table("ranges"), "name", "range_ns", "kernels", "inferred_kernels") == [
        ("forward", 25, 1, 0)
    ]
    assert rows_of(profile.sql("FROM ranges WHERE style = 'mark'"), "name", "thread") == [("here", (1 << 32) - 2)]


def test_both_pages_of_nsight_compute_give_the_same_launches():
    details, raw = cudaprof.open(written(DETAILS, "details.csv")), cudaprof.open(written(RAW, "raw.csv"))
    keys = ("name", "calls", "grid_x", "block_x", "registers", "occupancy_percent")
    assert rows_of(details.table("kernels"), *keys) == rows_of(raw.table("kernels"), *keys)
    first = details.table("calls").to_pylist()[0]
    assert [first[key] for key in ("gpu_ns", "Achieved Occupancy [%]", "Elapsed Cycles [cycle]")] == [
        5340,
        68.18,
        10518,
    ]
    assert first["DRAM Frequency [hz]"] == 2.6e9
    assert (details.devices, raw.devices) == (["CC 9.0"], ["NVIDIA H100 80GB HBM3"])


def test_a_report_of_nsight_compute_goes_through_ncu(monkeypatch):
    report = written(b"NVR\0 whole", "report")
    monkeypatch.setenv("CUDAPROF_NCU", "absent")
    with pytest.raises(cudaprof.CudaprofError, match="Only Nsight Compute can read report"):
        cudaprof.open(report)
    monkeypatch.setenv("CUDAPROF_NCU", str(ROOT / "tests/doubles/ncu"))
    monkeypatch.setenv("DOUBLE_EXPORT", str(written(RAW)))
    assert cudaprof.open(report).table()["calls"].to_pylist() == [4]
    with pytest.raises(cudaprof.CudaprofError, match="Failed to load"):
        cudaprof.open(written(b"NVR\0", "cut"))


def test_a_few_profiled_launches_get_no_verdict_against_a_whole_run(mixed_sqlite):
    compared = cudaprof.compare(written(DETAILS), mixed_sqlite)
    (row,) = (row for row in compared.table().to_pylist() if "scale<float>" in row["name"])
    assert (compared.verdict, row["base_calls"], row["new_calls"]) == ("inconclusive", 4, 10)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("void add<float>(const T1 *, T1 *)", "void add<float>(float const*, float*)", True),
        ("void k<int=4, bool=1>(float const *)", "void k<4, true>(float const*)", True),
        ("void <unnamed>::k<(int)4, (bool)0>(T1)", "void (anonymous namespace)::k<4ul, false>(int)", True),
        ("k", "void k<4>(int)", True),
        ("void k<4>(int)", "void k<8>(int)", False),
        ("void k<float>(T1)", "void k<double>(double)", False),
    ],
)
def test_tools_spellings_of_one_kernel_match(old, new, same):
    assert same_kernels({old}, {new}) == ({old: new} if same else {})


def resaved(text, delimiter, convert=str):
    """As a spreadsheet does it: every line becomes a row of one width."""
    rows, saved = list(csv.reader(text.splitlines())), io.StringIO()
    width = max(map(len, rows))
    csv.writer(saved, delimiter=delimiter).writerows([*map(convert, row), *[""] * (width - len(row))] for row in rows)
    return saved.getvalue()


def with_decimal_comma(cell):
    return cell.translate(str.maketrans(".,", ",.")) if re.fullmatch(r"[\d,]+(\.\d+)?(e.*)?", cell) else cell


def in_header(convert):
    return lambda text: re.sub(r'(?m)^(timestamp|"Start"|"ID").*', lambda header: convert(header[0]), text)


SAVED = {
    "byte order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: resaved(text, ";", with_decimal_comma),
    "tabs": lambda text: resaved(text, "\t"),
    "upper case": in_header(str.upper),
    "a title": lambda text: "Run of Monday, second try\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "no last line break": str.rstrip,
    "packed": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("table", TABLES)
def test_a_table_as_people_save_it_reads_like_the_clean_one(table, form):
    clean, saved = cudaprof.open(written(TABLES[table], "clean")), opened(SAVED[form](TABLES[table]))
    assert saved.table("calls") == clean.table("calls")
    assert (saved.devices, saved.warnings) == (clean.devices, clean.warnings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('method,gputime\nk,"4,800"\n', 'line 2: "4,800" is ambiguous'),
        ("method;gputime\nk;4,5\nk;4.25\n", 'line 3: "4.25" does not fit the decimal mark'),
        ("method;gputime\nk;3.070.592\n", "line 2"),
        ("method,gputime\nk,4,5\n", "line 2: it has more cells"),
        ("timestamp,method,gputime\n#DIV/0!,k,4\n", "line 2"),
        ("method,gputime\nk,-4\n", "negative"),
        ("gpustarttimestamp,method,gputime\n1.23E+15,k,4\n", "spreadsheet may have changed it"),
        (logs.NVPROF_TRACE_CSV.replace("s,ms,,,,,,,KB,MB,,,\n", ""), "no row of units"),
    ],
)
def test_a_number_that_cannot_be_trusted_is_named_with_its_line(text, words):
    with pytest.raises(cudaprof.CudaprofError, match=words):
        opened(text)


@pytest.mark.parametrize(
    ("text", "cut_before", "calls"),
    [
        (logs.DRIVER_CSV, ".125,", 2),
        (logs.DRIVER_PAIRS, ".500 ] cputime", 2),
        (logs.NVPROF_TRACE_CSV, 'emset]"', 2),
        (logs.NVPROF_TRACE, "cpy HtoD]", 1),
        (RAW, '"9.0"', 3),
        (DETAILS, '"Duration"', 3),
    ],
    ids=range(6),
)
def test_a_cut_log_opens_without_its_last_row(text, cut_before, calls):
    profile = opened(text[: text.rindex(cut_before)])
    assert (len(profile.table("calls")), profile.complete) == (calls, False)
    assert any("profile.log is cut short" in warning for warning in profile.warnings)


def test_nvprofs_summary_of_migrations_counts():
    migrations = """
==79== Unified Memory profiling result:
Device "Tesla K80 (0)"
   Count  Avg Size  Min Size  Max Size  Total Size  Total Time  Name
       4  2.0000MB  2.0000MB  2.0000MB  8.000000MB  1.500000ms  Host To Device
       7         -         -         -           -  9.000000ms  Gpu page fault groups
Total CPU Page faults: 51
"""
    found = opened(logs.NVPROF_SUMMARY + migrations).table("memcopies")
    assert rows_of(found, "direction", "calls", "total_ns", "total_bytes") == [
        ("UM_HtoD", 4, 1_500_000, 8 << 20),
        ("HtoD", 2, 1_000_000, None),
    ]


def test_nvprofs_api_trace_has_ranges():
    edges = '1.500500,,,,,,,,,,,,"[Range start] step"\n1.501500,,,,,,,,,,,,"[Range end] step"\n'
    found = opened(logs.NVPROF_TRACE_CSV + edges).table("ranges")
    assert rows_of(found, "name", "range_ns", "kernels") == [("step", 1_000_000, 1)]


def test_a_label_that_repeats_keeps_its_first_value():
    first = next(line for line in DETAILS.splitlines(True) if "Elapsed Cycles" in line)
    call = opened(DETAILS.replace(first, first + first.replace("10,518", "99"), 1)).table("calls").to_pylist()[0]
    assert (call["Elapsed Cycles [cycle]"], call["Elapsed Cycles #2 [cycle]"]) == (10518, 99)


def test_a_summary_of_nsight_compute_gives_totals():
    header = "Process ID,Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n"
    found = opened(header + "7,k,4,Duration (gpu__time_duration.sum),us,1,3,2.5\n7,k,4,Waves,,1,3,2\n").table("kernels")
    assert rows_of(found, "name", "calls", "total_ns", "Waves") == [("k", 4, 10_000, 2)]


@pytest.mark.parametrize("output", ["Running method 1, GPU time: 3.2 ms", '{"loss": 0.3}', "[0] starting"])
@pytest.mark.parametrize("text", [logs.NVPROF_SUMMARY, DETAILS], ids=["nvprof", "ncu"])
def test_the_programs_own_output_does_not_mislead(text, output):
    assert opened(f"{output}\n{text}").table() == cudaprof.open(written(text, "clean")).table()


def test_a_folder_of_separate_runs_draws_a_warning():
    for folder, text in (("driver", logs.DRIVER_PAIRS), ("nvprof", logs.NVPROF_TRACE_CSV)):
        for name in "ab":
            written(text, f"{folder}/{name}")
        assert "not_ranks" in problem_codes(cudaprof.open(folder))
    with pytest.raises(cudaprof.CudaprofError, match="a folder with projects"):
        cudaprof.open(logs.classic_project().parent)


def test_a_log_s_rounded_sizes_are_no_change():
    header = '"Start","Duration","Size","Device","Stream","Name"\nns,ns,B,,,\n'
    rows = '30,47,,"A",7,"step(float*, int) [5]"\n80,10,60,"A",7,"[CUDA memcpy PtoP]"\n'
    rows += '91,4,4100,"A",,"[Unified Memory Memcpy DtoH]"\n'
    compared = cudaprof.compare(logs.nvprof_database(), written(header + rows), metric="kernels")
    assert (compared.table()["why"].to_pylist(), "copies" in compared.headline) == ([""] * 3, False)
