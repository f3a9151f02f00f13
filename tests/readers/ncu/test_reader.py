"""Real exports of Nsight Compute, and its reports."""

import gzip

import pytest
from logs import written
from support import FIXTURES, ROOT, rows_of

import cudaprof

DETAILS, RAW = (gzip.decompress((FIXTURES / f"ncu-{page}.csv.gz").read_bytes()).decode() for page in ("details", "raw"))


def opened(text):
    return cudaprof.open(written(text))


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


def test_a_label_that_repeats_keeps_its_first_value():
    first = next(line for line in DETAILS.splitlines(True) if "Elapsed Cycles" in line)
    call = opened(DETAILS.replace(first, first + first.replace("10,518", "99"), 1)).table("calls").to_pylist()[0]
    assert (call["Elapsed Cycles [cycle]"], call["Elapsed Cycles #2 [cycle]"]) == (10518, 99)


def test_a_summary_of_nsight_compute_gives_totals():
    header = "Process ID,Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n"
    found = opened(header + "7,k,4,Duration (gpu__time_duration.sum),us,1,3,2.5\n7,k,4,Waves,,1,3,2\n").table("kernels")
    assert rows_of(found, "name", "calls", "total_ns", "Waves") == [("k", 4, 10_000, 2)]
