"""The logs of the driver's command-line profiler."""

import logs
import pytest
from logs import written
from support import cudaprof_json, problem_codes, rows_of

import cudaprof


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
