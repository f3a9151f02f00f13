"""CUPTI's clock need not be the time of day. Under WSL it is CLOCK_MONOTONIC_RAW."""

import shutil
import signal
import time

import pytest
from support import FIXTURES, ROOT, calls_by_name, query

import cudaprof

DAY_NS = 86_400 * 10**9


@pytest.fixture(autouse=True)
def _raw_clock(monkeypatch):
    monkeypatch.setenv("DOUBLE_CLOCK", str(time.CLOCK_MONOTONIC_RAW))


def test_all_events_are_on_one_clock(scripted):
    steps = "push:early init push:inner launch:a:3 copy:8 memset:8 migrate:8 sync pop launch:b sync pop"
    profile = cudaprof.record([scripted, *steps.split()])
    inside = """SELECT count(*) FROM ranges JOIN (SELECT start_ns, end_ns FROM work UNION ALL
                SELECT start_ns, end_ns FROM api_calls) event ON event.start_ns >= ranges.start_ns
                AND event.end_ns <= ranges.end_ns GROUP BY ranges.start_ns ORDER BY ranges.start_ns"""
    assert query(profile, inside) == [(15,), (12,)]
    assert query(profile, f"SELECT bool_and(start_ns BETWEEN 0 AND {DAY_NS}), sum(gpu_ns) FROM kernels") == [
        (True, 4000)
    ]


@pytest.mark.parametrize("options", [{"nvtx_range": "inner"}, {"profiler_api": True}])
def test_selections_hold(scripted, options):
    steps = "init launch:before push:inner profiler:1 launch:inside:2 profiler:0 pop launch:after sync"
    assert calls_by_name(cudaprof.record([scripted, *steps.split()], **options)) == {"inside": 2}


def test_times_that_were_not_collected_stay_absent(scripted):
    profile = cudaprof.record([scripted, "init", "fault", "launch:a:2"])
    assert query(profile, "SELECT count(*), count(start_ns) FROM kernels") == [(2, 0)]


def test_work_before_a_long_kernel_survives_sigkill(scripted):
    steps = f"init launch:short:5 launch:long:1:60000000 sleep:1500 kill:{signal.SIGKILL.value}"
    assert calls_by_name(cudaprof.record([scripted, *steps.split()])) == {"short": 5}


def test_processes_of_one_host_stay_in_step_though_the_time_of_day_jumps(scripted, build_once):
    """The first process takes the time of day to be 300 ms later than the second does."""
    source = ROOT / "tests/doubles/other_host.c"
    ahead = build_once("clock-ahead.so", "cc", "-shared", "-fPIC", "-Dgethostname=unused", source)
    first = f"LD_PRELOAD=$LD_PRELOAD:{ahead} {scripted} init launch:first sync"
    profile = cudaprof.record(["sh", "-c", f"{first}; {scripted} init launch:second sync"])
    assert profile.sql("SELECT name FROM kernels ORDER BY start_ns")["name"].to_pylist() == ["first", "second"]


def test_a_spool_of_the_first_version_is_read(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(FIXTURES / "version-1.spool", "old")
    profile = cudaprof.open("old")
    assert (calls_by_name(profile), profile.warnings) == ({"a": 3, "memcpy HtoD": 1}, [])
