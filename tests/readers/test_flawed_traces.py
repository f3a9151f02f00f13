"""Traces that their own profiler wrote badly, that lost records, or that were merged."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import logs
import pytest
from logs import written
from reading import stored
from support import FIXTURES, problem_codes, rows_of, unpacked

import cudaprof

START_US = 1_700_000_000_000_000
H100 = {"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}


def call(number, name="cudaLaunchKernel", pid=41):
    times = {"ts": START_US + 2000 * number, "dur": 5}
    return {
        "ph": "X",
        "cat": "cuda_runtime",
        "name": name,
        "pid": pid,
        "tid": 41,
        **times,
        "args": {"correlation": number},
    }


def kernel(number, name="k", pid=0, **arguments):
    times = {"ts": START_US + 2000 * number + 10, "dur": 1900}
    arguments = {"device": 0, "stream": 7, "correlation": number, "blocks per SM": 8.5} | arguments
    return {"ph": "X", "cat": "kernel", "name": name, "pid": pid, "tid": 7, **times, "args": arguments}


def loop(count=6):
    return [event for number in range(1, count + 1) for event in (call(number), kernel(number))]


def trace(events, **facts):
    return json.dumps({"schemaVersion": 1, "deviceProperties": [H100], **facts, "traceEvents": events})


def changed(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


@pytest.mark.parametrize("name", ['{"kind": "gpu"}(3): build', 'say "hi"', 'f("a", "b")', '<"', '{"a": 1, "b": 2}'])
def test_quotation_marks_in_a_name_are_kept(name):
    text = trace([kernel(1), kernel(2, "NAME"), kernel(3)]).replace("NAME", name)
    assert stored(text).rows("kernels", "name") == [("k",), (name,), ("k",)]


def test_decimal_commas_are_read_and_those_in_names_and_lists_stay():
    text = trace([kernel(1, '{"a": 1,2}', grid=[4, 5, 6]), kernel(2)]).replace("[4, 5, 6]", "[4,5,6]")
    assert stored(text.replace("8.5", "8,500000")) == stored(text)


@pytest.mark.parametrize("lost", [{"ts": 0, "dur": 0}, {"ts": 0, "dur": START_US}, {"dur": -START_US}])
def test_a_lost_time_makes_one_untimed_call(lost):
    events = loop()
    events[5] |= lost
    result = stored(trace(events))
    assert result.durations == [1_900_000, 1_900_000, None, 1_900_000, 1_900_000, 1_900_000]
    assert result.rows("api_calls", "start_ns")[0] == (0,)


def test_a_kernel_that_outlasts_later_ones_of_its_stream_is_untimed():
    events = loop()
    events[3]["dur"] = 900_000
    result = stored(trace(events))
    assert (result.durations[:3], result.codes) == ([1_900_000, None, 1_900_000], {"impossible_times"})


@pytest.mark.parametrize("difference", [{"stream": 9}, {"device": 1}, {"correlation": 2}])
def test_a_long_kernel_on_another_stream_or_in_the_same_graph_is_believed(difference):
    events = [kernel(1, **difference) | {"dur": 900_000}, *(kernel(n, correlation=2) for n in range(2, 6))]
    assert stored(trace(events)).durations[0] == 900_000_000


def test_processes_that_cannot_be_told_apart_may_overlap_on_one_stream():
    calls = [call(1, pid=41), call(2, pid=42), call(3, pid=41)]
    result = stored(trace([*calls, kernel(1) | {"dur": 900_000}, kernel(2), kernel(3)]))
    assert (result.durations[0], result.codes) == (900_000_000, {"merged"})


@pytest.mark.parametrize("fault", ["end = end + 900000000", "start = -1700000000000000000"])
def test_nsight_systems_impossible_times_are_caught_too(fault):
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    result = stored(changed(unpacked("mixed.sqlite", Path()), f"UPDATE {kernels} SET {fault} WHERE rowid = 2"))
    assert (result.durations.count(None), result.codes) == (1, {"impossible_times"})


def test_launches_without_kernels_make_the_session_incomplete():
    profile = cudaprof.open(written(trace([*loop(3), *map(call, range(4, 9))])))
    assert (problem_codes(profile), profile.complete) == ({"dropped_kernels"}, False)
    assert "5 of 8 launches have no kernel" in profile.warnings[0]


def test_nsight_systems_dropped_kernels_are_caught_too():
    path = changed(unpacked("mixed.sqlite", Path()), "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid < 6")
    assert stored(path).codes == {"dropped_kernels"}


def test_launches_into_a_graph_or_still_queued_at_the_end_are_no_loss():
    capture = [call(7, "cudaStreamBeginCapture"), call(8), call(9), call(10, "cudaStreamEndCapture")]
    queued = [call(11), kernel(11) | {"dur": 9000}, call(12), call(13)]
    assert stored(trace(loop() + capture + queued)).codes == set()


def test_counter_ranges_are_kernels_without_their_made_up_times():
    counted = [kernel(number) | {"cat": "cuda_profiler_range", "args": {"flops.sum": 4096}} for number in (1, 2)]
    profile = cudaprof.open(written(trace([call(1), call(2), *counted])))
    assert rows_of(profile.table("kernels"), "name", "calls", "mean_ns", "flops.sum") == [("k", 2, None, 4096)]
    assert (problem_codes(profile), profile.devices) == ({"no_times"}, ["NVIDIA H100"])


def test_a_profiler_s_own_error_is_passed_on():
    script = """CREATE TABLE StringIds (id, value); CREATE TABLE DIAGNOSTIC_EVENT (severity, text, globalPid);
        INSERT INTO DIAGNOSTIC_EVENT VALUES (3, 'A CUPTI call failed: CUPTI_ERROR_INVALID_DEVICE', 1),
            (2, 'No CUDA events collected. Does the process use CUDA?', 2), (1, 'Loaded CUPTI library', 1)"""
    (problem,) = stored(changed(Path("failed.sqlite"), script)).manifest.problems
    assert (problem.incomplete, "CUPTI_ERROR_INVALID_DEVICE" in problem.message) == (True, True)
    warning = "==79== Warning: 12 records have invalid timestamps due to insufficient device buffer space.\n"
    assert stored(logs.NVPROF_SUMMARY + warning).codes == {"failed_capture"}


def test_an_amd_gpu_has_its_name_and_no_compute_capability():
    result = stored(trace([kernel(1, device=2)], deviceProperties=[H100 | {"name": "AMD Instinct MI250X"}]))
    assert result.rows("devices", "number", "name", "major") == [(2, "AMD Instinct MI250X", None)]


@pytest.mark.parametrize("pid", ["[TP0{rank}] {pid}", "[TP00-PP0{rank}] {pid}", "rank{rank}_{pid}", None])
def test_merged_ranks_are_told_apart(pid):
    events = []
    for rank in range(3):
        host, gpu = (pid.format(rank=rank, pid=number) if pid else number for number in (50 + rank, 0))
        events += [call(1, pid=host) | {"dur": rank + 1}, kernel(1, pid=gpu)]
    result = stored(trace(events, distributedInfo={"rank": 0}, host_name="first"))
    assert result.rows("processes", "rank", "pid") == [(0, 50), (1, 51), (2, 52)]
    assert result.rows("kernels", "launch_end_ns") == [(1000,), (2000,), (3000,)]
    assert (len(result.manifest.devices), result.codes) == (3, set())


def test_collectives_have_their_process_group():
    def collective(name, ranks, kind):
        return kernel(1, name, **{"Process Group Name": "1", "Process Group Ranks": ranks, "Collective name": kind})

    events = [
        collective("ncclDevKernel_AllReduce", "[0, 1]", "allreduce"),
        collective("ncclDevKernel_SendRecv", "[0, 1]", "all_to_allv"),
        collective("ncclDevKernel_AllReduce", "[2, 3]", "allreduce"),
        collective("ncclDevKernel_SendRecv", "[0, 1]", "send"),
        kernel(1),
    ]
    first, same, other, *none = (row["communicator"] for row in stored(trace(events)).rows("kernels"))
    assert (first == same, first == other, none) == (True, False, [None, None])


def test_a_file_gives_the_time_of_its_capture():
    assert stored(trace(loop())).manifest.captured_ns == 1000 * (START_US + 2000)
    assert stored(logs.nvprof_database()).manifest.captured_ns == 1_600_000_000_000_000_001
    assert stored("gpustarttimestamp,method,gputime\n13e224f5a60f82e0,a,1\n").manifest.captured_ns == 0x13E224F5A60F82E0
    export = unpacked("mixed.sqlite", Path())
    changed(export, "UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = 1700000000000000000")
    assert stored(export).manifest.captured_ns == 1_700_000_000_000_000_000


def test_a_time_since_a_boot_is_no_date():
    assert stored(trace([kernel(1) | {"ts": 9_000_000_000}])).manifest.captured_ns is None
    assert stored(FIXTURES / "jax.trace.json.gz").manifest.captured_ns is None
