"""What nvprof prints."""

import logs
import pytest
from logs import written
from support import cudaprof_json, rows_of

import cudaprof


def opened(text):
    return cudaprof.open(written(text))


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


def test_metrics_from_several_gpus_are_averaged_into_a_kernels_total():
    log = """\
==79== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:  100.00%  4.0000ms         4  1.0000ms  1.0000ms  1.0000ms  scale(float*, int)

==79== Metric result:
Invocations      Metric Name      Metric Description         Min         Max         Avg
Device "Tesla K80 (0)"
    Kernel: scale(float*, int)
          3   gld_efficiency     Global Load Efficiency   20.00%      20.00%      20.00%
Device "Tesla K80 (1)"
    Kernel: scale(float*, int)
          1   gld_efficiency     Global Load Efficiency  100.00%     100.00%     100.00%
"""
    assert rows_of(opened(log).table("kernels"), "calls", "gld_efficiency [%]") == [(4, 40)]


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


def test_a_log_s_rounded_sizes_are_no_change():
    header = '"Start","Duration","Size","Device","Stream","Name"\nns,ns,B,,,\n'
    rows = '30,47,,"A",7,"step(float*, int) [5]"\n80,10,60,"A",7,"[CUDA memcpy PtoP]"\n'
    rows += '91,4,4100,"A",,"[Unified Memory Memcpy DtoH]"\n'
    compared = cudaprof.compare(logs.nvprof_database(), written(header + rows), metric="kernels")
    assert (compared.table()["why"].to_pylist(), "copies" in compared.headline) == ([""] * 3, False)
